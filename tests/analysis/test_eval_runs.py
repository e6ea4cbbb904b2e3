"""`yolov3 eval` on runs and sweeps, whose model here is a hand-made detector of coloured squares."""

import json
import re
import shutil

import pytest

from tests.analysis.folders import write_sweep
from tests.inference.datasets import colour_data
from tests.inference.models import colour_model, save_checkpoint
from tests.support import read_rows
from yolov3.data.index.record import describe_validation
from yolov3.data.source import DataSource, open_splits
from yolov3.inference.loading import load_model


@pytest.fixture
def data(tmp_path):
    return colour_data(tmp_path / "data", ("train", "val", "test"))


@pytest.fixture
def sweep(tmp_path, data):
    """One setting's model knows the colours, and the other's has them the wrong way round."""
    source = DataSource(root=str(data))
    record = describe_validation(source, "train", open_splits(source, "train", "val"))
    options = {"config": {"data": {"root": str(data)}}}
    sweep = write_sweep(
        tmp_path / "sweep", ["kind", "seed"], {("right", 0): options, ("swapped", 0): options, ("right", 1): None}
    )
    for job, names in ("0", ("red", "green", "blue")), ("1", ("blue", "green", "red")):
        save_checkpoint(load_model(colour_model(tmp_path, names=names)), sweep.job(job).best, record)
    return sweep


def test_a_sweep_is_scored_and_its_tables_show_the_test_scores(cli, sweep):
    outcome = cli("eval", sweep.path, "--split", "test", "--json")
    assert (outcome.status, "1 waiting" in outcome.err) == (0, True)
    assert [row["scores"]["test/ap"]["mean"] for row in json.loads(outcome.out)["settings"]] == [1, 0]
    assert [(row["kind"], row["test/ap50"]) for row in read_rows(sweep.results)] == [
        ("right", "1.0"),
        ("swapped", "0.0"),
    ]
    assert "test/ap" in sweep.report.read_text(encoding="utf-8")
    assert 'href="./test/report.html"' in sweep.job("0").report.read_text(encoding="utf-8")
    (check,) = json.loads(cli("compare", sweep.path, "--scores", "test/ap", "--json").out)["noise"]
    assert (check["lead"], check["interval"]) == (1, pytest.approx([1, 1]))
    assert cli("eval", sweep.path, "--report", sweep.path / "r.html").status == 2


def test_only_the_runs_own_test_score_is_kept_and_only_while_it_holds(cli, sweep, data, tmp_path):
    run, other = sweep.job("0"), colour_data(tmp_path / "other", ("test",))
    for options in ["--split", "val"], ["--split", "test", "--conf", "0.9"], [other, "--split", "test"]:
        outcome = cli("eval", run.path, *options)
        assert (outcome.status, run.test.path.exists(), "not kept" in outcome.err) == (0, False, "test" in options)
    assert cli("eval", run.path, shutil.move(data, tmp_path / "moved"), "--split", "test").status == 0
    assert run.test.read_summary()["test/ap"] == 1
    assert "test/ap" in cli("compare", run.path).out
    run.write_summary(run.read_summary() | {"steps": 999})  # it was trained further
    assert "test/ap" not in cli("compare", run.path).out


def test_the_split_that_a_run_names_as_its_test_is_kept_whatever_it_is_called(cli, sweep):
    run = sweep.job("0")
    config = run.read_config()
    run.write_config(config | {"data": config["data"] | {"test": "val"}})
    assert cli("eval", run.path, "--split", "val").status == 0
    assert run.test.read_summary()["split"] == "val"


def test_an_evaluations_page_says_what_was_scored_and_how(cli, sweep, tmp_path):
    options = ["--split", "train", "--conf", "0.6", "--size", "128", "--report", tmp_path / "seen.html"]
    assert cli("eval", sweep.job("0").best, *options).status == 0
    page = (tmp_path / "seen.html").read_text(encoding="utf-8")
    assert dict(re.findall("<dt>([A-Z].*?)</dt><dd>(.*?)</dd>", page)) == {
        "Model": "…/sweep/0/checkpoints/best.ckpt",
        "Data": "…/data, train",
        "Input": "128x128 (height x width), letterbox",
        "Arithmetic": "fp32",
        "Thresholds": "conf 0.6, NMS at 0.5, at most 300 boxes an image",
        "Classes that the model lacks, which score 0": "purple",
        "Classes that the data lacks, which are left out": "green",
    }
    assert "3 of the images that were scored are training images" in page
    assert float(re.search(r"--conf ([\d.]+)", page)[1]) >= 0.6
    assert str(tmp_path) not in page
    assert {row["file"] for row in read_rows(tmp_path / "seen-mistakes.csv")} == {
        f"train/train{n}.png" for n in range(3)
    }
