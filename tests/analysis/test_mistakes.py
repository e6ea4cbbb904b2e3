import numpy as np
import pytest

from tests.metrics.cases import found, one_image, random_evaluation, truth
from yolov3.analysis.bootstrap import RECALLS, draw_images, resampled_scores
from yolov3.analysis.cases import list_cases
from yolov3.analysis.diagnosis import diagnose
from yolov3.analysis.gallery import ALL_CLASSES, OVERALL, worst_cases
from yolov3.analysis.matching import coco_matches
from yolov3.analysis.mistakes import Kind, find_mistakes, lost_precision
from yolov3.analysis.threshold import best_threshold, confusion_matrix
from yolov3.metrics import score
from yolov3.spec import Postprocessing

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
    cases = list_cases(evaluation, matches, find_mistakes(evaluation, matches), threshold)
    assert [(case.missed, case.label, case.prediction, case.reason) for case in cases] == [
        (False, 1, 1, "Wrong class, labelled cat"),
        (False, 0, 2, "Background"),
        (False, 0, 3, "Duplicate"),
        (True, 1, -1, "Not detected"),
        (True, 0, 14, "Below the threshold"),
        (True, 0, 1, "Taken for dog"),
    ]


@pytest.mark.parametrize("classes", [50, 200])
def test_the_gallery_is_bounded_and_shared_between_classes(classes):
    evaluation = random_evaluation(0, images=400, classes=classes)
    cases = worst_cases(diagnose(evaluation, Postprocessing()).cases)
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


def test_in_crowded_images_the_mistakes_agree_with_the_scores():
    squares = [square(place) for place in range(250)]
    crowded = one_image(found(squares, np.linspace(1, 0.5, 250), [0] * 250), truth(squares, [0] * 250))
    diagnosis = diagnose(crowded, Postprocessing())
    assert (diagnosis.scores.summary["ap"], max(diagnosis.lost.values()), diagnosis.cases) == (1, 0, [])


def test_every_box_that_predict_shows_counts_towards_its_precision():
    """COCO's protocol stops at 100, but the user gets the other 50 wrong boxes too."""
    squares = [square(place) for place in range(150)]
    evaluation = one_image(found(squares, [0.9] * 150, [0] * 150), truth(squares[:30], [0] * 30))
    threshold = diagnose(evaluation, Postprocessing()).threshold
    assert threshold.precision[threshold.best] == 30 / 150


@pytest.mark.parametrize("conf", [0.001, 0.6, 0.605, 0.995])
def test_no_threshold_is_offered_below_the_one_that_was_scored_with(conf):
    threshold = diagnose(
        one_image(found([square(0)], [0.999], [0]), truth([square(0)], [0])), Postprocessing(conf=conf)
    ).threshold
    assert threshold.conf >= threshold.tried[0] == conf
