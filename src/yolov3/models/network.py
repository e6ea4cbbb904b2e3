"""Backbone, neck and heads put together."""

from collections.abc import Sequence
from typing import Any

import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from yolov3.components import Part, make, name_of, recipe_of, target_of
from yolov3.errors import UserError
from yolov3.models.backbones import Backbone
from yolov3.models.blocks import scaled
from yolov3.models.heads import CoupledHead
from yolov3.models.necks import FPN
from yolov3.signatures import Auto, parameters_of

DARKNET53_CHANNELS = 256  # of its finest map


class Network(nn.Module):
    """Takes [batch, 3, height, width] RGB in 0..1; returns one raw map [batch, anchors * (5 + classes), h, w] a head.

    A subclass is built with its own arguments, and with those of these that it names: `head_channels`, each head's
    number of output channels, and `classes`.
    """

    strides: Sequence[int]  # of each head

    def backbone_layers(self) -> list[nn.Module]:
        """The layers that have their own learning rate and can be frozen."""
        raise NotImplementedError


class YOLOv3(Network):
    """A backbone, a neck, and a head for each of the neck's levels.

    Args:
        head_channels: Each head's outputs, anchors * (5 + classes). All lists start at the coarsest level.
        backbone: Gives the maps. Only the coarsest `len(channels)` are used.
        classes: Their number; by default what three anchors a head leave room for.
        neck, head: What builds them. `necks.py` and `heads.py` say what each is given.
        channels, blocks, spp: The neck's widths and depths, and whether it pools. The heads follow `channels`.
        width: Scales `channels`. "auto" follows the backbone's width, from 0.25 to 1.

    Example:
        >>> network = YOLOv3([75, 75, 75], Darknet(), neck=PAN)  # three anchors a head, 20 classes
        >>> coarse, middle, fine = network(torch.rand(1, 3, 416, 416))
    """

    def __init__(
        self,
        head_channels: Sequence[int],
        backbone: Backbone,
        classes: int | None = None,
        neck: Part = FPN,
        head: Part = CoupledHead,
        channels: Sequence[PositiveInt] = (512, 256, 128),
        blocks: Sequence[NonNegativeInt] = (5, 5, 5),
        width: Auto | PositiveFloat = 1.0,
        spp: bool = False,
    ) -> None:
        super().__init__()
        levels, classes = len(channels), classes or head_channels[0] // 3 - 5
        if len(blocks) != levels:
            raise UserError("model.channels and model.blocks need one entry for each head.")
        if len(_stated(backbone, "channels")) < levels:
            raise UserError(
                f"The neck has {levels} levels but the backbone gives {len(backbone.channels)} maps. "
                "model=tiny has a neck of 2."
            )
        if spp and "spp" not in parameters_of(neck_class := target_of(recipe_of(neck))).named:
            raise UserError(f"model.spp would have no effect: {name_of(neck_class)} takes no `spp`.")
        if width == "auto":
            width = min(1, max(0.25, backbone.channels[0] / DARKNET53_CHANNELS))
        channels = [scaled(c, width) for c in channels]
        inputs, self.strides = (list(_stated(backbone, name))[::-1][:levels] for name in ("channels", "strides"))
        self.backbone = backbone
        self.neck = make(neck, inputs=inputs, channels=channels, blocks=blocks, spp=spp)
        self.heads = nn.ModuleList(
            make(head, inputs=merged, channels=c, anchors=outputs // (5 + classes), classes=classes)
            for merged, c, outputs in zip(_stated(self.neck, "channels"), channels, head_channels, strict=True)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.backbone(images)[::-1][: len(self.heads)]
        return [head(merged) for head, merged in zip(self.heads, self.neck(maps), strict=True)]

    def backbone_layers(self) -> list[nn.Module]:
        return [self.backbone]


def _stated(part: nn.Module, name: str) -> Any:
    if not hasattr(part, name):
        raise UserError(f"{type(part).__name__} must list the {name} of the maps that it returns, in `self.{name}`.")
    return getattr(part, name)


def to_input(images: Tensor) -> Tensor:
    """uint8 [batch, height, width, 3] to a network's input, which comes out channels-last with no reordering."""
    return images.permute(0, 3, 1, 2).to(torch.float32).div_(255)
