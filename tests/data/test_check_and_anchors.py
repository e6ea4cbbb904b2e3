import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.data.writers import CAT, DOG, dataset, edit, picture, source, write
from yolov3.data import shapes
from yolov3.data.anchors import box_sizes, coverage, fit_anchors
from yolov3.data.source import open_split, open_splits
from yolov3.draw import class_colour
from yolov3.images import read_image
from yolov3.spec import Preprocessing


def test_check_counts_and_names_every_problem(tmp_path, cli):
    root = tmp_path / "pets"
    dataset(root / "train", "voc", {"a": [CAT, DOG, ("dog", 5, 5, 5, 9)], "b": [DOG], "empty": []})
    dataset(root / "val", "voc", {"c": [("[red]", 1, 1, 9, 9)], "d": [CAT, DOG]})
    shutil.copy(root / "train/a.jpg", root / "val/c.jpg")
    edit(root / "val/d.xml", "<xmin>9", "<xmin>9,5")
    outcome = cli("check", root, "--json", "--out", tmp_path / "out")
    result = json.loads(outcome.out)
    assert (outcome.status, result["images"], result["boxes"], result["classes"]) == (1, 5, 5, ["[red]", "cat", "dog"])
    assert result["splits"]["train"]["boxes_per_class"] == {"[red]": 0, "cat": 1, "dog": 2}
    assert result["empty_images"] == 1
    assert [(p["severity"], p["kind"], Path(p["file"]).name, p["line"]) for p in result["problems"]] == [
        ("error", "decimal_comma", "d.xml", 3),
        ("warning", "no_area", "a.xml", 5),
        ("warning", "shared_image", "c.jpg", 0),
    ]
    printed = cli("check", root, "--out", tmp_path / "out").out
    assert ["[red]", "0", "1", "1"] in [line.split() for line in printed.splitlines()]
    assert "d.xml:3: xmin is '9,5'" in printed


def test_check_draws_the_labels_and_never_into_the_data_set(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(dataset(tmp_path, "coco", {"a": [DOG]}))
    picture(tmp_path / "forgotten.jpg")
    before = set(tmp_path.rglob("*"))
    outcome = cli("check", ".", "--json")
    result = json.loads(outcome.out)
    assert (outcome.status, [problem["kind"] for problem in result["problems"]]) == (0, ["unused_image"])
    assert set(tmp_path.rglob("*")) == before
    plots, sheet = (read_image(Path(path)) for path in result["pictures"])
    left_edge = sheet[100:220, 162].mean(axis=0)  # the image is drawn 8 times its size, 2 pixels in
    assert np.abs(left_edge - class_colour(1)).max() < 45
    assert plots.std() > 0


def test_check_replaces_only_its_own_pictures(tmp_path, cli):
    root, mine = dataset(tmp_path / "set", "voc"), picture(tmp_path / "out/samples.jpg")
    before = mine.read_bytes()
    for _ in range(2):
        outcome = cli("check", root, "--json", "--out", mine.parent)
        assert json.loads(outcome.out)["pictures"] == [str(mine.with_name("box_sizes.png"))]
    assert mine.read_bytes() == before and "samples.jpg exists" in outcome.err


def test_the_demo_needs_no_writable_home(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("YOLOV3_CACHE", str(write(tmp_path / "not a folder", "") / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(shapes, "SPLITS", {"train": 3, "val": 2})
    assert [len(labels) for labels in open_splits(source("@shapes"))] == [3, 2]
    assert capsys.readouterr().err.count("YOLOV3_CACHE") == 1


def test_check_counts_labels_that_have_no_images(tmp_path, cli):
    dataset(tmp_path / "export", "yolo", images=tmp_path / "photos")
    outcome = cli("check", tmp_path / "export", "--json", "--out", tmp_path / "out")
    result = json.loads(outcome.out)
    assert (outcome.status, result["images"], result["boxes"], len(result["problems"])) == (1, 2, 3, 1)


@pytest.mark.parametrize(("resize", "expected"), [("letterbox", [64, 32]), ("stretch", [64, 64])])
def test_box_sizes_are_in_input_pixels(resize, expected, tmp_path):
    labels = open_split(source(dataset(tmp_path, "voc", {"a": [CAT]})))  # 32x16 in 80x40
    assert box_sizes(labels, Preprocessing(size=(160, 160), resize=resize)).tolist() == [expected]


def test_coverage_of_worked_numbers():
    assert coverage(np.array([[10.0, 10], [10, 40], [30, 30]]), [(10, 10), (20, 30)]) == pytest.approx(
        ((1 + 3 / 7 + 2 / 3) / 3, 2 / 3)
    )


def test_planted_clusters_are_found_small_to_large():
    centres = np.array([[8, 8], [10, 40], [60, 15], [70, 80], [300, 200]])
    sizes = np.repeat(centres, [20_000, 500, 3000, 800, 400], axis=0)
    sizes = sizes * np.random.default_rng(1).lognormal(0, 0.05, sizes.shape)
    assert fit_anchors(sizes, 5) == pytest.approx(centres, rel=0.02)
    assert np.array_equal(fit_anchors(sizes, 9), fit_anchors(sizes, 9))


@pytest.mark.parametrize("sizes", [[[20, 30]], [[20, 30]] * 50, [[0.01, 3], [5, 5], [40, 9]]])
def test_fewer_sizes_than_anchors(sizes):
    anchors = fit_anchors(np.array(sizes, float), 9)
    assert len(np.unique(anchors, axis=0)) == 9 and anchors.min() >= 1
    assert (np.diff(anchors.prod(axis=1)) >= 0).all()
    assert sizes[-1] in anchors.tolist()


def test_anchors_command_fits_the_training_split(tmp_path, cli):
    dataset(tmp_path / "train", "yolo")
    dataset(tmp_path / "val", "yolo", {"c": [("cat", 0, 0, 80, 40)]})
    outcome = cli("anchors", tmp_path, "--count", 2, "--size", 160)
    assert "model.anchors=[[64.0,32.0],[80.0,40.0]]" in outcome.out and "mean IoU 1.000" in outcome.out
    assert json.loads(cli("anchors", tmp_path, "--count", 1, "--split", "val", "--json").out)["anchors"] == [[416, 208]]


@pytest.mark.parametrize("options", [("--size", 100), ("--count", 0), ("--classes", "cat,cat"), ("--split", "x")])
def test_bad_options_get_a_message(options, tmp_path, cli):
    outcome = cli("anchors", dataset(tmp_path, "voc"), *options)
    assert outcome.status == 2 and outcome.err.startswith("Error: ")
