"""Boxes must stay on their objects, and batches must depend on seed, position and rank alone."""

import colorsys
import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from yolov3.data.augment.settings import AugmentSettings
from yolov3.data.colour import ColourShift
from yolov3.data.source import DataSource, open_split
from yolov3.data.train_batches import BatchPlan, TrainBatches
from yolov3.errors import UserError
from yolov3.preprocess import preprocess
from yolov3.spec import Preprocessing

INPUT = Preprocessing(size=(96, 128))
GEOMETRY = {"scale": (0.5, 1.6), "translate": 0.2, "flip": 0.5}


def albumentation(name, **arguments):
    return {"transforms": {"only": {"_target_": f"albumentations.{name}", "p": 1, **arguments}}}


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    """Black images of many sizes, each with one rectangle that is pure red, green or blue as its class says."""
    folder, rng = tmp_path_factory.mktemp("rectangles"), np.random.default_rng(0)
    document = {"images": [], "annotations": [], "categories": [{"id": c + 1, "name": "rgb"[c]} for c in range(3)]}
    for number in range(10):
        height, width = rng.integers(90, 400, 2).tolist()
        x, y, w, h = (rng.uniform([0, 0, 0.3, 0.3], [0.4, 0.4, 0.6, 0.6]) * ([width, height] * 2)).astype(int).tolist()
        image = np.zeros((height, width, 3), np.uint8)
        image[y : y + h, x : x + w, 2 - number % 3] = 255
        cv2.imwrite(str(folder / f"{number}.png"), image)
        document["images"].append({"id": number, "file_name": f"{number}.png", "width": width, "height": height})
        shared = {"image_id": number, "category_id": number % 3 + 1}
        document["annotations"].append({"id": 2 * number + 1, "bbox": [x, y, w, h], **shared})
        document["annotations"].append({"id": 2 * number + 2, "bbox": [0, 0, 50, 50], "iscrowd": 1, **shared})
    (folder / "labels.json").write_text(json.dumps(document))
    return open_split(DataSource(root=str(folder)))


