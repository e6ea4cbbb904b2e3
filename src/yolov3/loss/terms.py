"""The loss terms. Each takes a `Match` and returns its sum for each head; the criterion weighs and averages them."""

from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional as F

from yolov3 import boxes
from yolov3.components import Recorded
from yolov3.loss.match import Match


def centre(match: Match, favour_small: bool) -> Tensor:
    true_xy, _ = match.slots.encode(match.true_xyxy)
    error = _bce(match.box_logits[..., :2], true_xy.clamp(0, 1)).sum(-1)
    return match.over_positives(error * _smallness(match) if favour_small else error)


def size(match: Match, favour_small: bool) -> Tensor:
    """Darknet also halves it."""
    _, true_wh = match.slots.encode(match.true_xyxy)
    error = (match.box_logits[..., 2:] - true_wh).square().sum(-1)
    return match.over_positives(error * _smallness(match) / 2 if favour_small else error)


def overlap(match: Match) -> Tensor:
    return match.over_positives(1 - boxes.complete_iou(match.predicted_xyxy, match.true_xyxy))


def objects(match: Match, towards_iou: bool) -> Tensor:
    return match.over_positives(_bce(match.objectness_logits, _quality(match, towards_iou)))


def classes(match: Match, smoothing: float) -> Tensor:
    return match.over_positives(_bce(match.class_logits, match.class_targets(smoothing)).sum(-1))


def background(match: Match) -> Tensor:
    return match.over_negatives(F.softplus(match.objectness))


class FocalObjectness(Recorded, nn.Module):
    """`objects` and `background` in one, with each slot's BCE scaled by |target - prediction|^gamma.

    With targets of 1 it is the focal loss (arXiv 1708.02002), and with IoU the quality focal loss (arXiv 2006.04388).
    """

    def __init__(
        self, gamma: NonNegativeFloat = 1.5, noobj: NonNegativeFloat = 1.0, target: Literal["one", "iou"] = "one"
    ) -> None:
        super().__init__()
        self.gamma, self.noobj, self.towards_iou = gamma, noobj, target == "iou"

    def forward(self, match: Match) -> Tensor:
        positives = self._focal(match.objectness_logits, _quality(match, self.towards_iou))
        negatives = self._focal(match.objectness, torch.zeros_like(match.objectness))
        return match.over_positives(positives) + self.noobj * match.over_negatives(negatives)

    def _focal(self, logits: Tensor, targets: Tensor) -> Tensor:
        miss = (targets - logits.sigmoid()).abs().clamp(min=1e-6)  # at 0 a gamma below 1 has no finite slope
        return miss**self.gamma * _bce(logits, targets)


def _quality(match: Match, towards_iou: bool) -> Tensor:
    return match.iou if towards_iou else torch.ones_like(match.objectness_logits)


def _smallness(match: Match) -> Tensor:
    """From 1 for a box that fills the input to 2 for a point."""
    return 2 - boxes.area(boxes.sides(match.true_xyxy)) / match.grid.input_area


def _bce(logits: Tensor, targets: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
