"""The feature pyramid: coarse maps are upsampled and concatenated before finer ones."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolov3.models.blocks import ConvBlock, SpatialPyramid


class Neck(nn.Module):
    """Every argument lists its levels from the coarsest, as does the result.

    A level has `blocks` blocks that alternate 1x1 (c channels) and 3x3 (2c).
    """

    def __init__(self, inputs: Sequence[int], channels: Sequence[int], blocks: Sequence[int], spp: bool) -> None:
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
