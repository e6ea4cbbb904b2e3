"""YOLOv3 on PyTorch Lightning. `from yolov3 import Detector` is all that inference needs."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from yolov3.inference.detections import Detections
    from yolov3.inference.detector import Detector

__all__ = ["Detections", "Detector"]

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
    """Import torch only when a detector is asked for, so that the command starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'yolov3' has no attribute {name!r}")
    from yolov3.inference.detections import Detections
    from yolov3.inference.detector import Detector

    return {"Detections": Detections, "Detector": Detector}[name]
