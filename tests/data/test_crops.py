"""Training on crops of large images."""

import json

import cv2
import numpy as np
import pytest

from tests.data.writers import dataset, source
from tests.support import SMALL
from yolov3 import Detector, build
from yolov3.data.anchors import box_sizes
from yolov3.data.augment.settings import AugmentSettings
from yolov3.data.crops import tile_advice
from yolov3.data.eval_batches import EvalBatches
from yolov3.data.source import open_split
from yolov3.data.train_batches import BatchPlan, TrainBatches
from yolov3.runs import RunFolder
from yolov3.spec import Preprocessing

SIDE, WIDTH, HEIGHT = 12, 256, 192


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Black images with twelve small red or green squares each."""
    folder, rng, scenes, images = tmp_path_factory.mktemp("specks"), np.random.default_rng(0), {}, {}
    for number in range(5):
        images[number], scenes[number] = np.zeros((HEIGHT, WIDTH, 3), np.uint8), []
        for cell in range(12):
            (x, y), label = (np.array(divmod(cell, 3)) * 64 + rng.integers(2, 50, 2)).tolist(), cell % 2
            images[number][y : y + SIDE, x : x + SIDE, 1 + label] = 255
            scenes[number].append((("green", "red")[label], x, y, x + SIDE, y + SIDE))
    dataset(folder, "coco", scenes, ["green", "red"], (WIDTH, HEIGHT))
    for number, image in images.items():
        cv2.imencode(".png", image)[1].tofile(folder / f"{number}.jpg")
    return folder


@pytest.mark.parametrize(("tile", "side", "crops"), [(64, SIDE, 12), (128, SIDE / 2, 3)])
def test_crops_show_objects_at_the_tiles_scale_under_their_boxes(tile, side, crops, root):
    labels, preprocessing = open_split(source(root)), Preprocessing(size=(64, 64), tile=tile)
    plan = BatchPlan(0, 5, 1 + crops, 100)
    batches, cached = (TrainBatches(labels, preprocessing, AugmentSettings(), plan, gb) for gb in (0, 1))
    sides, seen = [], []
    for number in range(plan.batches_per_epoch):
        images, targets, indices = batches[number]
        assert images.equal(cached[number].images)
        seen += indices
        for image, boxes, classes in zip(images.numpy(), targets.xyxy.numpy(), targets.labels.numpy(), strict=True):
            for (left, top, right, bottom), label in zip(boxes[classes >= 0], classes[classes >= 0], strict=True):
                assert image[int((top + bottom) / 2), int((left + right) / 2), 1 - label] > 120
                sides.append(max(right - left, bottom - top))
    assert np.bincount(seen).tolist() == [1 + crops] * 5
    assert len(sides) > 30 and np.median(sides) == max(sides) == side
    assert (box_sizes(labels, preprocessing) == side).all()


def test_the_validation_loss_sees_one_tile_with_its_boxes(root):
    batches = EvalBatches(open_split(source(root)), Preprocessing(size=(64, 64), tile=64))
    (xyxy,), (label,) = batches.shown(2)
    left, top, right, bottom = xyxy.astype(int)
    assert len(batches) == 5 and (batches[2].images[0, top:bottom, left:right, 1 - label] == 255).all()


def test_check_suggests_the_largest_tile_that_helps(root, tmp_path, cli):
    assert "100% of the boxes have" in (printed := cli("check", root, "--size", 96, "--out", tmp_path).out)
    assert "data.tile=96" in printed
    assert tile_advice(open_split(source(root)), Preprocessing(size=(256, 256))) is None
    scenes = {"a": [("cell", x, 0, x + 60, 60) for x in range(60)] + [("speck", x, 0, x + 20, 20) for x in range(10)]}
    labels = open_split(source(dataset(tmp_path / "mixed", "voc", scenes, size=(WIDTH, HEIGHT))))
    assert tile_advice(labels, Preprocessing(size=(64, 64))) == (128, 1, "speck")


def test_a_model_trained_on_crops_is_validated_and_run_in_tiles(root, tmp_path, cli):
    settings = [f"data.root={root}", "data.tile=true", "trainer.max_epochs=8", "trainer.check_val_every_n_epoch=8"]
    module, data, trainer = build(*SMALL, *settings, "augment=none", "logger=csv", f"output_dir={tmp_path}/run")
    trainer.fit(module, data)
    logged = RunFolder(tmp_path / "run").read_summary()["val/ap50"]
    assert trainer.global_step == 8 * 13 and logged > 0.1
    assert Detector.load(tmp_path / "run").spec.preprocessing.tile == 64
    tiled, whole = (json.loads(cli("eval", tmp_path / "run", "--json", *o).out)["ap50"] for o in ([], ["--tile", 0]))
    assert tiled == logged > whole
