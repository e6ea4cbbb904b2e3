"""What is decided from the labels: whether mirroring keeps them, and whether an object has several classes."""

import cv2
import numpy as np
import pytest

from tests.data.writers import CAT, DOG, dataset, source
from yolov3 import DetectionData
from yolov3.data.mirroring import flip_is_safe
from yolov3.data.shapes import write_shapes
from yolov3.data.source import open_split, open_training_split

ARROW = np.array([(-1, -0.25), (0.2, -0.25), (0.2, -0.7), (1, 0), (0.2, 0.7), (0.2, 0.25), (-1, 0.25)])
HOOK = np.array([(-0.7, -1), (-0.3, -1), (-0.3, 0.6), (0.7, 0.6), (0.7, 1), (-0.7, 1)])
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
MIRROR, UPRIGHT = np.array([-1, 1]), np.array([[0, 1], [1, 0]])
ANYWHERE, LEFT, RIGHT = (24, 104), (24, 50), (78, 104)


def decision(root, *classes):
    """Each class is an outline and a range of places, drawn in any colour, a little turned, on blotches."""
    rng, scenes, images = np.random.default_rng(0), {}, {}
    for number in range(15 * len(classes)):
        outline, places = classes[number % len(classes)]
        image = cv2.resize(rng.integers(0, 130, (6, 8, 3), np.uint8), (128, 64))
        turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-12, 12), rng.uniform(9, 18))[:, :2]
        points = (outline @ turn + (rng.uniform(*places), rng.uniform(24, 40))).astype(np.int32)
        images[number] = cv2.fillPoly(image, [points], rng.integers(120, 256, 3).tolist(), cv2.LINE_AA)
        scenes[number] = [(f"class{number % len(classes)}", *points.min(0), *points.max(0) + 1)]
    dataset(root, "voc", scenes, size=(128, 64))
    for number, image in images.items():
        cv2.imwrite(root / f"{number}.jpg", image)
    return flip_is_safe(open_split(source(root)))


@pytest.mark.parametrize(
    "classes",
    [
        [(ARROW, ANYWHERE), (ARROW * MIRROR, ANYWHERE)],
        [(HOOK, ANYWHERE), (HOOK * MIRROR, ANYWHERE), (SQUARE, ANYWHERE), (ARROW @ UPRIGHT, ANYWHERE)],
        [(SQUARE, LEFT), (SQUARE, RIGHT)],
    ],
    ids=["arrows", "hooks among others", "told by their side"],
)
def test_classes_that_mirror_each_other_forbid_the_flip(classes, tmp_path):
    safe, why = decision(tmp_path, *classes)
    assert not safe and "'class0'" in why and "'class1'" in why


@pytest.mark.parametrize(
    "classes",
    [
        [(ARROW @ UPRIGHT, ANYWHERE), (-ARROW @ UPRIGHT, ANYWHERE)],
        [(ARROW, ANYWHERE), (SQUARE, ANYWHERE)],
        [(ARROW @ UPRIGHT, LEFT), (SQUARE, RIGHT)],
    ],
    ids=["up and down", "no counterpart", "unlike things in fixed places"],
)
def test_other_classes_allow_it(classes, tmp_path):
    assert decision(tmp_path, *classes)[0]


def test_training_follows_the_decision_unless_it_is_overruled(tmp_path, capsys):
    decision(tmp_path, (ARROW, ANYWHERE), (ARROW * MIRROR, ANYWHERE))
    for flip, expected in (("auto", 0), (0.5, 0.5)):
        data = DetectionData(tmp_path, image_size=64, workers=0, augment={"flip": flip})
        assert data.train_dataloader().dataset.settings.flip == expected
    assert capsys.readouterr().err.count("flip is off: mirrored, 'class0' looks like 'class1'") == 1


def test_the_demo_allows_it(tmp_path):
    write_shapes(tmp_path, {"train": 50})
    assert flip_is_safe(open_split(source(tmp_path)))[0]


@pytest.mark.parametrize(("folder", "split"), [("bccd", "train"), ("voc100", "val"), ("coco96", "val")])
def test_real_photographs_allow_it_and_have_one_class_an_object(folder, split, shared):
    data = source(shared / "data" / folder, format="coco" if folder == "coco96" else "voc")
    labels = open_training_split(data, split)
    assert flip_is_safe(labels)[0] and not labels.multi_label


@pytest.mark.parametrize(("doubled", "expected"), [(1, False), (3, True)])
def test_boxes_on_one_another_give_an_object_several_classes(doubled, expected, tmp_path):
    scenes = {str(number): [CAT, DOG] + [("asleep", *CAT[1:])] * (number < doubled) for number in range(10)}
    assert open_split(source(dataset(tmp_path, "voc", scenes))).multi_label == expected
