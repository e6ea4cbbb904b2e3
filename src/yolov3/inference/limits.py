"""How many boxes an image may get. The limits follow the data, and say when they cost something."""

from typing import Literal

import numpy as np

from yolov3.data.labels import LabelSet
from yolov3.metrics.evaluation import COCO_LIMIT, Evaluation, room_for
from yolov3.postprocess import DISPLAY_CONF
from yolov3.spec import ModelSpec, Postprocessing


def postprocessing_for(
    train: LabelSet, val: LabelSet, conf: float, iou: float, max_detections: int | Literal["auto"]
) -> Postprocessing:
    """The settings that a model trained on this data keeps."""
    if max_detections == "auto":
        max_detections = max(Postprocessing().max_detections, room_for(max(map(most_objects, (train, val)))))
    return Postprocessing(conf=conf, iou=iou, max_detections=max_detections, multi_label=train.multi_label)


def with_room_for(labels: LabelSet, spec: ModelSpec) -> ModelSpec:
    """For scoring a model on other data than its own. On ordinary data its limit stays, as a protocol may set it."""
    most, settings = most_objects(labels), spec.postprocessing
    if most <= COCO_LIMIT or spec.preprocessing.tile:
        return spec
    roomy = settings.model_copy(update={"max_detections": max(settings.max_detections, room_for(most))})
    return spec.model_copy(update={"postprocessing": roomy})


def most_objects(labels: LabelSet) -> int:
    """In any one image."""
    return int(np.diff(labels.offsets).max(initial=0))


def limit_notes(evaluation: Evaluation, spec: ModelSpec, setting: str = "--max-detections") -> list[str]:
    """Sentences on where the scores depart from COCO's protocol, and where a limit held them down.

    `setting` is how the reader raises the model's limit.
    """
    notes, most, limit = [], evaluation.most_of_a_class, evaluation.coco_limit
    if limit != COCO_LIMIT:
        notes.append(
            f"An image has up to {most:,} objects of one class, and ap, ap50, ap75 and the scores by size count "
            f"{limit:,} boxes an image and class. COCO's protocol counts {COCO_LIMIT}."
        )
    if most > limit:
        notes.append(
            f"An image has {most:,} objects of one class, but the COCO scores count only {limit:,} boxes an image and "
            f"class, so even perfect boxes score less than 1. To count all, use eval --coco-limit {room_for(most)}."
        )
    max_detections = spec.postprocessing.max_detections
    if not spec.preprocessing.tile and (cut := _images_cut(evaluation, max_detections)):  # tiles each have the limit
        notes.append(
            f"The limit of {max_detections:,} boxes an image leaves objects out in {cut:,} of the "
            f"{len(evaluation.indices):,} images. Raise it with {setting}."
        )
    return notes


def _images_cut(evaluation: Evaluation, max_detections: int) -> int:
    """Those with more objects than the limit, or whose last box is confident. Cutting the faint tail is normal."""
    full = evaluation.prediction_counts >= max_detections
    confident = np.zeros_like(full)
    confident[full] = evaluation.predictions.scores[evaluation.prediction_counts.cumsum()[full] - 1] > DISPLAY_CONF
    return int((confident | (evaluation.truth_counts > max_detections)).sum())
