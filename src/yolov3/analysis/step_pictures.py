"""A picture of each step of a `Walkthrough`. `box` is the number of the true box to look at closely."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from torch import Tensor

from yolov3 import boxes
from yolov3.analysis.walkthrough import Walkthrough
from yolov3.components import Part
from yolov3.draw import draw_boxes
from yolov3.loss.assigners import anchors_at_centres
from yolov3.spec import MAX_STRIDE

GREEN, ORANGE, PINK, BLUE = "#00e08a", "#ff9d00", "#ff5fd2", "#56b4ff"


def letterbox(walk: Walkthrough) -> Figure:
    figure, (before, after) = _panels(1, 2, width=5, height=4.3)
    place, labels, names = walk.placement, walk.truth.labels, walk.spec.class_names
    _show(before, draw_boxes(walk.image, walk.truth.xyxy, labels, names), f"Image: {_size(walk.image)}")
    title = f"Input: {_size(walk.canvas)}, scaled by {place.scale_x:.2f}, offset ({place.left}, {place.top})"
    _show(after, draw_boxes(walk.canvas, walk.targets.xyxy[0].numpy(), labels, names), title)
    return figure


def feature_maps(walk: Walkthrough) -> Figure:
    """Backbone and neck as each cell's mean absolute activation; a head as its best objectness."""
    figure, panels = _panels(len(walk.maps), len(walk.spec.heads))
    objectness = walk.decoded[:, 4].split(walk.grid.slots_per_head)
    outputs = [(stage, level, output[0]) for stage, maps in walk.maps.items() for level, output in enumerate(maps)]
    for axes, (stage, level, output) in zip(panels, outputs, strict=True):
        channels, rows, columns = output.shape
        title = f"{stage}: {rows}x{columns}x{channels}"
        if stage == "head":
            _show(axes, objectness[level].view(rows, columns, -1).amax(2), title, cmap="inferno", vmin=0, vmax=1)
        else:
            _show(axes, output.abs().mean(0), title, cmap="viridis")
    return figure


def grids(walk: Walkthrough) -> Figure:
    """Each head's cells, with those that hold a box's centre filled."""
    figure, panels = _panels(1, len(walk.spec.heads), width=4, height=4.3)
    slots = anchors_at_centres(walk.targets, walk.grid)[0].flatten()
    for level, axes in enumerate(panels):
        _show_grid(axes, walk, level, f"{_head_name(walk, level)}: {walk.grid.slots_per_head[level]:,} slots")
        for slot in slots[walk.grid.head_of_slot[slots] == level].tolist():
            _rectangle(axes, _strip(walk, slot), facecolor=GREEN, alpha=0.55, linewidth=0)
    return figure


def anchors(walk: Walkthrough, box: int) -> Figure:
    """Each head's anchors on the box's centre, with their shape IoU."""
    figure, panels = _panels(1, len(walk.spec.heads), width=4, height=4.3)
    slots, likeness = (values[0, box] for values in anchors_at_centres(walk.targets, walk.grid))
    for level, axes in enumerate(panels):
        _show_box(axes, walk, level, box, _head_name(walk, level))
        on_level = walk.grid.head_of_slot[slots] == level
        for wh, iou, colour in zip(
            walk.grid.anchors.anchor[on_level], likeness[on_level], (BLUE, ORANGE, PINK), strict=False
        ):
            xyxy = boxes.corners(boxes.centres(walk.targets.xyxy[0, box]), wh)
            _rectangle(axes, xyxy, fill=False, color=colour, label=f"{wh[0]:.0f}x{wh[1]:.0f}: IoU {iou:.2f}")
        axes.legend(loc="lower right", fontsize="small")
    return figure


def assignment(walk: Walkthrough, loss: Part, thresholds: Sequence[float], box: int) -> Figure:
    """A row for each head and a column for each ignore threshold. The counts are of the whole image."""
    figure, panels = _panels(len(walk.spec.heads), len(thresholds), width=2.8, height=2.9)
    for column, threshold in enumerate(thresholds):
        match = walk.match(loss, threshold)
        positive, spared = match.positive[0], match.spared[0]
        roles = {GREEN: positive & spared, ORANGE: ~positive & spared, PINK: positive & ~spared}
        counts = f"{positive.sum()} positive, {roles[ORANGE].sum()} ignored"
        for level, axes in enumerate(panels[column :: len(thresholds)]):
            _show_box(axes, walk, level, box, "" if level else f"ignore_threshold={threshold}\n{counts}")
            axes.set_ylabel("" if column else _head_name(walk, level))
            for colour, chosen in roles.items():
                for slot in (chosen & (walk.grid.head_of_slot == level)).nonzero()[:, 0].tolist():
                    _rectangle(axes, _strip(walk, slot), facecolor=colour, edgecolor="black", linewidth=0.4)
    names = {GREEN: "positive", ORANGE: "ignored", PINK: "positive and also negative"}
    handles = [Patch(color=colour, label=name) for colour, name in names.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(names), frameon=False)
    return figure


