"""How long a run is, and the learning rate along it."""

import math
from dataclasses import dataclass

from yolov3.settings import RunSettings, ScheduleSettings, StepSettings

VALIDATIONS = 10  # in a run, under `check_val_every_n_epoch: auto`
PRETRAINED_LENGTH = 0.5  # of an automatic length: such a start converges sooner, and then only overfits
FROZEN_STEPS = 1000  # under `freeze_backbone_epochs: auto`


@dataclass(frozen=True)
class RunLength:
    epochs: int
    batches_per_epoch: int
    steps_per_epoch: int  # optimiser steps
    steps: int
    batches: int
    validate_every: int  # epochs
    frozen_epochs: int


def run_length(settings: RunSettings, images: int, world_size: int) -> RunLength:
    trainer, accumulate = settings.trainer, settings.trainer.accumulate_grad_batches
    batches = limited(math.ceil(images / (settings.data.batch_size * world_size)), trainer.limit_train_batches)
    steps_per_epoch = math.ceil(batches / accumulate)
    if trainer.fast_dev_run:
        steps = int(trainer.fast_dev_run)
    elif trainer.max_epochs != "auto":
        steps = trainer.max_epochs * steps_per_epoch
        steps = steps if trainer.max_steps < 0 else min(steps, trainer.max_steps)
    else:
        automatic = automatic_epochs(images, settings.starts_pretrained) * steps_per_epoch
        steps = automatic if trainer.max_steps < 0 else trainer.max_steps
    whole_epochs, more_steps = divmod(steps, steps_per_epoch)
    epochs = whole_epochs + bool(more_steps)
    every = trainer.check_val_every_n_epoch
    every = math.ceil(epochs / VALIDATIONS) if every == "auto" else every
    frozen = settings.freeze_backbone_epochs
    if frozen == "auto":  # a fresh neck has much to learn first, and meanwhile a step costs a third
        frozen = math.ceil(FROZEN_STEPS / steps_per_epoch) if settings.backbone and settings.backbone.pretrained else 0
    all_batches = whole_epochs * batches + more_steps * accumulate
    return RunLength(epochs, batches, steps_per_epoch, steps, all_batches, every, min(frozen, epochs))


def limited(batches: int, limit: int | float) -> int:
    """Lightning's convention: an int is a count and a float a share."""
    return min(batches, limit) if isinstance(limit, int) else math.ceil(batches * limit)


def automatic_epochs(images: int, pretrained: bool) -> int:
    """A small set needs many passes and a large one few: 20 images get 98, 300 get 16, and 500 or more get 12."""
    return max(12, min(300, round(720 * (PRETRAINED_LENGTH if pretrained else 1) / images ** (2 / 3))))


def rate_factor(step: int, settings: ScheduleSettings, length: RunLength) -> float:
    """The share of the full learning rate for the step with this number, counted from 0."""
    warmup = min(max(settings.warmup_epochs * length.steps_per_epoch, settings.warmup_steps), length.steps / 4)
    rising = min(1, (step + 1) / warmup) if warmup else 1
    if isinstance(settings, StepSettings):
        return rising * settings.factor ** (step // length.steps_per_epoch // settings.every_epochs)
    start = max(warmup, settings.hold * length.steps)
    done = min(1, max(0, step - start) / (length.steps - start))
    left = (1 + math.cos(math.pi * done)) / 2 if settings.name == "cosine" else 1 - done
    return rising * (settings.final_factor + (1 - settings.final_factor) * left)
