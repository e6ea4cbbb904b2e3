"""How much a score depends on which images happened to be in the validation set."""

from collections.abc import Sequence

import numpy as np

from yolov3.analysis.matching import coco_matches
from yolov3.metrics import Evaluation
from yolov3.metrics.precision import COCO_RECALLS, VOC07_RECALLS, average_precision, ranked_by_class
from yolov3.metrics.voc import voc_outcomes

DRAWS, DRAWS_AT_ONCE = 400, 50
COCO_IOUS = {"ap": np.linspace(0.5, 0.95, 10).tolist(), "ap50": [0.5], "ap75": [0.75]}
RECALLS = dict.fromkeys(COCO_IOUS, COCO_RECALLS) | {"voc07_map": VOC07_RECALLS, "voc_map": None}  # by metric


def draw_images(images: int) -> np.ndarray:
    """[draws, images]: how often each image is picked, with replacement. Always the same, which pairs the models."""
    return np.random.default_rng(0).multinomial(images, np.full(images, 1 / images), DRAWS)


def resampled_scores(evaluation: Evaluation, metric: str, copies: np.ndarray) -> np.ndarray:
    """[draws]: the metric if the set held `copies[draw, row]` of each image. NaN for a draw with no objects.

    Matching happens inside an image, so it is done once; a draw only changes what each prediction weighs.
    """
    outcomes: Sequence[tuple[np.ndarray, np.ndarray]]
    if metric in COCO_IOUS:
        outcomes = [(matches.hit, matches.ignored) for matches in coco_matches(evaluation, COCO_IOUS[metric])]
    else:
        outcomes = [voc_outcomes(evaluation)]
    found, copies = evaluation.predictions, copies.astype(np.int32)
    total, classes = np.zeros((2, len(copies)))
    for label, ranked in enumerate(ranked_by_class(found.scores, found.labels, len(evaluation.class_names))):
        boxes = copies[:, evaluation.truth_rows[evaluation.required & (evaluation.truths.labels == label)]].sum(axis=1)
        classes += boxes > 0
        events = [(np.flatnonzero(hit[ranked]), np.flatnonzero(ignored[ranked])) for hit, ignored in outcomes]
        for start in range(0, len(copies), DRAWS_AT_ONCE):
            draws = slice(start, start + DRAWS_AT_ONCE)
            weights = copies[draws].take(evaluation.prediction_rows[ranked], axis=1)  # [draws, predictions]
            seen = weights.cumsum(axis=1, dtype=np.int32)
            for hits, ignored in events:
                excused = np.pad(weights[:, ignored].cumsum(axis=1), [(0, 0), (1, 0)])[
                    :, np.searchsorted(ignored, hits)
                ]
                counts = weights[:, hits].cumsum(axis=1), seen[:, hits] - excused
                total[draws] += average_precision(*counts, boxes[draws, None].clip(min=1), RECALLS[metric])
    return total / np.where(classes > 0, classes * len(outcomes), np.nan)
