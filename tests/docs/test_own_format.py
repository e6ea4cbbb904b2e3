"""A reader from outside the package: what it reads, and that no model's file can have it imported."""

import json
import sys
from pathlib import Path

import pytest

from tests.support import HEADS
from yolov3.data.source import DataSource, open_split
from yolov3.models.build import build_model
from yolov3.spec import ModelSpec, Preprocessing
from yolov3.storage.checkpoint import checkpoint_contents, write_contents

READER = "my_format.CsvReader"
CLASSES = ["circle", "square", "star", "triangle"]


def read(data_format=READER, root="table"):
    labels = open_split(DataSource(root=root, format=data_format, classes=CLASSES), "val")
    return labels.paths.tolist(), labels.offsets.tolist(), labels.objects.xyxy.tolist(), labels.objects.labels.tolist()


@pytest.mark.parametrize("root", ["table", "table/val.csv"])
def test_it_reads_what_the_coco_reader_does(project, root):
    assert read(root=root) == read("coco")


def test_the_rows_on_the_page(project, blocks):
    Path("table/val.csv").write_text(dict(blocks)["csv"])
    assert read()[1:] == ([0, 2, 2], [[12, 40, 63, 88], [100, 21, 140, 61]], [2, 0])


def test_faults_are_named_by_file_and_line(project, blocks, cli):
    Path("table/val.csv").write_text(dict(blocks)["csv"].replace("100", "wide").replace("0002", "gone"))
    Path("table/test.csv").write_bytes(b"\xff\x00\xff")
    outcome = cli("check", "table", "--data-format", READER, "--json")
    errors = [problem for problem in json.loads(outcome.out)["problems"] if problem["severity"] == "error"]
    assert {(problem["kind"], Path(problem["file"]).name, problem["line"]) for problem in errors} == {
        ("malformed", "val.csv", 3),
        ("missing_image", "val.csv", 4),
        ("unreadable_labels", "test.csv", 1),
    }


def test_an_edited_reader_is_not_answered_from_the_cache(project):
    before, module = read()[2], Path("my_format.py")
    module.write_text(module.read_text().replace("number(row[side], side)", "number(row[side], side) / 2"))
    del sys.modules["my_format"]
    assert read()[2] == [[side / 2 for side in xyxy] for xyxy in before]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cocoo", "Did you mean coco?"),
        ("absent.Reader", "No module named 'absent'"),
        ("my_format.Absent", "has no attribute 'Absent'"),
        ("my_format.Reader", "must be a subclass"),
        ("my_format.number", "must be a subclass"),
    ],
)
def test_a_wrong_name_is_refused_before_a_run_starts(project, cli, name, message):
    outcome = cli("train", "data.root=table", f"data.format={name}")
    assert outcome.status == 2 and message in outcome.err
    assert not Path("outputs").exists()


@pytest.fixture
def model(project):
    """A checkpoint that records the reader. Importing the reader leaves a file named `imported`."""
    with Path("my_format.py").open("a") as file:
        file.write("Path('imported').touch()\n")
    backbone = {"_target_": "yolov3.models.Darknet", "units": [0] * 5, "width": 0.06}
    architecture = {"_target_": "yolov3.models.YOLOv3", "backbone": backbone, "width": 0.06, "blocks": [1] * 3}
    spec = ModelSpec(
        architecture=architecture, class_names=CLASSES, heads=HEADS, preprocessing=Preprocessing(size=(64, 64))
    )
    source = DataSource(root=str(project / "table"), format=READER).model_dump()
    validation = {"source": source, "train": None, "val": "val", "precision": "fp32"}
    write_contents(checkpoint_contents(build_model(spec), validation), project / "model.ckpt")
    return project / "model.ckpt"


@pytest.mark.parametrize(
    "arguments",
    [
        "eval",
        "eval table",
        "eval table --data-format auto",
        "export --format onnx --out m.onnx --int8",
        "export --format onnx --out m.onnx --data table",
    ],
)
def test_a_checkpoint_cannot_import_its_reader(model, cli, arguments):
    command, *rest = arguments.split()
    outcome = cli(command, model, *rest)
    assert outcome.status == 2 and READER in outcome.err and "--trust" in outcome.err
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("arguments", "imported"),
    [
        ("eval --trust", True),
        (f"eval --data-format {READER}", True),
        ("eval --data-format coco", False),
        ("eval table/annotations/instances_val.json", False),
        ("predict table/val/0001.jpg --json", False),
    ],
)
def test_the_reader_is_imported_only_when_asked_for(model, cli, arguments, imported):
    command, *rest = arguments.split()
    outcome = cli(command, model, *rest)
    assert outcome.status == 0, outcome.err
    assert Path("imported").exists() == imported
