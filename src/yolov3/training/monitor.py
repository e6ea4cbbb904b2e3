"""The training curves: losses, assignment counts, rates and speed, as means over each logging interval."""

import time
from typing import Any

import pytorch_lightning as pl
import torch

from yolov3.loss import COUNTS, TERMS
from yolov3.structures import TrainBatch
from yolov3.training.loggers import log_row
from yolov3.training.module import YoloModule


class TrainMonitor(pl.Callback):
    """Sums stay on the device until a row is due, so the steps between rows do not wait for it."""

    def __init__(self, module: YoloModule) -> None:
        self.module = module
        self.latest: dict[str, float] = {}
        self.train_seconds = 0.0  # without validation
        self._epoch_loss = [0.0, 0]  # sum and batches
        self._epoch, self._clock = 0, 0.0
        self._begin_interval()

    @property
    def epoch_loss(self) -> float | None:
        """The mean over the latest epoch."""
        return self._epoch_loss[0] / self._epoch_loss[1] if self._epoch_loss[1] else None

    def _begin_interval(self) -> None:
        self._sums: Any = 0  # a tensor: the terms, then the counts
        self._batches, self._images, self._seconds, self._waited = 0, 0, 0.0, 0.0

    def _lap(self) -> float:
        start, self._clock = self._clock, time.perf_counter()
        self.train_seconds += self._clock - start
        self._seconds += self._clock - start
        return self._clock - start

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._clock = time.perf_counter()

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._clock = time.perf_counter()

    def on_train_batch_start(self, trainer: pl.Trainer, module: pl.LightningModule, batch: Any, batch_idx: int) -> None:
        gap = self._lap()
        self._waited += gap if batch_idx else 0  # between epochs the time goes to the checkpoint, not to data
        self._rates = {g["part"]: g["lr"] for g in trainer.optimizers[0].param_groups if g["kind"] == "hidden"}

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, batch: TrainBatch, batch_idx: int
    ) -> None:
        self._sums = torch.cat([outputs["terms"].flatten(), outputs["counts"]]) + self._sums
        self._batches += 1
        self._images += len(batch.images) * trainer.world_size
        self._lap()
        stepped = (batch_idx + 1) % trainer.accumulate_grad_batches == 0
        on_interval = trainer.global_step % self.module.settings.trainer.log_every_n_steps == 0
        if (stepped and on_interval) or trainer.is_last_batch or trainer.should_stop:
            self._log(trainer)

    def _log(self, trainer: pl.Trainer) -> None:
        means = (trainer.strategy.reduce(self._sums, reduce_op="mean") / self._batches).cpu()
        self._lap()
        heads = self.module.spec.heads
        terms, counts = means.split([len(TERMS) * len(heads), len(COUNTS)])
        terms = terms.view(len(TERMS), len(heads))
        row = {"train/loss": float(terms.sum())}
        row |= {f"loss/{term}": value for term, value in zip(TERMS, terms.sum(1).tolist(), strict=True)}
        for head, values in zip(heads, terms.T.tolist(), strict=True):
            row |= {f"loss_stride{head.stride}/{term}": value for term, value in zip(TERMS, values, strict=True)}
        row |= {f"assignment/{name}": value for name, value in zip(COUNTS, counts.tolist(), strict=True)}
        row |= {"optim/lr" if part == "rest" else "optim/backbone_lr": rate for part, rate in self._rates.items()}
        row["optim/grad_norm"] = float(self.module.grad_norm)  # of the latest step, before clipping
        row["speed/images_per_second"] = self._images / self._seconds
        row["speed/data_wait_share"] = self._waited / self._seconds
        log_row(trainer, row)

        total, batches = self._epoch_loss if self._epoch == trainer.current_epoch else (0, 0)
        self._epoch_loss = [total + row["train/loss"] * self._batches, batches + self._batches]
        self.latest, self._epoch = row, trainer.current_epoch
        self._begin_interval()

    _SAVED = ("train_seconds", "_epoch_loss", "_epoch", "_batches", "_images", "_seconds", "_waited")

    def state_dict(self) -> dict[str, Any]:
        sums = self.module.trainer.strategy.reduce(self._sums.clone(), reduce_op="mean") if self._batches else 0
        return {"sums": sums} | {name: getattr(self, name) for name in self._SAVED}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._sums = state["sums"].to(self.module.trainer.strategy.root_device) if state["_batches"] else 0
        for name in self._SAVED:
            setattr(self, name, state[name])
