"""Scale, shift, flip and mosaic. Each source image is warped once, straight onto its part of the canvas."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolov3.data.augment.settings import AugmentSettings
from yolov3.preprocess import GREY, fitted_size
from yolov3.spec import Preprocessing
from yolov3.structures import Size

MOSAIC_CUT = (0.25, 0.75)  # where the tiles meet, as shares of the canvas


class Sample(NamedTuple):
    image: np.ndarray  # [height, width, 3] uint8
    xyxy: np.ndarray  # [n, 4] float32
    labels: np.ndarray  # [n] int64
    weights: np.ndarray  # [n] float32


class LoadedImage(NamedTuple):
    sample: Sample  # perhaps reduced on loading
    size: Size  # of the original image


def compose(
    sources: Sequence[LoadedImage], preprocessing: Preprocessing, settings: AugmentSettings, rng: np.random.Generator
) -> Sample:
    """One source placed on a grey canvas, or four as a mosaic."""
    canvas = np.empty((*preprocessing.size, 3), np.uint8)
    extent = np.array(preprocessing.size[::-1])  # points below are (x, y)
    if len(sources) == 1:
        regions = [np.array([0, 0, *extent])]
    else:
        x, y = (rng.uniform(*MOSAIC_CUT, 2) * extent).astype(int)
        spans = [(0, x), (x, extent[0])], [(0, y), (y, extent[1])]
        regions = [np.array([x0, y0, x1, y1]) for x0, x1 in spans[0] for y0, y1 in spans[1]]

    parts = []
    for source, region in zip(sources, rng.permutation(regions), strict=True):
        zoom = np.exp(rng.uniform(*np.log(settings.scale)))
        drawn = np.array(fitted_size(source.size, preprocessing)[::-1]) * zoom
        slack = region[2:] - region[:2] - drawn
        if len(sources) > 1:  # any window of an image larger than its tile, any spot for a smaller one
            corner = rng.uniform(size=2) * slack
        else:
            reach = settings.translate * extent + np.maximum(-slack, 0) / 2
            corner = np.floor(slack / 2 + rng.uniform(-1, 1, 2) * reach)
        parts.append(_draw(source.sample, canvas, region, corner, drawn, rng.random() < float(settings.flip), settings))
    return Sample(canvas, *(np.concatenate(field) for field in zip(*parts, strict=True)))


def _draw(
    sample: Sample,
    canvas: np.ndarray,
    region: np.ndarray,
    corner: np.ndarray,
    drawn: np.ndarray,
    flip: bool,
    settings: AugmentSettings,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Paint `sample`, `drawn` pixels large, at `corner` of `region`. Returns the boxes that stay visible."""
    scale, offset = drawn / sample.image.shape[1::-1], corner.copy()
    if flip:
        scale[0], offset[0] = -scale[0], offset[0] + drawn[0]
    x0, y0, x1, y1 = region.tolist()
    shift = offset + (scale - 1) / 2  # OpenCV puts a pixel's centre, not its corner, at whole coordinates
    matrix = np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]]])
    cv2.warpAffine(sample.image, matrix, (x1 - x0, y1 - y0), canvas[y0:y1, x0:x1], borderValue=(GREY,) * 3)

    moved = np.sort(sample.xyxy.reshape(-1, 2, 2) * scale + offset + region[:2], axis=1)  # [n, corner, (x, y)]
    clipped = moved.clip(region[:2], region[2:])
    whole, visible = ((box[:, 1] - box[:, 0]).prod(1) for box in (moved, clipped))
    keep = (visible > 0) & (visible >= settings.min_visible * whole)
    return clipped[keep].reshape(-1, 4).astype(np.float32), sample.labels[keep], sample.weights[keep]


def mixup(first: Sample, second: Sample, rng: np.random.Generator) -> Sample:
    """Blend two canvases. Each box counts in the loss as much as its image shows (arXiv 1902.04103)."""
    share = float(rng.beta(1.5, 1.5))
    return Sample(
        cv2.addWeighted(first.image, share, second.image, 1 - share, 0),
        np.concatenate([first.xyxy, second.xyxy]),
        np.concatenate([first.labels, second.labels]),
        np.concatenate([first.weights * share, second.weights * (1 - share)]),
    )
