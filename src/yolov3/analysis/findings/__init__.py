"""Plain findings from a run's own numbers, each with something to try. A rule returns None when all is well."""

from collections.abc import Callable

from yolov3.analysis.findings import data, gaps, training
from yolov3.analysis.findings.facts import Facts, Finding

__all__ = ["Facts", "Finding", "findings"]

RULES: tuple[Callable[[Facts], Finding | None], ...] = (
    data.scored_on_training_images,
    data.poor_anchors,
    data.rare_classes,
    data.no_backgrounds,
    gaps.small_boxes,
    gaps.weak_classes,
    gaps.small_objects,
    gaps.loose_boxes,
    gaps.largest_loss,
    training.lost_slots,
    training.overfitting,
    training.still_improving,
    training.starved_device,
)


def findings(facts: Facts) -> list[Finding]:
    """The costliest first."""
    return sorted((finding for rule in RULES if (finding := rule(facts))), key=lambda finding: -finding.stake)
