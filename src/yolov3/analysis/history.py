"""A run's metrics.csv, as curves."""

import csv
import math
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from yolov3.runs import RunFolder


class Curve(NamedTuple):
    steps: np.ndarray
    epochs: np.ndarray  # counted from 1
    values: np.ndarray


def read_history(run: RunFolder) -> dict[str, Curve]:
    """Each column that holds a finite value. Rows are sparse, and a killed run's last one may be cut short."""
    if not run.metrics.is_file():
        return {}
    points = defaultdict(list)
    lines = run.metrics.read_text(encoding="utf-8", errors="replace").split("\n")[:-1]
    for row in csv.DictReader(lines):
        with suppress(KeyError, TypeError, ValueError):
            step, epoch = float(row.pop("step")), float(row.pop("epoch")) + 1
            for name, cell in row.items():
                if cell and math.isfinite(value := float(cell)):
                    points[name].append((step, epoch, value))
    return {name: Curve(*np.array(rows).T) for name, rows in points.items()}
