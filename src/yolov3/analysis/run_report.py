"""The report of a training run."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from yolov3.analysis.charts import Chart, line_chart
from yolov3.analysis.diagnosis import diagnose
from yolov3.analysis.diagnosis_page import write_diagnosis_page
from yolov3.analysis.findings import Facts, findings
from yolov3.analysis.findings.twins import shorter_twin
from yolov3.analysis.history import Curve, read_history
from yolov3.analysis.kept_test import read_test_scores
from yolov3.analysis.privacy import link, public_override, public_values
from yolov3.analysis.run_data import read_run_data
from yolov3.analysis.scored_images import ScoredImages
from yolov3.metrics import Evaluation
from yolov3.runs import RunFolder, SweepFolder


class Described(NamedTuple):
    """The weights that a page is about."""

    evaluation: Path
    is_best: bool  # whether they are those of best.ckpt, which `predict RUN` loads
    epoch: int | None  # counted from 1


def write_run_report(folder: Path) -> Path:
    """Write report.html and mistakes.csv from whatever the run has produced so far."""
    run = RunFolder(Path(folder))
    config, history = run.read_config(), read_history(run)
    summary = run.read_summary() if run.summary.is_file() else {}
    data = read_run_data(run, config) if run.data.is_file() else None
    described = _described(run, config, history, summary)
    diagnosis, images, found = None, None, None
    if data and described.evaluation.is_file():
        assert data.postprocessing
        diagnosis = diagnose(Evaluation.load(described.evaluation), data.postprocessing)
        root, scored_at = config["data"].get("root", []), described.evaluation.stat().st_mtime
        roots = [root] if isinstance(root, str) else root
        images = ScoredImages(roots, data.val_paths, data.val_orient, data.val_sizes, data.white_level, scored_at)
    if data:
        finished = run.status == "finished" and not summary.get("stopped_by")
        found = findings(Facts(config, data, history, finished, diagnosis, shorter_twin(run, config, summary)))
    return write_diagnosis_page(
        run.report,
        "run.html",
        diagnosis,
        images,
        **_heading(run),
        status=run.status,
        config=yaml.safe_dump(public_values(config), sort_keys=False, allow_unicode=True),
        time_limit=config.get("trainer", {}).get("max_time"),
        summary=public_values(summary),
        data=data,
        described=described,
        test_scores=read_test_scores(run),
        test_page=link(run.report, run.test.report),
        findings=found,
        charts=_training_charts(history),
    )


def _described(run: RunFolder, config: dict[str, Any], history: dict[str, Curve], summary: dict[str, Any]) -> Described:
    """best.ckpt, unless the run kept only its last validation and that was not the best."""
    monitor = config.get("checkpoint", {}).get("monitor", "ap")
    curve = history.get(f"val/{monitor}")
    last = int(curve.epochs[-1]) if curve else None
    best = int(curve.epochs[np.flatnonzero(curve.values == curve.values.max())[-1]]) if curve else None
    best = summary["best/epoch"] + 1 if "best/epoch" in summary else best
    if run.best_evaluation.is_file():
        return Described(run.best_evaluation, True, best)
    return Described(run.evaluation, best == last, last)


def _heading(run: RunFolder) -> dict[str, Any]:
    """A sweep's job is named by its swept values, and leads back to the sweep's page."""
    folder = run.path.resolve()
    sweep = SweepFolder(folder.parent)
    values = sweep.read_plan().jobs.get(folder.name) if sweep.plan.is_file() else None
    if values is None:
        return {"title": folder.name, "sweep": None}
    swept = " ".join(public_override(f"{key}={value}") for key, value in values.items())
    return {"title": f"Job {folder.name}: {swept}", "sweep": sweep.path.name}


def _training_charts(history: dict[str, Curve]) -> list[Chart]:
    scores = {name: history.get(f"val/{name}") for name in ("ap", "ap50", "ap75")}
    charts = [line_chart("Scores", "epoch", {name: (c.epochs, c.values) for name, c in scores.items() if c})]
    for title, columns in {
        "Loss": ["train/loss", "val/loss"],
        "Loss terms": [name for name in history if name.startswith("loss/")],
        "Slots per image": [name for name in history if name.startswith("assignment/")],
        "Learning rate": ["optim/lr", "optim/backbone_lr"],
        "Images per second": ["speed/images_per_second"],
    }.items():
        series = {name: (history[name].steps, history[name].values) for name in columns if name in history}
        charts.append(line_chart(title, "step", series, log=title.startswith("Loss")))
    return [chart for chart in charts if chart]
