"""Ordinary label files give the same boxes as clean ones, and faulty ones are named by file and line."""

import json
import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.writers import (
    CAT,
    DOG,
    SCENES,
    contents,
    dataset,
    document,
    edit,
    picture,
    read,
    refusal,
    source,
    write,
    xml,
)
from yolov3.data.formats import text
from yolov3.data.source import open_split, open_splits

FORMATS = ["voc", "coco", "yolo"]
FILES = {"voc": "a.xml", "coco": "labels.json", "yolo": "a.txt"}
SIZE = "<size><width>80</width><height>40</height></size>"
PART = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>"
CAT_ROW = "0 0.300000 0.300000 0.400000 0.400000"

ORDINARY = {
    "voc size 0x0": (SIZE, "<size><width>0</width><height>0</height></size>"),
    "voc size empty": (SIZE, "<size><width/><height> </height></size>"),
    "voc no size": (SIZE, ""),
    "voc decimal size": (">80<", ">80.0<"),
    "voc filename of another image": ("a.jpg", "b.jpg"),
    "voc filename stale": ("a.jpg", "C:\\old\\IMG 1.png"),
    "voc filename without extension": ("a.jpg", "a"),
    "voc no filename": ("<filename>a.jpg</filename>", ""),
    "voc difficult missing": ("<difficult>0</difficult>", ""),
    "voc difficult empty": ("<difficult>0</difficult>", "<difficult/>"),
    "voc difficult Unspecified": (">0</difficult>", ">Unspecified</difficult>"),
    "voc decimals": ("<xmin>9<", "<xmin>9.000<"),
    "voc parts": ("<object>", f"<object>{PART}"),
    "voc stray spaces": (">cat<", ">\n\t cat <"),
    "voc declaration after a blank line": ("<annotation>", '\n<?xml version="1.0"?>\n<annotation verified="yes">'),
    "coco size 0": ('"width": 80', '"width": 0'),
    "coco size null": ('"height": 40', '"height": null'),
    "coco string ids on one side": ('"image_id": 1', '"image_id": "1"'),
    "coco float ids": ('"category_id": 2', '"category_id": 2.0'),
    "coco string numbers": ("    32,", '    "32.0",'),
    "coco null area and iscrowd": ('"bbox"', '"area": null, "iscrowd": null, "bbox"'),
    "coco wrong extension": ("a.jpg", "a.PNG"),
    "coco address": ("a.jpg", "http://example.invalid/x/%61.jpg"),
    "yolo tabs": (" ", "\t"),
    "yolo stray spaces and blank lines": ("\n", "  \n\n \n "),
    "yolo float class": (CAT_ROW, "0.0 0.3 3e-1 .4 0.4"),
    "yolo polygon": (CAT_ROW, "0 0.1 0.2 0.3 0.1 0.5 0.4 0.2 0.5"),
    "yolo comment": (CAT_ROW, CAT_ROW + " # checked"),
}


