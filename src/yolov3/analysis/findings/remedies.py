"""Overrides to suggest. Each function gives none where the run already has it, or where it would change nothing."""

import math
import shlex

import numpy as np

from yolov3.analysis.findings.facts import Facts
from yolov3.preprocess import padded

SCORE_CHANGE = 0.02  # of AP
FEW_STEPS = 400  # a shorter run has hardly begun, whatever its curve says
MANY_EPOCHS = 300
LARGEST_SIDE = 1280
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
    if not (late_rise(facts) or facts.steps < FEW_STEPS):
        return []
    return length(facts, max(2, math.ceil(FEW_STEPS / facts.steps)))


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


def larger_input(facts: Facts, factor: float = 1.5) -> list[str]:
    asked = facts.setting("data.image_size") or list(facts.data.input_size)
    sides = [padded(factor * side) for side in np.broadcast_to(asked, 2).tolist()]
    if max(sides) > LARGEST_SIDE:
        return []
    return [shlex.quote(f"data.image_size={sides[0] if sides[0] == sides[1] else str(sides).replace(' ', '')}")]


def closer_look(facts: Facts) -> list[str]:
    """More pixels on each object. A larger input comes first, since crops make every later pass dearer by far more."""
    tile = facts.data.suggested_tile
    return [*larger_input(facts), *([f"data.tile={tile}"] if tile and tile != facts.setting("data.tile") else [])]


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
