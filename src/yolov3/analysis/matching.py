"""Which prediction found which object, by COCO's rule. hotcoco gives the scores, but not this as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from yolov3.metrics import Evaluation
from yolov3.metrics.overlaps import Pairs, overlapping

MATCH_IOU = 0.5  # the reports explain the score at this IoU


class Matches(NamedTuple):
    truth: np.ndarray  # [predictions] int64: the object that each took, or -1
    hit: np.ndarray  # [predictions] bool: true positives
    ignored: np.ndarray  # [predictions] bool: those that took a crowd or a difficult object, or are over the limit

    @property
    def false(self) -> np.ndarray:
        return ~(self.hit | self.ignored)


def coco_matches(evaluation: Evaluation, ious: Sequence[float] = (MATCH_IOU,)) -> list[Matches]:
    """The matches at each IoU threshold."""
    surplus = _over_the_limit(evaluation)
    pairs = overlapping(evaluation, min(ious), same_class=True)
    pairs = pairs.where(~surplus[pairs.prediction])
    result = []
    for iou in ious:
        truth = take_in_turn(evaluation, pairs.where(pairs.overlap >= iou))
        hit = np.append(evaluation.required, False)[truth]
        result.append(Matches(truth, hit, surplus | ((truth >= 0) & ~hit)))
    return result


def take_in_turn(evaluation: Evaluation, pairs: Pairs) -> np.ndarray:
    """[predictions] int64, or -1. Best score first, each takes the free object it overlaps most.

    One that must be found is preferred to one that need not be, and a crowd is always free.
    """
    scores, optional = evaluation.predictions.scores, ~evaluation.required[pairs.truth]
    order = np.lexsort((-pairs.truth, -pairs.overlap, optional, pairs.prediction, -scores[pairs.prediction]))
    free, crowd = [True] * len(evaluation.required), evaluation.truths.crowd.tolist()
    taken: dict[int, int] = {}
    for prediction, truth in zip(pairs.prediction[order].tolist(), pairs.truth[order].tolist(), strict=True):
        if free[truth] and prediction not in taken:
            taken[prediction], free[truth] = truth, crowd[truth]
    result = np.full(len(scores), -1)
    result[list(taken)] = list(taken.values())
    return result


def rank_within(groups: np.ndarray) -> np.ndarray:
    """For each item, how many earlier items belong to its group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _over_the_limit(evaluation: Evaluation) -> np.ndarray:
    groups = evaluation.prediction_rows * len(evaluation.class_names) + evaluation.predictions.labels
    full = np.flatnonzero(np.bincount(groups)[groups] > evaluation.coco_limit)
    surplus = np.zeros(len(groups), bool)
    surplus[full] = rank_within(groups[full]) >= evaluation.coco_limit  # an image's predictions come best first
    return surplus
