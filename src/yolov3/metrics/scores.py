"""An evaluation's scores, by name."""

from typing import NamedTuple

import numpy as np

from yolov3.metrics.coco import coco_tables
from yolov3.metrics.evaluation import Evaluation
from yolov3.metrics.voc import voc_precisions

SIZES = {"small": 1, "medium": 2, "large": 3}  # positions on the size axis of COCO's tables


class Scores(NamedTuple):
    """Values run from 0 to 1. One is None when there is nothing to find: no small object, or none of a class."""

    summary: dict[str, float | None]
    per_class: dict[str, dict[str, float | None]]  # by class name: ap, ap50, voc07_ap, voc_ap, and the count `boxes`
    pr_curves: dict[str, list[float]]  # precision at recall 0, 0.01, ... 1 and IoU 0.5, for classes that have boxes


def score(evaluation: Evaluation) -> Scores:
    precision, recall = coco_tables(evaluation)
    voc07, voc = voc_precisions(evaluation)
    any_size, boxes = precision[..., 0], evaluation.boxes_per_class
    summary = {
        "ap": any_size,
        "ap50": any_size[0],
        "ap75": any_size[5],
        **{f"ap_{name}": precision[..., size] for name, size in SIZES.items()},
        **{f"ar{limit}": recall[:, :, 0, position] for position, limit in enumerate((1, 10, 100))},
        **{f"ar_{name}": recall[:, :, size, -1] for name, size in SIZES.items()},
        "voc07_map": voc07,
        "voc_map": voc,
    }
    by_class = {"ap": any_size, "ap50": any_size[0], "voc07_ap": voc07, "voc_ap": voc}
    names = list(enumerate(evaluation.class_names))
    return Scores(
        {key: _mean(values) for key, values in summary.items()},
        {
            name: {key: _mean(values[..., label]) for key, values in by_class.items()} | {"boxes": int(boxes[label])}
            for label, name in names
        },
        {name: any_size[0, :, label].tolist() for label, name in names if boxes[label]},
    )


def _mean(values: np.ndarray) -> float | None:
    defined = values[~np.isnan(values)]
    return min(float(defined.mean()), 1.0) if defined.size else None  # a perfect sum can round to just over 1
