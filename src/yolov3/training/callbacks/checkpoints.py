"""last.ckpt: written at the end of an epoch, every few minutes within one, and when the run is told to stop."""

import time
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pytorch_lightning as pl
import torch
from pydantic import PositiveFloat
from pytorch_lightning.plugins.io import CheckpointIO

from yolov3 import stopping
from yolov3.runs import RunFolder
from yolov3.storage.checkpoint import read_contents, write_contents
from yolov3.training.callbacks.guard import GPU_STEPS_PER_CHECK

BRIEF_SECONDS = 15  # of work that may go unsaved at an epoch's end; on a few images a save takes as long as an epoch


class AtomicCheckpointIO(CheckpointIO):
    """Lightning's own writer goes through $TMPDIR, so its move is not atomic, and it swallows some errors."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_contents(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: Any = None) -> dict[str, Any]:
        return read_contents(Path(path))

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink(missing_ok=True)


class TimeLimit(pl.callbacks.Timer):
    """`trainer.max_time`, counted afresh when the run is resumed."""

    def __init__(self, duration: str) -> None:
        super().__init__(duration, verbose=False)
        self.reached = False

    def on_train_batch_end(self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if has_stepped(trainer, batch_idx) and not trainer.should_stop:
            self._check_time_remaining(trainer)
            self.reached = trainer.should_stop and trainer.global_step < trainer.estimated_stepping_batches

    def on_fit_start(self, *_: Any, **__: Any) -> None:
        """Lightning's would stop a resumed run at once."""

    def state_dict(self) -> dict[str, Any]:
        return {}


def out_of_time(trainer: Any) -> bool:
    return any(isinstance(callback, TimeLimit) and callback.reached for callback in trainer.callbacks)


def has_stepped(trainer: pl.Trainer, batch_idx: int) -> bool:
    return (batch_idx + 1) % trainer.accumulate_grad_batches == 0 or trainer.is_last_batch


class Checkpoints(pl.callbacks.Checkpoint):
    """Saves last.ckpt so that resuming is exact. `monitor` is the score by which `Results` picks best.ckpt.

    Lightning's `ModelCheckpoint` refreshes its last file only along with a best one, and not on a signal.
    """

    def __init__(
        self,
        folder: RunFolder,
        seed: int,
        *,
        monitor: Literal["ap", "ap50", "ap75", "ar100", "voc07_map", "voc_map"] = "ap",
        every_minutes: PositiveFloat = 10,
    ) -> None:
        self.folder, self.seed, self.every_seconds = folder, seed, 60 * every_minutes
        self.best_model_path, self.last_model_path = str(folder.best), str(folder.last)  # for ckpt_path="best"
        self._saved_at, self._wanted, self._stopped_by = time.monotonic(), True, 0

    def on_load_checkpoint(self, trainer: pl.Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        """Given `max_steps`, Lightning would follow a checkpoint from an epoch's end with an empty epoch."""
        loop = checkpoint.get("loops", {}).get("fit_loop")
        if loop and loop["epoch_progress"]["current"]["processed"] == loop["epoch_progress"]["current"]["started"]:
            batches, epochs = loop["epoch_loop.batch_progress"], loop["epoch_progress"]
            batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)
            for count in (epochs["total"], epochs["current"]):
                count["completed"] = count["processed"]

    def on_train_batch_start(self, trainer: pl.Trainer, module: Any, batch: Any, batch_idx: int) -> None:
        self.on_train_end(trainer, module)
        # Dropout, in backbones that have it, must depend on the position alone for a resumed run to repeat.
        position = [self.seed, trainer.current_epoch, batch_idx, trainer.global_rank]
        on_gpu = module.device.type == "cuda"
        generator = torch.cuda.default_generators[module.device.index] if on_gpu else torch.default_generator
        generator.manual_seed(int(np.random.SeedSequence(position).generate_state(1)[0]))

    def on_train_batch_end(self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        # A checkpoint holds no half-accumulated gradients, and must follow a validation that is due.
        if not has_stepped(trainer, batch_idx) or trainer.is_last_batch:
            return
        if out_of_time(trainer):  # the epoch is about to be cut short, and a resumed run must go on from here
            self._save(trainer, due=True)
            return
        validating = trainer.should_stop or (batch_idx + 1) % (trainer.val_check_batch or np.inf) == 0
        # Several ranks agree through the GPU, which the host would have to wait for.
        costly = trainer.world_size > 1 and module.device.type != "cpu" and trainer.global_step % GPU_STEPS_PER_CHECK
        if not (validating or costly):
            self._save(trainer, due=time.monotonic() - self._saved_at > self.every_seconds)

    def on_validation_end(self, trainer: pl.Trainer, module: Any) -> None:
        self._wanted = True

    def on_train_epoch_end(self, trainer: pl.Trainer, module: Any) -> None:
        """The first epoch, the last and the validated ones are saved however brief they were."""
        if trainer.is_last_batch or not out_of_time(trainer):
            overdue = time.monotonic() - self._saved_at > min(BRIEF_SECONDS, self.every_seconds)
            self._save(trainer, due=self._wanted or trainer.should_stop or overdue)
        self._wanted = False

    def on_train_end(self, trainer: pl.Trainer, module: Any) -> None:
        """Stopping waits until here, or the next step, since Lightning logs a step's numbers after it is saved."""
        if self._stopped_by:
            raise stopping.Interrupted(self._stopped_by)

    def _save(self, trainer: pl.Trainer, due: bool) -> None:
        wanted = [int(due), stopping.received]
        if trainer.world_size > 1:  # saving is collective, so any rank's wish is every rank's
            shared = torch.tensor(wanted, device=trainer.strategy.root_device)
            torch.distributed.all_reduce(shared, torch.distributed.ReduceOp.MAX)
            wanted = shared.tolist()
        if any(wanted):
            trainer.save_checkpoint(self.folder.last)
            self._saved_at, self._stopped_by = time.monotonic(), wanted[1]
