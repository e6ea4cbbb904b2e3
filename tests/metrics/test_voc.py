import numpy as np
import pytest

from tests.metrics.cases import found, one_image, random_images, truth
from yolov3.metrics import Evaluation, overlaps, score


def iou(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def plain_voc(predictions, truths, label):
    """One class's AP by 11 points and by area, a detection at a time."""
    boxes = sum(int(((each.labels == label) & ~each.difficult).sum()) for each in truths)
    detections = [
        (confidence, image, box.tolist())
        for image, prediction in enumerate(predictions)
        for box, confidence, guess in zip(*prediction, strict=True)
        if guess == label
    ]
    taken, tries, curve = set(), 0, []
    for _, image, box in sorted(detections, key=lambda detection: -detection[0]):
        objects = truths[image]
        fits = {n: iou(box, objects.xyxy[n].tolist()) for n in np.flatnonzero(objects.labels == label)}
        best = max(fits, key=fits.get, default=None)
        if best is not None and fits[best] >= 0.5:
            if objects.difficult[best]:
                continue
            taken.add((image, best))
        tries += 1
        curve.append((len(taken) / boxes, len(taken) / tries))

    def best_precision(recall):
        return max((precision for reached, precision in curve if reached >= recall), default=0)

    area = sum(best_precision(count / boxes) for count in range(1, boxes + 1)) / boxes
    return sum(best_precision(step * 0.1) for step in range(11)) / 11, area


@pytest.mark.parametrize("seed", range(8))
def test_agrees_with_a_plain_loop(seed, monkeypatch):
    monkeypatch.setattr(overlaps, "PAIRS_AT_ONCE", (3, 10_000)[seed % 2])
    names, indices, predictions, truths = random_images(seed, classes=3, crowd=0, difficult=0.2, ties=seed < 6)
    scores = score(Evaluation.of(names, indices, predictions, truths))

    expected = np.array([plain_voc(predictions, truths, label) for label in range(3)])
    per_class = [[scores.per_class[name][key] for key in ("voc07_ap", "voc_ap")] for name in names]
    assert np.array(per_class) == pytest.approx(expected)
    assert [scores.summary["voc07_map"], scores.summary["voc_map"]] == pytest.approx(expected.mean(axis=0))


def test_a_duplicate_gets_no_second_choice_as_it_does_under_coco():
    labelled = truth([[0, 0, 100, 100], [10, 0, 110, 100]], [0, 0])
    summary = score(one_image(found([[0, 0, 100, 100], [1, 0, 101, 100]], [0.9, 0.8], [0, 0]), labelled)).summary
    assert (summary["voc_map"], summary["ap50"]) == pytest.approx((0.5, 1))


def test_an_iou_of_exactly_a_half_passes():
    assert score(one_image(found([[0, 0, 10, 5]], [1], [0]), truth([[0, 0, 10, 10]], [0]))).summary["voc_map"] == 1


@pytest.mark.parametrize(("crowd_label", "expected"), [(0, 1), (1, 1 / 3)])
def test_a_crowd_excuses_strays_of_its_class_and_takes_no_hit_away(crowd_label, expected):
    labelled = truth([[0, 0, 200, 200], [10, 10, 50, 50]], [crowd_label, 0], crowd=[True, False])
    prediction = found([[100, 100, 120, 120], [150, 150, 170, 170], [12, 12, 50, 50]], [0.9, 0.8, 0.7], [0, 0, 0])
    assert score(one_image(prediction, labelled)).summary["voc_map"] == pytest.approx(expected)
