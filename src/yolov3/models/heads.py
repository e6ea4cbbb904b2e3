"""Heads: each turns one of the neck's maps into logits [batch, anchors * (5 + classes), h, w].

A head is any `nn.Module`. Its constructor gets those of `inputs`, `channels`, `anchors` and `classes` that it names.
Each anchor's values lie together: four for the box, the objectness, then the classes.
"""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from yolov3.models.blocks import ConvBlock

OBJECTNESS_PRIOR = 0.005  # nearly every slot is background; starting there spares the first steps from learning it
Predicted = Literal["box", "objectness", "classes"]
EVERYTHING: tuple[Predicted, ...] = ("box", "objectness", "classes")


class CoupledHead(nn.Sequential):
    """YOLOv3's: one 3x3 block, and one 1x1 convolution that predicts everything."""

    def __init__(self, inputs: int, channels: int, anchors: int, classes: int) -> None:
        super().__init__(ConvBlock(inputs, 2 * channels, 3), output_conv(2 * channels, anchors, classes))


class DecoupledHead(nn.Module):
    """A branch of `depth` 3x3 blocks for box and objectness, and another for the classes (arXiv 2107.08430)."""

    def __init__(self, inputs: int, channels: int, anchors: int, classes: int, depth: PositiveInt = 1) -> None:
        super().__init__()
        self.anchors = anchors
        self.where, self.what = (
            nn.Sequential(
                *(ConvBlock(channels if block else inputs, channels, 3) for block in range(depth)),
                output_conv(channels, anchors, classes, predicts),
            )
            for predicts in (EVERYTHING[:2], EVERYTHING[2:])
        )

    def forward(self, x: Tensor) -> Tensor:
        return by_anchor([self.where(x), self.what(x)], self.anchors)


def output_conv(inputs: int, anchors: int, classes: int, predicts: Sequence[Predicted] = EVERYTHING) -> nn.Conv2d:
    """A head's last convolution. Its biases start at the priors, and fine-tuning keeps its rows by their meaning."""
    return as_output(nn.Conv2d(inputs, anchors * len(_columns(predicts, classes)), 1), classes, predicts)


def as_output(conv: nn.Conv2d, classes: int, predicts: Sequence[Predicted] = EVERYTHING) -> nn.Conv2d:
    """Mark an existing convolution as an `output_conv`."""
    assert conv.bias is not None
    columns = vars(conv)["columns"] = _columns(predicts, classes)
    priors = torch.tensor([0] * 4 + [_logit(OBJECTNESS_PRIOR)] + [_logit(1 / max(2, classes))] * classes)
    conv.bias.detach().view(-1, len(columns)).copy_(priors[columns])
    return conv


def columns_of(layer: nn.Module) -> list[int] | None:
    """Which of a slot's 5 + classes values an `output_conv` predicts for each anchor. None for any other layer."""
    return vars(layer).get("columns")


def by_anchor(branches: Sequence[Tensor], anchors: int) -> Tensor:
    """Join the maps of several `output_conv`s, given in the order box, objectness, classes."""
    shares = [branch.chunk(anchors, dim=1) for branch in branches]
    return torch.cat([share[anchor] for anchor in range(anchors) for share in shares], dim=1)


def _columns(predicts: Sequence[Predicted], classes: int) -> list[int]:
    spans = {"box": range(4), "objectness": range(4, 5), "classes": range(5, 5 + classes)}
    return [column for name in predicts for column in spans[name]]


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
