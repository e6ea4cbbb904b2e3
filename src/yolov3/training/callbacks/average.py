"""The moving average of the weights, which is what validation scores and checkpoints hold."""

import copy
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn


class WeightAverage(pl.Callback):
    """Exists while `fit` runs, and becomes the module's weights at its end.

    The decay rises as (step - 1) / (step + 8) to its limit. So the average spans about the last tenth of the steps
    taken, and even a short run's holds nothing of the initial weights. With no limit it is a plain copy. Lightning's
    `EMAWeightAveraging` has a constant decay, and truncates integer buffers.
    """

    def __init__(self, limit: float | None) -> None:
        self.limit = limit or 0.0
        self.network: Any = None

    def setup(self, trainer: pl.Trainer, module: Any, stage: str) -> None:
        self.network = copy.deepcopy(module.network).eval().requires_grad_(False) if stage == "fit" else None

    def on_fit_start(self, trainer: pl.Trainer, module: Any) -> None:
        self.network.to(module.device)

    def on_train_start(self, trainer: pl.Trainer, module: Any) -> None:
        self._step, self._pairs = trainer.global_step, (_floats(self.network), _floats(module.network))

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        if (step := trainer.global_step) != self._step:  # not while gradients are being accumulated
            torch._foreach_lerp_(*self._pairs, 1 - min(self.limit, (step - 1) / (step + 8)))
            self._step = step

    def on_fit_end(self, trainer: pl.Trainer, module: Any) -> None:
        module.network.load_state_dict(self.network.state_dict())

    def teardown(self, trainer: pl.Trainer, module: Any, stage: str) -> None:
        self.network, self._pairs = None, ([], [])

    def on_exception(self, trainer: pl.Trainer, module: Any, exception: BaseException) -> None:
        self.teardown(trainer, module, "fit")


def _floats(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
