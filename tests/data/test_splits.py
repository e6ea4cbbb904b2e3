"""Choosing splits, holding images out, and the cache."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.data.writers import CAT, DOG, SCENES, contents, dataset, edit, picture, read, refusal, source, write
from yolov3.data.formats.voc import VocReader
from yolov3.data.index import image_check
from yolov3.data.source import open_split, open_splits
from yolov3.errors import UserError

MANY = {f"{number:02}": [("cat", number, 4, 40, 20)] * (number < 15) for number in range(20)}


def test_without_a_validation_split_a_fifth_is_held_out(tmp_path, capsys):
    root = dataset(tmp_path / "here", "voc", MANY)
    train, val = open_splits(source(root))
    assert "Held out 4 of the 20" in capsys.readouterr().err
    assert (len(train), len(val), len(val.objects.xyxy), val.name) == (16, 4, 3, "holdout")
    assert contents(train) | contents(val) == MANY
    assert read(shutil.copytree(root, tmp_path / "moved"), "holdout") == contents(val)
    assert read(root) == MANY


def test_a_validation_list_inside_the_training_list_is_not_used_unasked(tmp_path, capsys):
    dataset(tmp_path / "Annotations", "voc", MANY, images=tmp_path / "JPEGImages")
    for name, stems in {"train": list(MANY)[5:], "val": list(MANY)[:5], "trainval": MANY}.items():
        write(tmp_path / f"ImageSets/Main/{name}.txt", "\n".join(stems))
    assert [len(labels) for labels in open_splits(source(tmp_path))] == [15, 5]
    assert capsys.readouterr().err == ""
    train, val = open_splits(source(tmp_path), ["train", "val", "trainval"])
    assert (len(train), val.name) == (16, "holdout")
    assert contents(open_split(source(tmp_path), "holdout", train.name)) == contents(val)
    assert [len(labels) for labels in open_splits(source(tmp_path), "trainval", "val")] == [20, 5]
    assert "5 of the 5 validation images are training images too" in capsys.readouterr().err


def test_the_test_split_is_offered_but_not_taken(tmp_path, capsys):
    dataset(tmp_path / "train", "voc", MANY)
    dataset(tmp_path / "test", "voc")
    assert open_splits(source(tmp_path)).val.name == "holdout"
    assert "data.val=test" in capsys.readouterr().err
    assert "Did you mean test?" in refusal(tmp_path, "tets")


def test_a_copy_of_a_training_image_is_announced(tmp_path, capsys):
    dataset(tmp_path / "train", "voc")
    dataset(tmp_path / "val", "voc", {"c": [CAT], "d": [CAT]})
    shutil.copy(tmp_path / "train/b.jpg", tmp_path / "val/d.jpg")
    open_splits(source(tmp_path))
    assert f"d.jpg: in val, equals {tmp_path}/train/b.jpg" in capsys.readouterr().err


def test_scoring_alone_has_the_classes_that_training_had(tmp_path):
    dataset(tmp_path / "train", "voc")
    dataset(tmp_path / "val", "voc", {"c": [DOG]})
    assert open_splits(source(tmp_path)).val.objects.labels.tolist() == [1]
    assert open_split(source(tmp_path), "val", ["train"]).class_names == ("cat", "dog")


def test_a_damaged_validation_file_is_not_passed_over(tmp_path):
    dataset(tmp_path / "train", "coco")
    write(tmp_path / "valid/_annotations.coco.json", "")
    with pytest.raises(UserError, match=r"coco\.json:1: not valid JSON"):
        open_splits(source(tmp_path))


def test_one_image_cannot_be_split(tmp_path):
    with pytest.raises(UserError, match=r"data\.val"):
        open_splits(source(dataset(tmp_path, "voc", {"a": [CAT]})))


def test_two_candidates_for_a_split_need_a_choice(tmp_path):
    dataset(tmp_path / "val2014", "coco")
    dataset(tmp_path / "val2017", "coco", {"c": [CAT]})
    assert "val2014 or val2017" in refusal(tmp_path)
    assert read(tmp_path, "val2017") == {"c": [CAT]}


def test_unchanged_files_are_not_read_again(tmp_path, monkeypatch, capsys):
    dataset(tmp_path, "voc", {**SCENES, "c": [("cat", 5, 5, 5, 5)]})
    first, said = read(tmp_path), capsys.readouterr().err
    decoded, decode = [], image_check.decode
    monkeypatch.setattr(VocReader, "read", None)
    monkeypatch.setattr(image_check, "decode", lambda path: decoded.append(path.name) or decode(path))
    assert (read(tmp_path), decoded) == (first, [])
    assert "dropped (1)" in said and capsys.readouterr().err == said
    picture(tmp_path / "b.jpg", quality=50)
    assert (read(tmp_path), decoded) == (first, ["b.jpg"])


@pytest.mark.parametrize(
    ("data_format", "name", "old", "new"),
    [
        ("voc", "b.xml", "dog", "cat"),
        ("yolo", "b.txt", "1 0", "0 0"),
        ("coco", "labels.json", '_id": 2,\n   "b', '_id": 1,\n   "b'),
    ],
)
def test_an_edit_that_keeps_size_and_date_is_seen(data_format, name, old, new, tmp_path):
    assert read(dataset(tmp_path, data_format)) == SCENES
    before = (tmp_path / name).stat()
    edit(tmp_path / name, old, new)
    os.utime(tmp_path / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read(tmp_path)["b"] == [("cat", *DOG[1:])]


def test_changed_classes_and_images_are_seen(tmp_path):
    assert read(dataset(tmp_path, "yolo")) == SCENES
    write(tmp_path / "classes.txt", "cat\nfox")
    assert read(tmp_path)["b"] == [("fox", 20, 10, 60, 30)]
    picture(tmp_path / "b.jpg", (160, 80))
    picture(tmp_path / "new.jpg")
    assert list(read(tmp_path).values())[1:] == [[("fox", 40, 20, 120, 60)], []]
    write(tmp_path / "b.jpg", b"")
    assert "b.jpg" in refusal(tmp_path) and "b.jpg" in refusal(tmp_path)
    (tmp_path / "b.jpg").unlink()
    assert "Missing images" in refusal(tmp_path)


def test_a_damaged_or_unwritable_cache_does_not_stop_reading(tmp_path, monkeypatch, capsys):
    root = dataset(tmp_path / "set", "coco")
    monkeypatch.setenv("YOLOV3_CACHE", str(tmp_path / "cache"))
    read(root)
    entries = list((tmp_path / "cache").rglob("*.npz"))
    for entry in entries:
        write(entry, entry.read_bytes()[:200])
    assert (len(entries), read(root)) == (2, SCENES)
    monkeypatch.setenv("YOLOV3_CACHE", str(write(tmp_path / "a file", "")))
    assert read(root) == SCENES
    assert "YOLOV3_CACHE" in capsys.readouterr().err


def test_ranks_share_one_cache_and_need_no_torch(tmp_path):
    root = dataset(tmp_path / "set", "voc", MANY)
    code = (
        "import sys; from yolov3.data.source import *; import yolov3.data.index.audit, yolov3.analysis.data_pictures\n"
        "print(open_splits(DataSource(root=sys.argv[1])).val.image_ids.tolist(), 'torch' in sys.modules)"
    )
    environment = {**os.environ, "YOLOV3_CACHE": str(tmp_path / "cache")}
    command = [sys.executable, "-c", code, root]
    ranks = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    expected = f"{open_splits(source(root)).val.image_ids.tolist()} False\n"
    assert [rank.communicate()[0] for rank in ranks] == [expected] * 2
    assert len(list((tmp_path / "cache/index").iterdir())) == 2
