"""YOLOv3 on PyTorch Lightning. `YoloModule` and `DetectionData` train, and `Detector` runs a model."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from yolov3.inference.detections import Detections
    from yolov3.inference.detector import Detector
    from yolov3.train import build
    from yolov3.training import DetectionData, YoloModule

__all__ = ["DetectionData", "Detections", "Detector", "YoloModule", "build"]
_MODULES = dict(
    zip(__all__, ("training", "inference.detections", "inference.detector", "training", "train"), strict=True)
)

# These libraries call home as they are imported, so the opt-outs must precede every import of ours.
for _name, _value in {
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "NNCF_CI": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "WANDB_ERROR_REPORTING": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}.items():
    os.environ.setdefault(_name, _value)


def __getattr__(name: str) -> Any:
    """Import torch and Lightning only when they are needed, so that the command starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'yolov3' has no attribute {name!r}")
    return getattr(importlib.import_module(f"yolov3.{_MODULES[name]}"), name)
