"""One progress bar for the whole run, with the losses and the time left, and a line for each validation."""

import math
import sys
import time
from datetime import timedelta
from typing import Any

import pytorch_lightning as pl
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from yolov3.console import console, say
from yolov3.training.callbacks.results import is_fit_validation
from yolov3.training.schedules import steps_per_epoch

SECONDS_BETWEEN_LINES = 30  # when the output is a file and not a terminal


class RunProgress(pl.callbacks.ProgressBar):
    """It also shows what was logged with `prog_bar=True`. It is drawn between steps, never over a debugger's prompt."""

    def __init__(self) -> None:
        super().__init__()
        columns = (
            BarColumn(bar_width=16, table_column=Column(min_width=16)),
            TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=False)),
        )
        streams: dict[str, Any] = {"redirect_stdout": False, "redirect_stderr": False, "auto_refresh": False}
        self.bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal, **streams)
        self.task = self.bar.add_task("")

    def disable(self) -> None:
        self.bar.disable = True

    def enable(self) -> None:
        self.bar.disable = not console.is_terminal

    def on_train_start(self, trainer: pl.Trainer, module: Any) -> None:
        self._first_step, self._steps = trainer.global_step, trainer.estimated_stepping_batches
        self._started = self._shown = time.monotonic()

    def on_train_batch_end(self, trainer: pl.Trainer, module: Any, *_: Any) -> None:
        if time.monotonic() - self._shown < (SECONDS_BETWEEN_LINES if self.bar.disable else 0.5):
            return
        row = module.monitor.latest
        terms = "".join(f" {key[5:]} {value:.3g}" for key, value in row.items() if key.startswith("loss/") and value)
        status = self._position(trainer) + (f"  loss {row['train/loss']:.3g}{terms and ' ='}{terms}" if row else "")
        status += "".join(f"  {name} {value:.3g}" for name, value in trainer.progress_bar_metrics.items())
        if self.bar.disable:
            say(status)
        elif sys.gettrace() is None:  # a debugger has the terminal
            self.bar.start()
            self.bar.update(
                self.task, total=self._steps, completed=trainer.global_step, description=status, refresh=True
            )
        self._shown = time.monotonic()

    def on_validation_end(self, trainer: pl.Trainer, module: Any) -> None:
        if is_fit_validation(trainer):
            scores = {name: module.scored.summary[name] for name in ("ap", "ap50", "voc07_map")}
            values = {name: f"{value:.3f}" for name, value in scores.items() if value is not None}
            loss = f"  loss {module.monitor.epoch_loss:.3g}" if module.monitor.epoch_loss is not None else ""
            say(self._position(trainer) + loss + "".join(f"  {name} {value}" for name, value in values.items()))

    def on_train_end(self, trainer: pl.Trainer, module: Any) -> None:
        self.bar.live.stop()

    def on_exception(self, trainer: pl.Trainer, module: Any, exception: BaseException) -> None:
        self.bar.live.stop()

    def _position(self, trainer: pl.Trainer) -> str:
        if math.isinf(self._steps):
            return f"epoch {trainer.current_epoch + 1}"
        pace = (time.monotonic() - self._started) / max(1, trainer.global_step - self._first_step)
        left = timedelta(seconds=round(pace * (self._steps - trainer.global_step)))
        return f"epoch {trainer.current_epoch + 1}/{math.ceil(self._steps / steps_per_epoch(trainer))}  {left} left"
