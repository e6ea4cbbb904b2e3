"""A run keeps its split: on resuming, and in `eval` on the data as it is later."""

import hashlib
import json
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from tests.data.writers import CAT, DOG, contents, dataset, edit, source, write
from tests.inference.models import colour_model, save_checkpoint
from yolov3.data.index.holdout import draw_by_file_digest
from yolov3.data.index.record import describe_validation, of_released_run, shareable
from yolov3.data.source import open_splits, open_training_split
from yolov3.errors import UserError
from yolov3.inference.loading import load_model

SCENES = {f"{number:02}": [((CAT, DOG)[number % 2][0], number, 4, 40, 20)] for number in range(20)}


class Run(NamedTuple):
    root: Path
    record: dict
    sides: list[list[str]]


def stems(splits):
    return [list(contents(labels)) for labels in splits]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOV3_CACHE", str(tmp_path / "cache"))
    root = dataset(tmp_path / "pets", "yolo", SCENES)
    splits = open_splits(source(root))
    return Run(root, json.loads(json.dumps(describe_validation(source(root), None, splits))), stems(splits))


@pytest.fixture
def scored(tmp_path, cli):
    """Runs `eval` with a model that has this record. Gives the count and split that it scored, and its messages."""
    model = load_model(colour_model(tmp_path, names=("cat", "dog", "bird")))

    def evaluate(record, *arguments, path="shared/best.ckpt"):
        outcome = cli("eval", save_checkpoint(model, tmp_path / path, record), *arguments, "--json")
        found = re.search(r"Scoring (\d+ images of \w+)", outcome.err)
        return found and found[1], outcome.err

    return evaluate


def add_metadata(root):
    for path in root.glob("*.jpg"):
        write(path, path.read_bytes()[:2] + b"\xff\xfe\x00\x06mine" + path.read_bytes()[2:])


def save_again(root):
    for path in root.glob("*.jpg"):
        with Image.open(path) as image:
            image.copy().save(path, quality=90)


def add_images(root):
    dataset(root, "yolo", {f"0{letter}": [CAT] for letter in "abcdefgh"})


@pytest.mark.parametrize("change", [add_metadata, save_again, add_images])
def test_the_split_outlasts_changes_that_leave_the_pictures(change, run, scored):
    change(run.root)
    assert stems(open_splits(source(run.root), kept=run.record)) == run.sides
    what, said = scored(run.record)
    assert what == "4 images of holdout" and "trained on" not in said


def test_a_renamed_copy_has_the_same_split_in_the_same_order(run, scored, tmp_path):
    for path in run.root.iterdir():
        name = f"{99 - int(path.stem)}{path.suffix}" if path.stem.isdigit() else path.name
        write(tmp_path / "other name" / name, path.read_bytes())
    found = stems(open_splits(source(tmp_path / "other name"), kept=run.record))
    assert [[f"{99 - int(stem):02}" for stem in side] for side in found] == run.sides
    assert scored(run.record, tmp_path / "other name")[0] == "4 images of holdout"
    what, said = scored(run.record, tmp_path / "other name", "--split", "all")
    assert what == "20 images of all" and "16 of these 20 images were trained on" in said
    what, said = scored(run.record, dataset(tmp_path / "unrelated", "yolo", SCENES))
    assert what == "20 images of all" and "trained on" not in said


def test_changed_data_stops_a_resumed_run_and_is_named(run, scored):
    held = run.sides[1][0]
    edit(run.root / "classes.txt", "cat\ndog", "dog\ncat")
    with pytest.raises(UserError, match="were cat, dog, and are now dog, cat"):
        open_splits(source(run.root), kept=run.record)
    edit(run.root / "classes.txt", "dog\ncat", "cat\ndog")
    for path in run.root.glob("??.txt"):
        write(path, str(1 - int(path.read_text()[0])) + path.read_text()[1:])
    with pytest.raises(UserError, match=r"classes or boxes of 20 images have changed"):
        open_splits(source(run.root), kept=run.record)
    for path in dataset(run.root, "yolo", SCENES).glob(f"{held}.*"):
        path.unlink()
    with pytest.raises(UserError, match=rf"1 of its images were removed or replaced, such as .*{held}\.jpg"):
        open_splits(source(run.root), kept=run.record)
    what, said = scored(run.record)
    assert what == "3 images of holdout" and "1 are gone" in said


