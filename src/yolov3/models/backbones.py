"""Darknet's backbones."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor, nn

from yolov3.components import Recorded
from yolov3.models.blocks import ConvBlock, MaxPool, Normalise, Residual, scaled


class Backbone(Recorded, nn.Module):
    """Takes RGB in 0..1 and returns feature maps, finest first, each half the size of the one before."""

    channels: Sequence[int]
    strides: Sequence[int]


class Darknet(Backbone):
    """Darknet-53 by default; `units=[1, 1, 2, 2, 1]` is Darknet-21.

    `width` scales the channels and `depth` the number of residual units. With four entries in `units` the first
    stage is left out and the stem takes its stride, so that nothing is computed at full resolution.
    """

    strides = (8, 16, 32)

    def __init__(
        self,
        units: Annotated[Sequence[NonNegativeInt], Field(min_length=4, max_length=5)] = (1, 2, 8, 8, 4),
        width: PositiveFloat = 1.0,
        depth: PositiveFloat = 1.0,
        slope: NonNegativeFloat = 0.1,
        normalise: dict[str, list[float]] | None = None,
    ) -> None:
        super().__init__()
        widths = [scaled(32 << stage, width) for stage in range(5 - len(units), 6)]
        self.channels = widths[-3:]
        self.normalise = Normalise(**normalise) if normalise else nn.Identity()
        self.stem = ConvBlock(3, widths[0], 3, stride=2 ** (5 - len(units)), slope=slope)
        self.stages = nn.ModuleList(
            nn.Sequential(
                ConvBlock(inputs, outputs, 3, stride=2, slope=slope),
                *(Residual(outputs, slope) for _ in range(count and max(1, round(count * depth)))),
            )
            for inputs, outputs, count in zip(widths[:-1], widths[1:], units, strict=True)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [self.stem(self.normalise(images))]
        for stage in self.stages:
            maps = [*maps[-2:], stage(maps[-1])]
        return maps


class TinyDarknet(Backbone):
    """YOLOv3-tiny's backbone: seven convolutions with pooling between them."""

    strides = (16, 32)

    def __init__(self, width: PositiveFloat = 1.0) -> None:
        super().__init__()
        widths = [3, *(scaled(16 << layer, width) for layer in range(7))]
        self.channels = (widths[5], widths[7])
        layers: list[nn.Module] = [ConvBlock(3, widths[1], 3)]
        for inputs, outputs, stride in zip(widths[1:-1], widths[2:], (2, 2, 2, 2, 2, 1), strict=True):
            layers += [MaxPool(2, stride), ConvBlock(inputs, outputs, 3)]
        self.to_stride16 = nn.Sequential(*layers[:9])
        self.to_stride32 = nn.Sequential(*layers[9:])

    def forward(self, images: Tensor) -> list[Tensor]:
        fine = self.to_stride16(images)
        return [fine, self.to_stride32(fine)]
