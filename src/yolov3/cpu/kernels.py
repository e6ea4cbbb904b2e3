"""Quicker convolutions for inference on a CPU. Each stands in for a convolution and the activation after it."""

from functools import cache

import torch
from torch import Tensor, nn

from yolov3.cpu import winograd


def quickest(conv: nn.Conv2d, activation: nn.Module) -> nn.Module | None:
    """The pair as one quicker module, if there is one."""
    if conv.padding_mode != "zeros" or isinstance(conv.padding, str):
        return None
    if winograd.suits(conv):
        # The widest layers have small maps, where reading 4x as many weights takes longer than multiplying them.
        return WinogradConv(conv, activation, tile=4 if conv.in_channels < 512 else 2)
    return PackedConv(conv, activation) if _can_pack(conv.weight.dtype) else None


class WinogradConv(nn.Module):
    def __init__(self, conv: nn.Conv2d, activation: nn.Module, tile: int) -> None:
        super().__init__()
        self.transform, self.activation, self.bias = winograd.Winograd(tile), activation, conv.bias
        self.kernels = self.transform.kernels(conv.weight).contiguous()

    def forward(self, x: Tensor) -> Tensor:
        products = self.transform.patches(x) @ self.kernels
        if self.bias is not None:
            products[self.transform.tile + 3] += self.bias  # point (1, 1) enters every output of its tile with weight 1
        return self.activation(self.transform.image(products, x))


class PackedConv(nn.Module):
    """oneDNN's convolution with the weights laid out once, not at every call, and (Leaky)ReLU done in the same pass."""

    def __init__(self, conv: nn.Conv2d, activation: nn.Module) -> None:
        super().__init__()
        self.weight, self.bias = conv.weight.detach(), conv.bias
        self.geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
        slope = 0.0 if type(activation) is nn.ReLU else getattr(activation, "negative_slope", None)
        self.fused = ("none", []) if slope is None else ("leaky_relu", [slope])
        self.activation = activation if slope is None else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype).contiguous(memory_format=torch.channels_last)
        if not self.weight.is_mkldnn:  # the best layout depends on the input's shape, known only now
            self.weight = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *self.geometry, x.shape)
        y = torch.ops.mkldnn._convolution_pointwise(x, self.weight, self.bias, *self.geometry, *self.fused, "")
        return self.activation(y)


@cache
def _can_pack(dtype: torch.dtype) -> bool:
    """The two operators are private to torch.compile, and exist only for some builds, processors and types."""
    conv = nn.utils.skip_init(nn.Conv2d, 8, 8, 1, bias=False, dtype=dtype).requires_grad_(False)
    conv.weight.fill_(1)
    try:
        y = PackedConv(conv, nn.LeakyReLU(0.5))(-torch.ones(1, 8, 2, 2))
    except (AttributeError, RuntimeError):
        return False
    return bool((y == -4).all())
