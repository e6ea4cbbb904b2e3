"""Loaders whose items are whole batches, and which continue exactly where a run stopped."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, Self

import cv2
import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader, DistributedSampler

from yolov3.ranks import cores_per_rank
from yolov3.signatures import Auto
from yolov3.stopping import STOP_SIGNALS

MOST_WORKERS = 16


class BatchLoader(DataLoader[Any]):
    waited = 0.0  # seconds spent waiting for batches, other than an epoch's first

    @classmethod
    def of(cls, batches: Any, numbers: Any, workers: int | Auto, trainer: pl.Trainer | None) -> Self:
        device = trainer.strategy.root_device.type if trainer else "cpu"
        if workers == "auto":  # on a CPU the cores are better spent on the network, until there are many
            cores = cores_per_rank(trainer.num_devices if trainer else 1)
            workers = cores // 8 if device == "cpu" else min(MOST_WORKERS, max(1, cores - 1))
        return cls(
            batches,
            batch_size=None,
            sampler=numbers,
            collate_fn=_unchanged,
            num_workers=workers,
            persistent_workers=workers > 0,
            worker_init_fn=_start_worker,
            multiprocessing_context="fork" if workers and sys.platform == "linux" else None,  # shares the image cache
            pin_memory=device == "cuda",
            generator=torch.Generator(),
        )

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        """A generator, so nothing is fetched early: Lightning may call this before it has restored its position."""
        asked = None
        for batch in super().__iter__():
            self.waited += time.perf_counter() - asked if asked else 0
            yield batch
            asked = time.perf_counter()


class RestOfEpoch(DistributedSampler[int]):
    """The numbers of the batches from the trainer's position to the epoch's end. Lightning restores its position on
    resuming, but would serve the epoch's first batches again. It leaves any `DistributedSampler` as it is."""

    def __init__(self, trainer: pl.Trainer | None, whole_epoch: int, per_epoch: int) -> None:
        self.trainer, self.whole_epoch, self.per_epoch, self.epoch = trainer, whole_epoch, per_epoch, 0

    def __len__(self) -> int:
        return self.whole_epoch  # Lightning applies `limit_train_batches` to it

    def __iter__(self) -> Iterator[int]:
        done = self.trainer.fit_loop.epoch_loop.batch_progress.total.ready if self.trainer else self.epoch * len(self)
        return iter(range(done, (done // self.per_epoch + 1) * self.per_epoch))


class ShareOfBatches(DistributedSampler[int]):
    """Every rank gets as many batches, at least one. The scores count a repeated image once."""

    def __init__(self, trainer: pl.Trainer | None, count: int) -> None:
        rank, ranks = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        self.numbers = [(first + rank) % count for first in range(0, count, ranks)]

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[int]:
        return iter(self.numbers)


def _unchanged(batch: Any) -> Any:
    return batch


def _start_worker(number: int) -> None:
    """Terminals, torchrun and SLURM signal every process. A worker that died of it would crash the run unsaved."""
    cv2.setNumThreads(0)
    for stop in set(STOP_SIGNALS) - {signal.SIGTERM}:
        signal.signal(stop, signal.SIG_IGN)
    if sys.platform == "linux":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        threading.Thread(target=_obey_only_the_parent, args=[os.getppid()], daemon=True).start()


def _obey_only_the_parent(parent: int) -> None:
    while os.getppid() == parent:
        if (sent := signal.sigtimedwait([signal.SIGTERM], 0.2)) and sent.si_pid == parent:
            break
    os._exit(0)
