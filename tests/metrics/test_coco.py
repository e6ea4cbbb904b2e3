from dataclasses import replace

import numpy as np
import pytest

from tests.metrics.cases import COCO_NAMES, coco_documents, found, one_image, random_evaluation, run_pycocotools, truth
from yolov3.metrics import Evaluation, score

BOX, ELSEWHERE = [0, 0, 100, 100], [200, 200, 300, 300]


@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_pycocotools(seed):
    evaluation = random_evaluation(seed, images=(3, 30)[seed % 2], classes=(1, 4, 9)[seed % 3], ties=seed < 8)
    expected, scores = run_pycocotools(*coco_documents(evaluation)), score(evaluation)

    for name, value in zip(COCO_NAMES, expected.stats, strict=True):
        assert scores.summary[name] == (None if value == -1 else pytest.approx(value, abs=1e-9)), name
    for label, name in enumerate(evaluation.class_names):
        precision = expected.eval["precision"][:, :, label, 0, -1]
        if precision[0, 0] == -1:
            assert scores.per_class[name] == {"ap": None, "ap50": None, "voc07_ap": None, "voc_ap": None, "boxes": 0}
            assert name not in scores.pr_curves
        else:
            assert scores.per_class[name]["ap"] == pytest.approx(precision.mean())
            assert scores.per_class[name]["ap50"] == pytest.approx(precision[0].mean())
            assert scores.pr_curves[name] == pytest.approx(precision[0])


def test_coco_counts_a_hundred_predictions_per_image_and_class_and_voc_all():
    labelled = truth([BOX], [0])
    for clutter_label, expected in (0, 0), (1, 1):
        prediction = found([ELSEWHERE] * 100 + [BOX], np.linspace(1, 0.1, 101), [clutter_label] * 100 + [0])
        summary = score(one_image(prediction, labelled)).summary
        assert summary["ar100"] == expected
        assert summary["voc_map"] == pytest.approx(expected or 1 / 101)


@pytest.mark.parametrize(
    ("first_boxes", "ap"), [([], 1), ([ELSEWHERE], 1), ([[210, 210, 220, 220]], 0.5), ([ELSEWHERE] * 2, 0.5)]
)
def test_a_difficult_object_need_not_be_found_and_excuses_one_box_that_fits_it(first_boxes, ap):
    labelled = truth([BOX, ELSEWHERE], [0, 0], difficult=[False, True])
    count = len(first_boxes) + 1
    scores = score(one_image(found([*first_boxes, BOX], np.linspace(0.9, 0.5, count), [0] * count), labelled))
    assert scores.summary["ap"] == pytest.approx(ap)
    assert scores.per_class["a"]["boxes"] == 1


def test_no_predictions_score_zero_and_no_truths_are_undefined(capfd):
    nothing = found([], [], [])
    summary = score(one_image(nothing, truth([BOX], [0]))).summary
    undefined = {"ap_small", "ap_medium", "ar_small", "ar_medium"}
    assert summary == {name: None if name in undefined else 0 for name in [*COCO_NAMES, "voc07_map", "voc_map"]}
    for evaluation in one_image(found([BOX], [1], [0]), truth([], [])), Evaluation.of(["a"], [], [], []):
        assert set(score(evaluation).summary.values()) == {None}
    assert capfd.readouterr() == ("", "")


def crowded(objects):
    """One image of objects in rows, each found exactly."""
    corners = np.array([[20 * (n % 30), 20 * (n // 30)] for n in range(objects)])
    xyxy = np.hstack([corners, corners + 15])
    return one_image(found(xyxy, np.linspace(1, 0.5, objects), [0] * objects), truth(xyxy, [0] * objects))


def test_the_limit_follows_data_that_outnumbers_it(tmp_path):
    assert crowded(100).coco_limit == 100
    evaluation = crowded(300)
    summary = score(evaluation).summary
    assert [summary[key] for key in ("ap", "ap50", "ar_small", "ar100")] == pytest.approx([1, 1, 1, 1 / 3])
    assert score(replace(evaluation, chosen_limit=100)).summary["ap"] == pytest.approx(34 / 101)
    evaluation.save(tmp_path / "now.npz")
    np.savez(tmp_path / "released.npz", class_names=np.array(evaluation.class_names), **evaluation.arrays())
    assert [Evaluation.load(tmp_path / name).coco_limit for name in ("now.npz", "released.npz")] == [900, 100]
