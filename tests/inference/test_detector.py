import io
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from tests.inference.models import colour_model, save_checkpoint, save_scene, scene, seeded_model
from yolov3 import Detector
from yolov3.errors import UserError

pytestmark = pytest.mark.filterwarnings("ignore:An image reached max_detections")
SQUARES = {"red": (64, 0, 128, 64), "blue": (192, 64, 256, 128)}


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return colour_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def detector(weights):
    return Detector.load(str(weights))


def boxes(found):
    return {name: tuple(xyxy) for name, xyxy in zip(found.names, found.xyxy.round(2).tolist(), strict=True)}


def sideways(image):
    """Stored turned, with the EXIF tag that turns it back."""
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[274] = 6
    Image.fromarray(image).rotate(90, expand=True).save(buffer, "PNG", exif=exif)
    return Image.open(buffer)


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image,
        lambda image: image / 255,
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image[..., ::-1].copy()[..., ::-1],
        lambda image: np.dstack([image, np.full_like(image[..., :1], 255)]),
        lambda image: torch.from_numpy(image),
        lambda image: torch.from_numpy(image).permute(2, 0, 1),
        lambda image: (torch.from_numpy(image).permute(2, 0, 1) / 255).bfloat16().requires_grad_(),
        lambda image: Image.fromarray(image).convert("P"),
        sideways,
    ],
)
def test_every_kind_of_image_gives_boxes_in_its_own_pixels(detector, convert):
    assert boxes(detector(convert(scene(SQUARES)))) == SQUARES


def test_lists_and_batches_give_lists_in_order(weights, tmp_path):
    detector, tall = Detector.load(weights, resize="minimal", batch_size=3), {"green": (0, 64, 32, 96)}
    path = save_scene(tmp_path / "a.png", SQUARES)
    pictures = [path, scene({}), scene(tall, height=128, width=64), str(path)]
    assert [boxes(found) for found in detector(pictures)] == [SQUARES, {}, tall, SQUARES]
    assert [boxes(found) for found in detector(np.stack([scene({}), scene(SQUARES)]))] == [{}, SQUARES]
    assert detector([]) == []


def test_the_batch_size_does_not_change_the_result(tmp_path):
    path = save_checkpoint(seeded_model(), tmp_path / "a.ckpt")
    images = list(np.random.default_rng(0).integers(0, 256, (4, 50, 70, 3), np.uint8))
    single, batched = (Detector.load(path, precision="fp32", batch_size=size)(images) for size in (1, 4))
    for one, other in zip(single, batched, strict=True):
        assert len(one) > 10
        np.testing.assert_allclose(one.scores, other.scores, atol=1e-5)


def test_settings_override_the_models_own(weights):
    image = scene({"red": (64, 32, 128, 64)})
    assert boxes(Detector.load(weights, resize="stretch")(image)) == {"red": (64, 32, 128, 64)}
    assert len(Detector.load(weights, size=(128, 256))(image)) == 2
    assert len(Detector.load(weights, max_detections=1)(scene(SQUARES))) == 1
    assert len(Detector.load(weights, conf=1e-5, multi_label=True)(scene(SQUARES))) > 2


@pytest.mark.parametrize(
    "setting",
    [{"conf": 25}, {"size": 100}, {"size": (1, 2, 3)}, {"resize": "crop"}, {"device": "tpu"}, {"batch_size": 0}],
)
def test_wrong_settings_are_named(weights, setting):
    with pytest.raises(UserError, match=f"(?i){next(iter(setting)).split('_')[0]}"):
        Detector.load(weights, **setting)


@pytest.mark.parametrize("picture", [None, "missing.jpg", np.zeros((0, 5, 3), np.uint8), np.full((8, 8, 3), 255.0)])
def test_what_is_not_an_image_is_refused(detector, picture):
    with pytest.raises(UserError):
        detector(picture)


def test_detections_filter_crop_draw_and_display(detector):
    image = scene(SQUARES)
    found = detector(image, objectness=True)
    blue = found[found.labels == 2]
    assert repr(blue) == "<Detections in 256x128: 1 blue>"
    assert blue.crops()[0].shape == (64, 64, 3) and (blue.crops()[0] == [0, 0, 255]).all()
    assert (found.draw() != image).any() and (image == scene(SQUARES)).all()
    assert Image.open(io.BytesIO(found._repr_jpeg_())).size == (256, 128)
    hot = found.heatmap().sum(2)[32::64, 32::64] > 400
    assert hot.tolist() == [[False, True, False, False], [False, False, False, True]]


def test_a_detector_imports_neither_hydra_nor_lightning(weights):
    code = (
        f"import sys, numpy, yolov3; yolov3.Detector.load({str(weights)!r})(numpy.zeros((9, 9), 'uint8'));"
        "print({'hydra', 'omegaconf', 'pytorch_lightning', 'openvino', 'onnxruntime'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
