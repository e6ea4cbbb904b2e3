"""The callbacks that turn `fit` into a run with a folder."""

from collections.abc import Sequence
from typing import Any

import pytorch_lightning as pl

from yolov3.runs import RunFolder
from yolov3.training.callbacks.checkpoints import Checkpoints
from yolov3.training.callbacks.guard import FiniteLossGuard
from yolov3.training.callbacks.pictures import Pictures
from yolov3.training.callbacks.progress import RunProgress
from yolov3.training.callbacks.results import Results
from yolov3.training.callbacks.speed import Speed
from yolov3.training.datamodule import DetectionData


def run_callbacks(
    config: dict[str, Any], folder: RunFolder, data: DetectionData, loggers: Sequence[Any], given: Sequence[Any]
) -> list[pl.Callback]:
    """Only the first rank has `loggers`, and only it draws. A progress bar among the `given` ones replaces ours."""
    results, trainer = Results(folder, config["checkpoint"]["monitor"]), config["trainer"]
    speed = Speed(compile=config["compile"], cpu_kernels=config["cpu_kernels"])
    callbacks = [speed, FiniteLossGuard(data.splits.train, folder), results]
    if trainer.get("enable_checkpointing", True):
        callbacks.append(Checkpoints(folder, config["seed"], **config["checkpoint"]))
    if trainer.get("enable_progress_bar", True) and not any(isinstance(c, pl.callbacks.ProgressBar) for c in given):
        callbacks.append(RunProgress())
    if loggers:
        callbacks.append(pictures := Pictures(folder))
    for logger in loggers:
        if isinstance(logger, pl.loggers.WandbLogger):
            from yolov3.training.callbacks.dashboard import Dashboard  # imports wandb

            callbacks.append(Dashboard(logger, pictures, results))
    return callbacks
