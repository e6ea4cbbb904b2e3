"""Everything that a report works out from one evaluation."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from yolov3.analysis.cases import Case, list_cases
from yolov3.analysis.matching import coco_matches
from yolov3.analysis.mistakes import Kind, find_mistakes, lost_precision
from yolov3.analysis.threshold import Threshold, best_threshold, confusion_matrix
from yolov3.metrics import Evaluation, Scores, score
from yolov3.postprocess import as_predicted
from yolov3.spec import Postprocessing
from yolov3.structures import Prediction


class Diagnosis(NamedTuple):
    """Scores count every box that scoring keeps. The rest counts only those that `predict` would show."""

    scores: Scores
    coco_limit: int  # the predictions an image and class that they count
    lost: dict[Kind, float]  # the AP50 that each kind of mistake costs
    predicted: Evaluation  # the boxes of `predict`, at the lowest confidence that was scored
    threshold: Threshold
    counts: np.ndarray  # [kinds] of the mistakes at that threshold
    confusion: np.ndarray
    cases: list[Case]


def diagnose(evaluation: Evaluation, postprocessing: Postprocessing) -> Diagnosis | None:
    """`postprocessing` is what the evaluation was made with. None if there was nothing to find."""
    if not evaluation.required.any():
        return None
    (scored_matches,) = coco_matches(evaluation)
    scored_mistakes = find_mistakes(evaluation, scored_matches)

    predicted = _as_predicted(evaluation, postprocessing)
    (matches,) = coco_matches(predicted)
    mistakes, threshold = find_mistakes(predicted, matches), best_threshold(predicted, matches, postprocessing.conf)
    counts = np.bincount(mistakes.kind[matches.false & threshold.kept], minlength=len(Kind))
    counts[Kind.MISSED] = scored_mistakes.missed.sum()
    return Diagnosis(
        score(evaluation),
        evaluation.coco_limit,
        lost_precision(evaluation, scored_matches, scored_mistakes),
        predicted,
        threshold,
        counts,
        confusion_matrix(predicted, matches, threshold),
        list_cases(predicted, matches, mistakes, threshold),
    )


def _as_predicted(evaluation: Evaluation, postprocessing: Postprocessing) -> Evaluation:
    by_image = zip(
        *(np.split(field, evaluation.prediction_counts.cumsum()[:-1]) for field in evaluation.predictions), strict=True
    )
    shown = [as_predicted(Prediction(*fields), postprocessing) for fields in by_image]
    return replace(
        evaluation,
        prediction_counts=np.array([len(prediction.labels) for prediction in shown]),
        predictions=Prediction(*map(np.concatenate, zip(*shown, strict=True))),
        chosen_limit=int(evaluation.prediction_counts.max()) + 1,  # every box that is shown counts
    )
