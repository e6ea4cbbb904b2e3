"""The page that a run and an evaluation share: scores, mistakes, classes, threshold and gallery."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from yolov3.analysis.cases import write_cases
from yolov3.analysis.charts import MAX_LINES, Cell, Chart, HeatMap, line_chart
from yolov3.analysis.diagnosis import Diagnosis
from yolov3.analysis.gallery import OVERALL, make_cards, pictures_in, worst_cases
from yolov3.analysis.mistakes import DESCRIPTIONS, Kind
from yolov3.analysis.pages import write_page
from yolov3.analysis.scored_images import ScoredImages
from yolov3.console import say
from yolov3.metrics import Scores
from yolov3.metrics.evaluation import COCO_LIMIT
from yolov3.metrics.precision import COCO_RECALLS
from yolov3.storage.files import PARTIAL

MATRIX_CLASSES = 20


def write_diagnosis_page(
    path: Path, template: str, diagnosis: Diagnosis | None, images: ScoredImages | None, **context: Any
) -> Path:
    """Also writes the list of mistakes beside the page. A page whose pictures cannot be made again is kept."""
    if not (diagnosis and images):
        return write_page(path, template, analysis=None, **context)
    predicted, threshold, lost = diagnosis.predicted, diagnosis.threshold, diagnosis.lost
    stem = path.stem.removeprefix(PARTIAL)
    list_name = "mistakes.csv" if stem == "report" else f"{stem}-mistakes.csv"
    listed = write_cases(predicted, diagnosis.cases, images.names, path.with_name(list_name))

    earlier, worst = pictures_in(path), worst_cases(diagnosis.cases)
    cards = make_cards(predicted, worst, images, dict(earlier))
    if left_out := len(worst) - len(cards):
        say(f"{left_out} of {len(worst)} pictures cannot be made: their images have moved or changed.", "yellow")
        if len(earlier) > len(cards):
            say(f"{path} still has its pictures, so it is kept as it is. Remove it to get a page without them.")
            return path

    curves = {"F1": threshold.f1, "precision": threshold.precision, "recall": threshold.recall}
    by_threshold = {name: (threshold.tried, values) for name, values in curves.items()}
    kinds = sorted(Kind, key=lambda kind: -lost[kind])
    analysis = {
        "names": predicted.class_names,
        "images": len(predicted.indices),
        "boxes": int(predicted.required.sum()),
        "scores": diagnosis.scores,
        "raised_limit": diagnosis.coco_limit if diagnosis.coco_limit != COCO_LIMIT else None,
        "precision_chart": _precision_chart(diagnosis.scores),
        "mistakes": [(lost[kind], *DESCRIPTIONS[kind], diagnosis.counts[kind]) for kind in kinds],
        "threshold": threshold,
        "threshold_chart": line_chart("By confidence threshold", "threshold", by_threshold, unit_square=True),
        "confusion": _confusion_map(diagnosis.confusion, predicted.class_names),
        "totals": {
            sort: Counter(case.label for case in diagnosis.cases if case.missed == sort) for sort in (False, True)
        },
        "filter": sorted(
            {case.label for case in diagnosis.cases}, key=lambda label: predicted.class_names[label].casefold()
        ),
        "list_name": listed.name,
        "cards": cards,
        "cards_at_first": OVERALL,
        "cards_left_out": left_out,
    }
    return write_page(path, template, analysis=analysis, **context)


def _precision_chart(scores: Scores) -> Chart | None:
    commonest = sorted(scores.pr_curves, key=lambda name: -(scores.per_class[name]["boxes"] or 0))[:MAX_LINES]
    which = "" if len(commonest) == len(scores.pr_curves) else f", {len(commonest)} main classes"
    series = {name: (COCO_RECALLS, np.array(scores.pr_curves[name])) for name in commonest}
    return line_chart(f"Precision at IoU 0.5{which}", "recall", series, unit_square=True)


def _confusion_map(matrix: np.ndarray, class_names: tuple[str, ...]) -> HeatMap:
    """Of many classes, those most often mixed up. A cell is shaded by its share of its whole row."""
    either_way = (matrix + matrix.T)[:-1]
    involved, confused = either_way.sum(axis=1), either_way[:, :-1].sum(axis=1) - either_way.diagonal()
    shown = [*sorted(label for label in np.lexsort((-involved, -confused))[:MATRIX_CLASSES] if involved[label]), -1]
    shares = matrix / matrix.sum(axis=1, keepdims=True).clip(min=1)
    names = [(*class_names, "background")[label] for label in shown]
    cells = [[Cell(str(matrix[i, j] or ""), shares[i, j], bad=i != j) for j in shown] for i in shown]
    return HeatMap("labelled", "predicted", names, names, cells)
