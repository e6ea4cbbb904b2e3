"""Images in, boxes out."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from os import PathLike
from pathlib import Path
from typing import Any, overload

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F

from yolov3.errors import UserError
from yolov3.images import read_image
from yolov3.inference.backends import Backend, Settings, open_backend
from yolov3.inference.detections import Detections
from yolov3.postprocess import postprocess
from yolov3.preprocess import input_size, preprocess
from yolov3.spec import ModelSpec
from yolov3.structures import Placement

DISPLAY_CONF = 0.25  # the threshold for looking at boxes; a model's own is for scoring them
FilePath = str | PathLike[str]
Picture = FilePath | np.ndarray | Tensor | Image.Image


class Detector:
    """`Detector.load("best.ckpt")("dog.jpg")`"""

    def __init__(self, backend: Backend, batch_size: int = 1) -> None:
        if batch_size < 1:
            raise UserError(f"The batch size must be at least 1, not {batch_size}.")
        self.backend, self.batch_size = backend, batch_size

    @classmethod
    def load(
        cls,
        model: FilePath,
        *,
        size: int | Sequence[int] | None = None,
        resize: str | None = None,
        conf: float = DISPLAY_CONF,
        iou: float | None = None,
        max_detections: int | None = None,
        plain_nms: bool = False,
        device: str | torch.device = "auto",
        precision: str = "auto",
        cfg: FilePath | None = None,
        names: FilePath | None = None,
        trust: bool = False,
        batch_size: int = 1,
    ) -> "Detector":
        """Open a .ckpt, .weights, .pth, .onnx or OpenVINO .xml file. Settings left at None are the model's own.

        `size` is a side or (height, width), and `resize` is "letterbox", "minimal" or "stretch". `cfg` and `names`
        describe a .weights or .pth file. `trust` lets a checkpoint import classes from outside this package.
        """
        cfg, names = (None if path is None else Path(path).expanduser() for path in (cfg, names))
        settings = Settings(
            size, resize, conf, iou, max_detections, plain_nms, str(device), precision, cfg, names, trust
        )
        return cls(open_backend(Path(model).expanduser(), settings)[0], batch_size)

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
        before, after = self.spec.preprocessing, self.spec.postprocessing
        images = map(as_rgb, pictures)
        while chunk := list(islice(images, self.batch_size)):
            for _, group in groupby(chunk, key=lambda image: input_size(image.shape[:2], before)):
                batch = list(group)
                canvases, placements = zip(*(preprocess(image, before) for image in batch), strict=True)
                decoded = self.backend(torch.from_numpy(np.stack(canvases)))
                for image, slots, placement in zip(batch, decoded, placements, strict=True):
                    heat = self._objectness(slots, canvases[0].shape[:2], placement) if objectness else None
                    yield Detections(*postprocess(slots, placement, after), self.class_names, image, heat)

    def _objectness(self, slots: Tensor, size: tuple[int, int], placement: Placement) -> np.ndarray:
        """The best objectness of any slot at each input pixel that the image covers."""
        shapes = [(size[0] // head.stride, size[1] // head.stride, len(head.anchors)) for head in self.spec.heads]
        parts = slots[:, 4].cpu().split([rows * columns * anchors for rows, columns, anchors in shapes])
        maps = [
            F.interpolate(part.view(1, 1, *shape).amax(-1), size, mode="bilinear")
            for part, shape in zip(parts, shapes, strict=True)
        ]
        whole = np.array([0, 0, *placement.image_size[::-1]])
        left, top, right, bottom = placement.to_input(whole).round().astype(int)
        return torch.cat(maps).amax(0)[0, top:bottom, left:right].numpy()


def as_rgb(picture: Picture) -> np.ndarray:
    """[height, width, 3] uint8. Arrays are channels-last and tensors channels-first, unless their shape says not."""
    if isinstance(picture, str | PathLike):
        return read_image(Path(picture).expanduser())
    if isinstance(picture, Image.Image):
        upright = ImageOps.exif_transpose(picture)
        picture = np.array(upright if upright.mode.startswith(("I;16", "F")) else upright.convert("RGB"))
    is_tensor = isinstance(picture, Tensor)
    if isinstance(picture, Tensor):
        picture = (picture.float() if picture.is_floating_point() else picture).numpy(force=True)
    if not isinstance(picture, np.ndarray):
        raise UserError(f"A {type(picture).__name__} is not an image. Pass a path, an array, a tensor or a PIL image.")
    array = picture[..., None] if picture.ndim == 2 else picture
    if picture.ndim == 3 and array.shape[0] in (1, 3, 4) and (is_tensor or array.shape[2] not in (1, 3, 4)):
        array = array.transpose(1, 2, 0)
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or not array.size:
        raise UserError(f"An image has a height, a width and 1, 3 or 4 channels, not the shape {picture.shape}.")
    return np.ascontiguousarray(_as_bytes(array.repeat(3, 2) if array.shape[2] == 1 else array[..., :3]))


def _as_bytes(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        return (array >> 8).astype(np.uint8)
    if array.dtype.kind == "f" and array.min() >= -1e-3 and array.max() <= 1 + 1e-3:
        return (array * 255).round().astype(np.uint8)
    raise UserError(
        f"An image is uint8, uint16, or float in 0..1; this one is {array.dtype} from {array.min()} to {array.max()}."
    )
