"""Pairing predictions with boxes. Shapes never depend on values, so a step does not wait for the device."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor

from yolov3 import boxes
from yolov3.grid import Grid
from yolov3.structures import Targets


class Match:
    """What a loss term is given: the predictions and the truth, side by side.

    An assigner lets each box *claim* a few slots. Each image's claims are listed in one padded row, [batch, claims].
    A term computes a value for every claim, and `over_positives` adds up those that hold their slot. For example:

        def size_error(match):
            return match.over_positives((sides(match.predicted_xyxy) - sides(match.true_xyxy)).abs().sum(-1))

    Attributes:
        logits: [batch, slots, 5 + classes], of every slot.
        objectness: [batch, slots], the objectness logit of every slot.
        box_logits, objectness_logits, class_logits: Of each claim's slot: [batch, claims, 4], [batch, claims] and
            [batch, claims, classes].
        predicted_xyxy, true_xyxy: [batch, claims, 4], in input pixels.
        labels: [batch, claims], the true classes.
        positive, spared: [batch, slots] bool. A spared slot is left out of the background term.
    """

    def __init__(
        self, logits: Tensor, targets: Targets, grid: Grid, claimed: Tensor, spare: Callable[[Tensor], Tensor]
    ) -> None:
        """`claimed` is the assigner's answer, and `spare` gives the spared slots for the positive ones."""
        self.logits, self.targets, self.grid = logits, targets, grid
        self.used = ((claimed >= 0) & (targets.labels >= 0)[..., None]).flatten(1)  # not padding, and not NO_SLOT
        self.slot = claimed.flatten(1) * self.used
        number = torch.arange(self.slot.shape[1], device=logits.device)
        # Of the claims on one slot, the last holds it. A maximum, unlike a plain scatter, is the same in any order.
        holder = self.slot.new_full(logits.shape[:2], -1)
        holder.scatter_reduce_(1, self.slot, torch.where(self.used, number, -1), "amax")
        self.winner = holder.gather(1, self.slot).clamp(min=0)  # for each claim, the claim that holds its slot
        self.won, self.positive = self.used & (self.winner == number), holder >= 0
        with torch.no_grad():
            self.spared = spare(self.positive)

        self.objectness, rows = _pick(logits, self.slot)
        self.box_logits, objectness, self.class_logits = rows.split([4, 1, rows.shape[2] - 5], dim=2)
        self.objectness_logits, self.slots = objectness[..., 0], grid.slots.at(self.slot)
        self.true_xyxy, self.labels, self.weights = (field.repeat_interleave(claimed.shape[2], 1) for field in targets)
        self.predicted_xyxy = self.slots.decode(self.box_logits)
        self.head_won = ((grid.head_of_slot[self.slot][..., None] == grid.head_numbers) & self.won[..., None]).float()

    def over_positives(self, values: Tensor) -> Tensor:
        """[batch, claims] to each head's sum over its positives. Under mixup a box counts by its share."""
        return (values * self.weights).flatten() @ self.head_won.flatten(0, 1)

    def over_negatives(self, values: Tensor) -> Tensor:
        """[batch, slots] to each head's sum over its background slots."""
        return torch.stack([part.sum() for part in (values * ~self.spared).sum(0).split(self.grid.slots_per_head)])

    @cached_property
    def iou(self) -> Tensor:
        """[batch, claims], without gradients."""
        return boxes.iou(self.predicted_xyxy.detach(), self.true_xyxy)

    def class_targets(self, smoothing: float = 0.0) -> Tensor:
        """[batch, claims, classes]. A claim that lost its slot still adds its class to the winner's."""
        images, claims, classes = self.class_logits.shape
        targets = torch.full((images, claims * classes), smoothing, device=self.labels.device)
        position = self.winner * classes + self.labels.clamp(min=0)
        return targets.scatter_reduce_(1, position, self.used * (1 - smoothing), "amax").unflatten(1, (-1, classes))

    def counts(self) -> dict[str, Tensor]:
        """Means for an image."""
        real = self.targets.labels >= 0
        has_slot = self.won.unflatten(1, (real.shape[1], -1)).any(2)
        masks = {"boxes": real, "positives": self.won, "ignored": self.spared & ~self.positive}
        return {name: mask.sum() / len(real) for name, mask in (masks | {"unassigned": real & ~has_slot}).items()}


def _pick(logits: Tensor, claimed: Tensor) -> tuple[Tensor, Tensor]:
    """Every slot's objectness [batch, slots], and the claimed slots' logits [batch, claims, 5 + classes].

    In one gather, because each costs the backward pass a tensor as large as all the logits.
    """
    images, slots, width = logits.shape
    objectness = torch.arange(4, slots * width, width, device=logits.device).expand(images, -1)
    rows = (claimed[..., None] * width + torch.arange(width, device=logits.device)).flatten(1)
    picked = logits.flatten(1).gather(1, torch.cat([objectness, rows], dim=1))
    return picked[:, :slots], picked[:, slots:].unflatten(1, (-1, width))