def decoding(walk: Walkthrough, box: int) -> Figure:
    """On each head, the most confident slot in the cell of the box's centre: its anchor, and the box it predicts."""
    figure, panels = _panels(1, len(walk.spec.heads), width=4, height=4.8)
    slots = anchors_at_centres(walk.targets, walk.grid)[0][0, box]
    for level, axes in enumerate(panels):
        level_slots = slots[walk.grid.head_of_slot[slots] == level]
        slot = level_slots[walk.decoded[level_slots, 4].argmax()]
        logits, decoded = walk.logits[0, slot], walk.decoded[slot]
        _show_box(axes, walk, level, box, _head_name(walk, level))
        at_rest = walk.grid.slots.at(slot).decode(logits * 0)
        for xyxy, colour, name in ((at_rest, BLUE, "anchor (t = 0)"), (decoded[:4], GREEN, "decoded")):
            _rectangle(axes, xyxy, fill=False, color=colour, linewidth=2, label=name)
            axes.plot(*boxes.centres(xyxy).tolist(), "o", color=colour, markeredgecolor="black")
        t, label = ", ".join(f"{value:.2f}" for value in logits[:4]), int(decoded[5:].argmax())
        scores = f"objectness {decoded[4]:.2f}, {walk.spec.class_names[label]} {decoded[5 + label]:.2f}"
        axes.set_xlabel(f"t = ({t})\n{scores}", parse_math=False)
        axes.legend(loc="lower right", fontsize="small")
    return figure


def suppression(walk: Walkthrough, conf: float, iou: float) -> Figure:
    figure, (before, after) = _panels(1, 2, width=6, height=4.3)
    candidates, kept = walk.detect(conf, iou=1), walk.detect(conf, iou)
    _show(before, walk.image, f"{len(candidates):,} boxes score above {conf}")
    for xyxy in candidates.xyxy:
        _rectangle(before, xyxy, fill=False, color="white", linewidth=0.6, alpha=0.6)
    _show(after, kept.draw(), f"{len(kept):,} are left after NMS at IoU {iou}")
    return figure


def _panels(rows: int, columns: int, width: float = 3, height: float = 3) -> tuple[Figure, list[Axes]]:
    """`width` and `height` are one panel's, in inches."""
    figure = Figure(figsize=(columns * width, rows * height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def _show(axes: Axes, picture: np.ndarray | Tensor, title: str, **style: Any) -> None:
    height, width = picture.shape[:2]
    axes.imshow(np.asarray(picture), extent=(0, width, height, 0), **style)  # continuous pixels, as boxes have
    axes.set(xticks=[], yticks=[], xlim=(0, width), ylim=(height, 0))
    axes.set_title(title, fontsize="medium")


def _show_grid(axes: Axes, walk: Walkthrough, level: int, title: str) -> None:
    _show(axes, walk.canvas // 2, title)  # dimmed, so that what is drawn on it stands out
    (height, width), stride = walk.canvas.shape[:2], walk.spec.heads[level].stride
    axes.vlines(range(0, width, stride), 0, height, color="white", linewidth=0.4, alpha=0.4)
    axes.hlines(range(0, height, stride), 0, width, color="white", linewidth=0.4, alpha=0.4)


def _show_box(axes: Axes, walk: Walkthrough, level: int, box: int, title: str) -> None:
    """The grid around one true box, which is dashed."""
    _show_grid(axes, walk, level, title)
    xyxy = walk.targets.xyxy[0, box]
    _rectangle(axes, xyxy, fill=False, color="white", linestyle="--", zorder=3)
    (x, y), reach = boxes.centres(xyxy).tolist(), float(boxes.sides(xyxy).max()) / 2 + MAX_STRIDE
    axes.set(xlim=(x - reach, x + reach), ylim=(y + reach, y - reach))


def _strip(walk: Walkthrough, slot: int) -> list[float]:
    """A slot as xyxy: its cell is cut into one upright strip for each anchor."""
    level = int(walk.grid.head_of_slot[slot])
    head, (column, row) = walk.spec.heads[level], walk.grid.slots.cell[slot].tolist()
    count = len(head.anchors)
    left = column + (slot - sum(walk.grid.slots_per_head[:level])) % count / count
    return [side * head.stride for side in (left, row, left + 1 / count, row + 1)]


def _rectangle(axes: Axes, xyxy: Any, **style: Any) -> None:
    x0, y0, x1, y1 = map(float, xyxy)
    axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, **style))


def _head_name(walk: Walkthrough, level: int) -> str:
    rows, columns = walk.maps["head"][level].shape[2:]
    return f"{rows}x{columns}, stride {walk.spec.heads[level].stride}"


def _size(image: np.ndarray) -> str:
    return f"{image.shape[1]}x{image.shape[0]}"
