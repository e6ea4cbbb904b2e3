import numpy as np
import pytest

from tests.metrics.cases import found, one_image, random_evaluation, truth
from yolov3.analysis.bootstrap import RECALLS, draw_images, resampled_scores
from yolov3.analysis.gallery import ALL_CLASSES, OVERALL, worst_cases
from yolov3.analysis.matching import coco_matches
from yolov3.analysis.mistakes import Kind, find_mistakes, lost_precision
from yolov3.analysis.threshold import best_threshold, confusion_matrix
from yolov3.metrics import score

# By seed, from tidecv 1.0.1 with crowds as ignore regions: AP lost and counts, for Cls, Loc, Both, Dupe, Bkg and Miss.
# They are recorded because that package installs opencv-python over opencv-python-headless.
TIDE = {
    0: ([0.02684485, 0.17094537, 0.02159619, 0.01426239, 0.02398679, 0.1290615], [26, 121, 56, 69, 190, 97]),
    1: ([0.06723431, 0.16098312, 0.0141471, 0.01559524, 0.02067705, 0.11480933], [45, 110, 39, 65, 172, 77]),
    2: ([0.05298137, 0.11152306, 0.00788527, 0.01569879, 0.01548799, 0.1694586], [33, 90, 33, 58, 155, 104]),
}


@pytest.mark.parametrize("seed", TIDE)
def test_the_breakdown_is_that_of_the_tide_package(seed):
    evaluation = random_evaluation(seed, images=80, classes=3, ties=False, noise=0.2)
    (matches,) = coco_matches(evaluation)
    mistakes, (lost, counts) = find_mistakes(evaluation, matches), TIDE[seed]
    assert list(lost_precision(evaluation, matches, mistakes).values()) == pytest.approx(lost, abs=1e-7)
    assert [*np.bincount(mistakes.kind[~matches.hit]), mistakes.missed.sum()] == counts


def test_a_model_that_predicts_nothing_loses_everything_to_misses():
    evaluation = one_image(found([], [], []), truth([[0, 0, 9, 9]], [0]))
    (matches,) = coco_matches(evaluation)
    lost = lost_precision(evaluation, matches, find_mistakes(evaluation, matches))
    assert lost == {kind: float(kind == Kind.MISSED) for kind in Kind}


def square(place, side=50):
    return [100 * place, 0, 100 * place + side, side]


def test_threshold_confusion_and_worst_cases_of_a_worked_example():
    labelled = truth([square(0), square(1), square(2), square(3, 80), square(4, 60), square(5)], [0, 0, 1, 1, 0, 0])
    guesses = [(0, 0.9, 0), (1, 0.85, 1), (9, 0.8, 0), (0, 0.75, 0), (2, 0.7, 1), (5, 0.605, 0)]
    guesses += [(8, 0.395, 1)] * 8 + [(4, 0.1, 0), (1, 0.05, 0)]
    places, scores, labels = zip(*guesses, strict=True)
    evaluation = one_image(found([square(place) for place in places], scores, labels), labelled, ("cat", "dog"))
    (matches,) = coco_matches(evaluation)
    threshold = best_threshold(evaluation, matches)

    assert threshold.conf == 0.5  # midway between 0.395 and 0.605
    assert [curve[threshold.best] for curve in (threshold.precision, threshold.recall, threshold.f1)] == [0.5] * 3
    assert confusion_matrix(evaluation, matches, threshold).tolist() == [[2, 1, 1], [0, 1, 1], [2, 0, 0]]
    cases = worst_cases(evaluation, matches, find_mistakes(evaluation, matches), threshold)
    assert [(case.missed, case.label, case.why) for case in cases] == [
        (False, 1, "0.85 · Wrong class, labelled cat"),
        (False, 0, "0.80 · Background"),
        (False, 0, "0.75 · Duplicate"),
        (True, 1, "Not detected"),
        (True, 0, "0.10 · Below the threshold"),
        (True, 0, "0.85 · Taken for dog"),
    ]


@pytest.mark.parametrize("classes", [50, 200])
def test_the_gallery_is_bounded_and_shared_between_classes(classes):
    evaluation = random_evaluation(0, images=400, classes=classes)
    (matches,) = coco_matches(evaluation)
    cases = worst_cases(evaluation, matches, find_mistakes(evaluation, matches), best_threshold(evaluation, matches))
    for missed in False, True:
        labels = [case.label for case in cases if case.missed == missed]
        assert len(labels) <= OVERALL + ALL_CLASSES
        assert len(set(labels)) == min(classes, ALL_CLASSES)


@pytest.mark.parametrize("metric", RECALLS)
def test_a_bootstrap_draw_scores_as_the_set_with_those_images_repeated(metric):
    evaluation = random_evaluation(5, images=12, classes=9, difficult=0.15, ties=False)
    copies = draw_images(12)[:60]
    assert (copies.sum(axis=1) == 12).all()
    expected = [score(evaluation.take(np.repeat(np.arange(12), draw))).summary[metric] for draw in copies[::6]]
    assert resampled_scores(evaluation, metric, copies)[::6] == pytest.approx(expected)


def test_matching_obeys_the_limit_of_a_hundred():
    prediction = found([square(1)] * 100 + [square(0)] * 2, np.linspace(1, 0.1, 102), [0] * 101 + [1])
    (matches,) = coco_matches(one_image(prediction, truth([square(0)] * 2, [0, 1])))
    assert (np.flatnonzero(matches.ignored).tolist(), np.flatnonzero(matches.hit).tolist()) == ([100], [101])
