"""Necks: they merge the backbone's maps, so that each level has both meaning and detail.

A neck is any `nn.Module` that takes a list of maps and returns one of the same sizes, both from the coarsest, and lists
the channels that it returns in `channels`. Its constructor gets `inputs`, the channels of the maps that it is given.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolov3.models.blocks import ConvBlock, SpatialPyramid


class FPN(nn.Module):
    """YOLOv3's feature pyramid: each level is upsampled and concatenated before the next finer map.

    Args:
        inputs: The backbone's channels. Like the next two, it lists the levels from the coarsest.
        channels: Each level's width c.
        blocks: Each level's number of blocks, which alternate 1x1 (c channels) and 3x3 (2c).
        spp: Whether the coarsest level also pools at three sizes, as in YOLOv3-SPP.
    """

    def __init__(
        self, inputs: Sequence[int], channels: Sequence[int], blocks: Sequence[int], spp: bool = False
    ) -> None:
        super().__init__()
        self.laterals = nn.ModuleList()
        self.levels = nn.ModuleList()
        self.channels: list[int] = []
        for level, (width, c, count) in enumerate(zip(inputs, channels, blocks, strict=True)):
            if level:
                self.laterals.append(ConvBlock(self.channels[-1], channels[level - 1] // 2, 1))
                width += channels[level - 1] // 2
            layers: list[nn.Module] = []
            for block in range(count):
                outputs, kernel = (2 * c, 3) if block % 2 else (c, 1)
                layers.append(ConvBlock(width, outputs, kernel))
                width = outputs
            if spp and not level:  # after the third block, or the last of fewer
                pooled = 2 * c if count == 2 else c
                layers[3:3] = [SpatialPyramid(), ConvBlock(4 * pooled, pooled, 1)]
            self.levels.append(nn.Sequential(*layers))
            self.channels.append(width)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        merged = [self.levels[0](maps[0])]
        for lateral, level, finer in zip(self.laterals, self.levels[1:], maps[1:], strict=True):
            upsampled = F.interpolate(lateral(merged[-1]), scale_factor=2.0, mode="nearest")
            merged.append(level(torch.cat([upsampled, finer], dim=1)))
        return merged


class PAN(FPN):
    """The pyramid, then a path back from the finest level to the coarsest (arXiv 1803.01534, as YOLOv4 uses it)."""

    def __init__(
        self, inputs: Sequence[int], channels: Sequence[int], blocks: Sequence[int], spp: bool = False
    ) -> None:
        super().__init__(inputs, channels, blocks, spp)
        self.downs = nn.ModuleList(ConvBlock(finer, finer, 3, stride=2) for finer in self.channels[1:])
        self.merges = nn.ModuleList(
            nn.Sequential(ConvBlock(coarser + finer, coarser, 1), ConvBlock(coarser, coarser, 3))
            for coarser, finer in zip(self.channels, self.channels[1:], strict=False)
        )

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        merged = super().forward(maps)
        for level in reversed(range(len(merged) - 1)):
            merged[level] = self.merges[level](torch.cat([self.downs[level](merged[level + 1]), merged[level]], dim=1))
        return merged
