"""Findings in the training curves."""

import numpy as np

from yolov3.analysis.findings import remedies
from yolov3.analysis.findings.facts import Facts, Finding
from yolov3.analysis.findings.remedies import SCORE_CHANGE

UNASSIGNED_SHARE = 0.05
LOSS_RISE = 1.05
WAIT_SHARE = 0.20


def lost_slots(facts: Facts) -> Finding | None:
    boxes, lost = facts.history.get("assignment/boxes"), facts.history.get("assignment/unassigned")
    if not (boxes and lost) or lost.values.sum() <= UNASSIGNED_SHARE * boxes.values.sum():
        return None
    share = lost.values.sum() / boxes.values.sum()
    evidence = f"{share:.0%} of the training boxes got no positive, as when neighbours want one cell and anchor."
    overrides = [*remedies.modern_loss(facts), *remedies.closer_look(facts)]
    return Finding("Boxes lose their slot", evidence, overrides, stake=share / 4)


def overfitting(facts: Facts) -> Finding | None:
    ap, val_loss, train_loss = (facts.history.get(name) for name in ("val/ap", "val/loss", "train/loss"))
    if not (ap and val_loss and train_loss):
        return None
    peak = ap.values.argmax()
    later, fall = train_loss.values[train_loss.steps >= ap.steps[peak]], ap.values[peak] - ap.values[-1]
    learning = len(later) > 1 and later[len(later) // 2 :].mean() < later[: len(later) // 2].mean()
    if not (learning and fall > SCORE_CHANGE and val_loss.values[-1] > LOSS_RISE * val_loss.values.min()):
        return None
    evidence = (
        f"AP peaked at {ap.values[peak]:.3f} in epoch {ap.epochs[peak]:.0f} and ended at {ap.values[-1]:.3f}. "
        "The validation loss rose while the training loss kept falling."
    )
    overrides = [*remedies.mosaic(facts), *remedies.length(facts, ap.steps[peak] / facts.steps)]
    return Finding("The model overfits", evidence, overrides, stake=fall)


def still_improving(facts: Facts) -> Finding | None:
    rise, overrides = remedies.late_rise(facts), remedies.longer(facts)
    if not (rise and overrides):
        return None
    evidence = f"AP rose from {rise[0]:.3f} to {rise[1]:.3f} in the last quarter of its {facts.steps:,} steps."
    return Finding("The run was still improving", evidence, overrides, stake=2 * (rise[1] - rise[0]))


def starved_device(facts: Facts) -> Finding | None:
    wait = facts.history.get("speed/data_wait_share")
    if not wait or (share := np.median(wait.values)) < WAIT_SHARE:
        return None
    workers, cache = facts.setting("data.workers"), facts.setting("data.cache_gb") or 0
    # `auto` has already taken the cores that can be spared.
    overrides = [f"data.workers={max(2, 2 * workers)}"] if isinstance(workers, int) else []
    overrides += [f"data.cache_gb={max(4, 2 * cache):g}"]
    return Finding("The device waits for data", f"{share:.0%} of a typical step is spent on waiting.", overrides)
