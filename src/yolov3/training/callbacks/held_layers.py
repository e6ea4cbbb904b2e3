"""Layers that do not learn: a frozen backbone, and the BatchNorm statistics of a model that is being refined."""

import math
from typing import Any

import pytorch_lightning as pl
from torch import nn

from yolov3.signatures import Auto
from yolov3.training.schedules import steps_per_epoch

FROZEN_STEPS = 1000  # under "auto": a fresh neck has much to learn first, and meanwhile a step costs a third


class HeldLayers(pl.Callback):
    def __init__(self, frozen_epochs: int | Auto, refine: bool) -> None:
        self.frozen_epochs, self.refine = frozen_epochs, refine

    def epochs(self, trainer: pl.Trainer) -> int:
        return (
            math.ceil(FROZEN_STEPS / steps_per_epoch(trainer)) if self.frozen_epochs == "auto" else self.frozen_epochs
        )

    def on_train_start(self, trainer: pl.Trainer, module: Any) -> None:
        self._thaws_at = self.epochs(trainer)
        layers = module.network.modules() if self.refine else ()
        self._norms = [layer for layer in layers if isinstance(layer, nn.BatchNorm2d | nn.SyncBatchNorm)]

    def on_train_batch_start(self, trainer: pl.Trainer, module: Any, *_: Any) -> None:
        self._set_backbone(module, trainer.current_epoch >= self._thaws_at)
        for norm in self._norms:
            norm.training = False

    def on_train_end(self, trainer: pl.Trainer, module: Any) -> None:
        self._set_backbone(module, learning=True)

    def _set_backbone(self, module: Any, learning: bool) -> None:
        for layer in module.network.backbone_layers() if self._thaws_at else ():
            if layer.training != learning:
                layer.train(learning).requires_grad_(learning)  # eval mode holds its BatchNorm statistics too
