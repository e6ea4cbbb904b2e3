"""What a W&B dashboard shows besides curves: boxes to explore, per-class tables, PR curves and the summary."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pytorch_lightning as pl
import wandb

from yolov3.metrics import Scores
from yolov3.runs import RunFolder
from yolov3.training.module import YoloModule
from yolov3.training.pictures import Example, Pictures

MOST_BOXES = 100  # predictions on one image; the panel's slider filters them by score
SECONDS_BETWEEN_TABLES = 60  # each is an artifact, too slow to write at every validation of a short run


class Dashboard(pl.Callback):
    """For the first rank only, after `Pictures`."""

    def __init__(self, run: Any, module: YoloModule, pictures: Pictures, folder: RunFolder) -> None:
        self.run, self.module, self.pictures, self.folder = run, module, pictures, folder
        self._tables_at = time.monotonic()

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if not (trainer.current_epoch or batch_idx):
            self.run.log({"images/augmented": wandb.Image(str(self.folder.augmented))}, step=trainer.global_step)

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.sanity_checking or not self.module.validation:
            return
        size = np.max([example.image.shape for example in self.pictures.examples], axis=0)
        images = [_overlay(example, size, self.module.spec.class_names) for example in self.pictures.examples]
        panels = {"images/validation": images}
        if trainer.should_stop or time.monotonic() - self._tables_at > SECONDS_BETWEEN_TABLES:
            panels |= _class_panels(self.module.validation.scores)
            self._tables_at = time.monotonic()
        self.run.log(panels, step=trainer.global_step)

    def summarise(self, summary: dict[str, Any]) -> None:
        self.run.summary.update(summary)
        settings = self.module.settings.logger.wandb
        if settings and settings.log_model and self.folder.best.exists():
            self.run.log_artifact(self.folder.best, name=f"model-{self.run.id}", type="model", aliases=["best"])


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
    table = wandb.Table(columns=list(columns), data=[[name, *own.values()] for name, own in scores.per_class.items()])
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