@pytest.mark.parametrize("case", ORDINARY)
def test_ordinary_variation(case, tmp_path, capsys):
    data_format = case.split()[0]
    edit(dataset(tmp_path, data_format) / FILES[data_format], *ORDINARY[case])
    labels = open_split(source(tmp_path))
    assert contents(labels) == SCENES
    assert labels.objects.area == pytest.approx([512, 800, 800], abs=0.01)
    assert not labels.objects.difficult.any() and not labels.objects.crowd.any()
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("data_format", FORMATS)
def test_saved_on_windows(data_format, tmp_path):
    for path in list(dataset(tmp_path, data_format).iterdir()):
        if path.suffix == ".jpg":
            path.rename(path.with_suffix(".JPG"))
        else:
            write(path, b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read(tmp_path) == SCENES


@pytest.mark.parametrize("data_format", FORMATS)
def test_another_encoding_is_named_and_not_guessed(data_format, tmp_path):
    scenes = {"a": [("水壶", *CAT[1:])]}
    for path in dataset(tmp_path, data_format, scenes, ["水壶"]).iterdir():
        if path.suffix != ".jpg":
            write(path, path.read_bytes().decode().encode("gbk"))
    assert "data.encoding=gbk" in refusal(tmp_path)
    assert read(tmp_path, encoding="GBK") == scenes
    assert "data.encoding=gbk" in refusal(tmp_path)  # and not from the cache


@pytest.mark.parametrize("declared", ["GBK", "GB2312", "utf8", "UTF-16"])
def test_xml_is_read_as_it_declares_whatever_the_setting(declared, tmp_path):
    contents = f'<?xml version="1.0" encoding="{declared}"?>' + xml([("水壶", *CAT[1:])])
    write(dataset(tmp_path, "voc", {"a": []}) / "a.xml", contents.encode(declared))
    assert read(tmp_path) == read(tmp_path, encoding="cp1252") == {"a": [("水壶", *CAT[1:])]}


def test_utf16_files_are_not_passed_over(tmp_path):
    write(dataset(tmp_path, "yolo") / "data.yaml", "train: .\nnames: [猫, dog]".encode("utf-16"))
    assert read(tmp_path)["a"][0] == ("猫", *CAT[1:])
    write(tmp_path / "b.txt", (tmp_path / "b.txt").read_text().encode("utf-16"))
    assert "b.txt:1: UTF-16, not UTF-8" in refusal(tmp_path)


def test_a_blank_line_between_names_is_refused(tmp_path):
    write(dataset(tmp_path, "yolo") / "classes.txt", "cat\ndog\n\n\n")
    assert read(tmp_path) == SCENES
    write(tmp_path / "classes.txt", "cat\n\ndog\n")
    assert "classes.txt:2: a blank line" in refusal(tmp_path)


def test_small_polygons_in_the_middle_are_not_keypoints(tmp_path):
    write(dataset(tmp_path, "yolo", {"a": []}) / "a.txt", "0 .4 .4 .6 .4 .6 .6 .4 .6")
    assert read(tmp_path) == {"a": [("cat", 32, 16, 48, 24)]}
    write(tmp_path / "a.txt", "0 .4 .4 .6 .6 .6 .4 .4 .6")  # crosses itself
    assert "task: segment" in refusal(tmp_path)
    write(tmp_path / "data.yaml", "task: segment")
    assert read(tmp_path) == {"a": [("cat", 32, 16, 48, 24)]}


@pytest.mark.parametrize("data_format", ["voc", "yolo"])
def test_many_images_without_a_label_file_need_a_decision(data_format, tmp_path, cli):
    others = {f"new{number}": [] for number in range(8)}
    dataset(dataset(tmp_path, data_format), "images only", others)
    assert "8 of the 10 images" in refusal(tmp_path) and "data.unlabelled=skip" in refusal(tmp_path)
    assert read(tmp_path, unlabelled="skip") == SCENES
    assert read(tmp_path, unlabelled="background") == SCENES | others
    assert [cli("anchors", tmp_path, *option).status for option in ([], ["--unlabelled", "skip"])] == [2, 0]
    assert read(dataset(tmp_path, data_format, others)) == SCENES | others  # an empty file is a decision too


def test_accents_stored_apart_as_macos_does(tmp_path):
    picture(tmp_path / unicodedata.normalize("NFD", "café.jpg"))
    write(tmp_path / "labels.json", document({"café": [CAT]}))
    assert list(read(tmp_path).values()) == [[CAT]]


def test_voc_finds_a_renamed_label_files_image_by_filename(tmp_path):
    (dataset(tmp_path, "voc") / "a.xml").rename(tmp_path / "first.xml")
    assert read(tmp_path) == SCENES


def test_voc_keeps_difficult_objects(tmp_path):
    edit(dataset(tmp_path, "voc") / "b.xml", ">0</difficult>", ">1</difficult>")
    assert open_split(source(tmp_path)).objects.difficult.tolist() == [False, False, True]


@pytest.mark.parametrize(("image_ids", "category_ids"), [([0, 70], [3, 90]), (["x-1", "007"], ["kitten", "hound"])])
def test_coco_keeps_ids_crowds_and_areas(image_ids, category_ids, tmp_path):
    labels = document()
    for entry in labels["annotations"]:
        entry.update(image_id=image_ids[entry["image_id"] - 1], category_id=category_ids[entry["category_id"] - 1])
    for key, ids in {"images": image_ids, "categories": category_ids}.items():
        for entry, identifier in zip(labels[key], ids, strict=True):
            entry["id"] = identifier
    labels["annotations"][1].update(iscrowd=1, area=123.5, segmentation={"counts": [1, 2], "size": [40, 80]})
    labels["annotations"][0].update(bbox=[], segmentation=[[8, 4, 40, 6], [9, 20, 10, 10]])
    labels["annotations"].insert(0, labels["annotations"].pop())  # not in the order of the images
    write(dataset(tmp_path, "coco") / "labels.json", labels)
    found = open_split(source(tmp_path))
    assert contents(found) == SCENES
    assert (found.image_ids.tolist(), list(found.category_ids)) == (image_ids, category_ids)
    assert (found.objects.crowd.tolist(), found.objects.area.tolist()) == ([False, True, False], [512, 123.5, 800])


def test_splits_that_number_their_classes_differently_are_matched_by_name(tmp_path):
    dataset(tmp_path / "train", "coco")
    dataset(tmp_path / "val", "coco", names=["bird", "dog", "cat"])
    train, val = open_splits(source(tmp_path))
    assert contents(train) == contents(val) == SCENES
    assert (val.class_names, val.category_ids) == (("cat", "dog", "bird"), (3, 2, 1))


def test_yaml_names_stay_text_and_keypoints_are_not_polygons(tmp_path):
    edit(dataset(tmp_path, "yolo") / "a.txt", CAT_ROW, CAT_ROW + " 0.9 0.9 2 0.8 0.8 1")
    write(tmp_path / "data.yaml", "train: .\nnames: [no, 007]\nkpt_shape: [2, 3]")
    assert read(tmp_path)["a"] == [("no", *CAT[1:]), ("007", *DOG[1:])]


@pytest.mark.parametrize("data_format", FORMATS)
def test_clipped_and_dropped_boxes_are_announced(data_format, tmp_path, capsys):
    odd = [("cat", -4, 10, 84, 30), ("dog", 20, 10, 20, 30), ("dog", 90, 10, 100, 30), CAT, CAT]
    assert read(dataset(tmp_path, data_format, {"a": odd, "b": []})) == {
        "a": [("cat", 0, 10, 80, 30), CAT, CAT],
        "b": [],
    }
    said = capsys.readouterr().err
    assert "dropped (2)" in said and "clipped (1)" in said and "twice, kept (1)" in said
    line = int(re.search(r"clipped \(1\):\n.*:(\d+):", said)[1])
    assert line == {"voc": 3, "yolo": 1, "coco": 18}[data_format]


@pytest.mark.parametrize("data_format", ["voc", "yolo"])
def test_an_image_without_a_label_file_is_background(data_format, tmp_path, capsys):
    picture(dataset(tmp_path, data_format) / "sky.png")
    assert read(tmp_path) == {**SCENES, "sky": []}
    assert "sky.png" in capsys.readouterr().err


@pytest.mark.parametrize("data_format", FORMATS)
def test_hundreds_of_boxes_in_one_image(data_format, tmp_path):
    scenes = {"a": [("cat", x, y, x + 2, y + 2) for x in range(0, 80, 2) for y in range(0, 40, 2)]}
    assert read(dataset(tmp_path, data_format, scenes)) == scenes


BOMB = '<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><annotation>'
FAULTS = {
    "yolo pixels": (CAT_ROW, "\n0 24 12 32 16", r"Pixel values.*a\.txt:2:.*Divide"),
    "yolo class beyond the list": (CAT_ROW, "2 .5 .5 .1 .1", r"a\.txt:1: class id 2, but the ids are 0 to 1"),
    "yolo negative class": (CAT_ROW, "-1 .5 .5 .1 .1", r"a\.txt:1: class id -1"),
    "yolo class name": (CAT_ROW, "cat .5 .5 .1 .1", r"a\.txt:1: the class id is 'cat'"),
    "yolo decimal commas": ("0.", "0,", r"Decimal commas \(2\).*a\.txt:2:.*0\.5, not 0,5"),
    "yolo confidence column": (CAT_ROW, CAT_ROW + " 0.9", r"a\.txt:1:.*sixth column.*class x y width height"),
    "yolo keypoints with flags": (CAT_ROW, CAT_ROW + " .2 .2 2 .4 .3 1", r"a\.txt:1\n.*kpt_shape"),
    "yolo keypoints": (CAT_ROW, CAT_ROW + " .2 .2 .4 .2 .3 .3 .2 .4 .4 .4", r"a\.txt:1\n.*kpt_shape"),
    "yolo missing keypoints": (CAT_ROW, CAT_ROW + " -1" * 10, r"a\.txt:1\n.*kpt_shape"),
    "yolo nan": ("0.400000", "nan", r"a\.txt:1:.*'nan', not a number"),
    "voc decimal commas": ("<xmin>21<", "<xmin>21,5<", r"Decimal commas.*a\.xml:4: xmin is '21,5'"),
    "voc Dog beside dog": (">dog<", ">Dog<", r"[ab]\.xml:[34]: '.og' .* beside '.og'.*data\.classes"),
    "voc no corner": ("<ymax>30</ymax>", "", r"a\.xml:4: ymax is missing"),
    "voc no name": ("<name>cat</name>", "<name/>", r"a\.xml:3: the class name is missing"),
    "voc cut short": ("</annotation>\n", "<obj", r"a\.xml:5: not valid XML"),
    "voc resized image": (">80<", ">160<", r"a\.xml: says 160x40, but .*a\.jpg is 80x40"),
    "voc entities": ("<annotation>", BOMB, r"a\.xml:1: .*entities"),
    "voc nesting": ("<filename>", "<a>" * 600_000, r"a\.xml: over the limit of 500,000 XML tags"),
    "coco unknown category": ('"category_id": 1', '"category_id": 9', r"json:18: annotations\[0\]: category_id 9"),
    "coco unknown image": ('"image_id": 2', '"image_id": 5', r"annotations\[2\]: image_id 5"),
    "coco id twice": ('"id": 2,\n   "file', '"id": 1,\n   "file', r"json:11: images\[1\]: id 1 is used twice"),
    "coco decimal commas": ("    32,", "    32,5,", r"json:18: .*not \[x, y, width, height\]"),
    "coco syntax": ('"height": 40', '"height": ', r"json:8: not valid JSON"),
    "coco nesting": ('"height": 40', '"height": ' + "[" * 200_000, r"limit on nesting"),
    "coco control character": ('"cat"', '"\\u001b[2J"', r"control character"),
}


@pytest.mark.parametrize("case", FAULTS)
def test_fault_is_named(case, tmp_path):
    data_format, (old, new, expected) = case.split()[0], FAULTS[case]
    edit(dataset(tmp_path, data_format) / FILES[data_format], old, new)
    assert re.search(expected, refusal(tmp_path), re.DOTALL)


@pytest.mark.parametrize(
    ("project", "expected"),
    [
        ("names: [cat, dog\ntrain: .", "data.yaml:2: not valid YAML"),
        ("nc: 3\nnames: [cat, dog]", "states 3 classes but names 2"),
        ("names: {1: cat, 2: dog}", "must be 0 to 1"),
        ("a: &a [x, x]\nb: &b [*a, *a]\nnames: [*b, *b]", "names must be text"),
        ("names: " + "[" * 5000, "limit on nesting"),
    ],
    ids=["syntax", "count", "gaps", "aliases", "nesting"],
)
def test_faulty_data_yaml(project, expected, tmp_path):
    write(dataset(tmp_path, "yolo") / "data.yaml", project)
    assert expected in refusal(tmp_path)


def test_all_faults_are_named_at_once(tmp_path):
    dataset(tmp_path, "voc", {name: [CAT] for name in "abcd"})
    edit(tmp_path / "a.xml", "<xmin>9", "<xmin>9,5")
    (tmp_path / "b.jpg").unlink()
    write(tmp_path / "c.jpg", (tmp_path / "c.jpg").read_bytes()[:-1200])
    write(tmp_path / "d.xml", xml([CAT]).encode().replace(b"cat", b"caf\xe9"))
    message = refusal(tmp_path)
    assert all(part in message for part in ("a.xml:3", "b.xml: no image", "c.jpg: not an image, or cut", "d.xml:3"))


@pytest.mark.parametrize("data_format", FORMATS)
def test_a_split_without_boxes_is_refused(data_format, tmp_path):
    assert "2 images and no box" in refusal(dataset(tmp_path, data_format, {"a": [], "b": []}))


def test_fractions_in_a_coco_file_are_refused(tmp_path):
    assert "Fractions" in refusal(dataset(tmp_path, "coco", {"a": [("cat", 0.1, 0.1, 0.5, 0.5)]}))


@pytest.mark.parametrize("data_format", FORMATS)
def test_an_oversized_label_file_is_refused_unread(data_format, tmp_path):
    with (dataset(tmp_path, data_format) / FILES[data_format]).open("ab") as file:
        file.truncate((text.MAX_JSON_BYTES if data_format == "coco" else text.MAX_LABEL_BYTES) + 1)  # sparse
    assert "over the limit" in refusal(tmp_path)


@pytest.mark.parametrize("data_format", FORMATS)
def test_given_classes_choose_and_order(data_format, tmp_path, capsys):
    dataset(tmp_path, data_format)
    labels = open_split(source(tmp_path, classes=["dog", "cat"]))
    assert (contents(labels), labels.objects.labels.tolist()) == (SCENES, [1, 0, 0])
    assert read(tmp_path, classes=["dog"]) == {"a": [DOG], "b": [DOG]}
    assert "'cat', 1 boxes" in capsys.readouterr().err
    assert "cat" in refusal(tmp_path, classes=["dog", "catt"])


def test_given_classes_merge_or_separate_spellings(tmp_path):
    edit(dataset(tmp_path, "voc") / "b.xml", "dog", "Dog")
    assert read(tmp_path, classes=["cat", "dog"]) == SCENES
    assert read(tmp_path, classes=["cat", "dog", "Dog"])["b"] == [("Dog", *DOG[1:])]


@pytest.mark.parametrize("slip", ["dog.", "\uff44\uff4f\uff47"])
def test_classes_with_nearly_one_name_are_announced(slip, tmp_path, capsys):
    edit(dataset(tmp_path, "voc") / "b.xml", "dog", slip)
    assert len(open_split(source(tmp_path)).class_names) == 3
    assert "nearly one name" in capsys.readouterr().err


def test_yolo_ids_without_names(tmp_path, capsys):
    (dataset(tmp_path, "yolo") / "classes.txt").unlink()
    assert open_split(source(tmp_path)).class_names == ("0", "1")
    assert "data.classes" in capsys.readouterr().err
    assert read(tmp_path, classes=["cat", "dog"]) == SCENES


WORDS = st.text("ab1é猫 ._-&<'[", min_size=1, max_size=6).map(lambda word: "x" + " ".join(word.split()) + "x")


@st.composite
def labelled_scenes(draw):
    names = draw(st.lists(WORDS, min_size=1, max_size=4, unique=True))
    size = draw(st.tuples(st.integers(8, 200), st.integers(8, 200)))
    x, y = (st.lists(st.integers(0, side // 2), min_size=2, max_size=2, unique=True).map(sorted) for side in size)
    box = st.builds(lambda name, x, y: (name, 2 * x[0], 2 * y[0], 2 * x[1], 2 * y[1]), st.sampled_from(names), x, y)
    scenes = draw(st.dictionaries(WORDS, st.lists(box, max_size=5), max_size=3))
    return {**scenes, "first": [draw(box)]}, names, size


@pytest.mark.parametrize("data_format", FORMATS)
@given(case=labelled_scenes())
def test_what_is_written_is_read(data_format, case, tmp_path_factory):
    scenes, names, size = case
    labels = open_split(source(dataset(tmp_path_factory.mktemp("set"), data_format, scenes, names, size)))
    assert contents(labels) == scenes
    assert labels.objects.xyxy.dtype == np.float32
    assert (labels.sizes == size[::-1]).all()


JSON_VALUES = st.sampled_from([None, True, -1, 1e308, 10**400, "", "x", [], [[]], {}, {"category_id": 1}, [None] * 4])


@given(data=st.data())
def test_any_value_in_a_coco_file_is_read_or_refused(data, tmp_path_factory, cli):
    root, labels = dataset(tmp_path_factory.mktemp("set"), "coco"), document()
    for entry in (entries[0] for entries in labels.values()):
        if key := data.draw(st.sampled_from([None, *entry, "area", "iscrowd"])):
            entry[key] = data.draw(JSON_VALUES)
    write(root / "labels.json", json.dumps(labels))
    outcome = cli("anchors", root)
    assert outcome.status == 0 or (outcome.status == 2 and "labels.json" in outcome.err)
