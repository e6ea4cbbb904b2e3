"""Opening any model file as something that runs, with the user's settings over the model's own.

Only a model that needs torch imports it, so an export runs where torch is not installed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from pydantic import ValidationError

from yolov3.errors import UserError
from yolov3.inference.model_files import model_file, model_inputs, refuse_darknet_options
from yolov3.inference.runtimes import OnnxBackend, OpenVinoBackend
from yolov3.inference.threads import thread_budget
from yolov3.preprocess import checked_size, input_size, preprocess
from yolov3.spec import ModelSpec, Record
from yolov3.structures import Placement, Size

if TYPE_CHECKING:
    from torch import Tensor

RUNTIMES: dict[str, type[OnnxBackend | OpenVinoBackend]] = {".onnx": OnnxBackend, ".xml": OpenVinoBackend}


class Backend(Protocol):
    """A network with its decoding. Several threads may call it at once."""

    spec: ModelSpec

    def __call__(self, images: np.ndarray) -> np.ndarray | Tensor:
        """uint8 [batch, height, width, 3] to [batch, slots, 5 + classes]: xyxy, objectness, class probabilities."""


class Decoded(NamedTuple):
    """A back end's answer for one image."""

    slots: np.ndarray | Tensor  # [slots, 5 + classes]
    placement: Placement
    input_size: Size


def decode_images(backend: Backend, images: Iterable[np.ndarray], batch_size: int) -> Iterator[Decoded]:
    """Fit RGB images to the network's input and run them, one batch at a time."""
    preprocessing, images = backend.spec.preprocessing, iter(images)
    while chunk := list(islice(images, batch_size)):
        for size, batch in groupby(chunk, key=lambda image: input_size(image.shape[:2], preprocessing)):
            canvases, placements = zip(*(preprocess(image, preprocessing) for image in batch), strict=True)
            for slots, placement in zip(backend(np.stack(canvases)), placements, strict=True):
                yield Decoded(slots, placement, size)


@dataclass(frozen=True)
class Settings:
    """How to load and run a model. None keeps what the model itself says."""

    size: int | Sequence[int] | None = None  # a side, or a height and a width
    resize: str | None = None
    tile: int | None = None  # 0 switches a model's own tiling off
    conf: float | None = None
    iou: float | None = None
    max_detections: int | None = None
    multi_label: bool | None = None
    plain_nms: bool = False  # even where a cfg asks for DIoU-NMS
    device: str = "auto"
    precision: str = "auto"
    cfg: Path | None = None
    names: Path | None = None
    encoding: str | None = None  # of the file of names
    trust: bool = False

    def applied_to(self, spec: ModelSpec) -> ModelSpec:
        if isinstance(self.size, Sequence) and len(self.size) != 2:
            raise UserError(f"The input size is one side, or a height and a width, not {self.size!r}.")
        if isinstance(self.tile, bool):
            raise UserError(f"tile is a side in pixels, or 0 for no tiles, not {self.tile}.")
        size = None if self.size is None else checked_size(self.size)
        before = _changed(spec.preprocessing, size=size, resize=self.resize, tile=self.tile or None)
        if self.tile == 0:
            before = before.model_copy(update={"tile": None})
        after = _changed(
            spec.postprocessing,
            conf=self.conf,
            iou=self.iou,
            max_detections=self.max_detections,
            multi_label=self.multi_label,
        )
        if self.plain_nms:
            after = after.model_copy(update={"diou_beta": None})
        return spec.model_copy(update={"preprocessing": before, "postprocessing": after})


def refuse_idle_encoding(path: Path, settings: Settings) -> None:
    """For callers that read no labels, where only a file of names is left for the encoding to apply to."""
    if settings.encoding is None or settings.names:
        return
    if not any(file.suffix == ".names" and file.is_file() for file in model_inputs(path, None, None)):
        raise UserError(f"--encoding (encoding=) is for a file of class names, and none is read for {path}.")


def open_backend(
    path: Path, settings: Settings, for_scoring: bool = False, callers: int = 1
) -> tuple[Backend, dict[str, Any]]:
    """The back end, and how the model was validated if it was trained here.

    A checkpoint's default precision is the one that its validation ran in, where this device has it. That of other
    models is the device's quickest, or fp32 `for_scoring`, since a score should not depend on the machine.
    `callers` is the number of threads that will call it at once, between which the processor's cores are shared.
    """
    path = model_file(path)
    backend: Backend
    if runtime := RUNTIMES.get(path.suffix.lower()):
        refuse_darknet_options(path, settings.cfg, settings.names)
        precision = "fp32" if for_scoring and settings.precision == "auto" else settings.precision
        backend = exported = runtime(path, settings.device, precision, callers)
        validation = exported.validation
    else:
        backend, validation = _open_in_torch(path, settings, for_scoring, callers)
    backend.spec = settings.applied_to(backend.spec)
    return backend, validation


def _open_in_torch(path: Path, settings: Settings, for_scoring: bool, callers: int) -> tuple[Backend, dict[str, Any]]:
    try:
        import torch
    except ModuleNotFoundError as error:
        raise UserError(
            f"{path} needs PyTorch, which is not installed. Without it, only the .onnx and .xml files that "
            "`yolov3 export` writes can be run."
        ) from error
    from yolov3.hardware import PRECISIONS, pick_device, pick_precision
    from yolov3.inference.loading import load_trainable
    from yolov3.inference.torch_backend import TorchBackend

    device = pick_device(settings.device)
    dtype = pick_precision(device, settings.precision)
    model, validation = load_trainable(path, settings.cfg, settings.names, settings.trust, settings.encoding)
    logged = PRECISIONS.get(validation.get("precision", ""))
    if settings.precision == "auto" and (logged or for_scoring):
        on_hand = logged == dtype or (logged == torch.float16 and device.type == "cuda")
        dtype = logged if logged and on_hand else torch.float32
    if callers > 1:
        torch.set_num_threads(max(1, thread_budget() // callers))
    return TorchBackend(model, device, dtype), validation


def _changed[SomeRecord: Record](record: SomeRecord, **changes: object) -> SomeRecord:
    try:
        return type(record)(**dict(record) | {key: value for key, value in changes.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"{problem['loc'][0]}={problem['input']}: {problem['msg']}.") from error
