"""What each validation leaves behind: its row of scores, its predictions, and best.ckpt when it is the best."""

import time
from typing import Any

import pytorch_lightning as pl

from yolov3.runs import RunFolder
from yolov3.storage.checkpoint import write_contents
from yolov3.training.loggers import log_row
from yolov3.training.module import YoloModule


class Results(pl.Callback):
    def __init__(self, module: YoloModule, folder: RunFolder) -> None:
        self.module, self.folder = module, folder
        self.final: dict[str, float | None] = {}
        self.best: dict[str, float | None] = {}

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        # However the run ends, its final weights are scored. Lightning validates on stopping only in a due epoch.
        if trainer.global_step >= self.module.length.steps:
            trainer.should_stop = True
        if trainer.should_stop:
            trainer.check_val_every_n_epoch = 1

    def on_validation_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._started = time.perf_counter()

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        validation = self.module.validation
        if trainer.sanity_checking or not validation:
            return
        self.final = {**validation.scores.summary, "loss": validation.loss}
        row = {f"val/{name}": value for name, value in self.final.items() if value is not None}
        log_row(trainer, row | {"speed/val_seconds": time.perf_counter() - self._started})
        monitor = self.module.settings.checkpoint.monitor
        improved = not self.best or (self.final[monitor] or 0) >= (self.best[monitor] or 0)
        if improved:
            self.best = {**self.final, "epoch": trainer.current_epoch}
        if trainer.is_global_zero:
            validation.evaluation.save(self.folder.evaluation)
            if improved:
                write_contents(self.module.model_contents(), self.folder.best)

    def summary(self) -> dict[str, float | None]:
        scores = {"val": self.final, "best": self.best}
        return {f"{prefix}/{name}": value for prefix, own in scores.items() for name, value in own.items()}

    def state_dict(self) -> dict[str, Any]:
        return {"final": self.final, "best": self.best}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.final, self.best = state["final"], state["best"]
