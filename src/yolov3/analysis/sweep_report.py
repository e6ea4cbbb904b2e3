"""The report of a sweep, which `yolov3 compare` writes for any runs."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from yolov3.analysis.charts import MAX_LINES, Cell, Chart, HeatMap, Series, line_chart
from yolov3.analysis.history import Curve, read_history
from yolov3.analysis.noise import bootstrap_metric, compare_with_winner
from yolov3.analysis.pages import write_page
from yolov3.analysis.privacy import link, public_override
from yolov3.analysis.sweep_table import Ranking, read_ranking
from yolov3.analysis.tables import as_csv, for_sharing, table_of, usual_scores
from yolov3.runs import SweepFolder
from yolov3.storage.files import replacing

PREFERRED_AXES = ("loss.lambda_xy", "loss.ignore_threshold")
MAX_BANDS = 8  # a search tries many values of a key; neighbouring ones then share a row or column


def write_sweep_report(folder: Path) -> Path:
    """Write results.csv and report.html from the jobs that have finished so far."""
    sweep = SweepFolder(Path(folder))
    plan, ranking = sweep.read_plan(), read_ranking(sweep)
    with replacing(sweep.results) as partial:
        partial.write_text(as_csv(ranking, ranking.score_names), encoding="utf-8", errors="replace")
    scores = usual_scores(ranking, [name for name in ("val/ap", "val/ap50") if name in ranking.score_names])
    overrides = " ".join(map(public_override, plan.arguments))
    return write_ranking_page(ranking, scores, sweep.report, sweep.path.resolve().name, overrides, not plan.search)


def write_ranking_page(
    ranking: Ranking, scores: Sequence[str], path: Path, title: str, overrides: str | None = None, grid: bool = False
) -> Path:
    """The page of a sweep, which has `overrides`, or of a comparison. More seeds can be added to a `grid`."""
    ranking = for_sharing(ranking)
    return write_page(
        path,
        "sweep.html",
        title=title,
        overrides=overrides,
        grid=grid,
        ranking=ranking,
        table=table_of(ranking, scores),
        links={job.run: link(path, job.run.report) for job in ranking.jobs},
        comparisons=compare_with_winner(ranking),
        bootstrap_metric=bootstrap_metric(ranking),
        heat_map=heat_map(ranking),
        charts=_overlaid_curves(ranking),
    )


def heat_map(ranking: Ranking) -> HeatMap | None:
    """Over two swept keys. Where several settings share a cell, it shows the best."""
    means = [setting.mean for setting in ranking.settings if setting.mean is not None]
    if len(ranking.keys) < 2 or not means:
        return None
    down, across = sorted(ranking.keys, key=lambda key: (*PREFERRED_AXES, key).index(key))[:2]
    rows, columns = (_bands({setting.values[key] for setting in ranking.settings}) for key in (down, across))

    def cell(row: list[str], column: list[str]) -> Cell:
        for setting in ranking.settings:
            if setting.mean is not None and setting.values[down] in row and setting.values[across] in column:
                heat = (setting.mean - means[-1]) / (means[0] - means[-1]) if means[0] != means[-1] else 1
                return Cell(f"{setting.mean:.3f}{'†' if setting.cut_short else ''}", 0.1 + 0.9 * heat)
        return Cell("", 0)

    cells = [[cell(row, column) for column in columns.values()] for row in rows.values()]
    return HeatMap(down, across, list(rows), list(columns), cells)


def _bands(values: set[str]) -> dict[str, list[str]]:
    """The values in order, under the heading of their row or column."""
    try:
        ordered = sorted(values, key=float)
    except ValueError:
        return {value: [value] for value in sorted(values)}
    size = math.ceil(len(ordered) / MAX_BANDS)
    bands = [ordered[start : start + size] for start in range(0, len(ordered), size)]
    return {" to ".join(dict.fromkeys(f"{float(end):.5g}" for end in (band[0], band[-1]))): band for band in bands}


def _overlaid_curves(ranking: Ranking) -> list[Chart]:
    """The best settings, each as the mean over its seeds."""
    histories = {
        f"#{rank} · {setting.name}": [read_history(job.run) for job in setting.counted]
        for rank, setting in enumerate(ranking.settings[:MAX_LINES], 1)
    }
    charts = []
    for column in (f"val/{bootstrap_metric(ranking)}", "train/loss", "assignment/ignored"):
        curves = {name: [run[column] for run in runs if column in run] for name, runs in histories.items()}
        series = {name: _mean_curve(seeds) for name, seeds in curves.items() if seeds}
        charts.append(line_chart(column, "step", series, log=column.endswith("loss")))
    return [chart for chart in charts if chart]


def _mean_curve(curves: list[Curve]) -> Series:
    steps = curves[0].steps
    return steps, np.mean([np.interp(steps, curve.steps, curve.values) for curve in curves], axis=0)
