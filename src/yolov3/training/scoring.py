"""One pass of a module over a split: its boxes, their scores and the loss."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from yolov3.data.augment.geometry import Sample
from yolov3.data.eval_batches import EvalBatches
from yolov3.data.labels import LabelSet
from yolov3.data.train_batches import pad_targets
from yolov3.errors import UserError
from yolov3.hardware import PRECISIONS
from yolov3.inference.tiling import needs_tiles, tiled_prediction
from yolov3.inference.torch_backend import TorchBackend
from yolov3.loss import LossOutput
from yolov3.metrics import DetectionScores, Evaluation, Scores, score
from yolov3.postprocess import as_predicted, postprocess
from yolov3.structures import EvalBatch, Prediction, Targets

LIGHTNING_PRECISIONS = {"fp32": "32-true", "bf16": "bf16-mixed", "fp16": "16-mixed"}


class Found(NamedTuple):
    """One image's boxes, in its own pixels."""

    path: Path
    xyxy: np.ndarray
    scores: np.ndarray
    labels: np.ndarray


class Scored(NamedTuple):
    labels: LabelSet
    evaluation: Evaluation
    scores: Scores
    summary: dict[str, float | None]  # the scores by name, and "loss"
    seconds: float


class Scoring:
    """`add` each batch, then `finish`. Every rank must do both, and all get the result for the whole split."""

    def __init__(self, module: Any, loader: Any) -> None:
        self.module, self.labels, self.started = module, loader.dataset.labels, time.perf_counter()
        self.batches: EvalBatches = loader.dataset
        check_classes(module, self.labels)
        if module.trainer.world_size > 1:  # each has its own BatchNorm statistics, and the first one's are saved
            for buffer in module.model.network.buffers():
                torch.distributed.broadcast(buffer, src=0)
        self.backend = TorchBackend(module.model, module.device, PRECISIONS[precision_of(module.trainer)])
        tile = self.batches.preprocessing.tile or module.spec.preprocessing.tile
        preprocessing = self.batches.preprocessing.model_copy(update={"tile": tile})
        self.backend.spec = self.backend.spec.model_copy(update={"preprocessing": preprocessing})
        self.scores = DetectionScores(self.labels.class_names)
        self.losses: dict[int, float] = {}  # by each batch's first image

    def add(self, batch: EvalBatch) -> None:
        maps = self.backend.raw(batch.images)
        self.scores.update(batch.indices, self._boxes(maps, batch), list(map(self.labels.truth, batch.indices)))
        loss = LossOutput.of(self.module.loss(maps, self._targets(batch), self.backend.spec.heads))
        self.losses[batch.indices[0]] = float(loss.total)

    def found(self, batch: EvalBatch) -> list[Found]:
        boxes, settings = self._boxes(self.backend.raw(batch.images), batch), self.backend.spec.postprocessing
        paths = map(self.labels.path, batch.indices)
        return [Found(path, *as_predicted(kept, settings)) for path, kept in zip(paths, boxes, strict=True)]

    def finish(self) -> Scored:
        evaluation, by_rank = self.scores.evaluation(), [self.losses] * self.module.trainer.world_size
        if len(by_rank) > 1:
            torch.distributed.all_gather_object(by_rank, self.losses)
        losses = dict(sorted(item for share in by_rank for item in share.items()))
        scores = score(evaluation)
        summary = scores.summary | {"loss": float(np.mean(list(losses.values())))}
        return Scored(self.labels, evaluation, scores, summary, time.perf_counter() - self.started)

    def _boxes(self, maps: list[Tensor], batch: EvalBatch) -> list[Prediction]:
        before, after = self.backend.spec.preprocessing, self.backend.spec.postprocessing
        return [
            tiled_prediction(self.backend, self.labels.image(index, before.tones))
            if needs_tiles(self.labels.size(index), before.tile)
            else postprocess(decoded, placement, after)
            for index, decoded, placement in zip(
                batch.indices, self.backend.decode(maps), batch.placements, strict=True
            )
        ]

    def _targets(self, batch: EvalBatch) -> Targets:
        samples = []
        for index, placement in zip(batch.indices, batch.placements, strict=True):
            xyxy, labels = self.batches.shown(index)
            samples.append(Sample(np.empty(0), placement.to_input(xyxy), labels, np.ones(len(labels))))
        return Targets(*(field.to(self.module.device) for field in pad_targets(samples)))


def check_classes(module: Any, labels: LabelSet) -> None:
    if labels.class_names != module.spec.class_names:
        raise UserError(
            f"The model has the classes {list(module.spec.class_names)}, but {labels.name} has "
            f"{list(labels.class_names)}. Give DetectionData the model's as classes=, or YoloModule the data's."
        )


def precision_of(trainer: pl.Trainer) -> str:
    return next((ours for ours, theirs in LIGHTNING_PRECISIONS.items() if theirs == trainer.precision), "fp32")
