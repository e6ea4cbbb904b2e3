"""The quick inference path gives what the plain network does."""

import pytest
import torch
from torch import nn

from tests.inference.models import NARROW, seeded_model
from yolov3.cpu.kernels import PackedConv, WinogradConv
from yolov3.export.onnx_graph import Decoding
from yolov3.export.verify import difference, probe_batches
from yolov3.inference.torch_backend import TorchBackend
from yolov3.models.network import to_input
from yolov3.postprocess import postprocess
from yolov3.spec import Postprocessing
from yolov3.structures import Placement

CPU = torch.device("cpu")


@pytest.mark.parametrize("tile", [2, 4])
@pytest.mark.parametrize("size", [(1, 1), (3, 8), (13, 6)])
@torch.no_grad()
def test_winograd_equals_the_convolution(tile, size):
    conv, x = nn.Conv2d(5, 7, 3, padding=1), torch.randn(2, 5, *size)
    torch.testing.assert_close(WinogradConv(conv, nn.ReLU(), tile)(x), conv(x).relu(), atol=1e-4, rtol=0)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
@pytest.mark.parametrize("activation", [nn.LeakyReLU(0.1), nn.ReLU(), nn.Mish(), nn.Identity()])
@torch.no_grad()
def test_packed_weights_serve_every_input_shape(activation):
    conv = nn.Conv2d(16, 32, 3, stride=2, padding=1, groups=2)
    packed = PackedConv(conv, activation)
    for x in (torch.randn(1, 16, 8, 8), torch.randn(3, 16, 21, 5)):
        torch.testing.assert_close(packed(x), activation(conv(x)), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    "backbone", [NARROW["backbone"], {"_target_": "yolov3.models.TimmBackbone", "name": "resnet10t"}]
)
def test_batch_norm_is_folded_in_a_copy(backbone):
    model = seeded_model(NARROW | {"backbone": backbone})
    keys = list(model.network.state_dict())
    backend = TorchBackend(model, CPU, torch.float32)
    assert not any(isinstance(module, nn.BatchNorm2d) for module in backend.network.modules())
    assert list(model.network.state_dict()) == keys
    pixels, probability = difference(model, backend)
    assert pixels < 0.01 and probability < 1e-4


def test_bf16_holds_its_weights_cast_and_decodes_in_float32():
    model, images = seeded_model(), probe_batches((64, 96))[0]
    backend = TorchBackend(model, CPU, torch.bfloat16)
    convs = [module for module in backend.network.modules() if isinstance(module, nn.Conv2d | PackedConv)]
    assert {conv.weight.dtype for conv in convs} == {torch.bfloat16}
    found = backend(images)
    assert found.dtype == torch.float32
    assert (found - Decoding(model)(to_input(torch.from_numpy(images))))[..., 4:].abs().mean() < 0.01


def test_diou_nms_spares_a_box_whose_centre_is_far():
    # IoU 0.538; the centres are 30 apart and the enclosing diagonal is 164, so 0.538 - (900 / 26900) ** 0.6 = 0.408.
    decoded = torch.tensor([[0, 0, 100, 100, 0.9, 1, 0], [30, 0, 130, 100, 0.8, 1, 0], [0, 0, 100, 100, 0.7, 0, 1]])

    def kept(**settings):
        return postprocess(decoded, Placement(1, 1, 0, 0, (200, 200)), Postprocessing(**settings)).labels.tolist()

    assert kept(iou=0.42) == kept(iou=0.40, diou_beta=0.6) == [0, 1]
    assert kept(iou=0.42, diou_beta=0.6) == [0, 0, 1]
