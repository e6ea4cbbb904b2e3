"""The report of a sweep."""

import math
from pathlib import Path

import numpy as np

from yolov3.analysis.charts import MAX_LINES, Cell, Chart, HeatMap, Series, line_chart
from yolov3.analysis.history import Curve, read_history
from yolov3.analysis.noise import bootstrap_metric, compare_with_winner
from yolov3.analysis.pages import write_page
from yolov3.analysis.sweep_table import Ranking, read_ranking, write_results
from yolov3.runs import SweepFolder

PREFERRED_AXES = ("loss.lambda_xy", "loss.ignore_threshold")
MAX_BANDS = 8  # a search tries many values of a key; neighbouring ones then share a row or column


def write_sweep_report(folder: Path) -> Path:
    """Write results.csv and report.html from the jobs that have finished so far."""
    sweep = SweepFolder(Path(folder))
    ranking = read_ranking(sweep)
    write_results(ranking, sweep.results)
    return write_page(
        sweep.report,
        "sweep.html",
        title=sweep.path.resolve().name,
        overrides=" ".join(sweep.read_plan().arguments),
        ranking=ranking,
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
                return Cell(f"{setting.mean:.3f}", 0.1 + 0.9 * heat)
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
    """The best settings, each as the mean over its finished seeds."""
    histories = {
        f"#{rank} · {' / '.join(setting.values.values()) or setting.name}": [
            read_history(job.run) for job in setting.jobs if job.score is not None
        ]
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
