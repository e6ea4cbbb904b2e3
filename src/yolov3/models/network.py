"""Backbone, neck and heads put together."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from yolov3.errors import UserError
from yolov3.models.backbones import Backbone
from yolov3.models.blocks import ConvBlock, scaled
from yolov3.models.neck import Neck


class Network(nn.Module):
    """Takes [batch, 3, height, width] RGB in 0..1; returns one raw map [batch, anchors * (5 + classes), h, w] a head.

    A subclass is built with `head_channels`, each head's number of output channels, and its own arguments.
    """

    strides: Sequence[int]  # of each head

    def backbone_layers(self) -> list[nn.Module]:
        """The layers that have their own learning rate and can be frozen."""
        raise NotImplementedError

    def output_convs(self) -> list[nn.Conv2d]:
        """Each head's last convolution, the only layers that depend on the classes."""
        raise NotImplementedError


class YOLOv3(Network):
    """`channels` and `blocks` describe the neck from its coarsest level; `width` scales the neck and the heads."""

    def __init__(
        self,
        head_channels: Sequence[int],
        backbone: Backbone,
        channels: Sequence[int] = (512, 256, 128),
        blocks: Sequence[int] = (5, 5, 5),
        width: float = 1.0,
        spp: bool = False,
    ) -> None:
        super().__init__()
        levels = len(channels)
        if len(backbone.channels) < levels:
            raise UserError(
                f"The neck has {levels} levels but the backbone gives {len(backbone.channels)} maps. "
                "model=tiny has a neck of 2."
            )
        channels = [scaled(c, width) for c in channels]
        self.strides = list(backbone.strides)[::-1][:levels]
        self.backbone = backbone
        self.neck = Neck(list(backbone.channels)[::-1][:levels], channels, blocks, spp)
        self.heads = nn.ModuleList(
            nn.Sequential(ConvBlock(inputs, 2 * c, 3), nn.Conv2d(2 * c, outputs, 1))
            for inputs, c, outputs in zip(self.neck.channels, channels, head_channels, strict=True)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.backbone(images)[::-1][: len(self.heads)]
        return [head(merged) for head, merged in zip(self.heads, self.neck(maps), strict=True)]

    def backbone_layers(self) -> list[nn.Module]:
        return [self.backbone]

    def output_convs(self) -> list[nn.Conv2d]:
        return [layer for head in self.heads for layer in head.children() if isinstance(layer, nn.Conv2d)]


def to_input(images: Tensor) -> Tensor:
    """uint8 [batch, height, width, 3] to a network's input, which comes out channels-last with no reordering."""
    return images.permute(0, 3, 1, 2).to(torch.float32).div_(255)
