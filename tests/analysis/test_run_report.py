import base64
import csv
import io
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.analysis.folders import CONFIG, CURVES, HOSTILE, IMAGES, PICTURE, write_history, write_run
from tests.metrics.cases import found, one_image, truth
from tests.metrics.reference import voc100
from yolov3.analysis import write_evaluation_report, write_run_report
from yolov3.analysis.charts import line_chart
from yolov3.analysis.gallery import pictures_in
from yolov3.analysis.history import read_history
from yolov3.draw import save_image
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


def test_the_page_describes_the_best_checkpoint_or_says_that_it_cannot(run):
    summary, last = run.read_summary(), built(run)[0]
    assert "describes best.ckpt, from epoch 12" in last

    run.write_summary(summary | {"best/ap": 0.987, "best/epoch": 4})
    page = built(run)[0]
    assert "describes the last validation, in epoch 12, and not the model" in page
    assert "best.ckpt is from epoch 5" in page
    assert "describes best.ckpt" not in page

    one_image(found([[0, 0, 9, 9]], [1], [0]), truth([[0, 0, 9, 9]], [0])).save(run.best_evaluation)
    page = built(run)[0]
    assert "describes best.ckpt, from epoch 5" in page
    assert "and recall 1.000" in page
    assert "and recall 1.000" not in last


def test_a_run_that_was_cut_short_says_so(run):
    assert 'id="status"' not in built(run)[0]
    run.write_summary(run.read_summary() | {"steps": 68, "planned_steps": 546, "stopped_by": "max_time"})
    page = built(run)[0]
    assert "cut short at step 68 of 546" in page
    assert "resume=." in page


def test_an_earlier_run_is_counted_again_to_find_images_that_it_was_trained_on(shared, run):
    run.write_config(CONFIG | {"data": {"root": str(shared / "data/bccd"), "format": "auto"}})
    unknown = {"shared_images": None, "postprocessing": None, "val_sizes": None, "val_paths": ["a.jpg"] * 87}
    for split, images, shown in ("trainval", 292, True), ("train", 205, False):
        run.write_data(run.read_data().model_copy(update=unknown | {"train_split": split, "train_images": images}))
        assert ("87 of the 87 validation images are training images" in built(run)[0]) == shown


def pictures(run):
    jpegs = [base64.b64decode(jpeg) for _, jpeg in pictures_in(write_run_report(run.path))]
    return [np.array(Image.open(io.BytesIO(jpeg)).resize((4, 4), Image.BOX), int) for jpeg in jpegs]


def replace_images(run, image):
    for path in run.read_data().val_paths:
        save_image(Path(path), image)


def test_moved_images_keep_their_pictures_in_a_new_page(run):
    before = pictures(run)
    shutil.rmtree(run.path / "images")
    run.write_summary(run.read_summary() | {"train_seconds": 754})
    assert np.array_equal(pictures(run), before) and before
    assert "12:34 min" in run.report.read_text(encoding="utf-8")
    run.report.unlink()
    page, sections = built(run)
    assert (sections, "data:image/jpeg" in page, "have moved" in page) == (SECTIONS, False, True)


def test_resized_images_show_the_same_places_and_cropped_ones_none(run):
    before = pictures(run)
    run.report.unlink()
    replace_images(run, PICTURE[::2, ::2])
    assert np.abs(np.subtract(pictures(run), before)).max() <= 6
    run.report.unlink()
    replace_images(run, PICTURE[:200])
    assert pictures(run) == []


def test_a_run_without_recorded_sizes_keeps_its_page_when_the_images_change(run, cli):
    run.write_data(run.read_data().model_copy(update={"val_sizes": None}))
    before = built(run)[0]
    assert "data:image/jpeg" in before
    os.utime(run.evaluation, (1, 1))
    replace_images(run, PICTURE[::2, ::2])
    outcome = cli("report", run.path)
    assert (outcome.status, run.report.read_text(encoding="utf-8")) == (0, before)
    assert "kept as it is" in outcome.err


def test_every_mistake_is_listed_with_its_file_and_an_edited_list_is_kept(run):
    labelled = truth([[0, 0, 50, 50], [100, 0, 150, 50], [200, 0, 230, 30]], [0, 0, 1])
    one_image(found([[0, 0, 50, 50], [100, 0, 150, 51]], [0.9, 0.95], [0, 1]), labelled, ("=a", "b")).save(
        run.evaluation
    )
    built(run), built(run)
    listed, file = run.path / "mistakes.csv", f"run/images/clip0/0 {HOSTILE[0]}.jpg"
    boxes = ["b", "0.9500", "100.0", "0.0", "150.0", "51.0", "'=a", "100.0", "0.0", "150.0", "50.0"]
    assert list(csv.reader(listed.read_text(encoding="utf-8").splitlines()))[1:] == [
        [file, "false positive", "Wrong class, labelled =a", *boxes],
        [file, "miss", "Taken for b", *boxes],
        [file, "miss", "Not detected", *[""] * 6, "b", "200.0", "0.0", "230.0", "30.0"],
    ]
    listed.write_text("mended up to here")
    assert 'href="./mistakes-2.csv"' in built(run)[0]
    assert listed.read_text() == "mended up to here"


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
        (found([[900, 900, 999, 999]], [1], [1]), truth([[0, 0, 9, 9]], [0]), "1.000 · Background"),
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
    run.write_data(
        data.model_copy(
            update={"val_paths": paths, "val_orient": [True] * len(paths), "val_sizes": [(400, 420)] * len(paths)}
        )
    )
    evaluation = Evaluation.load(run.evaluation)
    replace(evaluation, indices=evaluation.indices + 5).save(run.evaluation)
    page, _ = built(run)
    assert "odd ?.jpg" in page
    assert "have moved" not in page


def test_history_skips_what_is_not_finite_and_a_row_cut_short(run):
    write_history(run, {"train/loss": [np.nan, *CURVES["train/loss"][1:]]})
    with run.metrics.open("a") as file:
        file.write("1300,12,7")
    curve = read_history(run)["train/loss"]
    assert curve.steps.tolist() == list(range(200, 1300, 100))
    assert curve.values == pytest.approx(CURVES["train/loss"][1:])


def test_a_chart_stays_small_and_its_names_are_left_to_the_page():
    steps = np.arange(10**5)
    chart = line_chart(
        "$title", "step", {"_$a^$": (steps, np.random.default_rng(0).random(10**5)), "b": (steps, steps * np.nan)}
    )
    assert list(chart.legend) == ["_$a^$"]
    assert "$" not in chart.svg and ">step<" in chart.svg and len(chart.svg) < 12_000
    assert line_chart("", "", {"a": (steps, steps * 0)}, log=True) is None


def test_an_evaluation_of_real_images_gets_all_but_the_training_parts(shared, tmp_path):
    page = write_evaluation_report(*voc100(shared), tmp_path / "report.html", "nano").read_text(encoding="utf-8")
    assert {name for name in SECTIONS if f'id="{name}"' not in page} == {"findings", "training"}
    assert "100 images with 235 objects" in page
    assert "<b>0.818</b>" in page
    assert "data:image/jpeg" in page
