"""The Lightning objects. `YoloModule` and `DetectionData` work under any Trainer; the rest is what the command adds."""

from yolov3.training.datamodule import DetectionData
from yolov3.training.loggers import TensorBoardLogger, WandbLogger
from yolov3.training.module import YoloModule
from yolov3.training.optimizers import AdamW, Muon
from yolov3.training.schedules import cosine, linear, step
from yolov3.training.trainer import Trainer

__all__ = [
    "AdamW",
    "DetectionData",
    "Muon",
    "TensorBoardLogger",
    "Trainer",
    "WandbLogger",
    "YoloModule",
    "cosine",
    "linear",
    "step",
]
