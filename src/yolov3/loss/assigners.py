"""Which slots each box claims as its positives."""

from typing import Protocol

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from yolov3 import boxes
from yolov3.components import Recorded
from yolov3.grid import Grid
from yolov3.structures import Targets

NO_SLOT = -1


class Assigner(Protocol):
    def __call__(self, logits: Tensor, targets: Targets, grid: Grid) -> Tensor:
        """Logits [batch, slots, 5 + classes] to slot indices [batch, boxes, k], `NO_SLOT` where a claim is unused.

        The loss drops the claims of padding. If boxes claim one slot, the later one's box is learnt with all classes.
        """


def anchors_at_centres(targets: Targets, grid: Grid) -> tuple[Tensor, Tensor]:
    """Every anchor's slot in the cell of each box's centre, and its shape IoU with the box: [batch, boxes, anchors]."""
    slots = grid.slots_in(grid.cells_holding(boxes.centres(targets.xyxy)))
    return slots, boxes.shape_iou(boxes.sides(targets.xyxy)[..., None, :], grid.anchors.anchor)


class BestAnchor:
    """Darknet's rule: the one anchor, of all heads, whose shape is most like the box."""

    def __call__(self, logits: Tensor, targets: Targets, grid: Grid) -> Tensor:
        slots, likeness = anchors_at_centres(targets, grid)
        return slots.gather(2, likeness.argmax(2, keepdim=True))


class BestAnchorPerHead:
    """The best-shaped anchor of each head, so a box has a positive at every scale."""

    def __call__(self, logits: Tensor, targets: Targets, grid: Grid) -> Tensor:
        slots, likeness = anchors_at_centres(targets, grid)
        sizes = [len(head.anchors) for head in grid.heads]
        by_head = zip(slots.split(sizes, 2), likeness.split(sizes, 2), strict=True)
        return torch.cat([part.gather(2, like.argmax(2, keepdim=True)) for part, like in by_head], dim=2)


class BestPredictions(Recorded):
    """The `top_k` slots near a box that already predict it best, by IoU^iou_power * sqrt(objectness * class).

    Candidates are all anchors in the four cells around the centre, where `scale_x_y` lets them reach it.
    A slot that several boxes want goes to the one it overlaps most.
    """

    def __init__(self, top_k: PositiveInt = 10, iou_power: NonNegativeFloat = 6.0) -> None:
        self.top_k, self.iou_power = top_k, iou_power

    def __call__(self, logits: Tensor, targets: Targets, grid: Grid) -> Tensor:
        slots, usable = self._candidates(targets, grid)  # [batch, boxes, 4 * anchors]
        image = torch.arange(len(logits), device=logits.device)[:, None, None]
        leading = logits[..., :5][image, slots]
        own_class = logits[image, slots, 5 + targets.labels.clamp(min=0)[..., None]]
        overlap = boxes.iou(grid.slots.at(slots).decode(leading), targets.xyxy[:, :, None])
        confidence = F.logsigmoid(leading[..., 4]) + F.logsigmoid(own_class)
        merit = self.iou_power * (overlap + 1e-6).log() + confidence / 2  # in logs, or small IoUs would underflow

        best = merit.masked_fill(~usable, -torch.inf).topk(min(self.top_k, merit.shape[2]), dim=2).indices
        slots, bid = slots.gather(2, best), overlap.masked_fill(~usable, -1).gather(2, best)
        highest = bid.new_zeros(logits.shape[:2]).scatter_reduce(1, slots.flatten(1), bid.flatten(1), "amax")
        return slots.masked_fill(bid < highest[image, slots], NO_SLOT)

    @staticmethod
    def _candidates(targets: Targets, grid: Grid) -> tuple[Tensor, Tensor]:
        centre = boxes.centres(targets.xyxy)[:, :, None, None] / grid.anchors.stride  # [batch, boxes, 1, anchors, 2]
        corner = torch.arange(4, device=centre.device)
        cells = (centre - 0.5).floor().long() + torch.stack([corner % 2, corner // 2], dim=1)[:, None]
        inside = torch.minimum(cells.clamp(min=0), grid.extent - 1)
        reachable = (centre - cells - 0.5).abs() <= grid.anchors.scale_x_y / 2
        usable = ((cells == inside) & reachable).all(-1).flatten(2) & (targets.labels >= 0)[..., None]
        return grid.slots_in(inside).flatten(2), usable
