import copy

import pytest
import torch
from torch import nn

from yolov3.cpu.gradients import use_depthwise_gradients, use_matrix_gradients

LAYOUTS = [torch.contiguous_format, torch.channels_last]


def assert_equals_float64(conv, make_quick, shape, layout, bf16=False):
    """The output, and the gradients of the input and the kernel."""
    quick = conv.to(memory_format=layout)
    exact, x = copy.deepcopy(quick).double(), torch.randn(shape).contiguous(memory_format=layout).requires_grad_()
    make_quick(quick)
    assert type(quick) is not nn.Conv2d
    results = []
    for layer in (quick, exact):
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16 and layer is quick):
            y = layer(x.to(layer.weight.dtype))
        results.append([y, *torch.autograd.grad(y.double().square().sum(), [x, layer.weight])])
    for ours, right in zip(*results, strict=True):
        assert ours.shape == right.shape and (ours - right).norm() < (2e-2 if bf16 else 2e-5) * right.norm()


@pytest.mark.parametrize(
    ("shape", "stride"),
    [((2, 32, 7, 10), 1), ((2, 32, 7, 10), 2), ((2, 64, 1, 1), 1), ((2, 64, 8, 4), 1), ((3, 64, 41, 46), 1)],
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_quick_convolutions_and_their_gradients_equal_float64_s(shape, stride, layout):
    torch.manual_seed(0)
    assert_equals_float64(nn.Conv2d(shape[1], 8, 3, stride, padding=1, bias=False), use_matrix_gradients, shape, layout)


@pytest.mark.parametrize(("kernel", "stride", "padding"), [(3, 2, 1), (5, 1, 2), (5, 2, 2), (7, 1, 3), (4, 2, 0)])
@pytest.mark.parametrize("size", [(8, 10), (9, 7), (1, 1), (2, 2)])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("bf16", [False, True])
def test_the_quick_depthwise_gradients_equal_float64_s(kernel, stride, padding, size, layout, bf16):
    torch.manual_seed(0)
    conv, size = (
        nn.Conv2d(24, 24, kernel, stride, padding, groups=24, bias=False),
        [n + 3 * (not padding) for n in size],
    )
    assert_equals_float64(conv, use_depthwise_gradients, (2, 24, *size), layout, bf16)
