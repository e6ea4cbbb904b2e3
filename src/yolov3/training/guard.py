"""Stopping a run whose loss is no longer a number."""

from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from yolov3.data.labels import LabelSet
from yolov3.errors import UserError
from yolov3.loss import TERMS
from yolov3.runs import RunFolder
from yolov3.structures import TrainBatch

GPU_STEPS_PER_CHECK = 10  # reading a loss makes the host wait for the GPU


class FiniteLossGuard(pl.Callback):
    def __init__(self, labels: LabelSet, folder: RunFolder) -> None:
        self.labels, self.folder = labels, folder
        self._unchecked: list[tuple[int, list[int], Tensor]] = []  # step, images, terms

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, batch: TrainBatch, batch_idx: int
    ) -> None:
        self._unchecked.append((trainer.global_step, batch.indices, outputs["terms"]))
        if module.device.type == "cpu" or len(self._unchecked) >= GPU_STEPS_PER_CHECK:
            self.check()

    def on_validation_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.check()
        self._check_weights(module)

    def on_save_checkpoint(self, trainer: pl.Trainer, module: pl.LightningModule, checkpoint: dict[str, Any]) -> None:
        self.check()
        self._check_weights(module)

    def check(self) -> None:
        unchecked, self._unchecked = self._unchecked, []
        for step, indices, terms in unchecked:
            finite = terms.isfinite().all(dim=1).tolist()
            if not all(finite):
                names = ", ".join(term for term, good in zip(TERMS, finite, strict=True) if not good)
                images = "".join(f"\n  {self.labels.path(index)}" for index in dict.fromkeys(indices))
                raise self._failure(f"The loss is not finite at step {step}, in: {names}. The images were:{images}\n")

    def _check_weights(self, module: pl.LightningModule) -> None:
        """A gradient can overflow while the loss is still finite, or the bad loss can be another rank's."""
        tensors = [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
        if not torch.stack([tensor.sum() for tensor in tensors]).isfinite().all():
            raise self._failure(f"The weights are not finite after step {module.global_step}. ")

    def _failure(self, cause: str) -> UserError:
        kept = f" The last good checkpoint is {self.folder.last}." if self.folder.last.exists() else ""
        return UserError(f"{cause}Try a lower optimizer.lr, or trainer.gradient_clip_val=10.{kept}")
