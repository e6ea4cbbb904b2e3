"""Pictures of the run: an augmented batch at its start, and a fixed set of validation images as it goes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl

from yolov3.data.labels import LabelSet
from yolov3.draw import contact_sheet, draw_boxes, save_image, shrunk
from yolov3.metrics import Evaluation
from yolov3.runs import RunFolder
from yolov3.structures import Prediction, TrainBatch, Truth
from yolov3.training.callbacks.results import is_fit_validation

SHOWN, COLUMNS, SIDE = 8, 4, 640
SHOWN_CONFIDENCE = 0.25


class Example(NamedTuple):
    """A validation image, reduced for showing, with boxes in its reduced pixels."""

    name: str
    image: np.ndarray
    prediction: Prediction
    truth: Truth


def examples(evaluation: Evaluation, labels: LabelSet) -> Iterator[Example]:
    for row in np.unique(np.linspace(0, len(evaluation.indices) - 1, SHOWN).astype(int)):
        one, index = evaluation.take(row[None]), int(evaluation.indices[row])
        image = shrunk(labels.image(index), SIDE)
        scale = np.float32(image.shape[1] / labels.size(index)[1])
        prediction, truth = (boxes._replace(xyxy=boxes.xyxy * scale) for boxes in (one.predictions, one.truths))
        yield Example(labels.path(index).name, image, prediction, truth)  # type: ignore[arg-type]


class Pictures(pl.Callback):
    """For the first rank only."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.examples: list[Example] = []

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: Any, outputs: Any, batch: TrainBatch, batch_idx: int
    ) -> None:
        if trainer.current_epoch or batch_idx:
            return
        images, xyxy, labels = (tensor[:SHOWN].cpu().numpy() for tensor in (batch.images, *batch.targets[:2]))
        drawn = [
            draw_boxes(image, boxes[classes >= 0], classes[classes >= 0], module.spec.class_names)
            for image, boxes, classes in zip(images, xyxy, labels, strict=True)
        ]
        save_image(self.folder.augmented, contact_sheet(drawn, COLUMNS))

    def on_validation_end(self, trainer: pl.Trainer, module: Any) -> None:
        if not is_fit_validation(trainer):
            return
        self.examples = list(examples(module.scored.evaluation, module.scored.labels))
        drawn = []
        for example in self.examples:
            xyxy, scores, labels = (field[example.prediction.scores > SHOWN_CONFIDENCE] for field in example.prediction)
            drawn.append(draw_boxes(example.image, xyxy, labels, module.spec.class_names, scores))
        save_image(self.folder.detections, contact_sheet(drawn, COLUMNS))
