"""The map of objectness that heatmaps show."""

from collections.abc import Sequence

import cv2
import numpy as np

from yolov3.inference.backends import Decoded
from yolov3.spec import HeadSpec


def objectness_map(decoded: Decoded, heads: Sequence[HeadSpec]) -> np.ndarray:
    """The best objectness of any slot at each input pixel that the image covers."""
    column = decoded.slots[:, 4]
    column = column if isinstance(column, np.ndarray) else column.numpy(force=True)
    height, width = decoded.input_size
    shapes = [(height // head.stride, width // head.stride, len(head.anchors)) for head in heads]
    parts = np.split(column, np.prod(shapes, axis=1).cumsum()[:-1])
    maps = [
        cv2.resize(part.reshape(shape).max(axis=2), (width, height)) for part, shape in zip(parts, shapes, strict=True)
    ]
    whole = np.array([0, 0, *decoded.placement.image_size[::-1]])
    left, top, right, bottom = decoded.placement.to_input(whole).round().astype(int)
    return np.max(maps, axis=0)[top:bottom, left:right]


def paint(canvas: np.ndarray, heat: np.ndarray, window: np.ndarray) -> None:
    """Raise the part of `canvas` that the xyxy `window` covers to at least `heat`, which is resized to fit it."""
    (left, top), (right, bottom) = np.floor(window[:2]).astype(int), np.ceil(window[2:]).astype(int)
    part = canvas[top:bottom, left:right]
    np.maximum(part, cv2.resize(heat, part.shape[::-1], interpolation=cv2.INTER_AREA), out=part)
