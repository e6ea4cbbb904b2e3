"""Several data sets as one, and images that show no object."""

import json
import shutil

import pytest

from tests.data.writers import CAT, DOG, SCENES, contents, dataset, picture, refusal, source, write
from yolov3.data.source import DataSource, open_splits, open_training_split

BIRD = ("bird", 4, 4, 20, 20)


def joined(*roots, **settings):
    return DataSource(root=list(map(str, roots)), **settings)


def problem_kinds(cli, first, second):
    result = cli("check", f"[{first},{second}]", "--json", "--out", first.parent / "out")
    return [problem["kind"] for problem in json.loads(result.out)["problems"]]


def test_any_mix_of_formats_is_joined_by_class_name(tmp_path, cli):
    first, second, third = tmp_path / "first", tmp_path / "second", tmp_path / "third"
    dataset(first / "train", "coco")
    dataset(first / "valid", "coco", {"v": [CAT]})
    dataset(second, "yolo", {"y": [BIRD, CAT]}, ["bird", "cat"])
    dataset(third / "training", "voc", {"x": [DOG]})
    dataset(third / "val", "voc", {"w": [BIRD]})
    for names in ((), ("train", "val")):
        train, val = open_splits(joined(first, second, third), *names)
        assert (contents(train), contents(val)) == (SCENES | {"y": [BIRD, CAT], "x": [DOG]}, {"v": [CAT], "w": [BIRD]})
        assert (train.class_names, train.category_ids) == (("cat", "dog", "bird"), (0, 1, 2))
    assert contents(open_training_split(joined(first, second, classes=["dog", "cat"]))) == SCENES | {"y": [CAT]}
    result = json.loads(cli("check", f"[{first},{second}]", "--json", "--out", tmp_path / "out").out)
    assert (result["format"], list(result["splits"]), result["boxes"]) == (
        "coco+yolo",
        ["1:train", "1:valid", "2:all"],
        6,
    )


def test_labels_made_later_complete_a_partly_labelled_folder(tmp_path, capsys, cli):
    later = {f"new{number}": [CAT] for number in range(5)}
    photos = dataset(dataset(tmp_path / "photos", "voc"), "images only", later)
    guesses = dataset(tmp_path / "guesses", "yolo", later | {"a": [DOG]})
    for copy in guesses.glob("*.jpg"):
        shutil.copy(photos / copy.name, copy)
    assert contents(open_training_split(joined(photos, guesses))) == SCENES | later
    assert "earlier data set has too" in capsys.readouterr().err
    assert problem_kinds(cli, photos, guesses) == ["joined_twice"]


def test_check_still_warns_of_a_test_image_that_another_data_set_trains_on(tmp_path, cli):
    first, second = dataset(tmp_path / "first", "voc"), tmp_path / "second"
    dataset(second / "train", "voc", {"x": [DOG]})
    shutil.copy(first / "a.jpg", dataset(second / "test", "voc", {"t": [CAT]}) / "t.jpg")
    assert "shared_image" in problem_kinds(cli, first, second)


def test_joining_does_not_train_on_a_copy_of_a_validation_image(tmp_path, cli):
    dataset(tmp_path / "first/train", "voc")
    dataset(tmp_path / "first/val", "voc", {"v": [CAT]})
    second = dataset(tmp_path / "second", "yolo", {"copy": [DOG], "new": [DOG]})
    shutil.copy(tmp_path / "first/val/v.jpg", second / "copy.jpg")
    splits = open_splits(joined(tmp_path / "first", second))
    assert (list(contents(splits.train)), splits.shared) == (["a", "b", "new"], 0)
    assert (
        json.loads(cli("check", f"[{tmp_path}/first,{second}]", "--json", "--out", tmp_path / "o").out)["images"] == 4
    )


def test_backgrounds_join_the_training_images(tmp_path):
    dataset(tmp_path / "set/train", "voc")
    dataset(tmp_path / "set/val", "voc", {"v": [CAT]})
    empty = {f"wall{number}": [] for number in range(6)}
    walls = dataset(tmp_path / "walls", "images only", empty)
    train, val = open_splits(source(tmp_path / "set", backgrounds=str(walls)))
    assert (contents(train), contents(val)) == (SCENES | empty, {"v": [CAT]})
    assert "not a folder" in refusal(tmp_path / "set", backgrounds=str(picture(tmp_path / "one.jpg")))
    assert "holds no images" in refusal(tmp_path / "set", backgrounds=str(write(tmp_path / "no/a.txt", "").parent))


@pytest.mark.parametrize(("data_format", "images"), [("coco", 2), ("voc", 3)])
def test_unlabelled_images_become_backgrounds_or_the_run_says_why_not(data_format, images, tmp_path, capsys):
    picture(dataset(tmp_path, data_format) / "wall.jpg")
    assert len(open_splits(source(tmp_path, unlabelled="background"), "all", "all").train) == images
    assert ("name it in data.backgrounds" in capsys.readouterr().err) == (data_format == "coco")
