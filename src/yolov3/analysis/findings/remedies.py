"""Overrides to suggest. Each function gives none where the run already has it, or where it would change nothing."""

import math
import shlex

import numpy as np

from yolov3.analysis.findings.facts import Facts
from yolov3.preprocess import padded

SCORE_CHANGE = 0.02  # of AP
FEW_STEPS = 400  # a shorter run has hardly begun, whatever its curve says
HEAD_START = 0.7  # the first `ap` as a share of the best
MANY_EPOCHS = 300
LARGEST_SIDE = 1280
CROPS = 4  # about how many times longer an epoch is in tiles
PRETRAINED_BACKBONE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"


def late_rise(facts: Facts) -> tuple[float, float] | None:
    """`ap` at three quarters of the run and at its end, if it was still climbing."""
    ap, loss = facts.history.get("val/ap"), facts.history.get("val/loss")
    if not ap or ap.values[-1] < ap.values.max() - SCORE_CHANGE / 2:
        return None
    if loss and loss.values[-1] > 1.02 * loss.values.min():
        return None
    before, final = float(np.interp(0.75 * ap.steps[-1], ap.steps, ap.values)), float(ap.values[-1])
    return (before, final) if final - before > np.clip(final / 10, SCORE_CHANGE / 4, SCORE_CHANGE) else None


def lengthening_failed(facts: Facts) -> bool:
    """Scores rise as the learning rate falls, however long the run. Only a shorter run shows what length is worth."""
    ap, twin = facts.history.get("val/ap"), facts.twin
    return bool(ap and twin and facts.steps >= FEW_STEPS and ap.values[-1] - twin.ap < SCORE_CHANGE)


def longer(facts: Facts) -> list[str]:
    if not (facts.finished and facts.steps) or facts.epochs >= MANY_EPOCHS or lengthening_failed(facts):
        return []
    if _hardly_begun(facts):
        return length(facts, math.ceil(FEW_STEPS / facts.steps))
    return length(facts, 2) if late_rise(facts) else []


def _hardly_begun(facts: Facts) -> bool:
    """Not so if its `weights` had most of the score from the start. Many more epochs would only wear them down."""
    ap = facts.history.get("val/ap")
    head_start = facts.setting("weights") and ap and len(ap.values) > 1 and ap.values[0] > HEAD_START * ap.values.max()
    return facts.steps < FEW_STEPS and not head_start


def length(facts: Facts, factor: float) -> list[str]:
    """Moves the limit that ended the run, and any other that would then end it too soon."""
    epochs, steps = max(1, round(factor * facts.epochs)), max(1, round(factor * facts.steps))
    most_epochs, most_steps = (facts.setting(f"trainer.max_{unit}") for unit in ("epochs", "steps"))
    most_epochs, most_steps = (
        most if isinstance(most, int) and most > 0 else math.inf for most in (most_epochs, most_steps)
    )
    by_steps = facts.steps >= most_steps
    overrides = [f"trainer.max_steps={steps}"] if by_steps or most_steps < steps else []
    overrides += [f"trainer.max_epochs={epochs}"] if not by_steps or most_epochs < epochs else []
    overrides += ["trainer.max_time=null"] if factor > 1 and facts.setting("trainer.max_time") else []
    return [" ".join(overrides)]


def larger_input(facts: Facts) -> list[str]:
    asked = facts.setting("data.image_size") or facts.data.input_size
    now = np.broadcast_to(max(facts.data.input_size) if asked == "auto" else asked, 2).tolist()
    if max(now) >= LARGEST_SIDE:
        return []
    sides = [padded(min(1.5 * side, side * LARGEST_SIDE / max(now))) for side in now]
    return [shlex.quote(f"data.image_size={sides[0] if sides[0] == sides[1] else str(sides).replace(' ', '')}")]


def closer_look(facts: Facts) -> list[str]:
    """More pixels on each object. A larger input comes first, since crops make every later pass dearer by far more."""
    return [*larger_input(facts), *_tiles(facts)]


def _tiles(facts: Facts) -> list[str]:
    """A run that a number of steps ends needs more of them, or it would see only a part of what it saw before."""
    tile = facts.data.suggested_tile
    if not tile or tile == facts.setting("data.tile"):
        return []
    steps = facts.setting("trainer.max_steps")
    more = f" trainer.max_steps={CROPS * steps}" if isinstance(steps, int) and steps > 0 else ""
    return [f"data.tile={tile}{more}"]


def pretrained(facts: Facts) -> list[str]:
    started_trained = facts.setting("weights") or facts.setting("backbone.pretrained")
    return [] if started_trained else [f"backbone={PRETRAINED_BACKBONE}"]


def modern_loss(facts: Facts) -> list[str]:
    return [] if str(facts.setting("loss.assigner._target_")).endswith(".BestPredictions") else ["loss=modern"]


def mosaic(facts: Facts) -> list[str]:
    return ["augment.mosaic=1"] if facts.setting("augment.mosaic") == 0 else []


def scaled(facts: Facts, key: str, factor: float) -> list[str]:
    value = facts.setting(key)
    return [f"{key}={factor * value:g}"] if isinstance(value, int | float) and value else []
