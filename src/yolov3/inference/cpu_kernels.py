"""Quicker convolutions for inference on a CPU. Each stands in for a convolution and the activation after it."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Winograd's matrices for the input, the kernel and the output, by the side of an output tile (arXiv 1509.09308).
# fmt: off
WINOGRAD: dict[int, list[list[list[float]]]] = {
    2: [[[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]],
        [[1, 0, 0], [1/2, 1/2, 1/2], [1/2, -1/2, 1/2], [0, 0, 1]],
        [[1, 1, 1, 0], [0, 1, -1, -1]]],
    4: [[[4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
         [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1]],
        [[1/4, 0, 0], [-1/6, -1/6, -1/6], [-1/6, 1/6, -1/6], [1/24, 1/12, 1/6], [1/24, -1/12, 1/6], [0, 0, 1]],
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]],
}
# fmt: on


def quickest(conv: nn.Conv2d, activation: nn.Module) -> nn.Module | None:
    """The pair as one quicker module, if there is one."""
    if conv.padding_mode != "zeros" or isinstance(conv.padding, str):
        return None
    plain_3x3 = (conv.kernel_size, conv.stride, conv.padding, conv.dilation) == ((3, 3), (1, 1), (1, 1), (1, 1))
    # With fewer channels the transforms cost more than they save, and 16-bit numbers are too coarse for them.
    if plain_3x3 and conv.groups == 1 and conv.in_channels >= 64 and conv.weight.dtype == torch.float32:
        # The widest layers have small maps, where reading 4x as many weights takes longer than multiplying them.
        return WinogradConv(conv, activation, tile=4 if conv.in_channels < 512 else 2)
    return PackedConv(conv, activation) if _can_pack(conv.weight.dtype) else None


class WinogradConv(nn.Module):
    """A 3x3 convolution in a quarter of the multiplications (4/9 with tiles of 2), the same to about 1e-5."""

    def __init__(self, conv: nn.Conv2d, activation: nn.Module, tile: int) -> None:
        super().__init__()
        self.tile, self.activation, self.bias = tile, activation, conv.bias
        # A Kronecker square transforms both axes of a flattened patch in one matrix product.
        matrices = [torch.tensor(rows, dtype=torch.float32) for rows in WINOGRAD[tile]]
        self.spread, to_kernels, self.gather = (torch.kron(matrix, matrix) for matrix in matrices)
        kernels = to_kernels @ conv.weight.permute(2, 3, 1, 0).reshape(9, -1)
        self.kernels = kernels.view(-1, conv.in_channels, conv.out_channels)  # [points, inputs, outputs]

    def forward(self, x: Tensor) -> Tensor:
        (batch, inputs, height, width), tile, points = x.shape, self.tile, len(self.kernels)
        padded = F.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1 + -width % tile, 1, 1 + -height % tile))
        patches = padded.unfold(1, tile + 2, tile).unfold(2, tile + 2, tile)  # [batch, rows, columns, inputs, y, x]
        rows, columns = patches.shape[1:3]
        spread = self.spread @ patches.permute(4, 5, 0, 1, 2, 3).reshape(points, -1)
        products = torch.bmm(spread.view(points, -1, inputs), self.kernels)  # [points, tiles, outputs]
        if self.bias is not None:
            products[tile + 3] += self.bias  # point (1, 1) enters every output of its tile with weight 1
        tiles = (self.gather @ products.view(points, -1)).view(tile, tile, batch, rows, columns, -1)
        joined = tiles.permute(2, 3, 0, 4, 1, 5).reshape(batch, rows * tile, columns * tile, -1)
        return self.activation(joined.permute(0, 3, 1, 2))[:, :, :height, :width]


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
