"""Every layout gives the boxes that were written, with nothing set but the root."""

import shutil
import time

import pytest

from tests.data.writers import (
    CAT,
    DOG,
    SCENES,
    contents,
    dataset,
    document,
    picture,
    read,
    refusal,
    rows,
    source,
    write,
)
from yolov3.data.formats.layout import read_splits
from yolov3.data.source import open_split, open_splits, split_names
from yolov3.errors import UserError

VAL = {"a": [CAT], "c": [DOG, CAT]}  # "a" is a stem of the training split too
BOTH = {"train": SCENES, "val": VAL}
CLASS_LIST = "names: [cat, dog]\n"


def voc_year(root):
    for split, scenes in {"train": SCENES, "val": {"c": VAL["c"]}}.items():
        dataset(root / "Annotations", "voc", scenes, images=root / "JPEGImages")
        write(root / f"ImageSets/Main/{split}.txt", "\r\n".join(scenes) + "\r\n\r\n")
        write(root / f"ImageSets/Main/dog_{split}.txt", "a  1\nb -1\n")
    picture(root / "SegmentationClass/a.png", (5, 5))
    write(root / "ImageSets/Segmentation/train.txt", "a\n")


def voc_beside(root):
    dataset(root / "training", "voc")
    dataset(root / "Validation", "voc", VAL)


def voc_other_names(root):
    for split, scenes in BOTH.items():
        dataset(root / "xmls" / split, "voc", scenes, images=root / "photos" / split)


def coco(folder, json_file, file_name="{}.jpg", first_id=1):
    def build(root):
        for split, scenes in BOTH.items():
            dataset(root / folder.format(split), "images only", scenes)
            write(root / json_file.format(split), document(scenes, file_name=file_name, first_id=first_id))

    return build


def coco_official(root):
    coco("{}2017", "annotations/instances_{}2017.json")(root)
    write(root / "annotations/captions_val2017.json", {"images": [], "annotations": [{"caption": "a cat"}]})
    write(root / "annotations/person_keypoints_val2017.json", document({"a": []}))


def coco_roboflow(root):
    for split, scenes in {"train": SCENES, "valid": VAL}.items():
        labels = document(scenes)
        labels["categories"] = [{"id": 0, "name": "pets", "supercategory": "none"}] + [
            {**category, "supercategory": "pets"} for category in labels["categories"]
        ]
        write(dataset(root / split, "images only", scenes) / "_annotations.coco.json", labels)
    write(root / "README.roboflow.txt", "Exported")


def yolo(images, project, project_file="data.yaml"):
    def build(root):
        for split, scenes in BOTH.items():
            folder = images.format(split)
            dataset(root / folder.replace("images", "labels"), "yolo", scenes, images=root / folder)
        write(root / project_file, project)

    return build


def darknet(prefix):
    def build(root):
        for split, scenes in BOTH.items():
            (dataset(root / f"obj_{split}_data", "yolo", scenes) / "classes.txt").unlink()
            entries = [f"{prefix}obj_{split}_data/{stem}.jpg" for stem in scenes]
            write(root / f"{split}.txt", "\n".join(e.replace("/", "\\") if "\\" in prefix else e for e in entries))
        write(root / "obj.names", "cat\r\ndog\r\n")
        write(
            root / "obj.data",
            f'classes= 2 # pets\ntrain = {prefix}train.txt\nvalid="{prefix}val.txt"\nnames = {prefix}obj.names',
        )

    return build


