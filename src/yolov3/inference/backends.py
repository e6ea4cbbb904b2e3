"""Opening any model file as something that runs, with the user's settings over the model's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import torch
from pydantic import ValidationError
from torch import Tensor

from yolov3.errors import UserError
from yolov3.hardware import PRECISIONS, pick_device, pick_precision
from yolov3.inference.loading import load_trainable, model_file, refuse_darknet_options
from yolov3.inference.runtimes import OnnxBackend, OpenVinoBackend
from yolov3.inference.torch_backend import TorchBackend
from yolov3.preprocess import checked_size
from yolov3.spec import ModelSpec, Record

RUNTIMES: dict[str, type[OnnxBackend | OpenVinoBackend]] = {".onnx": OnnxBackend, ".xml": OpenVinoBackend}
SomeRecord = TypeVar("SomeRecord", bound=Record)


class Backend(Protocol):
    spec: ModelSpec

    def __call__(self, images: Tensor) -> Tensor:
        """uint8 [batch, height, width, 3] to [batch, slots, 5 + classes]: xyxy, objectness, class probabilities."""


@dataclass(frozen=True)
class Settings:
    """How to load and run a model. None keeps what the model itself says."""

    size: int | Sequence[int] | None = None  # a side, or a height and a width
    resize: str | None = None
    conf: float | None = None
    iou: float | None = None
    max_detections: int | None = None
    plain_nms: bool = False  # even where a cfg asks for DIoU-NMS
    device: str = "auto"
    precision: str = "auto"
    cfg: Path | None = None
    names: Path | None = None
    trust: bool = False

    def applied_to(self, spec: ModelSpec) -> ModelSpec:
        if isinstance(self.size, Sequence) and len(self.size) != 2:
            raise UserError(f"The input size is one side, or a height and a width, not {self.size!r}.")
        size = None if self.size is None else checked_size(self.size)
        before = _changed(spec.preprocessing, size=size, resize=self.resize)
        after = _changed(spec.postprocessing, conf=self.conf, iou=self.iou, max_detections=self.max_detections)
        if self.plain_nms:
            after = after.model_copy(update={"diou_beta": None})
        return spec.model_copy(update={"preprocessing": before, "postprocessing": after})


def open_backend(path: Path, settings: Settings, for_scoring: bool = False) -> tuple[Backend, dict[str, Any]]:
    """The back end, and how the model was validated if it was trained here.

    A score should not depend on the machine, so `for_scoring` makes the default precision fp32, or the one that
    validation ran in where this device has it.
    """
    path = model_file(path)
    backend: Backend
    validation: dict[str, Any] = {}
    repeatable = for_scoring and settings.precision == "auto"
    if runtime := RUNTIMES.get(path.suffix.lower()):
        refuse_darknet_options(path, settings.cfg, settings.names)
        backend = runtime(path, settings.device, "fp32" if repeatable else settings.precision)
    else:
        device = pick_device(settings.device)
        dtype = pick_precision(device, settings.precision)
        model, validation = load_trainable(path, settings.cfg, settings.names, settings.trust)
        if repeatable:
            logged = PRECISIONS.get(validation.get("precision", ""))
            on_hand = logged == dtype or (logged == torch.float16 and device.type == "cuda")
            dtype = logged if logged and on_hand else torch.float32
        backend = TorchBackend(model, device, dtype)
    backend.spec = settings.applied_to(backend.spec)
    return backend, validation


def _changed(record: SomeRecord, **changes: object) -> SomeRecord:
    try:
        return type(record)(**dict(record) | {key: value for key, value in changes.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"{problem['loc'][0]}={problem['input']}: {problem['msg']}.") from error
