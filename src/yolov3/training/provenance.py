"""Facts about a run that its scores should be quoted with: the data, the software and the machine."""

import platform
import subprocess
from importlib import metadata
from pathlib import Path

import numpy as np
import torch

from yolov3.data.anchors import box_sizes, coverage, fit_anchors
from yolov3.data.source import Splits
from yolov3.runs import RunData
from yolov3.spec import ModelSpec
from yolov3.training.trainer import Hardware

PACKAGES = ("yolov3-lightning", "torch", "torchvision", "pytorch-lightning", "albumentations", "numpy")
SMALL_SIDE = 8  # pixels: the finest stride


def describe_data(splits: Splits, spec: ModelSpec) -> RunData:
    train, val = splits
    sizes = box_sizes(train, spec.preprocessing)
    anchors = sorted((anchor for head in spec.heads for anchor in head.anchors), key=lambda wh: wh[0] * wh[1])
    counts = np.bincount(train.objects.labels[~train.objects.crowd], minlength=len(spec.class_names))
    return RunData(
        train_split=train.name,
        val_split=val.name,
        train_images=len(train),
        train_boxes=dict(zip(spec.class_names, counts.tolist(), strict=True)),
        input_size=spec.preprocessing.size,
        anchors=anchors,
        anchor_iou=coverage(sizes, anchors).mean_iou,
        fitted_anchor_iou=coverage(sizes, fit_anchors(sizes, len(anchors))).mean_iou,
        small_box_share=float((sizes.min(axis=1) < SMALL_SIDE).mean()),
        val_paths=[str(val.path(index)) for index in range(len(val))],
        val_orient=val.orient.tolist(),
    )


def describe_system(hardware: Hardware, world_size: int) -> dict[str, str | int | None]:
    on_gpu = hardware.device.type == "cuda"
    return {
        "version/python": platform.python_version(),
        **{f"version/{package}": metadata.version(package) for package in PACKAGES},
        "commit": _commit(),
        "hardware/device": torch.cuda.get_device_name() if on_gpu else torch.cpu.get_capabilities().get("cpu_name"),
        "hardware/processes": world_size,
        "hardware/threads": torch.get_num_threads(),
        "hardware/precision": hardware.precision,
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
