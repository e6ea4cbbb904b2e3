"""How long a run is, and the learning rate along it."""

import math
import sys
from collections.abc import Callable
from typing import Annotated, Any, Literal

import pytorch_lightning as pl
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from yolov3.components import instantiate, target_of
from yolov3.errors import UserError
from yolov3.signatures import Share, parameters_of

Hold = Annotated[float, Field(ge=0, lt=1)]


def run_length(trainer: pl.Trainer, whole_epoch: int) -> tuple[int, int]:
    """The batches that this trainer will take in an epoch and in all, before it has a loader to ask."""
    limit, accumulate = trainer.limit_train_batches, trainer.accumulate_grad_batches
    per_epoch = max(1, min(whole_epoch, limit) if isinstance(limit, int) else int(whole_epoch * limit))
    lengths = [trainer.max_epochs * per_epoch] if trainer.max_epochs and trainer.max_epochs > 0 else []
    if trainer.max_steps > 0:
        epochs, more_steps = divmod(trainer.max_steps, math.ceil(per_epoch / accumulate))
        lengths.append(epochs * per_epoch + more_steps * accumulate)
    return per_epoch, min(lengths, default=sys.maxsize)


def steps_per_epoch(trainer: pl.Trainer) -> int:
    trainer.fit_loop.setup_data()
    return math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches)


def build_schedule(
    optimizer: Optimizer,
    trainer: pl.Trainer,
    *,
    interval: Literal["step", "epoch"] | None = None,
    monitor: str | None = None,
    **recipe: Any,
) -> dict[str, Any]:
    """The scheduler gets `optimizer`, and `total_steps` and `steps_per_epoch` if it names them.

    One that names `total_steps` is stepped with the optimiser, and any other once an epoch, unless `interval` says.
    """
    length = {"total_steps": trainer.estimated_stepping_batches, "steps_per_epoch": steps_per_epoch(trainer)}
    by_step = "total_steps" in parameters_of(target_of(recipe)).named
    if by_step and math.isinf(length["total_steps"]) and "total_steps" not in recipe:
        raise UserError("The schedule needs the run's length. Give the Trainer max_epochs or max_steps.")
    for key in recipe.keys() & {"max_lr", "base_lr"}:  # one rate for all groups would undo their shares of it
        if isinstance(recipe[key], int | float):
            recipe[key] = [recipe[key] * group.get("share", 1) for group in optimizer.param_groups]
    scheduler = instantiate(recipe | {"_partial_": False}, optimizer=optimizer, **length)
    return {"scheduler": scheduler, "interval": interval or ("step" if by_step else "epoch"), "monitor": monitor}


def cosine(
    optimizer: Optimizer,
    total_steps: int,
    steps_per_epoch: int,
    warmup_epochs: NonNegativeFloat = 4,
    warmup_steps: NonNegativeInt = 0,
    hold: Hold = 0,
    final_factor: Share = 0,
) -> LambdaLR:
    """After the warm-up and `hold`, a share of the run, the rate falls along half a cosine to `final_factor`."""
    warmup = _warmup(warmup_epochs * steps_per_epoch, warmup_steps, total_steps)
    return _decay(optimizer, total_steps, warmup, hold, final_factor, lambda done: (1 + math.cos(math.pi * done)) / 2)


def linear(
    optimizer: Optimizer,
    total_steps: int,
    steps_per_epoch: int,
    warmup_epochs: NonNegativeFloat = 0,
    warmup_steps: NonNegativeInt = 20,
    hold: Hold = 0.3,
    final_factor: Share = 0,
) -> LambdaLR:
    """As `cosine`, along a straight line."""
    warmup = _warmup(warmup_epochs * steps_per_epoch, warmup_steps, total_steps)
    return _decay(optimizer, total_steps, warmup, hold, final_factor, lambda done: 1 - done)


def step(
    optimizer: Optimizer,
    total_steps: int,
    steps_per_epoch: int,
    warmup_epochs: NonNegativeFloat = 0,
    warmup_steps: NonNegativeInt = 0,
    every_epochs: PositiveInt = 20,
    factor: Share = 0.1,
) -> LambdaLR:
    warmup = _warmup(warmup_epochs * steps_per_epoch, warmup_steps, total_steps)
    return LambdaLR(optimizer, lambda n: _rising(n, warmup) * factor ** (n // steps_per_epoch // every_epochs))


def _warmup(by_epochs: float, by_steps: int, total_steps: int) -> float:
    """The longer of the two, up to a quarter of the run."""
    return min(max(by_epochs, by_steps), total_steps / 4)


def _rising(number: int, warmup: float) -> float:
    return min(1, (number + 1) / warmup) if warmup else 1


def _decay(
    optimizer: Optimizer, total_steps: int, warmup: float, hold: float, final: float, left: Callable[[float], float]
) -> LambdaLR:
    start = max(warmup, hold * total_steps)

    def factor(number: int) -> float:
        done = min(1, max(0, number - start) / (total_steps - start))
        return _rising(number, warmup) * (final + (1 - final) * left(done))

    return LambdaLR(optimizer, factor)
