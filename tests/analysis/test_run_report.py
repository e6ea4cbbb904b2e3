import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.analysis.folders import CURVES, IMAGES, write_history, write_run
from tests.metrics.cases import found, one_image, truth
from tests.metrics.reference import voc100
from yolov3.analysis import write_evaluation_report, write_run_report
from yolov3.analysis.charts import HEIGHT, MAX_POINTS, WIDTH, line_chart
from yolov3.analysis.history import read_history
from yolov3.metrics import Evaluation

SECTIONS = {"scores", "findings", "mistakes", "classes", "threshold", "gallery", "training"}


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run")


def built(run):
    page = write_run_report(run.path).read_text(encoding="utf-8")
    return page, {name for name in SECTIONS if f'<section id="{name}">' in page}


def test_the_command_rebuilds_the_report_without_torch(run):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "yolov3", "report", run.path], capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (0, f"{run.report}\n")
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert imported & {"hotcoco", "torch"} == {"hotcoco"}
    assert f"<b>{run.read_summary()['val/ap']:.3f}</b>" in run.report.read_text(encoding="utf-8")


def test_another_folder_is_refused(cli, tmp_path):
    for folder, problem in (tmp_path, "holds neither"), (tmp_path / "absent", "is not a folder"):
        outcome = cli("report", folder)
        assert outcome.status == 2
        assert f"{folder} {problem}" in outcome.err


def test_an_earlier_best_epoch_is_pointed_out(run):
    summary = run.read_summary()
    for best, shown in (summary["val/ap"], False), (0.987, True):
        run.write_summary(summary | {"best/ap": best, "best/epoch": 4})
        assert ("best.ckpt is from epoch 5" in built(run)[0]) == shown


def test_moved_images_cost_only_the_pictures(run):
    page, sections = built(run)
    assert (sections, "data:image/jpeg" in page, "have moved" in page) == (SECTIONS, True, False)
    shutil.rmtree(run.path / "images")
    page, sections = built(run)
    assert (sections, "data:image/jpeg" in page, "have moved" in page) == (SECTIONS, False, True)


def test_a_run_gets_a_report_however_early_it_stopped(run):
    for file, left in [
        (run.summary, SECTIONS),
        (run.evaluation, {"findings", "training"}),
        (run.metrics, {"findings"}),
        (run.data, set()),
    ]:
        file.unlink()
        page, sections = built(run)
        assert sections == left
        assert "has not finished" in page


@pytest.mark.parametrize(
    ("prediction", "labelled", "says"),
    [
        (found([], [], []), truth([[0, 0, 9, 9]], [0]), "No object is found"),
        (found([[0, 0, 9, 9]], [1], [0]), truth([[0, 0, 9, 9]], [0]), "There are none at confidence 0.5"),
        (found([[0, 0, 9, 9]], [1], [0]), truth([], []), "no objects to find"),
        (found([[900, 900, 999, 999]], [1], [1]), truth([[0, 0, 9, 9]], [0]), "1.00 · Background"),
    ],
)
def test_extreme_results_are_put_in_words(run, prediction, labelled, says):
    one_image(prediction, labelled).save(run.evaluation)
    assert says in built(run)[0]


def test_pictures_follow_the_indices_and_any_file_name_will_do(run):
    odd = run.path / os.fsdecode(b"odd \xff.jpg")
    data = run.read_data()
    shutil.copy(data.val_paths[0], odd)
    paths = ["absent.jpg"] * 5 + [str(odd)] * IMAGES
    run.write_data(data.model_copy(update={"val_paths": paths, "val_orient": [True] * len(paths)}))
    evaluation = Evaluation.load(run.evaluation)
    replace(evaluation, indices=evaluation.indices + 5).save(run.evaluation)
    page, _ = built(run)
    assert "odd ?.jpg" in page
    assert "have moved" not in page


def test_history_skips_what_is_not_finite_and_a_row_cut_short(run):
    write_history(run, {"train/loss": [np.nan, *CURVES["train/loss"][1:]]})
    with run.metrics.open("a") as file:
        file.write("130,12,7")
    curve = read_history(run)["train/loss"]
    assert curve.steps.tolist() == list(range(20, 130, 10))
    assert curve.values == pytest.approx(CURVES["train/loss"][1:])


def test_charts_put_points_on_their_ticks_and_stay_small():
    chart = line_chart("", "", {"a": (np.array([0, 50, 100]), np.array([0.1, 1, 10]))}, log=True)
    assert chart.lines["a"] == [[0, HEIGHT], [WIDTH / 2, HEIGHT / 2], [WIDTH, 0]]
    assert chart.y_ticks == [(HEIGHT, "0.1"), (HEIGHT / 2, "1"), (0, "10")]
    chart = line_chart("", "", {"a": (np.array([2, 4]), np.array([0.2, 0.75]))})
    assert chart.lines["a"][0] == [chart.x_ticks[2][0], chart.y_ticks[1][0]]
    assert (chart.x_ticks[2][1], chart.y_ticks[1][1], chart.y_ticks[-1][1]) == ("2", "0.2", "0.8")
    assert len(line_chart("", "", {"a": (np.arange(10**5), np.zeros(10**5))}).lines["a"]) == MAX_POINTS


def test_an_evaluation_of_real_images_gets_all_but_the_training_parts(shared, tmp_path):
    page = write_evaluation_report(*voc100(shared), tmp_path / "report.html", "nano").read_text(encoding="utf-8")
    assert {name for name in SECTIONS if f'id="{name}"' not in page} == {"findings", "training"}
    assert "100 images with 235 objects" in page
    assert "<b>0.818</b>" in page
    assert "data:image/jpeg" in page
