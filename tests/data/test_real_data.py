"""Real data sets, as they lie."""

import numpy as np
import pytest
from pycocotools.coco import COCO

from tests.data.writers import read, source
from yolov3.data.source import open_split, open_splits


@pytest.mark.parametrize(
    ("folder", "train", "val", "images", "classes"),
    [
        ("bccd", None, None, [205, 87], 3),
        ("bccd", "trainval", "test", [292, 72], 3),
        ("fruit", None, "test", [16, 2], 3),
        ("coco96", "train", None, [16, 80], 80),
        ("voc100/VOCdevkit", "val", "2012/val", [100, 100], 20),
    ],
)
def test_counts(folder, train, val, images, classes, shared):
    splits = open_splits(source(shared / "data" / folder), train, val)
    assert ([len(labels) for labels in splits], len(splits.val.class_names)) == (images, classes)


@pytest.mark.parametrize("export", ["cvat_coco", "cvat_yolo"])
def test_exports_agree_with_the_devkit_to_a_pixel(export, shared):
    devkit = shared / "data/voc100/VOCdevkit"
    objects = open_split(source(devkit)).objects
    assert (len(objects.xyxy), objects.difficult.sum()) == (273, 38)
    expected, found = read(devkit), read(devkit.parent / export, images=str(devkit))
    assert expected.keys() == found.keys()
    for stem, boxes in expected.items():
        for (name, *xyxy), (found_name, *found_xyxy) in zip(sorted(boxes), sorted(found[stem]), strict=True):
            assert name == found_name and found_xyxy == pytest.approx(xyxy, abs=1.001)


def test_coco_agrees_with_pycocotools(shared):
    labels = open_split(source(shared / "data/coco96"))
    reference = COCO(shared / "data/coco96/annotations/instances_val2017.json")
    assert sorted(labels.image_ids) == sorted(reference.imgs)
    for index, image_id in enumerate(labels.image_ids.tolist()):
        truth, expected = labels.truth(index), reference.imgToAnns[image_id]
        xywh = np.hstack([truth.xyxy[:, :2], truth.xyxy[:, 2:] - truth.xyxy[:, :2]])
        assert xywh == pytest.approx(np.reshape([entry["bbox"] for entry in expected], (-1, 4)), abs=0.02)
        found = zip([labels.category_ids[label] for label in truth.labels], truth.crowd, truth.area, strict=True)
        assert list(found) == [(entry["category_id"], entry["iscrowd"], entry["area"]) for entry in expected]