LAYOUTS = {
    "voc beside the images": voc_beside,
    "voc under other names": voc_other_names,
    "coco official": coco_official,
    "coco roboflow": coco_roboflow,
    "coco cvat": coco("images/{}/task 1", "annotations/instances_{}.json"),
    "coco label studio": coco("{}/images", "{}/result.json", "images\\{}.jpg", first_id=0),
    "coco with another machine's paths": coco("{}", "{}.json", "/data/upload/3/{}.jpg"),
    "yolo": yolo(
        "images/{}", "path: ../datasets/pets\ntrain: images/train\nval: images/val\ntest:\nnames:\n  1: dog\n  0: cat"
    ),
    "yolo roboflow": yolo(
        "{}/images", CLASS_LIST + "nc: 2\ntrain: ../train/images\nval: ../val/images\ntest: ../test/images"
    ),
    "yolo from windows": yolo(
        "images/{}", CLASS_LIST + "train: [D:\\pets\\images\\train]\nvalidation: D:\\pets\\images\\val", "pets.yml"
    ),
    "yolo with only classes.txt": yolo("images/{}", "", "notes.md"),
    "darknet cvat": darknet("data/"),
    "darknet colab": darknet("/content/drive/My Drive/darknet/"),
    "darknet windows": darknet("C:\\darknet\\data\\"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(layout, tmp_path):
    root = tmp_path / "test données (1)"
    LAYOUTS[layout](root)
    write(root / "__MACOSX/train/a.xml", b"\0")
    write(root / "._a.json", b"\0")
    before = {path: path.stat().st_mtime_ns for path in root.rglob("*")}
    train, val = open_splits(source(root))
    assert (contents(train), contents(val)) == (SCENES, VAL)
    assert train.class_names == val.class_names == ("cat", "dog")
    assert not set(train.paths) & set(val.paths)
    assert read(root, "valid") == read(root, "validation") == read(root) == VAL
    assert {path: path.stat().st_mtime_ns for path in root.rglob("*")} == before


def test_one_voc_year(tmp_path):
    voc_year(tmp_path)
    assert split_names(source(tmp_path)) == ["train", "val"]
    train = open_split(source(tmp_path), "train")
    assert contents(train) == SCENES
    assert train.path(0) == tmp_path / "JPEGImages/a.jpg"
    assert train.image_ids.tolist() == ["a", "b"]


def test_a_devkit_combines_its_years(tmp_path):
    for year, split, scenes in [(2007, "trainval", SCENES), (2007, "test", {"t": [CAT]}), (2012, "trainval", VAL)]:
        home = tmp_path / f"VOC{year}"
        dataset(home / "Annotations", "voc", scenes, images=home / "JPEGImages")
        write(home / f"ImageSets/Main/{split}.txt", "\n".join(scenes))
    assert split_names(source(tmp_path)) == ["2007/test", "2007/trainval", "2012/trainval"]
    train, val = open_splits(source(tmp_path), "trainval", "2007/test")
    assert [train.path(index).parts[-3][3:] + train.path(index).stem for index in range(4)] == [
        *("2007a", "2007b", "2012a", "2012c")
    ]
    assert train.objects.labels.tolist() == [7, 11, 11, 7, 11, 7]  # VOC's own numbers for cat and dog
    assert train.offsets.tolist() == [0, 2, 3, 4, 6]
    assert (contents(val), len(val.class_names)) == ({"t": [CAT]}, 20)
    assert read(tmp_path, "2012/trainval") == read(tmp_path / "VOC2012") == VAL
    assert "2007/test" in refusal(tmp_path, "2012/test")
    (tmp_path / "VOC2012/JPEGImages/a.jpg").unlink()
    assert "Missing images" in refusal(tmp_path, "2012/trainval")  # 2007's a.jpg is no substitute


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_missing_image_is_not_taken_from_another_split(layout, tmp_path):
    LAYOUTS[layout](tmp_path)
    open_split(source(tmp_path), "val").path(0).unlink()
    assert "Missing images (1)" in refusal(tmp_path, "val")


@pytest.mark.parametrize("listed", [False, True])
def test_an_image_does_not_borrow_the_labels_of_its_namesake(listed, tmp_path):
    dataset(tmp_path / "camera1", "yolo")
    picture(tmp_path / "camera2/a.jpg")
    dataset(tmp_path / "camera2", "yolo", {"z": [CAT]})
    if listed:
        write(tmp_path / "train.txt", "camera1/a.jpg\ncamera1/b.jpg\ncamera2/z.jpg\ncamera2/a.jpg")
    labels = open_split(source(tmp_path))
    assert (labels.path(3), labels.offsets.tolist()) == (tmp_path / "camera2/a.jpg", [0, 2, 3, 4, 4])


def test_coco_namesakes_in_subfolders(tmp_path):
    scenes = {"one/a": [CAT], "two/a": [DOG]}
    labels = open_split(source(dataset(tmp_path, "coco", scenes)))
    assert [labels.path(index).parent.name for index in range(2)] == ["one", "two"]
    write(tmp_path / "labels.json", document({"a": [CAT]}))
    assert "data.images" in refusal(tmp_path)
    assert open_split(source(tmp_path, images="two")).path(0) == tmp_path / "two/a.jpg"
    write(tmp_path / "labels.json", document(scenes))
    (tmp_path / "two/a.jpg").unlink()
    assert "Missing images" in refusal(tmp_path)


@pytest.mark.parametrize("data_format", ["voc", "coco", "yolo"])
def test_images_elsewhere(data_format, tmp_path):
    root = dataset(tmp_path / "export", data_format, images=tmp_path / "photos")
    assert "data.images" in refusal(root)
    assert read(root, images=str(tmp_path / "photos")) == SCENES
    assert "not a folder" in refusal(root, images="nowhere")


def test_two_formats_need_a_choice(tmp_path):
    dataset(dataset(tmp_path, "voc"), "yolo", {"a": [DOG], "b": [CAT]})
    assert "data.format" in refusal(tmp_path)
    assert read(tmp_path, format="voc") == SCENES
    assert read(tmp_path, format="yolo") == {"a": [DOG], "b": [CAT]}
    assert "no coco labels" in refusal(tmp_path, format="coco")


def test_the_root_may_be_a_file(tmp_path):
    coco_official(tmp_path / "coco")
    assert read(tmp_path / "coco/annotations/instances_train2017.json") == SCENES
    LAYOUTS["yolo"](tmp_path / "pets")
    shutil.copy(tmp_path / "pets/data.yaml", tmp_path / "pets/other.yaml")
    assert "data.root" in refusal(tmp_path / "pets")
    assert read(tmp_path / "pets/other.yaml") == VAL
    apart = write(tmp_path / "settings/pets.yaml", CLASS_LIST + "path: ../pets\ntrain: images/train\nval: images/val")
    assert read(apart) == VAL


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    dataset(tmp_path / "store", "voc")
    (tmp_path / "root").mkdir()
    (tmp_path / "root/val").symlink_to(tmp_path / "store")
    (tmp_path / "store/again").symlink_to(tmp_path / "root")
    assert read(tmp_path / "root") == SCENES


def test_a_stray_text_file_is_not_a_label(tmp_path, capsys):
    write(dataset(tmp_path, "yolo") / "todo.txt", "label the birds")
    assert read(tmp_path) == SCENES
    assert "todo.txt" in capsys.readouterr().err
    write(tmp_path / "todo.txt", rows([CAT]))
    assert "no image 'todo'" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("root", "advice"),
    [
        ("data/VOCdevkit", "yolov3 download voc"),
        ("my disk/coco", "yolov3 download coco --root 'my disk'"),
        ("x", "data.root."),
    ],
)
def test_a_missing_root_names_the_fix(root, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert refusal(root).endswith(advice)


@pytest.mark.parametrize(
    ("folders", "splits"),
    [
        ("city highway train_station", ["all"]),
        ("test_track train_station", ["all"]),
        ("bus car train", ["all"]),
        ("pets_train pets_val notes", ["all", "train", "val"]),
        ("train_day train_night val", ["train", "val"]),
        ("extra train_images", ["all", "train"]),
    ],
)
def test_a_folder_is_a_split_only_if_that_is_what_its_name_means(folders, splits, tmp_path):
    for folder in folders.split():
        dataset(tmp_path / "labels" / folder, "yolo", images=tmp_path / "images" / folder)
    assert sorted(split_names(source(tmp_path))) == splits


def test_labels_outside_the_named_splits_are_not_dropped_in_silence(tmp_path, capsys):
    for folder in ("train", "val", "more"):
        dataset(tmp_path / folder, "voc")
    assert len(open_splits(source(tmp_path)).train) == 2
    assert "data.train=train+all" in capsys.readouterr().err
    assert len(open_splits(source(tmp_path), "train+all").train) == 4


@pytest.mark.parametrize("described", [False, True])
def test_names_that_differ_in_case_or_end_twice_keep_their_own_labels(described, tmp_path):
    scenes = {"A_1": [CAT], "a_1": [DOG], "b": [DOG, DOG[:1] + CAT[1:]], "b.jpg": [CAT, DOG]}
    dataset(tmp_path / "labels", "yolo", scenes, images=tmp_path / "images")
    picture(tmp_path / "images/B.png")
    picture(tmp_path / "images/c.jpg")
    write(tmp_path / "labels/c.jpg.txt", rows([CAT]))
    if described:
        write(tmp_path / "data.yaml", CLASS_LIST + "train: images")
    assert read(tmp_path) == scenes | {"B": [], "c": [CAT]}


def test_a_path_that_is_not_there_is_not_replaced(tmp_path, cli):
    yolo("images/{}", CLASS_LIST + "train: images/train\nval: ../other_site/images")(tmp_path)
    with pytest.raises(UserError, match=r"val: \.\./other_site/images; tried .*\n.*data\.val=holdout"):
        open_splits(source(tmp_path))
    assert open_splits(source(tmp_path), val="holdout").val.name == "holdout"
    assert cli("check", tmp_path, "--out", tmp_path / "out").status == 1
    write(tmp_path / "data.yaml", CLASS_LIST + "train: images/train\nval: ../valid/images")  # as Roboflow always writes
    assert open_splits(source(tmp_path)).val.name == "holdout"


def test_a_trainers_path_counts_from_the_folder_above(tmp_path):
    yolo("images/{}", "", "notes.md")(tmp_path / "datasets/pets")
    project = CLASS_LIST + "path: ../datasets/{}\ntrain: images/train\nval: images/val"
    assert read(write(tmp_path / "trainer/data/pets.yaml", project.format("pets"))) == VAL
    gone = refusal(write(tmp_path / "trainer/data/pets.yaml", project.format("gone")))
    assert f"{tmp_path}/datasets/gone/images/train" in gone


def test_an_empty_list_is_no_split_and_own_classes_are_not_padded_with_vocs(tmp_path, cli):
    home = tmp_path / "VOC2007"
    dataset(home / "Annotations", "voc", {"a": [("kettle", *CAT[1:])], "b": [DOG]}, images=home / "JPEGImages")
    for name, stems in {"train": "a", "val": "b", "test": "\n"}.items():
        write(home / f"ImageSets/Main/{name}.txt", stems)
    assert open_splits(source(tmp_path)).val.class_names == ("dog", "kettle")
    assert cli("check", home, "--out", tmp_path / "out").status == 0


def test_lists_for_each_class_make_splits_where_there_are_no_others(tmp_path):
    dataset(tmp_path / "Annotations", "voc", SCENES | {"c": [CAT]}, images=tmp_path / "JPEGImages")
    for name, lines in {
        "cat_train": "a.jpg 1\nb.jpg -1",
        "dog_train": "a.jpg 1\nb.jpg 1",
        "cat_val": "c.jpg 1",
    }.items():
        write(tmp_path / f"ImageSets/Main/{name}.txt", lines)
    assert list(map(contents, open_splits(source(tmp_path)))) == [SCENES, {"c": [CAT]}]


def test_names_that_repeat_across_folders_are_paired_in_linear_time(tmp_path):
    for clip in range(1000):
        write(tmp_path / f"images/clip{clip}/000001.jpg", b"")
        write(tmp_path / f"labels/clip{clip}/000001.txt", rows([CAT]))
    reader, start = source(tmp_path).layout(), time.process_time()
    (raw,) = read_splits(reader, reader.splits)
    assert time.process_time() - start < 1.5  # ranking every namesake for every label takes over 5 seconds
    assert [path.split(b"/")[-2] for path in raw.paths] == [path.split(b"/")[-2] for path in raw.origins]
