"""The loss terms. Shapes never depend on values, so a step does not wait for the device."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from yolov3 import boxes
from yolov3.components import instantiate
from yolov3.grid import Grid, flatten, grid_for
from yolov3.loss.assigners import Assigner
from yolov3.loss.ignore import IGNORE_RULES
from yolov3.settings import LossSettings
from yolov3.spec import HeadSpec
from yolov3.structures import Targets

TERMS = ("xy", "wh", "iou", "obj", "cls", "noobj")
COUNTS = ("boxes", "positives", "ignored", "unassigned")


class LossOutput(NamedTuple):
    total: Tensor
    terms: Tensor  # [TERMS, heads], weighted, so that they add up to the total
    counts: Tensor  # [COUNTS], per image


class Match(NamedTuple):
    """The assigner's claims, settled. A claim is one of the k entries of a box."""

    slot: Tensor  # [batch, claims]; 0 where the claim is unused
    used: Tensor  # [batch, claims] bool
    winner: Tensor  # [batch, claims]: the claim that holds this claim's slot
    won: Tensor  # [batch, claims] bool
    positive: Tensor  # [batch, slots] bool
    spared: Tensor  # [batch, slots] bool: not in the background term


class YoloLoss:
    def __init__(self, settings: LossSettings, heads: Sequence[HeadSpec]) -> None:
        self.settings, self.heads = settings, tuple(heads)
        self.assigner: Assigner = instantiate(settings.assigner.model_dump())

    def __call__(self, maps: Sequence[Tensor], targets: Targets) -> LossOutput:
        with torch.autocast(maps[0].device.type, enabled=False):
            logits, grid = flatten(maps, self.heads), grid_for(maps, self.heads)
            match = self.match(logits, targets, grid)
            objectness, rows = _pick(logits, match.slot)
            head_won = (grid.head_of_slot[match.slot][..., None] == grid.head_numbers) & match.won[..., None]
            positives = self._positive_terms(rows, targets, grid, match).flatten(1) @ head_won.flatten(0, 1).float()
            background = (F.softplus(objectness) * ~match.spared).sum(0)
            negatives = torch.stack([part.sum() for part in background.split(grid.slots_per_head)])
            terms = self._reduce([*positives, negatives], head_won.sum((0, 1)), logits, grid)
            return LossOutput(terms.sum(), terms.detach(), _counts(targets, match))

    @torch.no_grad()
    def match(self, logits: Tensor, targets: Targets, grid: Grid) -> Match:
        claimed = self.assigner(logits, targets, grid)
        used = ((claimed >= 0) & (targets.labels >= 0)[..., None]).flatten(1)
        slot = claimed.flatten(1) * used
        number = torch.arange(slot.shape[1], device=slot.device)
        # The highest-numbered claim holds a slot. A maximum, unlike a plain scatter, is the same in any order.
        holder = slot.new_full(logits.shape[:2], -1).scatter_reduce(1, slot, torch.where(used, number, -1), "amax")
        winner, positive = holder.gather(1, slot).clamp(min=0), holder >= 0
        spared = IGNORE_RULES[self.settings.ignore](logits, targets, grid, positive, self.settings.ignore_threshold)
        return Match(slot, used, winner, used & (winner == number), positive, spared)

    def _positive_terms(self, rows: Tensor, targets: Targets, grid: Grid, match: Match) -> Tensor:
        """The first five TERMS of every claim, won or not: [5, batch, claims]."""
        k = match.slot.shape[1] // targets.labels.shape[1]
        xyxy, labels, weights = (field.repeat_interleave(k, dim=1) for field in targets)
        box_logits, objectness, class_logits = rows.split([4, 1, rows.shape[2] - 5], dim=2)
        slots = grid.slots.at(match.slot)
        predicted = slots.decode(box_logits)

        true_xy, true_wh = slots.encode(xyxy)
        xy = _bce(box_logits[..., :2], true_xy.clamp(0, 1))
        wh = (box_logits[..., 2:] - true_wh).square().sum(-1)
        if self.settings.box_terms == "darknet":
            favour_small = 2 - boxes.area(boxes.sides(xyxy)) / grid.input_area
            xy, wh = xy * favour_small, wh * favour_small / 2
        iou = 1 - boxes.complete_iou(predicted, xyxy)

        quality = boxes.iou(predicted.detach(), xyxy) if self.settings.objectness == "iou" else torch.ones_like(iou)
        obj = _bce(objectness, quality[..., None])
        cls = _bce(class_logits, self._class_targets(labels, match, class_logits.shape[2]))
        return torch.stack([xy, wh, iou, obj, cls]) * weights

    def _class_targets(self, labels: Tensor, match: Match, classes: int) -> Tensor:
        """[batch, claims, classes]. A claim that lost its slot still adds its class to the winner's."""
        smoothing = self.settings.label_smoothing
        targets = torch.full((len(labels), labels.shape[1] * classes), smoothing, device=labels.device)
        position = match.winner * classes + labels.clamp(min=0)
        return targets.scatter_reduce_(1, position, match.used * (1 - smoothing), "amax").unflatten(1, (-1, classes))

    def _reduce(self, sums: list[Tensor], positives: Tensor, logits: Tensor, grid: Grid) -> Tensor:
        """Each term's sums by head, to weighted means [TERMS, heads]."""
        s = self.settings
        images, classes = len(logits), logits.shape[2] - 5
        weights = (s.lambda_xy, s.lambda_wh, s.lambda_iou, s.lambda_conf, s.lambda_cls, s.lambda_conf * s.lambda_noobj)
        divisors: dict[str, Tensor | int] = dict.fromkeys(TERMS, images)
        if s.reduction == "head_mean":
            divisors = dict.fromkeys(TERMS, images * grid.head_sizes)
            divisors["cls"] = (positives * classes).clamp(min=1)
        return torch.stack([total * w / divisors[term] for term, total, w in zip(TERMS, sums, weights, strict=True)])


def _pick(logits: Tensor, claimed: Tensor) -> tuple[Tensor, Tensor]:
    """Every slot's objectness [batch, slots], and the claimed slots' logits [batch, claims, 5 + classes].

    In one gather, because each costs the backward pass a tensor as large as all the logits.
    """
    images, slots, width = logits.shape
    objectness = torch.arange(4, slots * width, width, device=logits.device).expand(images, -1)
    rows = (claimed[..., None] * width + torch.arange(width, device=logits.device)).flatten(1)
    picked = logits.flatten(1).gather(1, torch.cat([objectness, rows], dim=1))
    return picked[:, :slots], picked[:, slots:].unflatten(1, (-1, width))


def _bce(logits: Tensor, targets: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(-1)


def _counts(targets: Targets, match: Match) -> Tensor:
    real = targets.labels >= 0
    has_slot = match.won.unflatten(1, (real.shape[1], -1)).any(2)
    masks = (real, match.won, match.spared & ~match.positive, real & ~has_slot)
    return torch.stack([mask.sum() for mask in masks]) / len(real)
