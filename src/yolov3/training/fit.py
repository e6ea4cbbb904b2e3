"""One training run, from its settings to its summary. Every rank of the run calls `fit`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pytorch_lightning as pl
import torch
from pytorch_lightning.loggers import Logger

from yolov3.components import instantiate
from yolov3.console import console, say
from yolov3.data.source import DataSource, Splits, open_splits
from yolov3.errors import UserError
from yolov3.hardware import keep_freed_memory
from yolov3.ranks import current_rank
from yolov3.runs import RunFolder
from yolov3.settings import RunSettings
from yolov3.storage.checkpoint import checkpoint_from, read_contents
from yolov3.training.datamodule import DetectionData
from yolov3.training.guard import FiniteLossGuard
from yolov3.training.loggers import SteppedWandb, build_loggers
from yolov3.training.module import YoloModule
from yolov3.training.monitor import TrainMonitor
from yolov3.training.pictures import Pictures
from yolov3.training.progress import RunProgress
from yolov3.training.provenance import describe_data, describe_system
from yolov3.training.results import Results
from yolov3.training.saving import SaveLast
from yolov3.training.schedule import run_length
from yolov3.training.start import Start, starting_model
from yolov3.training.trainer import build_trainer, choose_hardware, quieten_lightning


def fit(settings: RunSettings, folder: RunFolder) -> None:
    """Train, continuing from the folder's last.ckpt if it has one. Only the first rank writes to the folder."""
    rank = current_rank()
    first = rank.number == 0
    console.quiet = not first
    quieten_lightning()
    keep_freed_memory()
    hardware = choose_hardware(settings)
    splits = open_splits(DataSource.of(settings.data), settings.data.train, settings.data.val)
    start, resumed_step = _start(settings, splits, folder)
    length = run_length(settings, len(splits.train), rank.world_size)
    module = YoloModule(start, settings, length, splits.val, hardware.precision)
    _announce(module, splits, rank.world_size, hardware.device, resumed_step)

    results, monitor = Results(module, folder), TrainMonitor(module)
    callbacks: list[pl.Callback] = [instantiate(own.model_dump()) for own in settings.callbacks.values() if own]
    callbacks += [FiniteLossGuard(splits.train, folder), results, monitor]
    callbacks += [SaveLast(folder, settings.checkpoint.every_minutes)]
    loggers, dashboard = build_loggers(settings, folder, resumed_step) if first else [], None
    if first:
        folder.write_data(describe_data(splits, module.spec))
        pictures = Pictures(module, folder)
        callbacks.append(pictures)
        if settings.trainer.enable_progress_bar:
            callbacks.append(RunProgress(length, monitor, results))
        if isinstance(loggers[-1], SteppedWandb):
            from yolov3.training.dashboard import Dashboard  # imports wandb

            callbacks.append(dashboard := Dashboard(loggers[-1].experiment, module, pictures, folder))

    with _closing(loggers):
        trainer = build_trainer(settings, folder, hardware, rank, length, callbacks, loggers)
        data = DetectionData(settings, splits, module.spec.preprocessing, length)
        trainer.fit(module, datamodule=data, ckpt_path=folder.last if resumed_step else None)
        if trainer.global_step < length.steps:
            say(f"trainer.max_time or a callback stopped the run at step {trainer.global_step:,} of {length.steps:,}.")
        if first:
            training = {"train/loss": monitor.epoch_loss, "train_seconds": monitor.train_seconds}
            summary = results.summary() | training | describe_system(hardware, rank.world_size)
            if dashboard:
                dashboard.summarise(summary)
            folder.write_summary(summary)


def _start(settings: RunSettings, splits: Splits, folder: RunFolder) -> tuple[Start, int]:
    """The model to train, and the number of steps that it has behind it."""
    torch.manual_seed(settings.seed)
    if not folder.last.exists():
        return starting_model(settings, splits.train), 0
    contents = read_contents(folder.last)
    named_in_config = settings.backbone is not None and not settings.backbone.target.startswith("yolov3.")
    model = checkpoint_from(contents, folder.last, trust=settings.trust or named_in_config).model
    if model.spec.class_names != splits.train.class_names or folder.read_data().train_images != len(splits.train):
        raise UserError(
            f"The data has changed since this run began. To train on, start anew with weights={folder.last}."
        )
    return Start(model, contents.get("refining", False)), contents["global_step"]


def _announce(module: YoloModule, splits: Splits, processes: int, device: torch.device, resumed_step: int) -> None:
    (train, val), length, (height, width) = splits, module.length, module.spec.preprocessing.size
    parameters = sum(parameter.numel() for parameter in module.network.parameters())
    say(
        f"Data: {len(train):,} images of {train.name}, scored on {len(val):,} of {val.name}; "
        f"{len(train.class_names)} classes.\n"
        f"Model: {parameters / 1e6:.1f} M parameters at {height}x{width} (height x width), {module.precision} on "
        f"{processes} x {device.type}, {module.settings.data.batch_size * processes} images a batch.\n"
        f"Epochs: {length.epochs}, steps: {length.steps:,}"
        + (f"; freeze_backbone_epochs={length.frozen_epochs}" if length.frozen_epochs else "")
        + (f"; resuming after step {resumed_step:,}." if resumed_step else ".")
    )


@contextmanager
def _closing(loggers: Sequence[Logger]) -> Iterator[None]:
    """Lightning leaves a W&B run open. Close it, marked as failed if the training did."""
    status = 1
    try:
        yield
        status = 0
    finally:
        for logger in loggers:
            if isinstance(logger, SteppedWandb):
                logger.experiment.finish(status)
