"""The AP50 lost to each kind of mistake, as defined by TIDE (Bolya et al., arXiv 2008.08115)."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from yolov3.analysis.matching import MATCH_IOU, Matches
from yolov3.metrics import Evaluation
from yolov3.metrics.overlaps import overlapping
from yolov3.metrics.precision import ranked_by_class, ranked_precision

BACKGROUND_IOU = 0.1
TIDE_RECALLS = np.arange(101) / 100  # exact hundredths, as in the authors' package


class Kind(IntEnum):
    WRONG_CLASS = 0
    POOR_BOX = 1
    BOTH = 2
    DUPLICATE = 3
    BACKGROUND = 4
    MISSED = 5


DESCRIPTIONS = {
    Kind.WRONG_CLASS: ("Wrong class", "A good box on an object of another class."),
    Kind.POOR_BOX: ("Poor box", "The right class, but IoU is only 0.1 to 0.5."),
    Kind.BOTH: ("Class and box", "A poor box on an object of another class."),
    Kind.DUPLICATE: ("Duplicate", "A second box on an object that was already found."),
    Kind.BACKGROUND: ("Background", "Nothing is labelled there. Check for missing labels."),
    Kind.MISSED: ("Missed", "Not found at any confidence, even with a wrong class or a poor box."),
}


class Mistakes(NamedTuple):
    kind: np.ndarray  # [predictions] int64: a Kind, or -1 for a true positive
    about: np.ndarray  # [predictions] int64: the object that it found or failed on, or -1 for background
    repairable: np.ndarray  # int64 positions: for each unfound object, its best wrong class or poor box
    missed: np.ndarray  # [truths] bool: unfound, and no repair would find it


def find_mistakes(evaluation: Evaluation, matches: Matches) -> Mistakes:
    found, truths = evaluation.predictions, evaluation.truths
    pairs = overlapping(evaluation, BACKGROUND_IOU, same_class=False)
    pairs = pairs.where(evaluation.required[pairs.truth] & ~matches.hit[pairs.prediction])
    same = found.labels[pairs.prediction] == truths.labels[pairs.truth]
    same_class, other_class = pairs.where(same).best(), pairs.where(~same).best()

    kind, about = np.where(matches.hit, -1, Kind.BACKGROUND), np.where(matches.hit, matches.truth, -1)
    for explanation, explained in (  # a later explanation overrules an earlier one
        (Kind.BOTH, other_class),
        (Kind.DUPLICATE, same_class),
        (Kind.WRONG_CLASS, other_class.where(other_class.overlap >= MATCH_IOU)),
        (Kind.POOR_BOX, same_class.where(same_class.overlap <= MATCH_IOU)),
    ):
        kind[explained.prediction], about[explained.prediction] = explanation, explained.truth

    unfound = evaluation.required.copy()
    unfound[matches.truth[matches.hit]] = False
    near = np.flatnonzero((kind == Kind.WRONG_CLASS) | (kind == Kind.POOR_BOX))
    near = near[unfound[about[near]]]
    near = near[np.argsort(-found.scores[near], kind="stable")]
    repairable = near[np.unique(about[near], return_index=True)[1]]
    unfound[about[repairable]] = False
    return Mistakes(kind, about, repairable, unfound)


def lost_precision(evaluation: Evaluation, matches: Matches, mistakes: Mistakes) -> dict[Kind, float]:
    """How much AP50 would rise if all mistakes of one kind, and no others, were put right."""
    found, truths, boxes = evaluation.predictions, evaluation.truths, evaluation.boxes_per_class
    ranking = ranked_by_class(found.scores, found.labels, len(boxes))

    def ap50(ranking: list[np.ndarray], hit: np.ndarray, counted: np.ndarray, left: np.ndarray) -> float:
        lists = [(hit[ranking[label][counted[ranking[label]]]], left[label]) for label in np.flatnonzero(boxes)]
        # A class with no objects left scores 0 if it still has predictions, and otherwise drops out of the mean.
        each = [ranked_precision(hits, max(count, 1), TIDE_RECALLS) for hits, count in lists if count or len(hits)]
        return float(np.mean(each)) if each else 1.0

    base, lost = ap50(ranking, matches.hit, ~matches.ignored, boxes), {}
    for kind in Kind:
        # One mistake per unfound object becomes a true positive; the others of its kind are removed.
        repaired = mistakes.repairable[mistakes.kind[mistakes.repairable] == kind]
        hit, labels = matches.hit.copy(), found.labels.copy()
        hit[repaired], labels[repaired] = True, truths.labels[mistakes.about[repaired]]
        order = ranked_by_class(found.scores, labels, len(boxes)) if kind == Kind.WRONG_CLASS else ranking
        dropped = np.bincount(truths.labels[mistakes.missed], minlength=len(boxes)) if kind == Kind.MISSED else 0
        lost[kind] = max(0.0, ap50(order, hit, hit | (matches.false & (mistakes.kind != kind)), boxes - dropped) - base)
    return lost
