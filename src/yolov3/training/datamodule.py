"""The LightningDataModule: the two splits, and loaders that continue exactly where a run stopped."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

import cv2
import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader, Dataset, Sampler

from yolov3.data.eval_batches import EvalBatches
from yolov3.data.source import Splits
from yolov3.data.train_batches import BatchPlan, TrainBatches
from yolov3.ranks import usable_cores
from yolov3.settings import RunSettings
from yolov3.spec import Preprocessing
from yolov3.training.schedule import RunLength, limited

MOST_WORKERS = 16


class DetectionData(pl.LightningDataModule):
    trainer: pl.Trainer

    def __init__(self, settings: RunSettings, splits: Splits, preprocessing: Preprocessing, length: RunLength) -> None:
        super().__init__()
        self.settings, self.splits, self.preprocessing, self.length = settings, splits, preprocessing, length

    def setup(self, stage: str) -> None:
        settings, length, trainer = self.settings, self.length, self.trainer
        plan = BatchPlan(
            settings.seed,
            settings.data.batch_size,
            length.batches_per_epoch,
            length.batches,
            trainer.global_rank,
            trainer.world_size,
        )
        self.train_batches = TrainBatches(
            self.splits.train, self.preprocessing, settings.augment, plan, settings.data.cache_gb
        )
        self.val_batches = EvalBatches(self.splits.val, self.preprocessing)
        self.val_count = limited(
            len(self.val_batches), int(settings.trainer.fast_dev_run) or settings.trainer.limit_val_batches
        )

    def train_dataloader(self) -> DataLoader[Any]:
        return self._loader(self.train_batches, RestOfEpoch(self.trainer, self.length.batches_per_epoch))

    def val_dataloader(self) -> DataLoader[Any]:
        """Every rank gets as many batches, at least one. The scores count a repeated image once."""
        rank, ranks = self.trainer.global_rank, self.trainer.world_size
        return self._loader(self.val_batches, [(n + rank) % self.val_count for n in range(0, self.val_count, ranks)])

    def _loader(self, batches: Dataset[Any], numbers: Sampler[int] | list[int]) -> DataLoader[Any]:
        on_cpu = self.trainer.strategy.root_device.type == "cpu"
        workers = self.settings.data.workers
        if workers == "auto":  # on a CPU the cores are better spent on the network, until there are many
            cores = int(os.environ.get("YOLOV3_CORES") or usable_cores() // self.trainer.num_devices)
            workers = cores // 8 if on_cpu else min(MOST_WORKERS, max(1, cores - 1))
        return DataLoader(
            batches,
            batch_size=None,  # the items are whole batches
            sampler=numbers,
            collate_fn=_unchanged,
            num_workers=workers,
            persistent_workers=workers > 0,
            worker_init_fn=_start_worker,
            multiprocessing_context="fork" if workers and sys.platform == "linux" else None,  # shares the image cache
            pin_memory=self.trainer.strategy.root_device.type == "cuda",
            generator=torch.Generator(),
        )


class RestOfEpoch(Sampler[int]):
    """The numbers of the batches from the trainer's position to the epoch's end. Lightning restores its position
    on resuming, but would serve the epoch's first batches again."""

    def __init__(self, trainer: pl.Trainer, batches_per_epoch: int) -> None:
        self.progress, self.batches_per_epoch = trainer.fit_loop.epoch_loop.batch_progress, batches_per_epoch

    def __len__(self) -> int:
        return self.batches_per_epoch

    def __iter__(self) -> Iterator[int]:
        done = self.progress.total.ready
        return iter(range(done, (done // len(self) + 1) * len(self)))


def _unchanged(batch: Any) -> Any:
    return batch


def _start_worker(number: int) -> None:
    cv2.setNumThreads(0)
    if sys.platform == "linux":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        threading.Thread(target=_obey_only_the_parent, daemon=True).start()


def _obey_only_the_parent() -> None:
    """torchrun and SLURM send SIGTERM to every process. A worker that died of it would crash the run unsaved."""
    while signal.sigwaitinfo([signal.SIGTERM]).si_pid != os.getppid():
        pass
    os._exit(0)