def batches(labels, seed=0, rank=0, world_size=1, size=5, cache_gb=0, preprocessing=INPUT, **settings):
    plan = BatchPlan(seed, size, -(-len(labels) // (size * world_size)), 400, rank, world_size)
    return TrainBatches(labels, preprocessing, AugmentSettings(**settings), plan, cache_gb)


@pytest.mark.parametrize(
    "settings",
    [
        GEOMETRY,
        GEOMETRY | {"mosaic": 1},
        GEOMETRY | {"random_sizes": (0.5, 1.5)},
        GEOMETRY | {"preprocessing": Preprocessing(size=(96, 128), resize="stretch")},
        GEOMETRY | {"preprocessing": Preprocessing(size=(96, 128), resize="minimal"), "cache_gb": 1},
        GEOMETRY | albumentation("VerticalFlip"),
        albumentation("RandomRotate90"),
        GEOMETRY | {"mosaic": 1} | albumentation("RandomCrop", height=80, width=80),
    ],
    ids=["warp", "mosaic", "sizes", "stretch", "minimal", "flip", "turn", "crop"],
)
@given(seed=st.integers(0, 2**32 - 1), number=st.integers(0, 399))
def test_boxes_cover_their_objects_and_nothing_else(labels, settings, seed, number):
    batch = batches(labels, seed, min_visible=0, **settings)[number]
    assert not any(np.remainder(batch.images.shape[1:3], 32))
    for image, xyxy, classes in zip(batch.images.numpy().astype(int), *batch.targets[:2], strict=True):
        for label in range(3):
            painted = image[..., label] - image[..., label - 1] > 200
            touched = image[..., label] - image[..., label - 1] > 60
            covered = np.zeros_like(painted)
            for x0, y0, x1, y1 in xyxy[classes == label].round().int().tolist():
                covered[max(0, y0 - 1) : y1 + 1, max(0, x0 - 1) : x1 + 1] = True
                assert touched[y0 + 1 : max(0, y1 - 1), x0 + 1 : max(0, x1 - 1)].all()
            assert covered[painted].all()


@given(seed=st.integers(0, 2**32 - 1))
def test_mixup_weighs_each_box_as_much_as_it_shows(labels, seed):
    batch = batches(labels, seed, size=2, mixup=1)[0]
    for image, xyxy, classes, weights in zip(batch.images, *batch.targets, strict=True):
        assert len(classes) == 2 and float(weights.sum()) == pytest.approx(1)
        for box, label, weight in zip(xyxy.int().tolist(), classes, weights, strict=True):
            inside = image[box[1] + 2 : box[3] - 1, box[0] + 2 : box[2] - 1].float()
            assert inside[..., label].min() >= 255 * weight - 1
            if classes[0] != classes[1]:
                assert (inside[..., label] - inside[..., 3 - classes.sum()]).sub(255 * weight).abs().max() <= 1


def test_without_augmentation_a_sample_is_what_validation_sees(labels):
    batch = batches(labels)[0]
    for index, image, xyxy in zip(batch.indices, batch.images, batch.targets.xyxy, strict=True):
        canvas, placement = preprocess(labels.image(index), INPUT)
        np.testing.assert_allclose(xyxy, placement.to_input(labels.truth(index).xyxy[:1]), atol=1e-3)  # no crowd
        if placement.scale_x <= 1:
            np.testing.assert_array_equal(image, canvas)


def test_an_epoch_shows_every_image_across_the_ranks_and_the_next_reorders_them(labels):
    ranks = [batches(labels, rank=rank, world_size=2, size=3) for rank in range(2)]
    first, second = ([i for n in numbers for rank in ranks for i in rank.indices(n)] for numbers in ((0, 1), (2, 3)))
    assert sorted(first[:10]) == sorted(second[:10]) == list(range(10))
    assert first != second and len(first) == 12


def test_augmentation_repeats_for_a_seed_and_differs_everywhere_else(labels):
    def greys(workers=0, **options):
        """Only albumentations changes the black background."""
        served = batches(
            labels, size=2, **albumentation("RGBShift", r_shift_limit=(1, 99), g_shift_limit=(1, 99)), **options
        )
        loader = DataLoader(served, batch_size=None, sampler=range(10), num_workers=workers)
        return [tuple(image.flatten(0, 1).amin(0).tolist()) for batch in loader for image in batch.images]

    alone = greys()
    assert greys(workers=2) == greys(cache_gb=1) == alone
    everything = alone + greys(seed=1) + greys(rank=1, world_size=2)
    assert len(set(everything)) > 0.95 * len(everything)


def test_a_colour_shift_spans_its_ranges_and_keeps_the_brightness():
    shift, image = ColourShift(hue=30, saturation=0.4, p=1), np.array([[[170, 110, 90], [77, 77, 77]]], np.uint8)
    shift.set_random_seed(0)
    shifted = np.array([shift(image=image)["image"][0] for _ in range(300)])
    assert (shifted[:, 1] == 77).all()
    luma, i, q = np.array([colorsys.rgb_to_yiq(*pixel) for pixel in [image[0, 0], *shifted[:, 0]] / np.array(1.0)]).T
    change = (i + 1j * q)[1:] / (i + 1j * q)[0]
    assert np.abs(luma - luma[0]).max() < 1.5
    assert np.percentile(np.angle(change, deg=True), [0, 100]) == pytest.approx([-30, 30], abs=3)
    assert np.percentile(np.abs(change), [0, 100]) == pytest.approx([0.6, 1.4], abs=0.05)


def test_sizes_change_every_ten_batches_and_span_the_range(labels):
    served = batches(labels, size=1, preprocessing=Preprocessing(size=(416, 416)), random_sizes=(0.77, 1.46))
    assert served.sizes == [(side, side) for side in range(320, 609, 32)]
    sides = [served[number].images.shape[1] for number in range(40)]
    assert all(len(set(sides[start : start + 10])) == 1 for start in range(0, 40, 10)) and len(set(sides)) > 1


def test_the_run_finishes_without_mosaic_and_mixup(labels):
    served = batches(labels, mosaic=1, mixup=1, plain_finish=0.25)
    assert served[299].targets.labels.shape[1] > 1
    assert served[300].targets.labels.shape[1] == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (albumentation("PadIfNeeded", value=114), "value"),
        (albumentation("Blurr"), "cannot be imported"),
        (albumentation("Normalize"), "uint8"),
    ],
)
def test_a_transform_that_would_not_do_what_was_asked_is_refused(labels, settings, message):
    with pytest.raises(UserError, match=message):
        batches(labels, **settings)[0]
