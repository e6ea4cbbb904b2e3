"""Lightning's Trainer for this machine: the device, the precision, and DDP between processes that already exist."""

import logging
import os
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import Timer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from pytorch_lightning.strategies import DDPStrategy

from yolov3.console import say
from yolov3.errors import UserError
from yolov3.hardware import PRECISIONS, pick_device, pick_precision
from yolov3.ranks import Rank
from yolov3.runs import RunFolder
from yolov3.settings import RunSettings
from yolov3.training.saving import AtomicCheckpointIO
from yolov3.training.schedule import RunLength

LIGHTNING_PRECISIONS = {"fp32": "32-true", "bf16": "bf16-mixed", "fp16": "16-mixed"}
_OUR_NAMES = {theirs: ours for ours, theirs in LIGHTNING_PRECISIONS.items()} | {"32": "fp32", "16": "fp16"}


class Hardware(NamedTuple):
    device: torch.device
    precision: str


def choose_hardware(settings: RunSettings) -> Hardware:
    trainer = settings.trainer
    device = pick_device("cuda" if trainer.accelerator == "gpu" else trainer.accelerator)
    if isinstance(trainer.devices, list) and device.type != "cuda":
        raise UserError(f"trainer.devices={trainer.devices} numbers GPUs, and there are none. Give a count.")
    if device.type == "cuda" and isinstance(trainer.devices, int) and trainer.devices > torch.cuda.device_count():
        raise UserError(f"trainer.devices={trainer.devices}, but only {torch.cuda.device_count()} GPUs are visible.")
    dtype = pick_precision(device, _OUR_NAMES.get(str(trainer.precision), str(trainer.precision)))
    if dtype == torch.float16 and device.type == "cpu":
        raise UserError("A CPU cannot train in fp16. Use trainer.precision=auto, bf16 or fp32.")
    return Hardware(device, next(name for name, own in PRECISIONS.items() if own == dtype))


def build_trainer(
    settings: RunSettings,
    folder: RunFolder,
    hardware: Hardware,
    rank: Rank,
    length: RunLength,
    callbacks: list[pl.Callback],
    loggers: Sequence[Logger],
) -> pl.Trainer:
    own, on_gpu = settings.trainer, hardware.device.type == "cuda"
    if own.sync_batchnorm and rank.world_size > 1 and not on_gpu:
        say("SyncBN needs GPUs, so each process normalises its own batch.", "yellow")
    strategy: str | DDPStrategy = "auto"
    if rank.world_size > 1 or own.strategy == "ddp":
        # Looking for unused parameters allows freezing. It also stops DDP from regrouping the gradients after the
        # first step, which would change the order of summation in a resumed run.
        flexible = not on_gpu or own.deterministic or length.frozen_epochs > 0
        strategy = DDPStrategy(find_unused_parameters=flexible, gradient_as_bucket_view=True)
    timers = [Timer(own.max_time, verbose=False)] if own.max_time else []  # first, so that the others see it stop
    return pl.Trainer(
        **own.model_dump(include={"accumulate_grad_batches", "num_sanity_val_steps", "detect_anomaly", "profiler"}),
        accelerator=hardware.device.type,
        devices=own.devices if isinstance(own.devices, list) else rank.world_size // own.num_nodes,
        num_nodes=own.num_nodes,
        strategy=strategy,
        precision=LIGHTNING_PRECISIONS[hardware.precision],  # type: ignore[arg-type]
        sync_batchnorm=own.sync_batchnorm and rank.world_size > 1 and on_gpu,
        deterministic=own.deterministic,
        benchmark=on_gpu and not own.deterministic,
        max_epochs=length.epochs,  # `Results` stops at the last step: given max_steps, a resumed run loses an epoch
        check_val_every_n_epoch=length.validate_every,
        limit_val_batches=1.0 if own.limit_val_batches else 0,  # the data module applies the limits
        use_distributed_sampler=False,
        log_every_n_steps=1,
        default_root_dir=folder.path,
        plugins=[AtomicCheckpointIO(), _cluster(rank)],
        callbacks=[*timers, *callbacks],
        logger=list(loggers) or False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def _cluster(rank: Rank) -> ClusterEnvironment:
    if rank.launcher == "torchrun":
        return TorchElasticEnvironment()
    if rank.launcher == "slurm":
        try:
            return SLURMEnvironment(auto_requeue=False)
        except RuntimeError as error:  # such as --ntasks where it needs --ntasks-per-node
            raise UserError(str(error)) from error
    os.environ.setdefault("LOCAL_RANK", "0")  # tells Lightning not to start processes of its own
    return LightningEnvironment()


def quieten_lightning() -> None:
    """Drop its banners, and its advice about things that are arranged differently here."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    logging.getLogger("pytorch_lightning.profilers").setLevel(logging.INFO)
    for advice in ("many workers", "dataloader is not resumable", "sync_dist=True", "LeafSpec", "in eval mode"):
        warnings.filterwarnings("ignore", f".*{advice}")
