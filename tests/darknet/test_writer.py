"""Writing models as Darknet files."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.inference.models import NARROW, raw_outputs, seeded_model
from yolov3.errors import UserError
from yolov3.export.verify import probe_batches
from yolov3.inference.loading import load_model
from yolov3.inference.torch_backend import TorchBackend
from yolov3.models.network import to_input
from yolov3.spec import Postprocessing
from yolov3.storage.darknet.official import STOCK_HEADS, TINY_HEADS
from yolov3.storage.darknet.writer import write_darknet

WIDE_CENTRES = tuple(head.model_copy(update={"scale_x_y": 2.0}) for head in STOCK_HEADS)
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
TINY = {"_target_": "yolov3.models.TinyDarknet", "width": 0.125}


def with_backbone(**changes):
    return NARROW | {"backbone": NARROW["backbone"] | changes}


def on_timm(name):
    return NARROW | {"backbone": {"_target_": "yolov3.models.TimmBackbone", "name": name}}


MODELS = {
    "narrow": (NARROW, WIDE_CENTRES),
    "spp": (NARROW | {"spp": True}, STOCK_HEADS),
    "tiny": (NARROW | {"backbone": TINY, "channels": [256, 128], "blocks": [1, 0]}, TINY_HEADS),
    "normalised": (with_backbone(normalise=IMAGENET), STOCK_HEADS),
    "slope": (with_backbone(slope=0.01), STOCK_HEADS),
    "resnet": (on_timm("resnet18"), STOCK_HEADS),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_written_model_reads_back_the_same(tmp_path, name):
    architecture, heads = MODELS[name]
    model = seeded_model(architecture, ("猫", "a b", "#1"), heads, resize="minimal")
    model = model._replace(spec=model.spec.model_copy(update={"postprocessing": Postprocessing(iou=0.6, diou_beta=1)}))
    write_darknet(model, tmp_path / "a.weights")
    again = load_model(tmp_path / "a.weights")
    assert again.spec.model_dump(exclude={"architecture"}) == model.spec.model_dump(exclude={"architecture"})
    torch.testing.assert_close(raw_outputs(again), raw_outputs(model), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("architecture", "reason"),
    [(with_backbone(slope=0.2), "negative_slope=0.2"), (on_timm("mobilenetv3_small_050"), "cannot express")],
)
def test_what_darknet_lacks_is_refused(tmp_path, architecture, reason):
    with pytest.raises(UserError, match=reason):
        write_darknet(seeded_model(architecture), tmp_path / "a.weights")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["nano-voc", "nano-coco"])
def test_trained_models_round_trip_byte_for_byte(tmp_path, shared, name):
    source = shared / "darknet" / f"{name}.weights"
    write_darknet(load_model(source), tmp_path / "a.weights")
    assert (tmp_path / "a.weights").read_bytes()[20:] == source.read_bytes()[20:]


@pytest.mark.parametrize("name", [name for name in MODELS if name != "slope"])  # OpenCV lacks Darknet's "relie"
def test_opencv_reads_the_same_boxes(tmp_path, name):
    if not (python := os.environ.get("YOLOV3_OPENCV4_PYTHON")):
        pytest.skip("needs a Python with OpenCV 4, which still reads Darknet files: set YOLOV3_OPENCV4_PYTHON")
    architecture, heads = MODELS[name]
    model, images = seeded_model(architecture, heads=heads), probe_batches((64, 96))[0]
    files = [tmp_path / file for file in ("a.cfg", "a.weights", "in.npy", "out.npy")]
    write_darknet(model, files[1])
    np.save(files[2], to_input(images).contiguous().numpy())
    subprocess.run([python, Path(__file__).with_name("opencv_reader.py"), *files], check=True)

    for module in model.network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eps = 1e-6  # OpenCV's, where Darknet's is 1e-5
    theirs, ours = np.load(files[3]), TorchBackend(model, torch.device("cpu"), torch.float32)(images)[0].numpy()
    centres, sides = theirs[:, :2] * [96, 64], theirs[:, 2:4] * [96, 64]
    np.testing.assert_allclose(np.hstack([centres - sides / 2, centres + sides / 2]), ours[:, :4], atol=0.02)
    np.testing.assert_allclose(theirs[:, 4], ours[:, 4], atol=1e-4)
    scores = ours[:, 4:5] * ours[:, 5:]
    clear = scores > 0.21  # OpenCV zeroes scores under 0.2
    assert clear.sum() > 20
    np.testing.assert_allclose(theirs[:, 5:][clear], scores[clear], atol=1e-4)
