import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.inference.models import COLOURS, save_checkpoint, save_scene, scene
from yolov3 import Detector
from yolov3.inference.loading import load_model
from yolov3.inference.tiling import views_of
from yolov3.spec import HeadSpec, ModelSpec, Preprocessing

pytestmark = pytest.mark.usefixtures("in_scratch")


class Blobs:
    """A back end that boxes every patch of pure colour that it sees, whole or cut, down to 3 pixels."""

    def __init__(self, tile):
        heads, before = [HeadSpec(stride=32, anchors=[(1, 1)])], Preprocessing(size=(128, 128), tile=tile)
        self.spec = ModelSpec(architecture={}, class_names=COLOURS, heads=heads, preprocessing=before)
        self.batches, self.random = [], np.random.default_rng(0)

    def __call__(self, images):
        self.batches.append(len(images))
        decoded = np.zeros((len(images), 200, 8), np.float32)
        for slots, image in zip(decoded, images, strict=True):
            rows = [
                (x, y, x + width, y + height, self.random.uniform(0.4, 1), *np.eye(3)[label])
                for label in range(3)
                for x, y, width, height, _ in self.patches(image, label)
                if min(width, height) >= 3
            ]
            slots[: len(rows)] = np.reshape(rows, (-1, 8))
        return decoded

    def patches(self, image, label):
        pure = (image[..., label] > 200) & (image.sum(axis=2) < 500)
        return cv2.connectedComponentsWithStats(pure.astype(np.uint8))[2][1:]


def scattered(seed, height, width):
    """Objects from 6 pixels to twice a tile, the large ones first, with gaps between them."""
    random, image, objects = np.random.default_rng(seed), scene({}, height, width), []
    for most in [260] * 2 + [100] * 10 + [24] * 150:
        sides = random.integers(max(6, most // 4), most, 2).clip(max=(width, height))
        left, top = random.integers(0, (width, height) - sides + 1)
        right, bottom, label = left + sides[0], top + sides[1], random.integers(3)
        if (image[max(0, top - 10) : bottom + 10, max(0, left - 10) : right + 10] == 255).all():
            image[top:bottom, left:right] = 255 * np.eye(3)[label]
            objects.append((left, top, right, bottom))
    return image, np.array(objects)


@pytest.mark.parametrize(("seed", "size"), list(enumerate([(500, 700), (512, 512), (100, 640), (130, 333)] * 2)))
def test_every_object_gets_one_box_wherever_the_seams_fall(seed, size):
    image, objects = scattered(seed, *size)
    found = Detector(Blobs(128))(image)
    distances = np.abs(found.xyxy[:, None] - objects).max(axis=2)
    assert sorted(distances.argmin(axis=1)) == list(range(len(objects)))
    assert distances.min(axis=1).max() < 6 and np.median(distances.min(axis=1)) == 0  # the whole image is coarser
    assert (np.diff(found.scores) <= 0).all()


@pytest.mark.parametrize("size", [(129, 5), (128, 1000), (777, 225)])
def test_tiles_cover_the_image_and_overlap_by_a_quarter(size):
    windows = np.array([view.window for view in views_of(size, 128)[:-1]])
    for axis, side in enumerate(size[::-1]):
        starts, stops = np.unique(windows[:, axis]), np.unique(windows[:, axis + 2])
        assert (starts[0], stops[-1]) == (0, side) and (stops[:-1] - starts[1:] >= 32).all()


def test_tiles_go_through_the_network_a_batch_at_a_time_and_a_small_image_has_none():
    for batch_size, size, expected in [(None, 416, [8, 8, 1]), (6, 416, [6, 6, 5]), (None, 128, [1])]:
        backend = Blobs(128)
        Detector(backend, batch_size)(scene({}, size, size))
        assert backend.batches == expected


def test_the_commands_tile_on_request_and_a_model_trained_so_by_default(cli, model):
    squares = {"red": (96, 96, 128, 128), "blue": (352, 0, 384, 32)}  # on a corner of four tiles, and in one
    save_scene(Path("data/a.png"), squares, height=224, width=416)
    Path("data/a.txt").write_text(
        f"0 {112 / 416} 0.5 {32 / 416} {32 / 224}\n2 {368 / 416} {16 / 224} {32 / 416} {32 / 224}"
    )
    Path("data/classes.txt").write_text("\n".join(COLOURS))
    plain = load_model(model)
    before = plain.spec.preprocessing.model_copy(update={"tile": 128})
    tiled = save_checkpoint(
        plain._replace(spec=plain.spec.model_copy(update={"preprocessing": before})), Path("a.ckpt")
    )
    assert cli("export", tiled, "--format", "darknet", "--out", "exported").status == 0
    for options, ap in [((model, "--tile", 128), 1), ((tiled,), 1), (("exported",), 1), ((tiled, "--tile", 0), 0)]:
        assert json.loads(cli("eval", *options, "data", "--json").out)["ap"] == pytest.approx(ap)
        (image,) = json.loads(cli("predict", *options, "data", "--json").out)
        assert {box["class"]: tuple(box["xyxy"]) for box in image["detections"]} == (squares if ap else {})
    heat = Detector.load(tiled)("data/a.png", objectness=True).heatmap().sum(axis=2)
    assert min(heat[112, 112], heat[16, 368]) > 400 > heat[200, 300]
    assert "tile=8" in cli("predict", model, "data", "--tile", 8).err
