"""Winograd's 3x3 convolution (arXiv 1509.09308) and its gradients, as matrix products on channels-last tensors.

An output tile of 4x4 takes a quarter of the usual multiplications, and one of 2x2 takes 4/9. In float32 the result is
the same to about 1e-5; 16-bit numbers are too coarse for it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

FEWEST_CHANNELS = 64  # with fewer, the transforms cost more than they save

# The transforms of the input, the kernel and the output, by the side of an output tile.
# fmt: off
MATRICES: dict[int, list[list[list[float]]]] = {
    2: [[[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]],
        [[1, 0, 0], [1/2, 1/2, 1/2], [1/2, -1/2, 1/2], [0, 0, 1]],
        [[1, 1, 1, 0], [0, 1, -1, -1]]],
    4: [[[4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
         [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1]],
        [[1/4, 0, 0], [-1/6, -1/6, -1/6], [-1/6, 1/6, -1/6], [1/24, 1/12, 1/6], [1/24, -1/12, 1/6], [0, 0, 1]],
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]],
}
# fmt: on


def suits(conv: nn.Conv2d) -> bool:
    form = conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups, conv.padding_mode
    plain = form == ((3, 3), (1, 1), (1, 1), (1, 1), 1, "zeros")
    return plain and conv.in_channels >= FEWEST_CHANNELS and conv.weight.dtype == torch.float32


class Winograd:
    """A convolution is `image(patches(x) @ kernels(weight))`. Each step is linear, and its `_slopes` is its transpose.

    Images are [batch, channels, height, width], and their transforms [points, tiles, channels].
    """

    def __init__(self, tile: int) -> None:
        self.tile, self.points = tile, (tile + 2) ** 2
        # A Kronecker square transforms both axes of a flattened patch in one matrix product.
        matrices = [torch.tensor(rows, dtype=torch.float32) for rows in MATRICES[tile]]
        self._input, self._kernel, self._output = (torch.kron(matrix, matrix) for matrix in matrices)

    def kernels(self, weight: Tensor) -> Tensor:
        """[outputs, inputs, 3, 3] to [points, inputs, outputs]."""
        return _transformed(self._kernel, weight.permute(0, 2, 3, 1).flatten(1, 2)).permute(1, 2, 0)

    def kernels_slopes(self, slopes: Tensor) -> Tensor:
        return _transformed(self._kernel.T, slopes.permute(2, 0, 1)).unflatten(1, (3, 3)).permute(0, 3, 1, 2)

    def patches(self, x: Tensor) -> Tensor:
        patches = self._windows(self._padded(x, border=1), self.tile + 2)
        return _transformed(self._input, patches.reshape(-1, self.points, x.shape[1])).transpose(0, 1)

    def patches_slopes(self, slopes: Tensor, like: Tensor) -> Tensor:
        (batch, channels, height, width), tile = like.shape, self.tile
        padded = like.new_zeros(batch, height + 2 + -height % tile, width + 2 + -width % tile, channels)
        windows = self._windows(padded, tile + 2)
        patches = _transformed(self._input.T, slopes.transpose(0, 1)).view(windows.shape)
        for y in (slice(tile), slice(tile, None)):  # patches overlap, but within each of these quarters they do not
            for x in (slice(tile), slice(tile, None)):
                windows[..., y, x, :].add_(patches[..., y, x, :])
        return padded[:, 1 : height + 1, 1 : width + 1].permute(0, 3, 1, 2)

    def image(self, products: Tensor, like: Tensor) -> Tensor:
        """With the batch, height and width of `like`."""
        (batch, _, height, width), tile = like.shape, self.tile
        padded = like.new_empty(batch, height + -height % tile, width + -width % tile, products.shape[2])
        windows = self._windows(padded, tile)
        windows.copy_(_transformed(self._output, products.transpose(0, 1)).view(windows.shape))
        return padded[:, :height, :width].permute(0, 3, 1, 2)

    def image_slopes(self, slopes: Tensor) -> Tensor:
        tiles = self._windows(self._padded(slopes, border=0), self.tile)
        return _transformed(self._output.T, tiles.reshape(-1, self.tile**2, slopes.shape[1])).transpose(0, 1)

    def _padded(self, x: Tensor, border: int) -> Tensor:
        """[batch, height, width, channels], filled up to whole tiles."""
        below, right = (border + -side % self.tile for side in x.shape[2:])
        x = x.permute(0, 2, 3, 1)
        return F.pad(x, (0, 0, border, right, border, below)) if below or right else x

    def _windows(self, padded: Tensor, side: int) -> Tensor:
        """A view [batch, rows, columns, y, x, channels] of a square window on each tile."""
        return padded.unfold(1, side, self.tile).unfold(2, side, self.tile).movedim(3, -1)


def _transformed(matrix: Tensor, patches: Tensor) -> Tensor:
    """One small product for each of [n, points, channels]. A single wide one would not stay in the cache."""
    return torch.bmm(matrix.expand(len(patches), -1, -1), patches)