def test_a_named_validation_split_is_kept_too(tmp_path, scored):
    dataset(tmp_path / "pets/train", "voc")
    dataset(tmp_path / "pets/val", "voc", {"v": [CAT]})
    data = source(tmp_path / "pets")
    record = describe_validation(data, "train+val", splits := open_splits(data, "train+val", "val"))
    assert splits.shared == 1 and "1 of these 1 images were trained on" in scored(record)[1]
    dataset(tmp_path / "pets/val", "voc", {"w": [CAT]})
    assert stems(open_splits(data, "train+val", kept=record)) == [["a", "b", "v"], ["v"]]
    edit(tmp_path / "pets/val/v.xml", "cat", "dog")
    with pytest.raises(UserError, match=r"v\.jpg"):
        open_splits(data, "train+val", kept=record)


def test_a_fixed_cameras_namesakes_are_not_taken_for_training_images(tmp_path, scored):
    for number, split in enumerate(["train", "val", "test"]):
        dataset(tmp_path / "belt" / split, "yolo", {"0001": [("cat", 8 + number, 4, 40, 20)]})
        Image.new("RGB", (80, 40), (100 + number,) * 3).save(tmp_path / "belt" / split / "0001.jpg")
    data = source(tmp_path / "belt")
    what, said = scored(describe_validation(data, None, open_splits(data)), "--split", "test")
    assert what == "1 images of test" and "trained on" not in said


def test_a_record_holds_no_path_and_its_data_is_still_found(run, scored, tmp_path):
    assert "pets" not in json.dumps(run.record) and tmp_path.name not in json.dumps(run.record)
    assert scored(run.record)[0] == "4 images of holdout"  # through the cache
    shutil.rmtree(tmp_path / "cache")
    assert "does not know. Name it" in scored(run.record)[1]
    write(tmp_path / "run/config.yaml", {"data": {"root": str(run.root)}})
    assert scored(run.record, path="run/checkpoints/best.ckpt")[0] == "4 images of holdout"


def test_a_record_without_prints_repeats_its_own_holdout(run, scored, tmp_path):
    """Its run drew the images whose files have the lowest SHA-256, read as a signed number."""
    old = {"source": {"root": str(run.root), "format": "auto"}, "train": None, "val": "holdout"}
    labels = open_training_split(source(run.root))
    held = labels.subset(draw_by_file_digest(labels), "")
    digests = {p.stem: hashlib.sha256(p.read_bytes()).digest()[:8] for p in run.root.glob("*.jpg")}
    lowest = sorted(sorted(digests, key=lambda stem: int.from_bytes(digests[stem], signed=True))[:4])
    assert stems(open_splits(source(run.root), kept=old))[1] == list(contents(held)) == lowest
    assert scored(old)[0] == scored(shareable(old))[0] == "4 images of holdout"
    assert str(tmp_path) not in json.dumps(shareable(old))
    assert "16 of these 20 images were trained on" in scored(old, "--split", "all")[1]

    boxes = np.bincount(labels.objects.labels) - np.bincount(held.objects.labels, minlength=2)
    told = {"val_paths": [f"/gone/pets/{stem}.jpg" for stem in lowest], "train_images": 16}
    write(tmp_path / "run/data.json", told | {"train_boxes": {"cat": int(boxes[0]), "dog": int(boxes[1])}})
    add_metadata(run.root)
    kept = of_released_run(tmp_path / "run", old)
    assert stems(open_splits(source(run.root), kept=kept))[1] == lowest
    write(run.root / f"{min(set(SCENES) - set(lowest))}.txt", "")
    with pytest.raises(UserError, match="The labels have changed"):
        open_splits(source(run.root), kept=kept)
