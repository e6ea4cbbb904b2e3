"""What the module takes over from the Trainer and its data, and so keeps no copy of in its arguments."""

from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.plugins import LayerSync, TorchSyncBatchNorm
from torch import nn

from yolov3.data.train_batches import TrainBatches
from yolov3.inference.limits import postprocessing_for
from yolov3.training.scoring import check_classes


class FollowTrainer(pl.Callback):
    def setup(self, trainer: pl.Trainer, module: Any, stage: str) -> None:
        if type(getattr(trainer.strategy, "_layer_sync", None)) is TorchSyncBatchNorm:
            vars(trainer.strategy)["_layer_sync"] = ExactSyncBatchNorm()

    def on_train_start(self, trainer: Any, module: Any) -> None:
        """The spec must describe how this data is fitted to the network, since a checkpoint repeats that."""
        batches, data = getattr(trainer.train_dataloader, "dataset", None), trainer.datamodule
        if not isinstance(batches, TrainBatches):  # a loader of the user's own
            return
        check_classes(module, batches.labels)
        changes: dict[str, Any] = {"preprocessing": batches.preprocessing}
        if hasattr(data, "splits"):
            module.data_record, limits, (train, val) = data.record, module.spec.postprocessing, data.splits
            if module.is_new:
                changes["postprocessing"] = postprocessing_for(train, val, limits.conf, limits.iou, "auto")
        module.spec = module.spec.model_copy(update=changes)

    def on_train_batch_start(self, trainer: pl.Trainer, *_: Any) -> None:
        """Lightning counts the steps again for its loggers, and resuming can put that count out by one."""
        trainer.fit_loop.epoch_loop._batches_that_stepped = trainer.global_step


class ExactSyncBatchNorm(LayerSync):
    """torch's converter drops the activation that timm keeps inside its BatchNorm layers. timm's own does not."""

    def apply(self, model: nn.Module) -> nn.Module:
        from timm.layers import convert_sync_batchnorm

        self.norms = {name: layer for name, layer in model.named_modules() if isinstance(layer, nn.BatchNorm2d)}
        return convert_sync_batchnorm(model)

    def revert(self, model: nn.Module) -> nn.Module:
        """The first layers share their tensors with the converted ones, so they are up to date."""
        for name, layer in self.norms.items():
            model.set_submodule(name, layer)
        return model
