"""The examples of docs/architecture.md, taken from the page and run outside the package."""

import json
import re
import shlex
import subprocess
import sys

import pytest
import torch

from tests.support import HEADS, ROOT, read_rows, targets_of
from yolov3.components import make
from yolov3.config.compose import Composer
from yolov3.grid import Grid
from yolov3.runs import RunFolder
from yolov3.storage.checkpoint import read_contents

BRIEFLY = [
    *("data.image_size=64", "data.batch_size=4", "model.width=0.06", "model.blocks=[1,1,1]", "logger=csv"),
    *("trainer.accelerator=cpu", "trainer.max_epochs=1", "trainer.limit_train_batches=2", "data.root=table"),
    *("trainer.log_every_n_steps=1", "augment=none"),
]
# Each command gets a fresh process, forked from one that has only imported torch and the rest.
RUN_COMMANDS = """
import json, multiprocessing, sys
import yolov3.analysis.run_report, yolov3.train
from yolov3.cli.main import main
for arguments in json.loads(sys.argv[1]):
    process = multiprocessing.get_context("fork").Process(target=main, args=[arguments])
    process.start()
    process.join()
    assert process.exitcode == 0, arguments
"""


@pytest.fixture(scope="module")
def outputs(blocks, new_project):
    """What the page's commands leave, with each training cut to two steps."""
    commands = [shlex.split(line) for language, text in blocks if language == "sh" for line in text.splitlines()]
    assert {command[0] for command in commands} == {"yolov3"}
    arguments = [[name, *BRIEFLY * (name == "train"), *rest] for _, name, *rest in commands]
    folder = new_project()
    command = [
        sys.executable,
        "-P",
        "-c",
        RUN_COMMANDS,
        json.dumps(arguments),
    ]  # -P: as `yolov3`, no folder on the path
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    return folder / "outputs"


def test_the_backbone_is_trained_and_recorded(outputs):
    contents = read_contents(RunFolder(outputs / "plain").best)
    assert contents["spec"]["architecture"]["backbone"] == {"_target_": "my_backbone.Plain", "first": 8}
    assert contents["weights"]["backbone.stages.4.1.conv.weight"].shape == (128, 128, 3, 3)


def first_row(run):
    return {name: float(value) for name, value in read_rows(RunFolder(run).metrics)[0].items() if value}


def test_each_example_is_under_forty_lines(blocks):
    assert max(len(text.splitlines()) for _, text in blocks) < 40


def test_the_term_is_logged_under_its_name_and_joins_the_total(outputs):
    row = first_row(outputs / "corners")
    assert row["loss/corners"] > 0 and "loss_stride8/corners" in row
    assert row["train/loss"] == pytest.approx(sum(value for name, value in row.items() if name.startswith("loss/")))


def test_the_neck_and_the_head_are_trained_and_exported(outputs):
    assert "neck.project.weight" in read_contents(RunFolder(outputs / "attending").best)["weights"]
    assert "heads.0.1.conv.weight" in read_contents(RunFolder(outputs / "deep").best)["weights"]
    assert (outputs / "attending.onnx").exists()


def test_the_optimiser_the_scheduler_and_the_logger_are_used(outputs):
    contents = read_contents(RunFolder(outputs / "radam").last)
    assert contents["lr_schedulers"][0]["total_steps"] == 2
    assert "amsgrad" not in (group := contents["optimizer_states"][0]["param_groups"][0]) and group["max_lr"] == 0.01
    logged = read_rows(outputs.parent / "logs/lightning_logs/version_0/metrics.csv")
    assert [row["step"] for row in logged] == [row["step"] for row in read_rows(RunFolder(outputs / "radam").metrics)]


def test_the_subclass_s_penalty_is_logged_and_joins_the_total(outputs):
    row = first_row(outputs / "sparse")
    terms = sum(value for name, value in row.items() if name.startswith("loss/"))
    assert row["train/loss"] == pytest.approx(terms + 0.01 * row["mine/scales"]) and row["mine/scales"] > 100


def test_the_assigner_is_used_in_training(outputs):
    rows = [row for row in read_rows(RunFolder(outputs / "good_anchors").metrics) if row["assignment/boxes"]]
    assert rows
    assert all(float(row["assignment/positives"]) > float(row["assignment/boxes"]) for row in rows)


def test_the_format_is_trained_on_and_recorded(outputs):
    run = RunFolder(outputs / "table")
    assert read_contents(run.best)["validation"]["source"]["format"] == "my_format.CsvReader"
    assert sum(run.read_data().train_boxes.values()) == len(read_rows(outputs.parent / "table/train.csv"))


@pytest.mark.parametrize(
    ("sides", "anchors"),
    [
        ((116, 90), [[116, 90]]),
        ((400, 20), [[116, 90]]),  # the best, though its shape IoU is only 0.14
        ((45, 61), [[30, 61]]),  # 0.67; 62x45 has 0.58
        ((48, 58), [[30, 61], [62, 45]]),  # 0.61 and 0.63
    ],
)
def test_the_assigner_takes_the_best_anchor_and_the_good_ones(project, sides, anchors):
    loss = make(Composer(project / "my_conf").settings(["loss=good_anchors"]).loss)
    grid = Grid(HEADS, [(13, 13), (26, 26), (52, 52)], torch.device("cpu"))
    match = loss.match(torch.zeros(1, len(grid), 6), targets_of([(0, 0, *sides, 0)]), grid)
    assert grid.slots.anchor[match.positive[0]].tolist() == anchors


def test_the_table_of_layers_names_every_part_of_the_package():
    table = (ROOT / "docs/architecture.md").read_text().split("## Layers")[1].split("## ")[0]
    listed = {name for row in re.findall(r"^\| (`.*?) \|", table, re.M) for name in re.findall(r"`(\w+)`", row)}
    package = ROOT / "src/yolov3"
    assert listed == {path.stem for path in package.glob("[a-z]*.py")} | {
        path.parent.name for path in package.glob("*/__init__.py")
    }
