"""Which predictions overlap which truths, for a whole evaluation at once."""

from typing import NamedTuple

import numpy as np

from yolov3.metrics.evaluation import Evaluation, spans

PAIRS_AT_ONCE = 100_000  # bounds memory on crowded data, and keeps the work in the processor's cache


class Pairs(NamedTuple):
    """A prediction's pairs are adjacent, and the largest overlap comes first."""

    prediction: np.ndarray  # [pairs] int64
    truth: np.ndarray  # [pairs] int64
    overlap: np.ndarray  # [pairs] float64: IoU, or with a crowd the share of the prediction inside it

    def where(self, keep: np.ndarray) -> "Pairs":
        return Pairs(*(field[keep] for field in self))

    def best(self) -> "Pairs":
        """Each prediction's first pair."""
        return self.where(np.diff(self.prediction, prepend=-1) != 0)


def overlapping(evaluation: Evaluation, at_least: float, same_class: bool) -> Pairs:
    """The pairs in one image, and of one class if asked, that overlap by `at_least` (above 0)."""
    found, truths = evaluation.predictions, evaluation.truths
    prediction_groups, truth_groups, groups = evaluation.prediction_rows, evaluation.truth_rows, len(evaluation.indices)
    if same_class:
        classes = len(evaluation.class_names)
        prediction_groups = prediction_groups * classes + found.labels
        truth_groups, groups = truth_groups * classes + truths.labels, groups * classes
    by_group, sizes = np.argsort(truth_groups, kind="stable"), np.bincount(truth_groups, minlength=groups)
    starts, counts = (sizes.cumsum() - sizes)[prediction_groups], sizes[prediction_groups]

    parts = []
    cuts = np.searchsorted(counts.cumsum(), np.arange(PAIRS_AT_ONCE, counts.sum(), PAIRS_AT_ONCE))
    for chunk in np.split(np.arange(len(counts)), cuts):
        prediction, truth = np.repeat(chunk, counts[chunk]), by_group[spans(starts[chunk], counts[chunk])]
        overlap = _overlap(found.xyxy.take(prediction, axis=0), truths.xyxy.take(truth, axis=0), truths.crowd[truth])
        part = Pairs(prediction, truth, overlap).where(overlap >= at_least)
        parts.append(part.where(np.lexsort((-part.overlap, part.prediction))))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def _overlap(found: np.ndarray, truth: np.ndarray, crowd: np.ndarray) -> np.ndarray:
    a, b = found.T.astype(np.float64, order="C"), truth.T.astype(np.float64, order="C")  # [4, pairs]
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(min=0).prod(axis=0)
    whole = (a[2:] - a[:2]).prod(axis=0) + np.where(crowd, 0, (b[2:] - b[:2]).prod(axis=0) - shared)
    return np.divide(shared, whole, out=np.zeros_like(shared), where=shared > 0)
