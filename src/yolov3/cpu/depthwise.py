"""Quicker gradients for depthwise convolutions, which MobileNets are made of.

oneDNN has fast code only for some of their shapes, and takes 30 to 80 times as long for the others. So the others
are put to it as shapes that it is fast at.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDEST = 3  # columns of a kernel whose gradient oneDNN has fast code for


def suits(conv: nn.Conv2d) -> bool:
    plain = conv.dilation == (1, 1) and conv.padding_mode == "zeros" and not isinstance(conv.padding, str)
    slow = conv.kernel_size[1] > WIDEST or conv.stride != (1, 1)
    return plain and slow and conv.bias is None and 1 < conv.groups == conv.in_channels == conv.out_channels


class DepthwiseConv(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
        return _Depthwise.apply(x.to(dtype), self.weight.to(dtype), self.stride, self.padding)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, kernel: Tensor, stride: tuple[int, int], padding: tuple[int, int]) -> Tensor:
        context.save_for_backward(x, kernel)
        context.geometry = stride, padding
        return F.conv2d(x, kernel, None, stride, padding, groups=len(kernel))

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, Tensor | None, None, None]:
        (x, kernel), (for_x, for_kernel) = context.saved_tensors, context.needs_input_grad[:2]
        return (
            _input_slopes(upstream, x, kernel, *context.geometry) if for_x else None,
            _kernel_slopes(upstream, x, kernel, *context.geometry) if for_kernel else None,
            None,
            None,
        )


def _input_slopes(upstream: Tensor, x: Tensor, kernel: Tensor, stride: Any, padding: Any) -> Tensor:
    """With a stride, only float32 is fast."""
    dtype = torch.float32 if stride != (1, 1) and x.dtype == torch.bfloat16 else x.dtype
    like_x = torch.empty_like(x, dtype=dtype)  # only its shape and layout are read
    return _slopes(0, upstream.to(dtype), like_x, kernel.to(dtype), stride, padding).to(x.dtype)


def _kernel_slopes(upstream: Tensor, x: Tensor, kernel: Tensor, stride: Any, padding: Any) -> Tensor:
    """A wide kernel is taken as narrow ones side by side, each over the columns of the input that it meets."""
    width = kernel.shape[3]
    if width < WIDEST or (width == WIDEST and x.shape[3] > 1):  # in bf16, oneDNN misreads a single padded column
        return _slopes(1, upstream, x, kernel, stride, padding)
    slopes, span = torch.empty_like(kernel), (upstream.shape[3] - 1) * stride[1] + WIDEST
    for first in (*range(0, width - WIDEST, WIDEST), width - WIDEST):
        before = padding[1] - first  # negative padding crops
        met = F.pad(x, (before, span - before - x.shape[3]))
        narrow = kernel[..., :WIDEST].contiguous(memory_format=torch.channels_last)
        slopes[..., first : first + WIDEST] = _slopes(1, upstream, met, narrow, stride, (padding[0], 0))
    return slopes


def _slopes(which: int, upstream: Tensor, x: Tensor, kernel: Tensor, stride: Any, padding: Any) -> Tensor:
    """torch's own gradient for the input (0) or the kernel (1)."""
    wanted = [which == 0, which == 1, False]
    return torch.ops.aten.convolution_backward(
        upstream, x, kernel, None, stride, padding, [1, 1], False, [0, 0], len(kernel), wanted
    )[which]
