"""The pictures that `yolov3 check` saves: box sizes, and samples with their labels drawn."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, ScalarFormatter

from yolov3.data.anchors import shape_iou
from yolov3.data.labels import LabelSet
from yolov3.draw import SHEET_SIDE, contact_sheet, draw_boxes, save_image
from yolov3.preprocess import resize

SAMPLES, COLUMNS = 16, 4
MAX_DOTS = 5000


def save_samples(path: Path, labels: LabelSet, readable: np.ndarray) -> None:
    """An image of each class, the rarest first, and then others at random."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(readable[labels.owners]))
    _, first, boxes = np.unique(labels.objects.labels[order], return_index=True, return_counts=True)
    by_class = labels.owners[order[first[np.argsort(boxes, kind="stable")]]]
    others = np.random.default_rng(0).permutation(np.flatnonzero(readable))[:SAMPLES]
    chosen = list(dict.fromkeys([*by_class.tolist(), *others.tolist()]))[:SAMPLES]
    save_image(path, contact_sheet([_drawn(labels, index) for index in chosen], COLUMNS))


def _drawn(labels: LabelSet, index: int) -> np.ndarray:
    """Resized first, so that lines and names are legible whatever the image's size."""
    (height, width), truth = labels.size(index), labels.truth(index)
    scale = SHEET_SIDE / max(height, width)
    image = resize(labels.image(index), (max(1, round(height * scale)), max(1, round(width * scale))))
    return draw_boxes(image, truth.xyxy * scale, truth.labels, labels.class_names)


def save_box_plots(path: Path, labels: LabelSet, sizes: np.ndarray, anchors: dict[str, np.ndarray]) -> None:
    """`sizes` and each set of `anchors` are [n, 2] widths and heights in input pixels."""
    figure = Figure(figsize=(11, 8.5), dpi=100, layout="constrained")
    (scatter, overlap), (sides, crowding) = figure.subplots(2, 2)
    sizes = np.maximum(sizes, 1)
    dots = np.random.default_rng(0).permutation(sizes)[:MAX_DOTS]
    scatter.scatter(*dots.T, s=9, color="grey", alpha=0.35, linewidths=0, label="boxes")
    for (name, points), marker in zip(anchors.items(), "x+", strict=False):
        scatter.scatter(*points.T, marker=marker, s=80, linewidths=2, label=f"{name} anchors")
        best = shape_iou(sizes, points).max(axis=0)
        overlap.hist(best, np.linspace(0, 1, 41), histtype="step", linewidth=2, label=f"{name} anchors")
    scatter.set(title="Box sizes at the network's input", xlabel="width (pixels)", ylabel="height (pixels)")
    overlap.set(title="How well the anchors fit", xlabel="IoU with the best anchor", ylabel="boxes")
    scatter.legend(loc="upper left")
    overlap.legend(loc="upper left")
    _doubling(scatter, "xy")

    shorter = sizes.min(axis=1)
    sides.hist(shorter, np.geomspace(min(shorter.min(), 4), max(shorter.max(), 64), 40), color="grey")
    sides.axvline(8, color="black", linestyle=":", label="one cell at stride 8")
    sides.set(title="Shorter side of each box", xlabel="pixels at the network's input", ylabel="boxes")
    sides.legend()
    _doubling(sides, "x")

    per_image = np.diff(labels.offsets)
    step = 1 + per_image.max() // 60
    crowding.hist(per_image, np.arange(0, per_image.max() + step + 1, step) - 0.5, color="grey")
    crowding.set(title="Boxes per image", xlabel="boxes", ylabel="images")
    for axis in (crowding.xaxis, crowding.yaxis, sides.yaxis, overlap.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    figure.savefig(path)


def _doubling(axes: Axes, which: str) -> None:
    """Logarithmic, with ticks at 8, 16, 32 and so on."""
    for name in which:
        getattr(axes, f"set_{name}scale")("log", base=2)
        getattr(axes, f"{name}axis").set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
