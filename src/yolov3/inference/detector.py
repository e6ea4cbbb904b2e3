"""Images in, boxes out."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from yolov3.class_names import listing, match_classes
from yolov3.errors import UserError, did_you_mean
from yolov3.inference.backends import Backend, Decoded, Settings, decode_images, open_backend, refuse_idle_encoding
from yolov3.inference.detections import Detections
from yolov3.inference.objectness import objectness_map, paint
from yolov3.inference.pictures import FilePath, Picture, as_rgb
from yolov3.inference.tiling import TILE_BATCH, View, needs_tiles, tiled_prediction
from yolov3.postprocess import DISPLAY_CONF, as_predicted, postprocess
from yolov3.spec import ModelSpec, Postprocessing
from yolov3.structures import Prediction

if TYPE_CHECKING:
    import torch

HEAT_SIDE = 2048  # pixels on the longer side of a tiled image's objectness map, at most


class Detector:
    """Finds objects in images, with any model file that `load` can open.

    detector = Detector.load("best.ckpt", conf=0.4)
    found = detector("dog.jpg")  # a `Detections`; a list of images gives a list
    for found in detector.stream(frames): ...
    """

    def __init__(
        self, backend: Backend, batch_size: int | None = None, only: str | Iterable[str] | None = None
    ) -> None:
        if batch_size is not None and batch_size < 1:
            raise UserError(f"The batch size must be at least 1, not {batch_size}.")
        self.backend, self.batch_size, self.tile_batch_size = backend, batch_size or 1, batch_size or TILE_BATCH
        self.only = None if only is None else _labels_of([only] if isinstance(only, str) else only, self.class_names)

    @classmethod
    def load(
        cls,
        model: FilePath,
        *,
        size: int | Sequence[int] | None = None,
        resize: str | None = None,
        tile: int | None = None,
        conf: float = DISPLAY_CONF,
        iou: float | None = None,
        max_detections: int | None = None,
        multi_label: bool | None = None,
        only: str | Iterable[str] | None = None,
        plain_nms: bool = False,
        device: str | torch.device = "auto",
        precision: str = "auto",
        cfg: FilePath | None = None,
        names: FilePath | None = None,
        encoding: str | None = None,
        trust: bool = False,
        batch_size: int | None = None,
    ) -> Detector:
        """Open "voc07", or a .ckpt, .weights, .pth, .onnx or .xml file. Settings left at None are the model's own.

        Args:
            size: The network's input, as a side or (height, width).
            resize: "letterbox", "minimal" or "stretch".
            tile: Also look at a larger image in overlapping squares of this many pixels; 0 for no tiles.
            multi_label: Whether one object may get a box for each of several classes.
            only: The names of the classes to keep.
            cfg, names: The network and the classes of a .weights or .pth file.
            encoding: Of the file of names, if it is not UTF-8.
            trust: Lets a checkpoint import classes from outside this package.
            batch_size: How many images or tiles go through the network at once; by default 1 image or 8 tiles.
        """
        cfg, names = (None if path is None else Path(path).expanduser() for path in (cfg, names))
        settings = Settings(
            size=size,
            resize=resize,
            tile=tile,
            conf=conf,
            iou=iou,
            max_detections=max_detections,
            multi_label=multi_label,
            plain_nms=plain_nms,
            device=str(device),
            precision=precision,
            cfg=cfg,
            names=names,
            encoding=encoding,
            trust=trust,
        )
        path = Path(model).expanduser()
        refuse_idle_encoding(path, settings)
        return cls(open_backend(path, settings)[0], batch_size, only)

    @property
    def spec(self) -> ModelSpec:
        return self.backend.spec

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.spec.class_names

    @overload
    def __call__(self, source: list[Any] | tuple[Any, ...], objectness: bool = False) -> list[Detections]: ...
    @overload
    def __call__(self, source: Picture, objectness: bool = False) -> Detections: ...
    def __call__(self, source: Any, objectness: bool = False) -> Detections | list[Detections]:
        """One result for a path, a PIL image, or an RGB array or tensor; a list for a list or a 4-D batch."""
        if isinstance(source, list | tuple) or getattr(source, "ndim", 0) == 4:
            return list(self.stream(source, objectness))
        return next(self.stream([source], objectness))

    def stream(self, pictures: Iterable[Picture], objectness: bool = False) -> Iterator[Detections]:
        """Results in order, holding one batch at a time. `objectness` keeps the map that `heatmap` draws."""
        images = (as_rgb(picture, self.spec.preprocessing.tones) for picture in pictures)
        while batch := list(islice(images, self.batch_size)):
            for found in self.detect(batch, objectness):
                if found.at_limit:
                    warnings.warn(
                        f"An image reached max_detections={self.spec.postprocessing.max_detections}, "
                        "so objects may be missing. Raise it in Detector.load.",
                        stacklevel=2,
                    )
                yield found

    def detect(self, images: Sequence[np.ndarray], objectness: bool = False) -> Iterator[Detections]:
        """The results for one batch of uint8 RGB arrays. Several threads may call it at once."""
        tile = self.spec.preprocessing.tile
        for tiled, group in groupby(images, key=lambda image: needs_tiles(image.shape[:2], tile)):
            batch = list(group)
            if tiled:
                yield from (self._in_tiles(image, objectness) for image in batch)
            else:
                for image, decoded in zip(batch, decode_images(self.backend, batch, len(batch)), strict=True):
                    yield self._whole(image, decoded, objectness)

    def _whole(self, image: np.ndarray, decoded: Decoded, objectness: bool) -> Detections:
        # A low limit is applied last, so that second boxes and unwanted classes use up none of it.
        settings = self.spec.postprocessing
        most, room = settings.max_detections, max(settings.max_detections, Postprocessing().max_detections)
        scored = postprocess(decoded.slots, decoded.placement, settings.model_copy(update={"max_detections": room}))
        shown = self._shown(scored)
        heat = objectness_map(decoded, self.spec.heads) if objectness else None
        at_limit = len(scored.scores) == room or len(shown.scores) > most
        return Detections(*shown.take(slice(most)), self.class_names, image, heat, at_limit)

    def _in_tiles(self, image: np.ndarray, objectness: bool) -> Detections:
        settings, at_limit = self.spec.postprocessing, False
        scale = min(1, HEAT_SIDE / max(image.shape[:2]))
        heat = np.zeros([math.ceil(side * scale) for side in image.shape[:2]], np.float32) if objectness else None

        def watch(view: View, decoded: Decoded, found: Prediction) -> None:
            nonlocal at_limit
            if view.core is not None:  # the whole image only adds large objects, however many small ones it sees
                at_limit |= bool((found.scores > settings.conf).sum() == settings.max_detections)
            if heat is not None:
                paint(heat, objectness_map(decoded, self.spec.heads), view.window * scale)

        scored = tiled_prediction(self.backend, image, self.tile_batch_size, watch)
        return Detections(*self._shown(scored), self.class_names, image, heat, at_limit, self.spec.preprocessing.tile)

    def _shown(self, scored: Prediction) -> Prediction:
        """Classes are chosen last, so that an object does not return under its second-best name."""
        shown = as_predicted(scored, self.spec.postprocessing)
        return shown if self.only is None else shown.take(np.isin(shown.labels, self.only))


def _labels_of(wanted: Iterable[str], class_names: Sequence[str]) -> list[int]:
    names = list(dict.fromkeys(map(str, wanted)))
    matches = match_classes(names, class_names)
    if unknown := [name for position, name in enumerate(names) if position not in matches]:
        raise UserError(
            f"The model has no class {unknown[0]!r}.{did_you_mean(unknown[0], class_names)} "
            f"It has: {listing(class_names)}."
        )
    if not names:
        raise UserError(f"only (--only) names no class. The model has: {listing(class_names)}.")
    return list(matches.values())
