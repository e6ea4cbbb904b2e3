"""The PASCAL VOC protocol."""

import numpy as np

from yolov3.metrics.evaluation import Evaluation
from yolov3.metrics.overlaps import overlapping
from yolov3.metrics.precision import VOC07_RECALLS, ranked_by_class, ranked_precision

VOC_IOU = 0.5


def voc_outcomes(evaluation: Evaluation) -> tuple[np.ndarray, np.ndarray]:
    """[predictions] bool, twice: the true positives, and those that count neither way.

    A prediction has one choice, the truth of its class that it overlaps most, even if that is taken or difficult.
    VOC knows no crowds; here one excuses the false positives that lie at least half inside it, as under COCO.
    """
    scores, truths = evaluation.predictions.scores, evaluation.truths
    pairs = overlapping(evaluation, VOC_IOU, same_class=True)
    in_crowd = truths.crowd[pairs.truth]
    choices = pairs.where(~in_crowd).best()
    difficult = truths.difficult[choices.truth]
    claims = choices.where(~difficult)
    claims = claims.where(np.argsort(-scores[claims.prediction], kind="stable"))

    hit, ignored = np.zeros((2, len(scores)), bool)
    hit[claims.prediction[np.unique(claims.truth, return_index=True)[1]]] = True
    ignored[choices.prediction[difficult]] = ignored[pairs.prediction[in_crowd]] = True
    return hit, ignored & ~hit


def voc_precisions(evaluation: Evaluation) -> np.ndarray:
    """[2, classes]: AP by 11 points and by area. NaN for a class with nothing to find."""
    hit, ignored = voc_outcomes(evaluation)
    found, boxes = evaluation.predictions, evaluation.boxes_per_class
    result = np.full((2, len(boxes)), np.nan)
    for label, ranked in enumerate(ranked_by_class(found.scores, found.labels, len(boxes))):
        if boxes[label]:
            counted = hit[ranked[~ignored[ranked]]]
            result[:, label] = [ranked_precision(counted, boxes[label], recalls) for recalls in (VOC07_RECALLS, None)]
    return result
