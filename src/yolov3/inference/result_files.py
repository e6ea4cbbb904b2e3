"""The files that `eval` writes: predictions as the COCO and VOC evaluation servers take them, and the report."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from yolov3.console import say
from yolov3.data.labels import LabelSet
from yolov3.errors import UserError
from yolov3.inference.output_paths import file_names
from yolov3.metrics import Evaluation
from yolov3.storage.outputs import Output, Outputs


class ResultFiles:
    """Made before the scoring starts, so that a path that may not be written is refused at once.

    `model` starts with the model's own file, and `data` holds the folders of the data set.
    """

    def __init__(
        self,
        labels: LabelSet,
        model: Sequence[Path],
        data: Sequence[Path],
        coco: Path | None,
        voc: Path | None,
        report: Path | None,
    ) -> None:
        self.labels, self.voc_folder = labels, voc
        self.coco, self.report = (Output(path, named=True) if path else None for path in (coco, report))
        stems = file_names(f"comp4_det_{labels.name}_{name}" for name in labels.class_names)
        self.voc = [Output(voc / f"{stem}.txt", (model[0], *data)) for stem in stems] if voc else []
        files = [*filter(None, (self.coco, self.report)), *self.voc]
        if len({file.path.resolve() for file in files}) < len(files):
            raise UserError("Two of the results would be written to one file. Give each a name of its own.")
        images = (Path(os.fsdecode(path)) for path in labels.paths) if files else ()  # they may lie anywhere
        self.outputs = Outputs([*model, *data, *images], "name")
        for file in files:
            self.outputs.check(file)

    def write(self, evaluation: Evaluation, write_report: Callable[[Path], object]) -> None:
        if self.coco:
            self._write_text(self.coco, coco_results(evaluation, self.labels))
        for label, file in enumerate(self.voc):
            self._write_text(file, voc_results(evaluation, self.labels, label))
        if self.report:
            with self.outputs.writing(self.report) as partial:
                write_report(partial)
        for path in filter(None, (self.coco and self.coco.path, self.voc_folder, self.report and self.report.path)):
            say(f"Wrote {path}")

    def _write_text(self, file: Output, text: str) -> None:
        with self.outputs.writing(file) as partial:
            partial.write_text(text, encoding="utf-8", errors="replace")


def coco_results(evaluation: Evaluation, labels: LabelSet) -> str:
    """A list of x, y, width, height boxes under the data's own image and category ids."""
    xyxy, scores, classes = evaluation.predictions
    xywh = np.concatenate([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]], axis=1).astype(float).round(3)
    rows = zip(_image_ids(evaluation, labels).tolist(), classes, xywh.tolist(), scores.tolist(), strict=True)
    results = [
        {"image_id": image, "category_id": labels.category_ids[label], "bbox": box, "score": round(score, 7)}
        for image, label, box, score in rows
    ]
    return json.dumps(results)


def voc_results(evaluation: Evaluation, labels: LabelSet, label: int) -> str:
    """One class's lines of image, score and corners. VOC's pixels count from 1 and include both ends."""
    of_class = evaluation.predictions.labels == label
    xyxy, scores, _ = evaluation.predictions.take(of_class)
    rows = zip(_image_ids(evaluation, labels)[of_class], scores, xyxy + np.array([1, 1, 0, 0]), strict=True)
    return "".join(f"{image} {score:.7f} {' '.join(f'{side:.3f}' for side in box)}\n" for image, score, box in rows)


def _image_ids(evaluation: Evaluation, labels: LabelSet) -> np.ndarray:
    return labels.image_ids[evaluation.indices[evaluation.prediction_rows]]
