"""last.ckpt: written at the end of an epoch, every few minutes within one, and when the run is told to stop."""

import signal
import time
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.io import CheckpointIO

from yolov3.runs import RunFolder
from yolov3.storage.checkpoint import read_contents, write_contents
from yolov3.training.guard import GPU_STEPS_PER_CHECK

BRIEF_SECONDS = 15  # of work that may go unsaved at an epoch's end; on a few images a save takes as long as an epoch


class Interrupted(BaseException):
    """The run saved its state and stopped because of a signal."""

    def __init__(self, signal_number: int) -> None:
        self.status = 128 + signal_number


class AtomicCheckpointIO(CheckpointIO):
    """Lightning's own writer goes through $TMPDIR, so its move is not atomic, and it swallows some errors."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_contents(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: Any = None) -> dict[str, Any]:
        contents: dict[str, Any] = read_contents(Path(path))
        return contents

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink(missing_ok=True)


class SaveLast(pl.callbacks.Checkpoint):
    """As a `Checkpoint`, Lightning runs it after the other callbacks, so their state is complete."""

    def __init__(self, folder: RunFolder, every_minutes: float) -> None:
        self.folder, self.every_seconds = folder, 60 * every_minutes
        self._signal = 0
        self._saved_at, self._wanted = time.monotonic(), True

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        # These replace Lightning's handlers, which exit with status 0 and communicate from inside the handler.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, frame: setattr(self, "_signal", number))

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        # A checkpoint holds no half-accumulated gradients, and an epoch's last one must follow its validation.
        if (batch_idx + 1) % trainer.accumulate_grad_batches or trainer.is_last_batch or trainer.should_stop:
            return
        if trainer.world_size > 1 and module.device.type != "cpu" and trainer.global_step % GPU_STEPS_PER_CHECK:
            return  # the ranks agree through the GPU, which the host would have to wait for
        self._save_or_stop(trainer, due=time.monotonic() - self._saved_at > self.every_seconds)

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._wanted = True

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """The first epoch, the last and the validated ones are saved however brief they were."""
        overdue = time.monotonic() - self._saved_at > min(BRIEF_SECONDS, self.every_seconds)
        self._save_or_stop(trainer, due=self._wanted or trainer.should_stop or overdue)
        self._wanted = False

    def _save_or_stop(self, trainer: pl.Trainer, due: bool) -> None:
        wanted = [int(due), self._signal]
        if trainer.world_size > 1:  # saving is collective, so any rank's wish is every rank's
            shared = torch.tensor(wanted, device=trainer.strategy.root_device)
            torch.distributed.all_reduce(shared, torch.distributed.ReduceOp.MAX)
            wanted = shared.tolist()
        if any(wanted):
            trainer.save_checkpoint(self.folder.last)
            self._saved_at = time.monotonic()
        if wanted[1]:
            raise Interrupted(wanted[1])
