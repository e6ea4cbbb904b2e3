"""Lightning's Trainer, suited to this machine and to ranks that exist already."""

import logging
import math
import re
import warnings
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import pytorch_lightning as pl
import torch
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt
from pytorch_lightning.plugins import environments
from pytorch_lightning.strategies import DDPStrategy

from yolov3.console import say
from yolov3.errors import UserError
from yolov3.hardware import PRECISIONS, pick_device, pick_precision
from yolov3.ranks import Rank, current_rank
from yolov3.signatures import Auto
from yolov3.training.callbacks.checkpoints import AtomicCheckpointIO, TimeLimit
from yolov3.training.scoring import LIGHTNING_PRECISIONS

VALIDATIONS = 10  # in a run, under `check_val_every_n_epoch: auto`
OUR_PRECISIONS = {theirs: ours for ours, theirs in LIGHTNING_PRECISIONS.items()} | {"32": "fp32", "16": "fp16"}


def _duration(value: Any) -> Any:
    if not re.fullmatch(r"\d+:\d+:\d+:\d+", str(value)):
        raise ValueError("give days, hours, minutes and seconds, as in 00:01:30:00")
    return value


class Trainer(pl.Trainer):
    """Takes every argument of Lightning's. Those named here also take `auto`, as conf/trainer/default.yaml says.

    It starts no processes. The command supplies `automatic_epochs`, and `freezing`: whether some parameters will have
    no gradient at first.
    """

    def __init__(
        self,
        *,
        accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"] = "auto",
        devices: Auto | PositiveInt | Annotated[list[NonNegativeInt], Field(min_length=1)] = 1,
        num_nodes: PositiveInt = 1,
        precision: Literal["auto", "fp32", "bf16", "fp16", "32-true", "bf16-mixed", "16-mixed", 32, 16] = "auto",
        max_epochs: Auto | Literal[-1] | PositiveInt = "auto",
        max_steps: Literal[-1] | PositiveInt = -1,
        max_time: Annotated[str, BeforeValidator(_duration)] | None = None,
        fast_dev_run: bool | PositiveInt = False,
        check_val_every_n_epoch: Auto | PositiveInt | None = "auto",
        accumulate_grad_batches: PositiveInt = 1,
        log_every_n_steps: PositiveInt = 10,
        sync_batchnorm: bool = False,
        automatic_epochs: int = 100,
        freezing: bool = False,
        **arguments: Any,
    ) -> None:
        rank = current_rank()
        device, dtype = _hardware(accelerator, devices, OUR_PRECISIONS.get(str(precision), str(precision)), rank)
        on_gpu, deterministic = device.type == "cuda", arguments.get("deterministic")
        if sync_batchnorm and rank.world_size > 1 and not on_gpu:
            say("SyncBN needs GPUs, so each process normalises its own batch.", "yellow")
        strategy = arguments.pop("strategy", "auto")
        if strategy == "ddp" or (strategy == "auto" and rank.world_size > 1):
            # Looking for unused parameters allows freezing. It also stops DDP from regrouping the gradients after the
            # first step, which would change the order of summation in a resumed run.
            flexible = bool(not on_gpu or deterministic or freezing)
            strategy = DDPStrategy(find_unused_parameters=flexible, gradient_as_bucket_view=True)
        if fast_dev_run:  # Lightning's would write no files
            max_steps, arguments["limit_val_batches"] = int(fast_dev_run), int(fast_dev_run)
        if max_epochs == "auto":
            max_epochs = automatic_epochs if max_steps < 0 else -1
        self._validations = VALIDATIONS if check_val_every_n_epoch == "auto" else None
        plugins = _listed(arguments.pop("plugins", None))
        for kind, ours in ((pl.plugins.CheckpointIO, AtomicCheckpointIO), (environments.ClusterEnvironment, _cluster)):
            plugins += [] if any(isinstance(plugin, kind) for plugin in plugins) else [ours()]
        usual: dict[str, Any] = {"benchmark": on_gpu and not deterministic, "num_sanity_val_steps": 0}
        usual |= {"enable_model_summary": False, "enable_autolog_hparams": False}
        # The limit comes first, so that the other callbacks see it stop the run.
        arguments["callbacks"] = ([TimeLimit(max_time)] if max_time else []) + _listed(arguments.get("callbacks"))
        super().__init__(
            accelerator=device.type,
            devices=devices if isinstance(devices, list) else rank.world_size // num_nodes,
            num_nodes=num_nodes,
            strategy=strategy,
            precision=LIGHTNING_PRECISIONS[dtype],  # type: ignore[arg-type]
            max_epochs=max_epochs,
            max_steps=max_steps,
            check_val_every_n_epoch=1 if check_val_every_n_epoch == "auto" else check_val_every_n_epoch,
            accumulate_grad_batches=accumulate_grad_batches,
            log_every_n_steps=log_every_n_steps,
            sync_batchnorm=sync_batchnorm and rank.world_size > 1 and on_gpu,
            plugins=plugins,
            **usual | arguments,
        )

    def space_validations(self, epochs: float) -> None:
        """Settles `check_val_every_n_epoch: auto`, once the run's length is known."""
        if self._validations and math.isfinite(epochs):
            self.check_val_every_n_epoch = math.ceil(epochs / self._validations)


def _hardware(accelerator: str, devices: Any, precision: str, rank: Rank) -> tuple[torch.device, str]:
    gpus = torch.cuda.device_count() if accelerator in ("auto", "gpu", "cuda") else 0
    if isinstance(devices, list) and max(devices) >= gpus:
        raise UserError(f"trainer.devices={devices} numbers GPUs, and {gpus} are visible. Give a count.")
    if gpus and isinstance(devices, int) and devices > gpus:
        raise UserError(f"trainer.devices={devices}, but only {gpus} GPUs are visible.")
    number = devices[rank.local] if isinstance(devices, list) else rank.local  # no rank touches another's GPU
    device = pick_device(f"cuda:{number}" if gpus else "cuda" if accelerator == "gpu" else accelerator)
    dtype = pick_precision(device, precision)
    if dtype == torch.float16 and device.type == "cpu":
        raise UserError("A CPU cannot train in fp16. Use trainer.precision=auto, bf16 or fp32.")
    return device, next(name for name, candidate in PRECISIONS.items() if candidate == dtype)


def _cluster() -> Any:
    launcher = current_rank().launcher
    if launcher != "slurm":
        return environments.TorchElasticEnvironment() if launcher else environments.LightningEnvironment()
    try:
        return environments.SLURMEnvironment(auto_requeue=False)
    except RuntimeError as error:  # such as --ntasks where it needs --ntasks-per-node
        raise UserError(str(error)) from error


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Sequence) else [value] if value else []


def quieten_lightning() -> None:
    """Drop its banners, and its advice about things that are arranged differently here."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    logging.getLogger("pytorch_lightning.profilers").setLevel(logging.INFO)
    advice = "many workers|is not resumable|sync_dist=True|LeafSpec|in eval mode|logging interval|`srun`|Be aware that"
    warnings.filterwarnings("ignore", f".*({advice})")
