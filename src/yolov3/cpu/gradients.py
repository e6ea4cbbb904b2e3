"""Quicker convolutions for training on a CPU.

The 3x3 ones here are for float32 on AVX2, where oneDNN's kernel gradient is three times too slow.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolov3.cpu import depthwise, winograd

FEWEST_CHANNELS = 32  # below this, copying the patches costs more than the matrix product saves
PIXELS_AT_ONCE = 4096  # few enough for the cache to hold their transforms, and enough to repay reading the kernels
_WINOGRAD = winograd.Winograd(tile=4)


def use_usual_gradients(network: nn.Module) -> None:
    """Undoes the next two."""
    for layer in network.modules():
        if isinstance(layer, _WinogradConv | _PatchesConv | depthwise.DepthwiseConv):
            layer.__class__ = nn.Conv2d  # type: ignore[assignment]


def use_depthwise_gradients(network: nn.Module) -> None:
    for layer in network.modules():
        if type(layer) is nn.Conv2d and depthwise.suits(layer):
            layer.__class__ = depthwise.DepthwiseConv


def use_matrix_gradients(network: nn.Module) -> None:
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.in_channels >= FEWEST_CHANNELS:
            form = layer.kernel_size, layer.padding, layer.dilation, layer.groups, layer.padding_mode
            if form == ((3, 3), (1, 1), (1, 1), 1, "zeros") and layer.bias is None:
                layer.__class__ = _WinogradConv if winograd.suits(layer) else _PatchesConv


class _WinogradConv(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        return _ByWinograd.apply(x, self.weight)


class _PatchesConv(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        return _ByPatches.apply(x, self.weight, self.stride)


class _ByWinograd(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        kernels = _WINOGRAD.kernels(weight)
        y = torch.empty(len(x), len(weight), *x.shape[2:], memory_format=torch.channels_last)
        for part, result in zip(_parts(x), _parts(y), strict=True):
            result.copy_(_WINOGRAD.image(_WINOGRAD.patches(part) @ kernels, part))
        return y

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = context.saved_tensors
        kernels = _WINOGRAD.kernels(weight)
        for_x, for_kernels = torch.empty_like(x), x.new_empty(kernels.mT.shape).mT
        for number, (part, slopes, result) in enumerate(zip(*map(_parts, (x, upstream, for_x)), strict=True)):
            slopes = _WINOGRAD.image_slopes(slopes)
            result.copy_(_WINOGRAD.patches_slopes(slopes @ kernels.mT, part))
            for_kernels.mT.baddbmm_(slopes.mT, _WINOGRAD.patches(part), beta=min(number, 1))
        return for_x, _WINOGRAD.kernels_slopes(for_kernels)


def _parts(batch: Tensor) -> tuple[Tensor, ...]:
    return batch.split(max(1, PIXELS_AT_ONCE // batch[0, 0].numel()))


class _ByPatches(torch.autograd.Function):
    """oneDNN's convolution, with the kernel's gradient as a matrix product."""

    @staticmethod
    def forward(context: Any, x: Tensor, kernel: Tensor, stride: tuple[int, int]) -> Tensor:
        context.save_for_backward(x, kernel)
        context.stride = stride
        return F.conv2d(x, kernel, None, stride, 1)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, Tensor, None]:
        (x, kernel), stride = context.saved_tensors, context.stride
        only_x = [context.needs_input_grad[0], False, False]
        for_x = torch.ops.aten.convolution_backward(
            upstream, x, kernel, None, stride, [1, 1], [1, 1], False, [0, 0], 1, only_x
        )[0]
        for_kernel = kernel.new_zeros(len(kernel), 9 * x.shape[1])
        for image, slopes in zip(x, upstream, strict=True):  # one image's patches fit in the cache
            padded = F.pad(image.permute(1, 2, 0), (0, 0, 1, 1, 1, 1))
            patches = padded.unfold(0, 3, stride[0]).unfold(1, 3, stride[1])  # [rows, columns, inputs, y, x]
            for_kernel.addmm_(slopes.flatten(1), patches.permute(0, 1, 3, 4, 2).reshape(-1, for_kernel.shape[1]))
        return for_x, for_kernel.view(len(kernel), 3, 3, -1).permute(0, 3, 1, 2), None
