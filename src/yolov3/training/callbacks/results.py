"""What a run leaves behind: facts about its data, each validation's boxes, best.ckpt, and at the end its summary."""

import math
from contextlib import suppress
from typing import Any

import pytorch_lightning as pl

from yolov3.console import say
from yolov3.errors import UserError
from yolov3.inference.limits import limit_notes
from yolov3.models.cost import measure
from yolov3.runs import RunFolder
from yolov3.storage.checkpoint import read_contents, write_contents
from yolov3.training.callbacks.checkpoints import out_of_time
from yolov3.training.provenance import describe_data, describe_system
from yolov3.training.schedules import steps_per_epoch
from yolov3.training.scoring import precision_of


class Results(pl.Callback):
    def __init__(self, folder: RunFolder, monitor: str) -> None:
        self.folder, self.monitor = folder, monitor
        self.final: dict[str, float | None] = {}
        self.best: dict[str, float | None] = {}
        self.summary: dict[str, Any] = {}

    def on_train_start(self, trainer: Any, module: Any) -> None:
        self.steps = trainer.estimated_stepping_batches
        epochs = math.ceil(self.steps / steps_per_epoch(trainer)) if math.isfinite(self.steps) else self.steps
        if hasattr(trainer, "space_validations"):
            trainer.space_validations(epochs)
        if not trainer.is_global_zero:
            return
        data, (height, width), frozen = trainer.datamodule, module.spec.preprocessing.size, module.held_layers
        (train, val), processes = data.splits, trainer.world_size
        self.folder.write_data(describe_data(data.splits, module.spec))
        self.folder.summary.unlink(missing_ok=True)  # of a sitting that ran out of time
        say(
            f"Data: {len(train):,} images of {train.name}, scored on {len(val):,} of {val.name}; "
            f"{len(train.class_names)} classes.\n"
            f"Model: {sum(weight.numel() for weight in module.network.parameters()) / 1e6:.1f} M parameters at "
            f"{height}x{width} (height x width), {precision_of(trainer)} on {processes} x {module.device.type}, "
            f"{data.batch_size * processes} images a batch.\nEpochs: {epochs}, steps: {self.steps:,}"
            + (f"; freeze_backbone_epochs={min(frozen.epochs(trainer), epochs)}" if frozen.frozen_epochs else "")
            + (f"; resuming after step {trainer.global_step:,}." if trainer.global_step else ".")
        )

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        # However the run ends, its final weights are scored. Lightning validates on stopping only in a due epoch.
        if trainer.global_step >= self.steps:
            trainer.should_stop = True
        if trainer.should_stop and trainer.check_val_every_n_epoch:
            trainer.check_val_every_n_epoch = 1

    def on_validation_end(self, trainer: pl.Trainer, module: Any) -> None:
        if not is_fit_validation(trainer):
            return
        self.final = module.scored.summary
        improved = not self.best or (self.final[self.monitor] or 0) >= (self.best[self.monitor] or 0)
        if improved:
            self.best = {**self.final, "epoch": trainer.current_epoch}
        if trainer.is_global_zero:
            module.scored.evaluation.save(self.folder.evaluation)
            if improved and trainer.checkpoint_callback:
                write_contents(module.model_contents() | {"scores": self.best}, self.folder.best)
                module.scored.evaluation.save(self.folder.best_evaluation)

    def on_fit_end(self, trainer: pl.Trainer, module: Any) -> None:
        if not trainer.is_global_zero:
            return
        self.steps, cause = trainer.estimated_stepping_batches, "max_time" if out_of_time(trainer) else "callback"
        if stopped := trainer.global_step < self.steps:
            who = "trainer.max_time" if out_of_time(trainer) else "A callback"
            say(f"{who} stopped the run at step {trainer.global_step:,} of {self.steps:,}.", "yellow")
        for note in (
            limit_notes(module.scored.evaluation, module.spec, "postprocess.max_detections") if module.scored else ()
        ):
            say(note, "yellow")
        self.summary = {
            **{f"val/{name}": value for name, value in self.final.items()},
            **{f"best/{name}": value for name, value in self.best.items()},
            "train/loss": module.monitor.epoch_loss,
            "train_seconds": module.monitor.train_seconds,
            "steps": trainer.global_step,
            "planned_steps": self.steps if math.isfinite(self.steps) else None,
            "stopped_by": cause if stopped else None,
            **measure(module.model)._asdict(),
            **describe_system(trainer),
        }
        self.folder.write_summary(self.summary)

    def state_dict(self) -> dict[str, Any]:
        return {"final": self.final, "best": self.best}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """best.ckpt may be later than last.ckpt, as when the run was scored on running out of time."""
        self.final, self.best = state["final"], state["best"]
        with suppress(UserError):
            self.best = read_contents(self.folder.best).get("scores", self.best)


def is_fit_validation(trainer: pl.Trainer) -> bool:
    """Neither the sanity check nor `Trainer.validate`, which must leave the run's files alone."""
    return trainer.state.fn == "fit" and not trainer.sanity_checking
