"""Average precision of a ranked list."""

import numpy as np

COCO_RECALLS = np.linspace(0, 1, 101)
VOC07_RECALLS = np.arange(0, 1.1, 0.1)  # as in the devkit's Python port, whose 0.3, 0.6 and 0.7 are a hair high


def ranked_by_class(scores: np.ndarray, labels: np.ndarray, classes: int) -> list[np.ndarray]:
    """Each class's positions, best score first. Equal scores keep their order."""
    by_class = np.argsort(labels.astype(np.min_scalar_type(classes)), kind="stable")  # small integers sort faster
    groups = np.split(by_class, np.bincount(labels, minlength=classes).cumsum()[:-1])
    return [group[np.argsort(-scores[group], kind="stable")] for group in groups]


def average_precision(
    hits: np.ndarray, tries: np.ndarray, boxes: np.ndarray | int, recalls: np.ndarray | None
) -> np.ndarray:
    """The mean, over `recalls` or else over all of 0..1, of the best precision at that recall or beyond.

    `hits` and `tries` are [..., points]: running counts of true positives and of predictions, taken at least at
    every true positive. `boxes` (above 0) broadcasts against them.
    """
    envelope = np.maximum.accumulate((hits / np.maximum(tries, 1))[..., ::-1], axis=-1)[..., ::-1]
    reached = hits / boxes
    if recalls is not None:
        reached = np.searchsorted(recalls, reached, side="right") / len(recalls)
    return (envelope * np.diff(reached, axis=-1, prepend=0)).sum(axis=-1)


def ranked_precision(hit: np.ndarray, boxes: int, recalls: np.ndarray | None) -> float:
    """`average_precision` of one list, given whether each prediction in it is a true positive."""
    tries = np.flatnonzero(hit) + 1
    return float(average_precision(np.arange(1, len(tries) + 1), tries, boxes, recalls))
