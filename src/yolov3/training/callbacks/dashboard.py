"""What a W&B dashboard shows besides curves: boxes to explore, per-class tables, PR curves and the summary."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytorch_lightning as pl
import wandb

from yolov3.metrics import Scores
from yolov3.training.callbacks.pictures import Example, Pictures
from yolov3.training.callbacks.results import Results, is_fit_validation
from yolov3.training.loggers import attempt

MOST_BOXES = 100  # predictions on one image; the panel's slider filters them by score
SECONDS_BETWEEN_TABLES = 60  # each is an artifact, too slow to write at every validation of a short run


class Dashboard(pl.Callback):
    """For the first rank only, after `Pictures` and `Results`."""

    def __init__(self, logger: Any, pictures: Pictures, results: Results) -> None:
        self.logger, self.pictures, self.results, self.folder = logger, pictures, results, results.folder
        self._tables_at = time.monotonic()

    def on_train_batch_end(self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if not (trainer.current_epoch or batch_idx):
            self._log(lambda: {"images/augmented": wandb.Image(str(self.folder.augmented))})

    def on_validation_end(self, trainer: pl.Trainer, module: Any) -> None:
        if not is_fit_validation(trainer):
            return
        shown, names = self.pictures.examples, module.spec.class_names
        size = np.max([example.image.shape for example in shown], axis=0)
        self._log(lambda: {"images/validation": [_overlay(example, size, names) for example in shown]})
        if trainer.should_stop or time.monotonic() - self._tables_at > SECONDS_BETWEEN_TABLES:
            self._log(lambda: _class_panels(module.scored.scores))
            self._tables_at = time.monotonic()

    def on_fit_end(self, trainer: pl.Trainer, module: Any) -> None:
        attempt(self.logger, self._summarise)

    def _log(self, panels: Callable[[], dict[str, Any]]) -> None:
        attempt(self.logger, lambda: self.logger.log_metrics(panels()))  # making a panel writes files, and can fail too

    def _summarise(self) -> None:
        run = self.logger.experiment
        run.summary.update(self.results.summary)
        if getattr(self.logger, "stores_model", False) and self.folder.best.exists():
            run.log_artifact(self.folder.best, name=f"model-{run.id}", type="model", aliases=["best"])


def _overlay(example: Example, size: np.ndarray, class_names: Sequence[str]) -> wandb.Image:
    """A panel's images must have one size. Padding below and to the right leaves the boxes where they are."""
    image = np.pad(example.image, [(0, more) for more in size - example.image.shape], constant_values=255)
    xyxy, scores, labels = (field[:MOST_BOXES] for field in example.prediction)
    predicted = [
        box | {"scores": {"score": score}, "box_caption": f"{box['box_caption']} {score:.2f}"}
        for box, score in zip(_boxes(xyxy, labels, class_names), scores.tolist(), strict=True)
    ]
    layers = {"predictions": predicted, "truth": _boxes(example.truth.xyxy, example.truth.labels, class_names)}
    names = dict(enumerate(class_names))
    boxes = {layer: {"box_data": data, "class_labels": names} for layer, data in layers.items()}
    return wandb.Image(image, caption=example.name, boxes=boxes, file_type="jpg")


def _boxes(xyxy: np.ndarray, labels: np.ndarray, class_names: Sequence[str]) -> list[dict[str, Any]]:
    return [
        {
            "position": dict(zip(("minX", "minY", "maxX", "maxY"), box, strict=True)),
            "domain": "pixel",
            "class_id": label,
            "box_caption": class_names[label],
        }
        for box, label in zip(xyxy.tolist(), labels.tolist(), strict=True)
    ]


def _class_panels(scores: Scores) -> dict[str, Any]:
    columns = ["class", *next(iter(scores.per_class.values()))]
    table = wandb.Table(columns=list(columns), data=[[name, *row.values()] for name, row in scores.per_class.items()])
    panels: dict[str, Any] = {"classes/scores": table}
    if scores.pr_curves:
        points = [
            [name, position / 100, curve[position]]
            for name, curve in scores.pr_curves.items()
            for position in range(0, 101, 2)
        ]
        curves = wandb.Table(columns=["class", "recall", "precision"], data=points)
        panels["classes/pr_curves"] = wandb.plot.line(
            curves, "recall", "precision", stroke="class", title="Precision and recall at IoU 0.5"
        )
    return panels
