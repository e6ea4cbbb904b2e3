import pytest

from tests.metrics.cases import COCO_NAMES
from tests.metrics.reference import coco96, voc100
from yolov3.metrics import score


def test_voc_scores_are_those_of_the_devkit_port(shared):
    summary = score(voc100(shared)[0]).summary
    assert [summary["voc07_map"], summary["voc_map"]] == pytest.approx([0.818095, 0.827340], abs=1e-5)


def test_coco_scores_are_those_of_pycocotools(shared):
    summary = score(coco96(shared)[0]).summary
    precision = [0.166618, 0.338325, 0.148253, 0.044592, 0.173697, 0.337641]
    recall = [0.169104, 0.228460, 0.235025, 0.065497, 0.250993, 0.408023]
    assert [summary[name] for name in COCO_NAMES] == pytest.approx(precision + recall, abs=1e-5)
