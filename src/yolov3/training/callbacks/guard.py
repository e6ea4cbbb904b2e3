"""Stopping a run whose loss is no longer a number."""

from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from yolov3.data.labels import LabelSet
from yolov3.errors import Diverged
from yolov3.runs import RunFolder
from yolov3.structures import TrainBatch

GPU_STEPS_PER_CHECK = 10  # reading a loss makes the host wait for the GPU


class FiniteLossGuard(pl.Callback):
    def __init__(self, labels: LabelSet, folder: RunFolder) -> None:
        self.labels, self.folder = labels, folder
        self._unchecked: list[tuple[int, list[int], Tensor, dict[str, Tensor]]] = []  # step, images, loss, terms

    def on_train_batch_end(self, trainer: pl.Trainer, module: Any, outputs: Any, batch: TrainBatch, *_: Any) -> None:
        if outputs and "loss" in outputs:
            terms = module.latest_loss.terms if module.latest_loss else {}
            self._unchecked.append((trainer.global_step, batch.indices, outputs["loss"], terms))
        if module.device.type == "cpu" or len(self._unchecked) >= GPU_STEPS_PER_CHECK:
            self._check_losses()

    def on_validation_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """A gradient can overflow while the loss is still finite, or the bad loss can be another rank's."""
        self._check_losses()
        tensors = [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
        if not torch.stack([tensor.sum() for tensor in tensors]).isfinite().all():
            raise self._failure(f"The weights are not finite after step {module.global_step}. ")

    def on_save_checkpoint(self, trainer: pl.Trainer, module: pl.LightningModule, checkpoint: dict[str, Any]) -> None:
        self.on_validation_start(trainer, module)

    def _check_losses(self) -> None:
        unchecked, self._unchecked = self._unchecked, []
        for step, indices, loss, terms in unchecked:
            if not loss.isfinite():
                names = ", ".join(name for name, term in terms.items() if not term.isfinite().all()) or "the total"
                images = "".join(f"\n  {self.labels.path(index)}" for index in dict.fromkeys(indices))
                raise self._failure(f"The loss is not finite at step {step}, in: {names}. The images were:{images}\n")

    def _failure(self, cause: str) -> Diverged:
        kept = f" The last good checkpoint is {self.folder.last}." if self.folder.last.exists() else ""
        return Diverged(f"{cause}Try a lower optimizer.lr, or trainer.gradient_clip_val=10.{kept}")
