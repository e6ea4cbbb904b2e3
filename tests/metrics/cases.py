"""Evaluations to test with, and the same data as pycocotools wants it."""

import contextlib
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yolov3.metrics import Evaluation
from yolov3.structures import Prediction, Truth

COCO_NAMES = [
    *("ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"),
    *("ar1", "ar10", "ar100", "ar_small", "ar_medium", "ar_large"),
]


def truth(xyxy, labels, difficult=False, crowd=False, area=None):
    xyxy = np.array(xyxy, np.float32).reshape(-1, 4)
    area = (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1) if area is None else area
    flags = (np.broadcast_to(flag, len(xyxy)).astype(bool) for flag in (difficult, crowd))
    return Truth(xyxy, np.array(labels, np.int64), *flags, np.array(area, np.float64))


def found(xyxy, scores, labels):
    return Prediction(np.array(xyxy, np.float32).reshape(-1, 4), np.array(scores, np.float32), np.array(labels, int))


def one_image(prediction, labelled, names=("a", "b")):
    return Evaluation.of(names, [0], [prediction], [labelled])


def random_images(seed, images=30, classes=4, crowd=0.1, difficult=0.0, ties=True, noise=0.12):
    """Class names, indices, predictions and truths. A seed's truths do not depend on `noise`.

    Some images have no truths or no predictions. With `ties`, scores repeat and corners are whole pixels.
    """
    rng = np.random.RandomState(seed)  # this generator's stream never changes, so answers can be recorded

    def boxes(count):
        corner = rng.uniform(0, 200, (count, 2))
        return np.hstack([corner, corner + np.exp(rng.uniform(2, 5.2, (count, 1))) * rng.uniform(0.7, 1.4, (count, 2))])

    predictions, truths = [], []
    for _ in range(images):
        count = rng.randint(0, 8)
        xyxy, labels = boxes(count).round(0 if ties else 2), rng.randint(0, classes, count)
        sides = xyxy[:, 2:] - xyxy[:, :2]
        area = sides.prod(axis=1) * rng.uniform(0.4, 1, count)
        truths.append(truth(xyxy, labels, rng.rand(count) < difficult, rng.rand(count) < crowd, area))

        source, strays = np.repeat(np.arange(count), rng.randint(0, 4, count)), rng.randint(0, 6)
        near = xyxy[source] + rng.normal(0, noise, (len(source), 4)).clip(-0.4, 0.4) * np.tile(sides[source], 2)
        guesses = np.where(rng.rand(len(source)) < 0.8, labels[source], rng.randint(0, classes, len(source)))
        guessed = np.vstack([near, boxes(strays)]).round(0 if ties else 2)
        scores = np.r_[rng.uniform(0.2, 1, len(source)), rng.uniform(0.05, 0.7, strays)].round(1 if ties else 7)
        order = np.argsort(-scores, kind="stable")[: 0 if rng.rand() < 0.1 else None]
        predictions.append(found(guessed[order], scores[order], np.r_[guesses, rng.randint(0, classes, strays)][order]))
    return [f"class {label}" for label in range(classes)], list(range(images)), predictions, truths


def random_evaluation(seed, **options):
    return Evaluation.of(*random_images(seed, **options))


def xywh(xyxy):
    left, top, right, bottom = xyxy.tolist()
    return [left, top, right - left, bottom - top]


def coco_documents(evaluation):
    """The annotations and the results, as COCO's JSON files hold them."""
    annotations = [
        {"id": number, "image_id": int(row), "category_id": int(label), "bbox": xywh(xyxy)}
        | {"area": float(area), "iscrowd": int(crowd)}
        for number, (row, xyxy, label, _, crowd, area) in enumerate(
            zip(evaluation.truth_rows, *evaluation.truths, strict=True), 1
        )
    ]
    results = [
        {"image_id": int(row), "category_id": int(label), "bbox": xywh(xyxy), "score": float(score)}
        for row, xyxy, score, label in zip(evaluation.prediction_rows, *evaluation.predictions, strict=True)
    ]
    images = [{"id": row} for row in range(len(evaluation.indices))]
    categories = [{"id": label, "name": name} for label, name in enumerate(evaluation.class_names)]
    return {"info": {}, "images": images, "categories": categories, "annotations": annotations}, results


def run_pycocotools(document, results):
    with contextlib.redirect_stdout(io.StringIO()):
        labelled = COCO()
        labelled.dataset = document
        labelled.createIndex()
        evaluator = COCOeval(labelled, labelled.loadRes(results), "bbox")
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
    return evaluator
