"""Fitting anchors to a data set: k-means on box sizes, with 1 - IoU as the distance (the YOLOv2 paper's method)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from yolov3.data.labels import LabelSet
from yolov3.errors import UserError
from yolov3.preprocess import fitted_size
from yolov3.spec import Preprocessing

# YOLOv3's own, fitted to COCO at 416 pixels.
STOCK_ANCHORS = ((10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119), (116, 90), (156, 198), (373, 326))
SAMPLE = 20_000  # boxes; more do not move the anchors by much
RESTARTS, STEPS = 4, 60


class Coverage(NamedTuple):
    mean_iou: float  # of each box with its best anchor
    recall: float  # the share of boxes for which that IoU is above 0.5


def box_sizes(labels: LabelSet, preprocessing: Preprocessing) -> np.ndarray:
    """[boxes, 2] width and height in input pixels. Crowds are not objects, and are left out.

    With tiles, a box is seen in a tile if it fits in one, and otherwise in the whole image.
    """
    xyxy, seen_in = labels.objects.xyxy, labels.sizes[labels.owners]
    sides = xyxy[:, 2:] - xyxy[:, :2]
    if preprocessing.tile:
        seen_in = np.where(
            sides.max(axis=1, keepdims=True) <= preprocessing.tile, seen_in.clip(max=preprocessing.tile), seen_in
        )
    keys, which = np.unique(seen_in[:, 0] + 1j * seen_in[:, 1], return_inverse=True)  # far quicker than by rows
    sizes = np.column_stack([keys.real, keys.imag]).astype(int)
    scales = np.array([fitted_size(size, preprocessing) for size in map(tuple, sizes.tolist())]).reshape(-1, 2) / sizes
    return (sides * scales[which, ::-1])[~labels.objects.crowd]


def shape_iou(sizes: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """[anchors, boxes]: IoU with the centres aligned."""
    (width, height), (anchor_width, anchor_height) = sizes.T, anchors.T[:, :, None]
    shared = np.minimum(width, anchor_width) * np.minimum(height, anchor_height)
    return shared / (width * height + anchor_width * anchor_height - shared)


def coverage(sizes: np.ndarray, anchors: ArrayLike) -> Coverage:
    best = shape_iou(sizes, np.asarray(anchors, np.float64).reshape(-1, 2)).max(axis=0)
    return Coverage(float(best.mean()), float((best > 0.5).mean()))


def fit_anchors(sizes: np.ndarray, count: int) -> np.ndarray:
    """[count, 2] width and height to a tenth of a pixel, small to large. The same sizes give the same anchors."""
    if not len(sizes):
        raise UserError("Anchors cannot be fitted: there are no boxes, other than crowds.")
    rng = np.random.default_rng(0)
    sizes = np.maximum(np.asarray(sizes, np.float64), 1).round(1)
    if len(sizes) > SAMPLE:
        sizes = rng.choice(sizes, SAMPLE, replace=False)
    if len(distinct := np.unique(sizes, axis=0)) <= count:
        anchors = _spread(distinct, count)
    else:
        tries = [_k_means(sizes, _far_apart(sizes, count, rng)) for _ in range(RESTARTS)]
        anchors = max(tries, key=lambda anchors: coverage(sizes, anchors).mean_iou)
    return anchors[np.argsort(anchors.prod(axis=1), kind="stable")].round(1)


def _spread(sizes: np.ndarray, count: int) -> np.ndarray:
    """Every size, then larger copies of them: of two equal anchors, one would never be chosen."""
    growth = 1.25 ** (np.arange(count) // len(sizes))
    return np.resize(sizes, (count, 2)) * growth[:, None]


def _far_apart(sizes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The k-means++ start: each new anchor is likelier among the boxes that are covered badly."""
    anchors = sizes[[rng.integers(len(sizes))]]
    while len(anchors) < count:
        weights = (1 - shape_iou(sizes, anchors).max(axis=0)) ** 2
        anchors = np.vstack([anchors, rng.choice(sizes, p=weights / weights.sum())])
    return anchors


def _k_means(sizes: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Centres are geometric means: IoU depends on ratios, and plain means drift towards the large boxes."""
    logs, previous = np.log(sizes).T, None
    for _ in range(STEPS):
        nearest = shape_iou(sizes, anchors).argmax(axis=0)
        if previous is not None and (nearest == previous).all():
            break
        members, previous = np.bincount(nearest, minlength=len(anchors))[:, None], nearest
        sums = np.stack([np.bincount(nearest, side, len(anchors)) for side in logs], axis=1)
        anchors = np.where(members > 0, np.exp(sums / np.maximum(members, 1)), anchors)
    return anchors
