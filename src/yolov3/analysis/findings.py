"""Plain findings from a run's own numbers, each with an override to try. A rule returns None when all is well."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from yolov3.analysis.history import Curve
from yolov3.preprocess import padded
from yolov3.runs import RunData

ANCHOR_GAIN = 0.05  # of mean shape IoU, from fitting
SMALL_SHARE = 0.10
UNASSIGNED_SHARE = 0.05
FEW_BOXES = 30
SCORE_CHANGE = 0.02  # of AP
LOSS_RISE = 1.05
WAIT_SHARE = 0.20


class Finding(NamedTuple):
    title: str
    evidence: str
    overrides: list[str]  # alternatives, the most promising first


class Facts(NamedTuple):
    config: dict[str, Any]
    data: RunData
    history: dict[str, Curve]
    finished: bool

    @property
    def larger_input(self) -> str:
        height, width = (padded(1.5 * side) for side in self.data.input_size)
        return f"data.image_size={height}" if height == width else f"data.image_size=[{height},{width}]"


def scored_on_training_images(facts: Facts) -> Finding | None:
    if facts.data.train_split != facts.data.val_split:
        return None
    evidence = f"Training and validation both use {facts.data.val_split}, so new images will score lower."
    return Finding("The score comes from the training images", evidence, ["data.val=SPLIT"])


def poor_anchors(facts: Facts) -> Finding | None:
    now, fitted = facts.data.anchor_iou, facts.data.fitted_anchor_iou
    if fitted - now < ANCHOR_GAIN:
        return None
    evidence = f"A training box's best anchor has a mean shape IoU of {now:.2f}. Fitted anchors reach {fitted:.2f}."
    return Finding("The anchors fit the boxes badly", evidence, ["model.anchors=fit"])


def small_boxes(facts: Facts) -> Finding | None:
    share, (height, width) = facts.data.small_box_share, facts.data.input_size
    if share < SMALL_SHARE:
        return None
    evidence = f"At {height}x{width}, {share:.0%} of the training boxes have a side under 8 pixels, the finest cell."
    return Finding("Boxes are too small for the input size", evidence, [facts.larger_input])


def lost_slots(facts: Facts) -> Finding | None:
    boxes, lost = facts.history.get("assignment/boxes"), facts.history.get("assignment/unassigned")
    if not (boxes and lost) or lost.values.sum() <= UNASSIGNED_SHARE * boxes.values.sum():
        return None
    share = lost.values.sum() / boxes.values.sum()
    evidence = f"{share:.0%} of the training boxes got no positive, as when neighbours want one cell and anchor."
    modern = [] if facts.config["loss"]["assigner"]["_target_"].endswith(".BestPredictions") else ["loss=modern"]
    return Finding("Boxes lose their slot", evidence, [*modern, facts.larger_input])


def rare_classes(facts: Facts) -> Finding | None:
    rare = sorted((count, name) for name, count in facts.data.train_boxes.items() if count < FEW_BOXES)
    if not rare:
        return None
    listed = ", ".join(f"{name} ({count})" for count, name in rare[:8])
    more = f" and {len(rare) - 8} more" if len(rare) > 8 else ""
    evidence = f"Under {FEW_BOXES} training boxes: {listed}{more}. Label more of them, or start from a trained model."
    return Finding("Some classes have too few examples", evidence, ["weights=MODEL", *_pretraining(facts)])


def overfitting(facts: Facts) -> Finding | None:
    ap, val_loss, train_loss = (facts.history.get(name) for name in ("val/ap", "val/loss", "train/loss"))
    if not (ap and val_loss and train_loss):
        return None
    peak = ap.values.argmax()
    later = train_loss.values[train_loss.steps >= ap.steps[peak]]
    learning = len(later) > 1 and later[len(later) // 2 :].mean() < later[: len(later) // 2].mean()
    worse = ap.values[peak] - ap.values[-1] > SCORE_CHANGE and val_loss.values[-1] > LOSS_RISE * val_loss.values.min()
    if not (learning and worse):
        return None
    evidence = (
        f"AP peaked at {ap.values[peak]:.3f} in epoch {ap.epochs[peak]:.0f} and ended at {ap.values[-1]:.3f}. "
        "The validation loss rose while the training loss kept falling."
    )
    mosaic = [] if facts.config["augment"]["mosaic"] else ["augment=mosaic"]
    return Finding("The model overfits", evidence, [*mosaic, f"trainer.max_epochs={ap.epochs[peak]:.0f}"])


def still_improving(facts: Facts) -> Finding | None:
    ap = facts.history.get("val/ap")
    if not (ap and facts.finished):
        return None
    late = np.flatnonzero(ap.epochs >= 0.75 * ap.epochs[-1])[0]
    if ap.values[-1] - ap.values[late] <= SCORE_CHANGE or ap.values[-1] < ap.values.max() - SCORE_CHANGE / 2:
        return None
    evidence = (
        f"AP rose from {ap.values[late]:.3f} to {ap.values[-1]:.3f} "
        f"between epochs {ap.epochs[late]:.0f} and {ap.epochs[-1]:.0f}."
    )
    return Finding("The run was still improving", evidence, [f"trainer.max_epochs={2 * ap.epochs[-1]:.0f}"])


def starved_device(facts: Facts) -> Finding | None:
    wait = facts.history.get("speed/data_wait_share")
    if not wait or (share := np.median(wait.values)) < WAIT_SHARE:
        return None
    data = facts.config["data"]
    workers = max(2, 2 * data["workers"]) if isinstance(data["workers"], int) else 8
    overrides = [f"data.workers={workers}", f"data.cache_gb={max(4, 2 * data['cache_gb']):g}"]
    return Finding("The device waits for data", f"{share:.0%} of a typical step is spent on waiting.", overrides)


def _pretraining(facts: Facts) -> list[str]:
    pretrained = facts.config["weights"] or facts.config["backbone"]["pretrained"]
    return [] if pretrained else ["backbone=timm/resnet18.a1_in1k"]


RULES: tuple[Callable[[Facts], Finding | None], ...] = (
    scored_on_training_images,
    poor_anchors,
    small_boxes,
    lost_slots,
    rare_classes,
    overfitting,
    still_improving,
    starved_device,
)


def findings(facts: Facts) -> list[Finding]:
    return [finding for rule in RULES if (finding := rule(facts))]
