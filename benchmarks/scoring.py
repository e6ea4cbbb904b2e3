"""COCO scoring of 5,000 images x 100 detections: `python benchmarks/scoring.py`.

Ours runs from the metric's state to its result, which includes the VOC scores. pycocotools runs from lists of
dictionaries that are built beforehand. Both sides must agree.
"""

import argparse
import contextlib
import io
import statistics
import time

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yolov3.metrics import DetectionScores, Evaluation
from yolov3.ranks import usable_cores
from yolov3.structures import Prediction, Truth

CLASSES, DETECTIONS = 80, 100
CLASS_SHARES = 1 / np.arange(1, CLASSES + 1) / (1 / np.arange(1, CLASSES + 1)).sum()  # long-tailed, as in COCO


def scene(rng: np.random.Generator) -> tuple[Prediction, Truth]:
    """About seven objects; a third of the detections lie near one, and the rest are clutter with lower scores."""

    def boxes(count: int) -> np.ndarray:
        corner = rng.uniform(0, 400, (count, 2))
        return np.hstack([corner, corner + np.exp(rng.uniform(2, 5.5, (count, 1))) * rng.uniform(0.6, 1.6, (count, 2))])

    count, near = rng.geometric(1 / 7.3), DETECTIONS // 3
    xyxy, labels = boxes(count).astype(np.float32), rng.choice(CLASSES, count, p=CLASS_SHARES)
    sides = xyxy[:, 2:] - xyxy[:, :2]
    truth = Truth(xyxy, labels, np.zeros(count, bool), rng.random(count) < 0.01, sides.prod(axis=1, dtype=float))

    source, error = rng.integers(count, size=near), rng.uniform(0.02, 0.45, (near, 1))
    found = np.vstack(
        [xyxy[source] + rng.uniform(-error, error, (near, 4)) * np.tile(sides[source], 2), boxes(DETECTIONS - near)]
    )
    guesses = np.r_[labels[source], rng.choice(CLASSES, DETECTIONS - near, p=CLASS_SHARES)]
    scores = np.r_[(1 - 2 * error[:, 0]) * rng.random(near), rng.random(DETECTIONS - near) ** 4 / 2]
    order = np.argsort(-scores)
    return Prediction(found[order].astype(np.float32), scores[order].astype(np.float32), guesses[order]), truth


def time_pycocotools(evaluation: Evaluation) -> tuple[float, np.ndarray]:
    def records(rows: np.ndarray, xyxy: np.ndarray, labels: np.ndarray, **more: np.ndarray) -> list[dict]:
        xywh = np.hstack([xyxy[:, :2], xyxy[:, 2:].astype(float) - xyxy[:, :2]])
        columns = {"id": np.arange(len(rows)) + 1, "image_id": rows, "category_id": labels, "bbox": xywh, **more}
        return [
            dict(zip(columns, row, strict=True)) for row in zip(*(c.tolist() for c in columns.values()), strict=True)
        ]

    found, truths = evaluation.predictions, evaluation.truths
    results = records(evaluation.prediction_rows, found.xyxy, found.labels, score=found.scores)
    labelled = COCO()
    labelled.dataset = {
        "info": {},
        "images": [{"id": row} for row in range(len(evaluation.indices))],
        "categories": [{"id": label} for label in range(CLASSES)],
        "annotations": records(
            evaluation.truth_rows, truths.xyxy, truths.labels, area=truths.area, iscrowd=truths.crowd
        ),
    }
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        labelled.createIndex()
        evaluator = COCOeval(labelled, labelled.loadRes(results), "bbox")
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
    return time.perf_counter() - start, evaluator.stats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000)
    images = parser.parse_args().images

    rng, metric = np.random.default_rng(0), DetectionScores([f"class {label}" for label in range(CLASSES)])
    for start in range(0, images, 8):
        indices = list(range(start, min(start + 8, images)))
        metric.update(indices, *map(list, zip(*(scene(rng) for _ in indices), strict=True)))
    times = []
    for _ in range(5):
        began = time.perf_counter()
        scores = metric.compute()
        times.append(time.perf_counter() - began)
    ours, (theirs, expected) = statistics.median(times), time_pycocotools(metric.evaluation())

    np.testing.assert_allclose([value.item() for value in scores.values()][:12], expected, atol=1e-9)
    print(f"{images} images x {DETECTIONS} detections on {usable_cores()} cores; both give ap {scores['ap']:.6f}")
    print(f"pycocotools {theirs:7.2f} s\nyolov3      {ours:7.2f} s (median of {len(times)})  {theirs / ours:.0f}x")


if __name__ == "__main__":
    main()
