"""The pictures that training batches are made of: whole images, reduced on loading, and with tiles their crops."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np

from yolov3.data.augment.geometry import LoadedImage, Sample
from yolov3.data.crops import SMALL_SIDE, boxes_in, random_window, tile_size, views_per_image
from yolov3.data.labels import LabelSet
from yolov3.preprocess import fitted_size, resize
from yolov3.ranks import usable_cores
from yolov3.spec import Preprocessing
from yolov3.structures import Size


class TrainImages:
    """An epoch is a list of *views*, image by image: the whole image, and then its crops if it has any.

    `largest` is the preprocessing at the largest input size. A box stays in a crop that holds `min_visible` of it.
    """

    def __init__(self, labels: LabelSet, largest: Preprocessing, min_visible: float, cache_gb: float) -> None:
        self.labels, self.largest, self.min_visible = labels, largest, min_visible
        self.image_of = np.repeat(np.arange(len(labels)), views_per_image(labels, largest.tile))  # [views]
        self._cache: list[np.ndarray] = []
        if sum(3 * math.prod(self._loaded_size(index)) for index in range(len(labels))) <= cache_gb * 1e9:
            with ThreadPoolExecutor(usable_cores()) as pool:
                self._cache = list(pool.map(self._read, range(len(labels))))

    def __len__(self) -> int:
        return len(self.image_of)

    def load(self, views: Sequence[int], rng: np.random.Generator) -> list[LoadedImage]:
        """`rng` places the crops. An image is decoded once for all of its views that follow one another."""
        loaded = []
        for index, run in groupby(views, key=lambda view: int(self.image_of[view])):
            image, truth = self._cache[index] if self._cache else self._read(index), self.labels.truth(index)
            labelled = self.labels.size(index), truth.xyxy[~truth.crowd], truth.labels[~truth.crowd]
            for view in run:
                is_crop = view > 0 and self.image_of[view - 1] == index
                loaded.append(self._crop(image, *labelled, rng) if is_crop else self._whole(image, *labelled))
        return loaded

    def _whole(self, image: np.ndarray, size: Size, xyxy: np.ndarray, classes: np.ndarray) -> LoadedImage:
        if tile_size(size, self.largest.tile) == size:
            return _loaded(image, size, xyxy, classes)
        image = resize(image, self._reduced(size, size))
        # Specks that nothing could find here are learned from the crops.
        seen = ((xyxy[:, 2:] - xyxy[:, :2]) * np.divide(image.shape[:2], size)[::-1]).min(axis=1) >= SMALL_SIDE / 2
        return _loaded(image, size, xyxy[seen], classes[seen])

    def _crop(
        self, image: np.ndarray, size: Size, xyxy: np.ndarray, classes: np.ndarray, rng: np.random.Generator
    ) -> LoadedImage:
        assert self.largest.tile
        scale = np.tile(np.divide(image.shape[:2], size)[::-1], 2)
        left, top, right, bottom = pixels = (
            (random_window(size, self.largest.tile, xyxy, rng) * scale).round().astype(int)
        )
        in_crop, kept = boxes_in(pixels / scale, xyxy, self.min_visible)
        in_crop *= scale
        sample = Sample(image[top:bottom, left:right], in_crop, classes[kept], np.ones(len(in_crop), np.float32))
        return LoadedImage(sample, tile_size(size, self.largest.tile))

    def _read(self, index: int) -> np.ndarray:
        return resize(self.labels.image(index, self.largest.tones), self._loaded_size(index))

    def _loaded_size(self, index: int) -> Size:
        size = self.labels.size(index)
        return self._reduced(size, tile_size(size, self.largest.tile))

    def _reduced(self, size: Size, shown: Size) -> Size:
        """At the scale at which the largest input shows a part of that size at zoom 1, and never enlarged."""
        fitted = fitted_size(shown, self.largest)
        height, width = (round(side * min(1, fit / part)) for side, fit, part in zip(size, fitted, shown, strict=True))
        return height, width


def _loaded(image: np.ndarray, size: Size, xyxy: np.ndarray, classes: np.ndarray) -> LoadedImage:
    xyxy = xyxy * np.tile(np.divide(image.shape[1::-1], size[::-1]), 2).astype(np.float32)
    return LoadedImage(Sample(image, xyxy, classes, np.ones(len(xyxy), np.float32)), size)
