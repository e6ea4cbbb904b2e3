"""The report of a training run, or of one model on one data set."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np

from yolov3.analysis.charts import MAX_LINES, Cell, Chart, HeatMap, line_chart
from yolov3.analysis.findings import Facts, findings
from yolov3.analysis.gallery import OVERALL, ImageSource, make_cards, worst_cases
from yolov3.analysis.history import Curve, read_history
from yolov3.analysis.matching import coco_matches
from yolov3.analysis.mistakes import DESCRIPTIONS, Kind, find_mistakes, lost_precision
from yolov3.analysis.pages import write_page
from yolov3.analysis.threshold import THRESHOLDS, best_threshold, confusion_matrix
from yolov3.data.labels import LabelSet
from yolov3.metrics import Evaluation, Scores, score
from yolov3.metrics.precision import COCO_RECALLS
from yolov3.runs import RunFolder

MATRIX_CLASSES = 20

# Each chart's title and the columns of metrics.csv that it draws.
LOSS_CHARTS = {
    "Loss": ["train/loss", "val/loss"],
    "Loss terms": [f"loss/{term}" for term in ("xy", "wh", "iou", "obj", "noobj", "cls")],
}
OTHER_CHARTS = {
    "Slots per image": [f"assignment/{count}" for count in ("boxes", "positives", "ignored", "unassigned")],
    "Learning rate": ["optim/lr", "optim/backbone_lr"],
    "Images per second": ["speed/images_per_second"],
}


def write_run_report(folder: Path) -> Path:
    """Write report.html from whatever the run has produced so far."""
    run = RunFolder(Path(folder))
    config, history = run.read_config(), read_history(run)
    summary = run.read_summary() if run.summary.is_file() else None
    data = run.read_data() if run.data.is_file() else None
    analysis = None
    if data and run.evaluation.is_file():
        paths, orient = data.val_paths, data.val_orient
        analysis = _analyse(Evaluation.load(run.evaluation), lambda index: (Path(paths[index]), orient[index]))
    details = {
        "resume": shlex.quote(f"resume={run.path.absolute()}"),
        "config": run.config.read_text(encoding="utf-8"),
        "summary": summary,
        "data": data,
        "findings": findings(Facts(config, data, history, summary is not None)) if data else None,
        "charts": _training_charts(history),
    }
    return write_page(run.report, "run.html", title=run.path.resolve().name, run=details, analysis=analysis)


def write_evaluation_report(evaluation: Evaluation, labels: LabelSet, path: Path, title: str) -> Path:
    """The same report without the parts that come from training."""
    analysis = _analyse(evaluation, lambda index: (labels.path(index), bool(labels.orient[index])))
    return write_page(Path(path), "run.html", title=title, run=None, analysis=analysis)


def _analyse(evaluation: Evaluation, source: ImageSource) -> dict[str, Any] | None:
    if not evaluation.required.any():
        return None
    scores, (matches,) = score(evaluation), coco_matches(evaluation)
    mistakes, threshold = find_mistakes(evaluation, matches), best_threshold(evaluation, matches)
    counts = np.bincount(mistakes.kind[matches.false & threshold.kept], minlength=len(Kind))
    counts[Kind.MISSED] = mistakes.missed.sum()
    lost = lost_precision(evaluation, matches, mistakes)
    cases = worst_cases(evaluation, matches, mistakes, threshold)
    curves = {"F1": threshold.f1, "precision": threshold.precision, "recall": threshold.recall}
    by_threshold = {name: (THRESHOLDS, values) for name, values in curves.items()}
    return {
        "names": evaluation.class_names,
        "images": len(evaluation.indices),
        "boxes": int(evaluation.required.sum()),
        "scores": scores,
        "precision_chart": _precision_chart(scores),
        "mistakes": [(lost[kind], *DESCRIPTIONS[kind], counts[kind]) for kind in sorted(Kind, key=lambda k: -lost[k])],
        "threshold": threshold,
        "threshold_chart": line_chart("By confidence threshold", "threshold", by_threshold, unit_square=True),
        "confusion": _confusion_map(confusion_matrix(evaluation, matches, threshold), evaluation.class_names),
        "cases": cases,
        "cards_at_first": OVERALL,
        "cards": make_cards(evaluation, cases, source),
    }


def _training_charts(history: dict[str, Curve]) -> list[Chart]:
    scores = {name: history.get(f"val/{name}") for name in ("ap", "ap50", "ap75")}
    charts = [line_chart("Scores", "epoch", {name: (c.epochs, c.values) for name, c in scores.items() if c})]
    for title, columns in (LOSS_CHARTS | OTHER_CHARTS).items():
        series = {name: (history[name].steps, history[name].values) for name in columns if name in history}
        charts.append(line_chart(title, "step", series, log=title in LOSS_CHARTS))
    return [chart for chart in charts if chart]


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
