"""The training curves: losses, assignment counts, rates and speed, as means since the previous row."""

import time
from typing import Any

import pytorch_lightning as pl
import torch

from yolov3.loss import LossOutput
from yolov3.structures import TrainBatch


class TrainMonitor(pl.Callback):
    """Sums stay on the device until a row is due, so the steps between rows do not wait for it."""

    def __init__(self) -> None:
        self.latest: dict[str, float] = {}
        self.grad_norm: Any = None  # of the latest step, before clipping
        self.train_seconds = 0.0  # without validation
        self._epoch_loss = [0.0, 0]  # sum and batches
        self._epoch, self._clock, self._unlogged = 0, 0.0, False
        self._begin_interval()

    @property
    def epoch_loss(self) -> float | None:
        """The mean over the latest epoch."""
        return self._epoch_loss[0] / self._epoch_loss[1] if self._epoch_loss[1] else None

    def _begin_interval(self) -> None:
        self._sums: Any = 0  # a tensor: the terms, the counts, then the total
        self._batches, self._images, self._seconds = 0, 0, 0.0

    def _lap(self) -> None:
        start, self._clock = self._clock, time.perf_counter()
        self.train_seconds += self._clock - start
        self._seconds += self._clock - start

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._clock, self._waited_before = time.perf_counter(), getattr(trainer.train_dataloader, "waited", 0.0)
        self._sums = self._sums.to(module.device) if self._batches else 0

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._clock = time.perf_counter()

    def on_train_batch_start(self, trainer: pl.Trainer, *_: Any) -> None:
        groups = [group for group in trainer.optimizers[0].param_groups if group.get("kind", "hidden") == "hidden"]
        self._rates = {"optim/backbone_lr" if g.get("part") == "backbone" else "optim/lr": g["lr"] for g in groups}

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, batch: TrainBatch, batch_idx: int) -> None:
        if outputs and "loss" in outputs:  # Lightning has divided it among the batches of a step
            total = outputs["loss"].float() * trainer.accumulate_grad_batches
            self._loss = module.latest_loss or LossOutput.of(total)
            parts = [*self._loss.terms.values(), *self._loss.counts.values(), total]
            self._sums = torch.cat([part.flatten() for part in parts]) + self._sums
            self._batches, self._images = self._batches + 1, self._images + len(batch.images) * trainer.world_size
        self._lap()
        stepped = (batch_idx + 1) % trainer.accumulate_grad_batches == 0 or trainer.is_last_batch
        due = stepped and (trainer.global_step % (trainer.log_every_n_steps or 1) == 0 or trainer.should_stop)
        if self._batches and (due or trainer.is_last_batch):
            self.latest, self._unlogged = self._row(trainer, module), not due
            if due:
                module.log_dict(self.latest, on_step=True, on_epoch=False)

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self._unlogged:  # the steps since the epoch's last row
            module.log_dict(self.latest)
        self._unlogged = False

    def _row(self, trainer: pl.Trainer, module: Any) -> dict[str, float]:
        means = iter((trainer.strategy.reduce(self._sums, reduce_op="mean") / self._batches).tolist())
        self._lap()
        terms = {name: [next(means) for _ in range(term.numel())] for name, term in self._loss.terms.items()}
        counts = {f"assignment/{name}": next(means) for name in self._loss.counts}
        row = {"train/loss": next(means)} | {f"loss/{name}": sum(by_head) for name, by_head in terms.items()}
        for level, head in enumerate(module.spec.heads):
            row |= {f"loss_stride{head.stride}/{name}": values[level] for name, values in terms.items() if values[1:]}
        row |= counts | self._rates | ({} if self.grad_norm is None else {"optim/grad_norm": float(self.grad_norm)})
        # Only the loader's own time counts as waiting: between steps the host may also be waiting for the device.
        waited = getattr(trainer.train_dataloader, "waited", 0.0)
        row["speed/images_per_second"] = self._images / self._seconds
        row["speed/data_wait_share"], self._waited_before = (waited - self._waited_before) / self._seconds, waited

        total, batches = self._epoch_loss if self._epoch == trainer.current_epoch else (0, 0)
        self._epoch_loss = [total + row["train/loss"] * self._batches, batches + self._batches]
        self._epoch = trainer.current_epoch
        self._begin_interval()
        return row

    _SAVED = ("train_seconds", "_epoch_loss", "_epoch", "_batches", "_images", "_seconds")

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._SAVED}

    def on_save_checkpoint(self, trainer: pl.Trainer, module: pl.LightningModule, checkpoint: dict[str, Any]) -> None:
        sums = trainer.strategy.reduce(self._sums.clone(), reduce_op="mean") if self._batches else 0
        checkpoint["callbacks"][self.state_key]["sums"] = sums

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state[name] for name in self._SAVED}, _sums=state["sums"])
