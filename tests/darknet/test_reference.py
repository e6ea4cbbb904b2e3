"""The official networks, with seeded weights, against outputs that the C Darknet computed."""

import filecmp
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.inference.models import write_numbers
from yolov3.errors import UserError
from yolov3.inference.loading import load_backbone_file, load_model
from yolov3.inference.torch_backend import TorchBackend
from yolov3.models import Darknet, TinyDarknet, YOLOv3
from yolov3.models.network import to_input
from yolov3.storage.darknet import CfgNetwork
from yolov3.storage.darknet.writer import write_darknet

FILE_BYTES = {"yolov3": 248_007_048, "yolov3-spp": 252_209_544, "yolov3-tiny": 35_434_956}


def convolutions(name):
    """(inputs, outputs, kernel) in the order of the official cfg. Those with 255 outputs have no BatchNorm."""
    if name == "yolov3-tiny":
        trunk = [(3, 16, 3), *((16 << n, 32 << n, 3) for n in range(6))]
        return [*trunk, (1024, 256, 1), (256, 512, 3), (512, 255, 1), (256, 128, 1), (384, 256, 3), (256, 255, 1)]
    layers = [(3, 32, 3)]
    for c, units in [(32, 1), (64, 2), (128, 8), (256, 8), (512, 4)]:
        layers += [(c, 2 * c, 3), *[(2 * c, c, 1), (c, 2 * c, 3)] * units]
    for c, inputs in [(512, 1024), (256, 768), (128, 384)]:
        grow, shrink = (c, 2 * c, 3), (2 * c, c, 1)
        pyramid = [(2048, 512, 1)] if (name, c) == ("yolov3-spp", 512) else []
        layers += [(inputs, c, 1), grow, shrink, *pyramid, grow, shrink, grow, (2 * c, 255, 1), (c, c // 2, 1)]
    return layers[:-1]


@pytest.fixture(scope="module", params=FILE_BYTES)
def weights(request, tmp_path_factory):
    """The numbers that the reference outputs were computed with."""
    draw, arrays = np.random.RandomState(0).uniform, []
    for inputs, outputs, kernel in convolutions(request.param):
        spans = [(-0.1, 0.1)] if outputs == 255 else [(-0.1, 0.1), (0.8, 1.3), (-0.1, 0.1), (0.5, 1.5)]
        arrays += [draw(low, high, outputs) for low, high in spans]
        fan_in = inputs * kernel**2
        arrays.append((draw(-1, 1, outputs * fan_in) * (3 / fan_in) ** 0.5).astype("<f4"))
    path = write_numbers(tmp_path_factory.mktemp("official") / f"{request.param}.weights", *arrays)
    assert path.stat().st_size == FILE_BYTES[request.param]
    yield path
    for file in path.parent.iterdir():
        file.unlink()


def assert_matches_darknet(network, strides, name):
    reference = np.load(Path(__file__).parents[1] / "reference" / f"forward_{name}.npz")
    with torch.inference_mode():
        maps = network.eval()(to_input(torch.from_numpy(reference["image"]).permute(1, 2, 0)[None]))
    assert {f"stride{stride}" for stride in strides} == set(reference) - {"image"}
    for stride, found in zip(strides, maps, strict=True):
        expected = reference[f"stride{stride}"]
        assert np.linalg.norm(found[0].numpy() - expected) / np.linalg.norm(expected) < 1e-3


def test_native_network_matches_darknet_and_round_trips(weights):
    model = load_model(weights)
    assert isinstance(model.network, YOLOv3)
    assert (model.spec.preprocessing.resize, model.spec.class_names[16]) == ("letterbox", "dog")
    assert_matches_darknet(model.network, model.network.strides, weights.stem)
    if weights.stem == "yolov3":  # the quick kernels, at full depth
        quick = TorchBackend(model, torch.device("cpu"), torch.float32).network
        assert_matches_darknet(quick, model.network.strides, weights.stem)

    copy = weights.with_name("copy.weights")
    write_darknet(model, copy)
    assert filecmp.cmp(weights, copy, shallow=False)
    again = load_model(copy)
    assert isinstance(again.network, CfgNetwork)
    assert again.spec.heads == model.spec.heads
    assert_matches_darknet(again.network, again.network.strides, weights.stem)


def test_official_cfg_matches_darknet_and_round_trips(weights, shared):
    model, native = load_model(weights, shared / "darknet" / f"{weights.stem}.cfg"), load_model(weights)
    assert isinstance(model.network, CfgNetwork)
    assert_matches_darknet(model.network, model.network.strides, weights.stem)
    assert (model.spec.heads, model.spec.preprocessing) == (native.spec.heads, native.spec.preprocessing)
    backbones = [torch.nn.ModuleList(each.network.backbone_layers()) for each in (model, native)]
    assert len({sum(p.numel() for p in backbone.parameters()) for backbone in backbones}) == 1
    write_darknet(model, weights.with_name("copy.weights"))
    assert filecmp.cmp(weights, weights.with_name("copy.weights"), shallow=False)


def test_backbone_files_load_only_when_cut_at_a_layer(weights):
    tiny = weights.stem == "yolov3-tiny"
    backbone, layers = (TinyDarknet(), 7) if tiny else (Darknet(), 52)
    size = 20 + 4 * sum(o * (4 + i * k * k) for i, o, k in convolutions(weights.stem)[:layers])
    assert tiny or size == 162_482_580  # the length of darknet53.conv.74
    with weights.open("rb") as file:
        start = file.read(size + 400)
    part = weights.with_name("backbone.conv.74")
    for path, length in [(part, size), (weights, 0)]:
        part.write_bytes(start[:length])
        last = list(backbone.parameters())[-3].detach().zero_()
        load_backbone_file(backbone, path)
        assert last.numpy().tobytes() == start[size - 4 * last.numel() : size]
    part.write_bytes(start)
    with pytest.raises(UserError, match="cut short"):
        load_backbone_file(backbone, part)
