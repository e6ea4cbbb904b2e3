"""Line charts, which matplotlib draws as SVG, and the cells of heat maps. templates/figures.html places both."""

import io
import re
from collections.abc import Mapping
from typing import NamedTuple

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator

COLOURS = ("#2f6fde", "#ee7f1b", "#1f9d68", "#d63b52", "#8a56d6", "#17aec4", "#9c6b3c", "#768092")
MAX_POINTS, MAX_LINES = 160, len(COLOURS)
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "yolov3",  # the same run gives the same page
    "font.size": 9,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#e2e6ec",
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **{f"{axis}tick.major.pad": 6 for axis in "xy"},
    **dict.fromkeys(("xtick.color", "ytick.color", "axes.labelcolor"), "#5f6b7c"),
}

Series = tuple[np.ndarray, np.ndarray]  # x and y


class Chart(NamedTuple):
    """The title and legend hold users' names, so the page sets them as text and matplotlib never sees them."""

    title: str
    svg: Markup
    legend: dict[str, str]  # the colour of each line, by its name


class Cell(NamedTuple):
    text: str
    heat: float  # 0..1
    bad: bool = False  # red instead of blue


class HeatMap(NamedTuple):
    row_title: str
    column_title: str
    rows: list[str]
    columns: list[str]
    cells: list[list[Cell]]


def line_chart(
    title: str, x_label: str, series: Mapping[str, Series], log: bool = False, unit_square: bool = False
) -> Chart | None:
    """None when there is nothing to draw. With `log`, y is logarithmic if it spans more than a factor of 30."""
    usable = {name: np.isfinite(y) & (y > 0 if log else True) for name, (_, y) in series.items()}
    lines = {name: _thinned(x[usable[name]], y[usable[name]]) for name, (x, y) in series.items() if usable[name].any()}
    if not lines:
        return None
    legend = dict(zip(list(lines)[:MAX_LINES], COLOURS, strict=False))
    heights = np.concatenate([y for _, y in lines.values()])
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(figsize=(4.2, 2.65))
        axes = figure.add_axes((0.145, 0.17, 0.82, 0.79), xlabel=x_label)
        for name, colour in legend.items():
            marker = "o" if len(lines[name][0]) < 16 else ""
            axes.plot(*lines[name], color=colour, marker=marker, markersize=3.5, clip_on=False)
        if log and heights.max() > 30 * heights.min():
            axes.set_yscale("log")
            axes.minorticks_off()
            if heights.max() < 300 * heights.min():  # powers of ten alone might leave the axis with one number
                axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        else:
            axes.set_ylim(min(0, heights.min()), 1 if unit_square else None)
            axes.locator_params("y", nbins=5)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set_xlim(0, 1 if unit_square else None)
        if not unit_square:
            axes.xaxis.set(major_locator=MaxNLocator(5, integer=True), major_formatter=EngFormatter(sep=""))
        drawn = io.StringIO()
        FigureCanvasSVG(figure).print_svg(drawn, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    # Inside a page the XML prologue is out of place, and the drawing's style sheet would reach every element.
    svg = "<svg" + drawn.getvalue().partition("<svg")[2]
    return Chart(title, Markup(re.sub(r"<style.*?</style>|\n *(?=<)", "", svg)), legend)


def _thinned(x: np.ndarray, y: np.ndarray) -> Series:
    """Means over equal stretches, which bounds the page's size and smooths a noisy loss."""
    if len(x) <= MAX_POINTS:
        return x, y
    edges = np.linspace(0, len(x), MAX_POINTS + 1).astype(int)
    return np.add.reduceat(x, edges[:-1]) / np.diff(edges), np.add.reduceat(y, edges[:-1]) / np.diff(edges)
