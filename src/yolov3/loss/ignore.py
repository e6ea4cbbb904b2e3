"""Which slots are spared from the background term. Each rule returns a mask [batch, slots]."""

import torch
from torch import Tensor

from yolov3 import boxes
from yolov3.grid import Grid
from yolov3.loss.assigners import anchors_at_centres
from yolov3.structures import Targets

# Pairs of slot and box compared at once: on a CPU what its cache holds, on a GPU what bounds the memory.
PAIRS_AT_ONCE = {"cpu": 2**19, "cuda": 2**26}


def by_anchor_shape(logits: Tensor, targets: Targets, grid: Grid, positive: Tensor, threshold: float) -> Tensor:
    """Anchors in a box's cell that are shaped like it. A positive that is not stays a negative too."""
    slots, likeness = anchors_at_centres(targets, grid)
    alike = (likeness > threshold) & (targets.labels >= 0)[..., None]
    return logits.new_zeros(positive.shape).scatter_add(1, slots.flatten(1), alike.flatten(1).float()) > 0


def by_predicted_box(logits: Tensor, targets: Targets, grid: Grid, positive: Tensor, threshold: float) -> Tensor:
    """The positives, and slots whose decoded box overlaps any true box by more than the threshold."""
    # With one contiguous row per coordinate, every step below is a vectorised pass over [batch, boxes, slots].
    predicted = grid.slots.decode(logits)
    left, top, right, bottom = predicted.permute(2, 0, 1).contiguous()[:, :, None]
    real = (targets.labels >= 0)[..., None]
    margin = logits.new_zeros(positive.shape)
    at_once = max(1, PAIRS_AT_ONCE.get(logits.device.type, 2**24) // positive.numel())
    for true in (targets.xyxy * real).split(at_once, dim=1):
        x0, y0, x1, y1 = true[..., None].unbind(2)
        shared = torch.minimum(right, x1).sub_(torch.maximum(left, x0)).clamp_(min=0)
        shared.mul_(torch.minimum(bottom, y1).sub_(torch.maximum(top, y0)))
        # IoU > t  <=>  shared - t / (1 + t) * true area > t / (1 + t) * predicted area
        shared.sub_((x1 - x0) * (y1 - y0), alpha=threshold / (1 + threshold))
        margin = torch.maximum(margin, shared.amax(1))
    return positive | (margin > threshold / (1 + threshold) * boxes.area(boxes.sides(predicted)))


IGNORE_RULES = {"anchor_shape": by_anchor_shape, "predicted_box": by_predicted_box}
