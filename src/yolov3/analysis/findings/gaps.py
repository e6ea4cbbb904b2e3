"""Findings in the scores: the classes, the sizes and the kinds of mistake where most is lost."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from yolov3.analysis.diagnosis import Diagnosis
from yolov3.analysis.findings import remedies
from yolov3.analysis.findings.facts import Facts, Finding
from yolov3.analysis.mistakes import Kind
from yolov3.class_names import listing

WEAK_AP = 0.5
ENOUGH_OBJECTS = 5  # the score of fewer is chance
SMALL_SHARE, SMALL_SHARE_OF_CLASS = 0.10, 0.25
SMALL_AREA = 32**2  # COCO's
TIGHT = 0.7  # `ap` as a share of `ap50`, for a model that places its boxes well

LOSSES = {
    Kind.WRONG_CLASS: "The costliest mistake: wrong classes",
    Kind.POOR_BOX: "The costliest mistake: poorly placed boxes",
    Kind.BOTH: "The costliest mistake: poor boxes of the wrong class",
    Kind.DUPLICATE: "The costliest mistake: second boxes on one object",
    Kind.BACKGROUND: "The costliest mistake: boxes where nothing is labelled",
    Kind.MISSED: "The costliest mistake: objects that are never found",
}


class Lag(NamedTuple):
    """A class beside the others."""

    name: str
    ap: float
    ap50: float
    others: float  # their mean `ap`
    stake: float  # what the mean over all classes would gain if it caught up


def small_boxes(facts: Facts) -> Finding | None:
    """Every class counts alike in a score, so the small boxes of one rare class can cost much."""
    shares, size = facts.data.small_box_shares or {}, "x".join(map(str, facts.data.input_size))
    lags = [lag for lag in _lags(facts, 0.75) if shares.get(lag.name, 0) >= SMALL_SHARE_OF_CLASS]
    share = facts.data.small_box_share
    if not lags and share < SMALL_SHARE:
        return None
    evidence = f"At {size}, {share:.0%} of the training boxes have a side under 8 pixels, the finest cell."
    for lag in lags[:1]:
        evidence += f" So do {shares[lag.name]:.0%} of {lag.name}, "
        evidence += f"whose ap is {lag.ap:.3f} against {lag.others:.3f} for the other classes."
    if len(lags) > 1:
        evidence += f" Also small and weak: {listing([lag.name for lag in lags[1:]], most=6)}."
    stake = sum(lag.stake for lag in lags) or share / 2
    return Finding("Boxes are too small for the input size", evidence, remedies.closer_look(facts), stake)


def weak_classes(facts: Facts) -> Finding | None:
    shares = facts.data.small_box_shares or {}
    lags = [lag for lag in _lags(facts, 0.5) if shares.get(lag.name, 0) < SMALL_SHARE_OF_CLASS]
    if not (lags and facts.diagnosis):
        return None
    weakest, predicted = lags[0], facts.diagnosis.predicted
    label = predicted.class_names.index(weakest.name)
    evidence = f"{weakest.name} has ap {weakest.ap:.3f} and ap50 {weakest.ap50:.3f}, "
    evidence += f"where the other classes average ap {weakest.others:.3f}."
    overrides = _more_learning(facts)

    sides = np.sqrt(predicted.truths.area)
    is_weakest = predicted.truths.labels == label
    if (ratio := np.median(sides[is_weakest]) / max(1, np.median(sides[~is_weakest]))) < 0.6:
        evidence += f" Its objects are small: {ratio:.0%} of the others' size."
        overrides = [*remedies.closer_look(facts), *overrides]
    if reasons := Counter(case.reason for case in facts.diagnosis.cases if case.missed and case.label == label):
        ((reason, count),) = reasons.most_common(1)
        evidence += f" Of its {reasons.total():,} misses, {count:,} are “{reason}”."
    if len(lags) > 1:
        evidence += f" Also weak: {listing([f'{lag.name} ({lag.ap:.3f})' for lag in lags[1:]], most=6)}."
    overrides = overrides or remedies.larger_input(facts)
    return Finding("Some classes lag far behind", evidence, overrides, sum(lag.stake for lag in lags))


def small_objects(facts: Facts) -> Finding | None:
    if not facts.diagnosis:
        return None
    scores, predicted = facts.diagnosis.scores.summary, facts.diagnosis.predicted
    is_small = predicted.truths.area[predicted.required] < SMALL_AREA
    larger = "large" if scores["ap_large"] is not None else "medium"
    small_ap, larger_ap = scores["ap_small"] or 0, scores[f"ap_{larger}"] or 0
    if is_small.sum() < 2 * ENOUGH_OBJECTS or small_ap >= 0.4 * larger_ap or larger_ap - small_ap < 0.05:
        return None
    evidence = (
        f"ap_small is {small_ap:.3f}, against {larger_ap:.3f} for {larger} objects. "
        f"{is_small.mean():.0%} of the objects are small: under 32x32 pixels of their image."
    )
    stake = float(is_small.mean()) * (larger_ap - small_ap)
    return Finding("Small objects are found far less well", evidence, remedies.closer_look(facts), stake)


def loose_boxes(facts: Facts) -> Finding | None:
    if not facts.diagnosis:
        return None
    ap, ap50, ap75 = _headline(facts.diagnosis)
    if not (_looseness_costs_most(facts.diagnosis) or (ap50 >= 0.3 and ap75 < 0.3 * ap50)):
        return None
    evidence = (
        f"ap50 is {ap50:.3f} but ap75 only {ap75:.3f}: objects are found, and their boxes fit roughly. "
        "Labels that are drawn loosely have the same effect."
    )
    return Finding("The boxes are loose", evidence, _tighter_boxes(facts), TIGHT * ap50 - ap)


def largest_loss(facts: Facts) -> Finding | None:
    """Whatever the other rules say, a weak run is told its costliest mistake. That may be `loose_boxes`."""
    if not facts.diagnosis:
        return None
    (ap, ap50, _), (kind, stake) = _headline(facts.diagnosis), _costliest(facts.diagnosis)
    if ap >= WEAK_AP or _looseness_costs_most(facts.diagnosis):
        return None
    if ap50 < 0.02:  # among so many mistakes, putting one kind right gains nothing
        evidence = f"ap50 is {ap50:.3f} after {facts.steps:,} steps. Check that the boxes fit in augmented.jpg."
        overrides = [*_more_learning(facts), *remedies.scaled(facts, "optimizer.lr", 0.3)]
        return Finding("The model has learnt next to nothing", evidence, overrides, stake=1)

    evidence = f"Putting these right would raise ap50 from {ap50:.3f} by {facts.diagnosis.lost[kind]:.3f}."
    if kind == Kind.BACKGROUND:
        evidence += " Look at the false positives below: they may be objects that lack a label."
    if remedies.lengthening_failed(facts) and facts.twin:
        evidence += f" More epochs gained little: a run of {facts.twin.steps:,} steps had ap {facts.twin.ap:.3f}."
    overrides = {
        Kind.POOR_BOX: _tighter_boxes(facts),
        Kind.DUPLICATE: [*remedies.scaled(facts, "postprocess.iou", 0.8), *_more_learning(facts)],
        Kind.WRONG_CLASS: [*_more_learning(facts), *remedies.scaled(facts, "loss.lambda_cls", 2)],
    }.get(kind, [*_more_learning(facts), *remedies.larger_input(facts)])
    return Finding(LOSSES[kind], evidence, overrides, stake)


def _more_learning(facts: Facts) -> list[str]:
    return [*remedies.longer(facts), *remedies.pretrained(facts)]


def _tighter_boxes(facts: Facts) -> list[str]:
    return [
        *remedies.longer(facts),
        *remedies.modern_loss(facts),
        *remedies.pretrained(facts),
        *remedies.larger_input(facts),
    ]


def _headline(diagnosis: Diagnosis) -> tuple[float, float, float]:
    scores = diagnosis.scores.summary
    return scores["ap"] or 0, scores["ap50"] or 0, scores["ap75"] or 0


def _looseness_costs_most(diagnosis: Diagnosis) -> bool:
    """In a weak run. TIDE's kinds of mistake are all at IoU 0.5, so none of them counts this."""
    ap, ap50, ap75 = _headline(diagnosis)
    return ap < WEAK_AP and ap50 >= 0.3 and ap75 < ap50 / 2 and TIGHT * ap50 - ap > _costliest(diagnosis)[1]


def _costliest(diagnosis: Diagnosis) -> tuple[Kind, float]:
    """The kind of mistake that costs most AP50, and about what that comes to in `ap`."""
    kind = max(Kind, key=diagnosis.lost.__getitem__)
    return kind, TIGHT * diagnosis.lost[kind]


def _lags(facts: Facts, below: float) -> list[Lag]:
    """The classes whose `ap` is under this share of the others' mean, weakest first."""
    rows = (
        {name: row for name, row in facts.diagnosis.scores.per_class.items() if row["boxes"]} if facts.diagnosis else {}
    )
    total, lags = sum(row["ap"] or 0 for row in rows.values()), []
    for name, row in rows.items():
        ap = row["ap"] or 0
        others = (total - ap) / max(1, len(rows) - 1)
        if (row["boxes"] or 0) >= ENOUGH_OBJECTS and ap < below * others and others - ap > remedies.SCORE_CHANGE:
            lags.append(Lag(name, ap, row["ap50"] or 0, others, (others - ap) / len(rows)))
    return sorted(lags, key=lambda lag: lag.ap)
