"""Predictions in the files that the COCO and VOC evaluation servers take."""

import json
from pathlib import Path

import numpy as np

from yolov3.data.labels import LabelSet
from yolov3.inference.output_paths import file_names
from yolov3.metrics import Evaluation
from yolov3.storage.files import replacing


def write_coco_results(evaluation: Evaluation, labels: LabelSet, path: Path) -> None:
    """A list of x, y, width, height boxes under the data's own image and category ids."""
    xyxy, scores, classes = evaluation.predictions
    xywh = np.concatenate([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]], axis=1).astype(float).round(3)
    rows = zip(_image_ids(evaluation, labels), classes, xywh.tolist(), scores.tolist(), strict=True)
    results = [
        {"image_id": image, "category_id": labels.category_ids[label], "bbox": box, "score": round(score, 7)}
        for image, label, box, score in rows
    ]
    with replacing(path) as partial:
        partial.write_text(json.dumps(results), encoding="utf-8")


def write_voc_results(evaluation: Evaluation, labels: LabelSet, folder: Path) -> None:
    """A file a class, with lines of image, score and corners. VOC's pixels count from 1 and include both ends."""
    xyxy, scores, classes = evaluation.predictions
    images, corners = _image_ids(evaluation, labels), xyxy + np.array([1, 1, 0, 0])
    for label, stem in enumerate(file_names([f"comp4_det_{labels.name}_{name}" for name in labels.class_names])):
        lines = [
            f"{images[row]} {scores[row]:.7f} {' '.join(f'{side:.3f}' for side in corners[row])}\n"
            for row in np.flatnonzero(classes == label)
        ]
        with replacing(folder / f"{stem}.txt") as partial:
            partial.write_text("".join(lines), encoding="utf-8")


def _image_ids(evaluation: Evaluation, labels: LabelSet) -> list[int | str]:
    return list(labels.image_ids[evaluation.indices[evaluation.prediction_rows]].tolist())
