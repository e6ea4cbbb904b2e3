"""The LightningModule: the network, its loss, its optimiser and its validation."""

from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from yolov3.cpu.gradients import use_matrix_gradients
from yolov3.data.augment.geometry import Sample
from yolov3.data.labels import LabelSet
from yolov3.data.source import DataSource
from yolov3.data.train_batches import pad_targets
from yolov3.hardware import PRECISIONS
from yolov3.inference.torch_backend import TorchBackend
from yolov3.loss import YoloLoss
from yolov3.metrics import DetectionScores, Evaluation, Scores, score
from yolov3.models.build import Model
from yolov3.models.network import to_input
from yolov3.postprocess import postprocess
from yolov3.settings import RunSettings
from yolov3.storage.checkpoint import checkpoint_contents
from yolov3.structures import EvalBatch, Targets, TrainBatch
from yolov3.training.ema import WeightAverage
from yolov3.training.optimizers import automatic_backbone_factor, build_optimizer
from yolov3.training.schedule import RunLength, rate_factor
from yolov3.training.start import Start

REFINING_RATE = 0.1


class Validation(NamedTuple):
    evaluation: Evaluation
    scores: Scores
    loss: float


class YoloModule(pl.LightningModule):
    def __init__(
        self, start: Start, settings: RunSettings, length: RunLength, val_labels: LabelSet, precision: str
    ) -> None:
        super().__init__()
        model, self.refining = start
        self.network = model.network.to(memory_format=torch.channels_last)
        self.spec, self.settings, self.length = model.spec, settings, length
        self.val_labels, self.precision = val_labels, precision
        self.loss = YoloLoss(settings.loss, self.spec.heads)
        self.average = WeightAverage(self.network, settings.ema_decay)
        self.scores = DetectionScores(self.spec.class_names)
        self.grad_norm = torch.zeros(())
        self.validation: Validation | None = None
        self._val_losses: dict[int, float] = {}  # by each batch's first image
        if settings.compile:  # Inductor specialises convolutions to each input size, even with dynamic=True
            self.network.compile(dynamic=False)

    def forward(self, images: Tensor) -> list[Tensor]:
        """uint8 [batch, height, width, 3] to each head's raw map."""
        maps: list[Tensor] = self.network(to_input(images))
        return maps

    # Training

    def configure_optimizers(self) -> Any:
        settings = self.settings
        # With fp16, a fused step would unscale the gradients only after they were clipped.
        fused = self.precision != "fp16" and self.device.type in ("cpu", "cuda")
        factor = automatic_backbone_factor(settings, self.refining)
        optimizer = build_optimizer(self.network, settings.optimizer, self.trainer.world_size, factor, fused)
        share = REFINING_RATE if self.refining else 1
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: share * rate_factor(step, settings.schedule, self.length)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_fit_start(self) -> None:
        self.average.follow(self.network, self.device)
        norms = [layer for layer in self.network.modules() if isinstance(layer, nn.BatchNorm2d | nn.SyncBatchNorm)]
        self._held_norms = norms if self.refining else []
        if (self.device.type, self.precision, torch.backends.cpu.get_cpu_capability()) == ("cpu", "fp32", "AVX2"):
            use_matrix_gradients(self.network)

    def on_train_batch_start(self, batch: TrainBatch, batch_idx: int) -> None:
        if self.length.frozen_epochs:
            thawed = self.current_epoch >= self.length.frozen_epochs
            for layer in self.network.backbone_layers():
                if layer.training != thawed:
                    layer.train(thawed).requires_grad_(thawed)  # eval mode holds its BatchNorm statistics too
        for norm in self._held_norms:
            norm.training = False
        # Dropout, in backbones that have it, must depend on the position alone for a resumed run to repeat.
        position = [self.settings.seed, self.current_epoch, batch_idx, self.global_rank]
        on_gpu = self.device.type == "cuda"
        generator = torch.cuda.default_generators[self.device.index] if on_gpu else torch.default_generator
        generator.manual_seed(int(np.random.SeedSequence(position).generate_state(1)[0]))

    def training_step(self, batch: TrainBatch, batch_idx: int) -> dict[str, Any]:
        loss = self.loss(self(batch.images), batch.targets)
        return {"loss": loss.total, "terms": loss.terms, "counts": loss.counts}

    def configure_gradient_clipping(self, optimizer: torch.optim.Optimizer, *_: Any, **__: Any) -> None:
        """Measure the norm once, for the log and for clipping. Lightning's own clipping refuses fused optimisers."""
        parameters = [p for group in optimizer.param_groups for p in group["params"] if p.grad is not None]
        self.grad_norm = torch.nn.utils.get_total_norm([p.grad for p in parameters], foreach=True)
        if limit := self.settings.trainer.gradient_clip_val:
            torch.nn.utils.clip_grads_with_norm_(parameters, limit, self.grad_norm, foreach=True)

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_step(*args, **kwargs)
        self.average.update(self.global_step)

    # Validation scores the averaged weights through the same back end and post-processing as `yolov3 eval`.

    def on_validation_start(self) -> None:
        if self.trainer.world_size > 1:
            self.average.adopt_first_rank()
        self._backend = TorchBackend(self.averaged_model, self.device, PRECISIONS[self.precision])

    def validation_step(self, batch: EvalBatch, batch_idx: int) -> None:
        maps = self._backend.raw(batch.images)
        found = [
            postprocess(decoded, placement, self.spec.postprocessing)
            for decoded, placement in zip(self._backend.decode(maps), batch.placements, strict=True)
        ]
        self.scores.update(batch.indices, found, [self.val_labels.truth(index) for index in batch.indices])
        self._val_losses[batch.indices[0]] = float(self.loss(maps, self._val_targets(batch)).total)

    def _val_targets(self, batch: EvalBatch) -> Targets:
        samples = []
        for index, placement in zip(batch.indices, batch.placements, strict=True):
            truth = self.val_labels.truth(index)
            xyxy, labels = placement.to_input(truth.xyxy[~truth.crowd]), truth.labels[~truth.crowd]
            samples.append(Sample(np.empty(0), xyxy, labels, np.ones(len(labels))))
        return Targets(*(field.to(self.device) for field in pad_targets(samples)))

    def on_validation_epoch_end(self) -> None:
        evaluation, by_rank = self.scores.evaluation(), [self._val_losses] * self.trainer.world_size
        if self.trainer.world_size > 1:
            torch.distributed.all_gather_object(by_rank, self._val_losses)
        losses = dict(sorted(item for own in by_rank for item in own.items()))
        self.validation = Validation(evaluation, score(evaluation), float(np.mean(list(losses.values()))))
        self.scores.reset()
        self._val_losses = {}
        del self._backend
        for name, value in self.validation.scores.summary.items():  # for callbacks such as EarlyStopping
            if value is not None:
                self.log(f"val/{name}", value, logger=False)

    # Checkpoints

    @property
    def averaged_model(self) -> Model:
        return Model(self.average.network, self.spec)

    def model_contents(self) -> dict[str, Any]:
        """All of best.ckpt, and the part of last.ckpt that `Detector` reads."""
        data = self.settings.data
        source = DataSource.of(data).model_dump()
        validation = {"source": source, "train": data.train, "val": self.val_labels.name, "precision": self.precision}
        return checkpoint_contents(self.averaged_model, validation)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(self.model_contents(), refining=self.refining)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.average.network.load_state_dict(checkpoint["weights"])
