"""Facts about a run that its scores should be quoted with: the data, the software and the machine."""

import platform
import subprocess
from importlib import metadata
from pathlib import Path

import numpy as np
import pytorch_lightning as pl
import torch

from yolov3.data.anchors import box_sizes, coverage, fit_anchors
from yolov3.data.crops import SMALL_SIDE, tile_advice
from yolov3.data.source import Splits
from yolov3.runs import RunData
from yolov3.spec import ModelSpec
from yolov3.training.scoring import precision_of

PACKAGES = ("yolov3-lightning", "torch", "torchvision", "pytorch-lightning", "albumentations", "numpy")


def describe_data(splits: Splits, spec: ModelSpec) -> RunData:
    train, val = splits
    sizes, labels = box_sizes(train, spec.preprocessing), train.objects.labels[~train.objects.crowd]
    anchors = sorted((anchor for head in spec.heads for anchor in head.anchors), key=lambda wh: wh[0] * wh[1])
    small = sizes.min(axis=1) < SMALL_SIDE
    counts, small_counts = (np.bincount(some, minlength=len(spec.class_names)) for some in (labels, labels[small]))
    return RunData(
        train_split=train.name,
        val_split=val.name,
        train_images=len(train),
        train_boxes=dict(zip(spec.class_names, counts.tolist(), strict=True)),
        input_size=spec.preprocessing.size,
        anchors=anchors,
        anchor_iou=coverage(sizes, anchors).mean_iou,
        fitted_anchor_iou=coverage(sizes, fit_anchors(sizes, len(anchors))).mean_iou,
        small_box_share=float(small.mean()),
        small_box_shares=dict(zip(spec.class_names, (small_counts / counts.clip(min=1)).tolist(), strict=True)),
        suggested_tile=advice.tile if (advice := tile_advice(train, spec.preprocessing)) else None,
        background_images=int((np.diff(train.offsets) == 0).sum()),
        shared_images=splits.shared,
        postprocessing=spec.postprocessing,
        val_paths=[str(val.path(index)) for index in range(len(val))],
        val_orient=val.orient.tolist(),
        val_sizes=val.sizes.tolist(),
        white_level=val.white_level,
    )


def describe_system(trainer: pl.Trainer) -> dict[str, str | int | None]:
    device = trainer.strategy.root_device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else torch.cpu.get_capabilities().get("cpu_name")
    return {
        "version/python": platform.python_version(),
        **{f"version/{package}": metadata.version(package) for package in PACKAGES},
        "commit": _commit(),
        "hardware/device": name,
        "hardware/processes": trainer.world_size,
        "hardware/threads": torch.get_num_threads(),
        "hardware/precision": precision_of(trainer),
    }


def _commit() -> str | None:
    """Of the checkout that this code runs from, ending in -dirty if it has been edited."""
    checkout = Path(__file__).parents[3]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
    try:
        return subprocess.run(command, cwd=checkout, capture_output=True, text=True).stdout.strip() or None
    except FileNotFoundError:
        return None
