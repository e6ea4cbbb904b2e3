"""Layers that do not learn: a frozen backbone or its first layers, and a refined model's BatchNorm statistics."""

import math
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from yolov3.data.input_side import USUAL_SIDE
from yolov3.signatures import Auto
from yolov3.training.schedules import steps_per_epoch

FROZEN_STEPS = 1000  # under "auto": a fresh neck has much to learn first, and meanwhile a step costs a third
FROZEN_STRIDE = 8  # holding these layers saves a sixth of a step


class HeldLayers(pl.Callback):
    def __init__(self, frozen_epochs: int | Auto, frozen_stride: int | Auto, refine: bool) -> None:
        self.frozen_epochs, self.frozen_stride, self.refine = frozen_epochs, frozen_stride, refine

    def epochs(self, trainer: pl.Trainer) -> int:
        return (
            math.ceil(FROZEN_STEPS / steps_per_epoch(trainer)) if self.frozen_epochs == "auto" else self.frozen_epochs
        )

    def stride(self, module: Any) -> int:
        """Under "auto" the first layers adapt to the images, unless a large input makes the time worth more."""
        is_large = max(module.spec.preprocessing.size) > USUAL_SIDE
        return FROZEN_STRIDE * is_large if self.frozen_stride == "auto" else self.frozen_stride

    def on_train_start(self, trainer: pl.Trainer, module: Any) -> None:
        self._thaws_at = self.epochs(trainer)
        self._first = first_layers(module, stride) if (stride := self.stride(module)) else []
        layers = module.network.modules() if self.refine else self._first
        self._norms = [layer for layer in layers if isinstance(layer, nn.BatchNorm2d | nn.SyncBatchNorm)]

    def on_train_batch_start(self, trainer: pl.Trainer, module: Any, *_: Any) -> None:
        self._set_backbone(module, trainer.current_epoch >= self._thaws_at)
        self._set_first(learning=False)
        for norm in self._norms:
            norm.training = False

    def on_train_end(self, trainer: pl.Trainer, module: Any) -> None:
        self._set_backbone(module, learning=True)
        self._set_first(learning=True)

    def _set_backbone(self, module: Any, learning: bool) -> None:
        for layer in module.network.backbone_layers() if self._thaws_at else ():
            if layer.training != learning:
                layer.train(learning).requires_grad_(learning)  # eval mode holds its BatchNorm statistics too

    def _set_first(self, learning: bool) -> None:
        for layer in self._first:
            for parameter in layer.parameters(recurse=False):
                parameter.requires_grad_(learning)


@torch.no_grad()
def first_layers(module: Any, stride: int) -> list[nn.Module]:
    """The backbone's layers that run before the first convolution whose map has a stride above `stride`."""
    height, width = module.spec.preprocessing.size
    ran: list[tuple[nn.Module, bool]] = []

    def note(layer: nn.Module, _: Any, output: Tensor) -> None:
        # A map of one pixel is a squeeze-and-excitation gate, which belongs to the block around it.
        ran.append((layer, isinstance(layer, nn.Conv2d) and 1 < output.shape[3] < width // stride))

    layers = [layer for part in module.network.backbone_layers() for layer in part.modules()]
    hooks = [layer.register_forward_hook(note) for layer in layers if list(layer.parameters(recurse=False))]
    modes = {layer: layer.training for layer in module.network.modules()}
    module.network.eval().forward(torch.zeros(1, 3, height, width, device=module.device))
    for layer, training in modes.items():
        layer.training = training
    for hook in hooks:
        hook.remove()
    coarser = next((place for place, (_, is_coarser) in enumerate(ran) if is_coarser), len(ran))
    return [layer for layer, _ in ran[:coarser]]
