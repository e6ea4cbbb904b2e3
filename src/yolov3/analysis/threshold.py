"""The confidence threshold with the best F1, and what the model gets right and wrong when it is used."""

from typing import NamedTuple

import numpy as np

from yolov3.analysis.matching import MATCH_IOU, Matches, take_in_turn
from yolov3.metrics import Evaluation
from yolov3.metrics.overlaps import overlapping

HUNDREDTHS = np.arange(100) / 100


class Threshold(NamedTuple):
    """All classes are counted together. As in `predict`, a box is kept if its score is above the threshold."""

    tried: np.ndarray  # [thresholds], rising
    precision: np.ndarray  # [thresholds]
    recall: np.ndarray  # [thresholds]
    f1: np.ndarray  # [thresholds]
    best: int  # position in `tried`
    kept: np.ndarray  # [predictions] bool, at the best threshold
    unfound: np.ndarray  # [truths] bool, likewise

    @property
    def conf(self) -> float:
        return float(self.tried[self.best])


def best_threshold(evaluation: Evaluation, matches: Matches, lowest: float = 0.0) -> Threshold:
    """`lowest` is the threshold that the evaluation was made with. Nothing below it was measured."""
    tried = np.r_[lowest, HUNDREDTHS[lowest < HUNDREDTHS]]
    scores, boxes = evaluation.predictions.scores, max(1, evaluation.required.sum())
    passed = np.searchsorted(tried.astype(np.float32), scores)  # how many thresholds each score is above
    hits, tries = (
        np.bincount(passed[which], minlength=len(tried) + 1)[::-1].cumsum()[::-1][1:]
        for which in (matches.hit, ~matches.ignored)
    )
    f1 = 2 * hits / (tries + boxes)
    tied = np.flatnonzero(f1 == f1.max())
    best = int(tied[len(tied) // 2]) if f1.any() else 0  # the middle of a plateau is the safest place on it
    kept, unfound = passed > best, evaluation.required.copy()
    unfound[matches.truth[matches.hit & kept]] = False
    precision = np.where(tries > 0, hits / np.maximum(tries, 1), np.nan)
    return Threshold(tried, precision, hits / boxes, f1, best, kept, unfound)


def confusion_matrix(evaluation: Evaluation, matches: Matches, threshold: Threshold) -> np.ndarray:
    """[true class, predicted class] counts; the last row and column are background.

    The diagonal holds the true positives. False positives then take the unfound objects, whatever their class.
    """
    found, truths, background = evaluation.predictions, evaluation.truths, len(evaluation.class_names)
    pairs = overlapping(evaluation, MATCH_IOU, same_class=False)
    pairs = pairs.where((matches.false & threshold.kept)[pairs.prediction] & threshold.unfound[pairs.truth])
    counted = threshold.kept & ~matches.ignored
    taken = np.where(matches.hit, matches.truth, take_in_turn(evaluation, pairs))[counted]

    matrix = np.zeros((background + 1, background + 1), np.int64)
    np.add.at(matrix, (np.append(truths.labels, background)[taken], found.labels[counted]), 1)
    matrix[:-1, -1] = evaluation.boxes_per_class - matrix[:-1].sum(axis=1)
    return matrix
