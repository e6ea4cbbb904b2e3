"""The geometry of line charts and heat maps. templates/figures.html draws them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

WIDTH, HEIGHT = 300, 180  # of the plot inside the axes, in SVG units
MAX_POINTS, MAX_LINES = 160, 8  # the style sheet has eight line colours

Series = tuple[np.ndarray, np.ndarray]  # x and y


class Chart(NamedTuple):
    title: str
    x_label: str
    x_ticks: list[tuple[float, str]]  # position and text
    y_ticks: list[tuple[float, str]]
    lines: dict[str, list[list[float]]]  # by name, the points
    width: int = WIDTH
    height: int = HEIGHT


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
    """None when there is nothing to draw. With `log`, y is logarithmic if it spans more than a factor of 10."""
    usable = {name: np.isfinite(y) & (y > 0 if log else True) for name, (_, y) in series.items()}
    lines = {name: _thinned(x[usable[name]], y[usable[name]]) for name, (x, y) in series.items() if usable[name].any()}
    if not lines:
        return None
    xs, ys = (np.concatenate(values) for values in zip(*lines.values(), strict=True))
    log = log and ys.max() > 10 * ys.min()
    x_end = 1 if unit_square else max(xs.max(), 1)
    x_ticks = _linear_ticks(x_end, whole=not unit_square)
    y_ticks = _log_ticks(ys.min(), ys.max()) if log else _linear_ticks(1 if unit_square else ys.max() or 1)

    def place_y(y: np.ndarray) -> np.ndarray:
        scale = np.log if log else np.asarray
        return np.interp(scale(y), scale(y_ticks[[0, -1]]), [HEIGHT, 0])

    return Chart(
        title,
        x_label,
        [(round(tick / x_end * WIDTH, 1), _tick_text(tick)) for tick in x_ticks if tick <= x_end],
        list(zip(place_y(y_ticks).round(1), map(_tick_text, y_ticks), strict=True)),
        {name: np.column_stack([x / x_end * WIDTH, place_y(y)]).round(1).tolist() for name, (x, y) in lines.items()},
    )


def _thinned(x: np.ndarray, y: np.ndarray) -> Series:
    """Means over equal stretches, which bounds the page's size and smooths a noisy loss."""
    if len(x) <= MAX_POINTS:
        return x, y
    edges = np.linspace(0, len(x), MAX_POINTS + 1).astype(int)
    return np.add.reduceat(x, edges[:-1]) / np.diff(edges), np.add.reduceat(y, edges[:-1]) / np.diff(edges)


def _linear_ticks(top: float, whole: bool = False) -> np.ndarray:
    """Round values from 0 to `top` or just past it."""
    power = 10.0 ** math.floor(math.log10(top / 5))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power * 5.001 >= top)
    step = max(step, 1) if whole else step
    return np.arange(math.ceil(top / step - 1e-9) + 1) * step


def _log_ticks(low: float, high: float) -> np.ndarray:
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    stride = math.ceil((last - first) / 6)
    return 10.0 ** np.arange(first, last + stride, stride)


def _tick_text(value: float) -> str:
    return f"{value / 1000:g}k" if value >= 10_000 else f"{value:g}"
