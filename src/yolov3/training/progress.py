"""One progress bar for the whole run, with the losses and the time left, and a line for each validation."""

import time
from datetime import timedelta
from typing import Any

import pytorch_lightning as pl
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from yolov3.console import console, say
from yolov3.loss import TERMS
from yolov3.training.monitor import TrainMonitor
from yolov3.training.results import Results
from yolov3.training.schedule import RunLength

SECONDS_BETWEEN_LINES = 30  # when the output is a file and not a terminal


class RunProgress(pl.Callback):
    """For the first rank only."""

    def __init__(self, length: RunLength, monitor: TrainMonitor, results: Results) -> None:
        self.length, self.monitor, self.results = length, monitor, results
        columns = (
            BarColumn(bar_width=16, table_column=Column(min_width=16)),
            TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=False)),
        )
        self.bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self.bar.live.refresh_per_second = 2
        self.task = self.bar.add_task("", total=length.steps)

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._first_step = trainer.global_step
        self._started = self._said = time.monotonic()
        self.bar.start()

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        row = self.monitor.latest
        terms = "".join(f" {term} {row[f'loss/{term}']:.3g}" for term in TERMS if row.get(f"loss/{term}"))
        status = self._position(trainer) + (f"  loss {row['train/loss']:.3g} ={terms}" if row else "")
        self.bar.update(self.task, completed=trainer.global_step, description=status)
        if not console.is_terminal and time.monotonic() - self._said > SECONDS_BETWEEN_LINES:
            self._say(status)

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if not trainer.sanity_checking:
            scores = {name: self.results.final[name] for name in ("ap", "ap50", "voc07_map")}
            listed = "".join(f"  {name} {value:.3f}" for name, value in scores.items() if value is not None)
            self._say(f"{self._position(trainer)}  loss {self.monitor.epoch_loss:.3g}{listed}")

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.bar.live.stop()

    def on_exception(self, trainer: pl.Trainer, module: pl.LightningModule, exception: BaseException) -> None:
        self.bar.live.stop()

    def _position(self, trainer: pl.Trainer) -> str:
        pace = (time.monotonic() - self._started) / max(1, trainer.global_step - self._first_step)
        left = timedelta(seconds=round(pace * (self.length.steps - trainer.global_step)))
        return f"epoch {trainer.current_epoch + 1}/{self.length.epochs}  {left} left"

    def _say(self, line: str) -> None:
        say(line)
        self._said = time.monotonic()
