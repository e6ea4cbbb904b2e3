"""Training on crops of large images, which keep small objects as large as tiled prediction will show them."""

from typing import NamedTuple

import numpy as np

from yolov3.data.anchors import box_sizes
from yolov3.data.labels import LabelSet
from yolov3.spec import Preprocessing
from yolov3.structures import Size

SMALL_SIDE = 8  # input pixels: the finest stride
SMALL_SHARE_OF_ALL, SMALL_SHARE_OF_A_CLASS = 0.2, 0.75  # of the boxes, from which tiles are suggested
ON_AN_OBJECT = 0.5  # of the crops. The others fall anywhere, and teach what the background looks like.
CROPS_PER_BOX = 2  # bounds the crops of a large image that shows little


def views_per_image(labels: LabelSet, tile: int | None) -> np.ndarray:
    """[images] how often an epoch shows each: once whole, and if larger than a tile, in crops that about fill it."""
    if tile is None:
        return np.ones(len(labels), int)
    filling = np.ceil(np.maximum(labels.sizes / tile, 1).prod(axis=1)).astype(int)
    crops = np.minimum(filling, CROPS_PER_BOX * np.maximum(np.diff(labels.offsets), 1))
    return 1 + crops * (labels.sizes.max(axis=1) > tile)


def random_window(size: Size, tile: int, xyxy: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[4] xyxy: a tile inside an image of this size that has these boxes."""
    extent = np.array(size[::-1])
    sides = np.minimum(extent, tile)
    if len(xyxy) and rng.random() < ON_AN_OBJECT:
        corner = xyxy[rng.integers(len(xyxy))].reshape(2, 2).mean(axis=0) - rng.uniform(0.1, 0.9, 2) * sides
    else:  # reaching past the edges, which would otherwise seldom be seen
        corner = rng.uniform(-sides / 4, extent - sides * 3 / 4)
    corner = corner.clip(0, extent - sides).astype(int)
    return np.concatenate([corner, corner + sides])


def middle_window(size: Size, tile: int, xyxy: np.ndarray) -> np.ndarray:
    """[4] xyxy: the tile around the middle one of these boxes, or around the image's centre."""
    extent = np.array(size[::-1])
    sides = np.minimum(extent, tile)
    centre = xyxy[len(xyxy) // 2].reshape(2, 2).mean(axis=0) if len(xyxy) else extent / 2
    corner = (centre - sides / 2).clip(0, extent - sides).astype(int)
    return np.concatenate([corner, corner + sides])


def boxes_in(window: np.ndarray, xyxy: np.ndarray, min_visible: float) -> tuple[np.ndarray, np.ndarray]:
    """The boxes that show that much in the window, clipped and counted from its corner, and a mask of them."""
    inside = xyxy.clip(np.tile(window[:2], 2), np.tile(window[2:], 2))
    whole, visible = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (xyxy, inside))
    kept = (visible > 0) & (visible >= min_visible * whole)
    return (inside[kept] - np.tile(window[:2], 2)).astype(np.float32), kept


def tile_size(size: Size, tile: int | None) -> Size:
    """Of an image's tiles. An image that is no larger than one is its own."""
    return size if tile is None else (min(size[0], tile), min(size[1], tile))


def small_share(sizes: np.ndarray) -> float:
    """Of [boxes, 2] sizes in input pixels, those that are hard to find."""
    return float((sizes.min(axis=1) < SMALL_SIDE).mean()) if len(sizes) else 0.0


class TileAdvice(NamedTuple):
    tile: int
    share: float  # of the boxes meant, those that are too small without it
    class_name: str | None  # None where all boxes are meant


def tile_advice(labels: LabelSet, preprocessing: Preprocessing) -> TileAdvice | None:
    """If many boxes, or nearly all of one class, are too small for the input: the largest tile that cures it."""
    sizes, classes = box_sizes(labels, preprocessing), labels.objects.labels[~labels.objects.crowd]
    meant, name = np.ones(len(sizes), bool), None
    if small_share(sizes) < SMALL_SHARE_OF_ALL:
        shares = np.bincount(classes, sizes.min(axis=1) < SMALL_SIDE, 1) / np.bincount(classes, None, 1).clip(min=10)
        if shares.max() < SMALL_SHARE_OF_A_CLASS:
            return None
        meant, name = classes == shares.argmax(), labels.class_names[shares.argmax()]
    share = small_share(sizes[meant])
    for tile in (factor * max(preprocessing.size) for factor in (4, 3, 2, 1)):  # the larger, the quicker
        left = small_share(box_sizes(labels, preprocessing.model_copy(update={"tile": tile}))[meant])
        if left <= share / 10:
            break
    return TileAdvice(tile, share, name) if left <= share / 2 else None
