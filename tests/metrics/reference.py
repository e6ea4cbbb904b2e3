"""Evaluations of the detections that Darknet made on real images, with their label sets."""

import json
from collections import defaultdict

from tests.metrics.cases import found
from yolov3.data.source import DataSource, open_split
from yolov3.metrics import Evaluation


def voc100(shared):
    labels, rows = open_split(DataSource(root=str(shared / "data/voc100/VOCdevkit")), "val"), defaultdict(list)
    for line in (shared / "reference/voc100_detections.txt").read_text().splitlines():
        image, name, *numbers = line.split()
        score, left, top, right, bottom = map(float, numbers)
        rows[image].append(([left - 1, top - 1, right, bottom], score, labels.class_names.index(name)))
    return _evaluation(labels, rows), labels


def coco96(shared):
    labels, rows = open_split(DataSource(root=str(shared / "data/coco96")), "val2017"), defaultdict(list)
    for result in json.loads((shared / "reference/coco96_detections.json").read_text()):
        x, y, width, height = result["bbox"]
        label = labels.category_ids.index(result["category_id"])
        rows[result["image_id"]].append(([x, y, x + width, y + height], result["score"], label))
    return _evaluation(labels, rows), labels


def _evaluation(labels, rows):
    ranked = [sorted(rows[image], key=lambda row: -row[1]) for image in labels.image_ids.tolist()]
    predictions = [found(*([row[field] for row in image] for field in range(3))) for image in ranked]
    indices = range(len(labels))
    return Evaluation.of(labels.class_names, indices, predictions, [labels.truth(index) for index in indices])
