"""The options that `eval`, `predict` and `export` share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yolov3.inference.backends import Settings


def add_model_options(parser: argparse.ArgumentParser, conf_default: str, runs: bool = True) -> None:
    """`runs` adds the options that only running the model needs."""
    parser.add_argument("model", type=Path, metavar="MODEL", help=".ckpt, .weights, .pth, an export, or a run folder")
    group = parser.add_argument_group("model (the defaults are the model's own)")
    group.add_argument(
        "--size", type=size_argument, metavar="N|HxW", help="input side, or height x width; multiples of 32"
    )
    group.add_argument("--resize", choices=["letterbox", "minimal", "stretch"], help="how an image is fitted to it")
    group.add_argument("--conf", type=float, help=f"keep scores above this (default: {conf_default})")
    group.add_argument("--iou", type=float, help="NMS drops a box that overlaps a better one by more than this")
    group.add_argument("--max-detections", type=int, metavar="N", help="most boxes an image")
    group.add_argument("--plain-nms", action="store_true", help="use plain NMS even if the cfg asks for DIoU-NMS")
    group.add_argument("--cfg", type=Path, help="a .weights file's network (default: the .cfg beside it)")
    group.add_argument("--names", type=Path, help="its class names, one a line (default: the .names beside it)")
    group.add_argument("--trust", action="store_true", help="let a checkpoint import classes from outside yolov3")
    if runs:
        group.add_argument("--device", default="auto", help="auto, cpu, cuda, cuda:1, ...")
        group.add_argument("--precision", default="auto", choices=["auto", "fp32", "bf16", "fp16"])


def model_settings(args: argparse.Namespace) -> "Settings":
    from dataclasses import fields

    from yolov3.inference.backends import Settings

    return Settings(**{field.name: getattr(args, field.name) for field in fields(Settings) if field.name in args})


def size_argument(text: str) -> int | tuple[int, int]:
    try:
        height, *width = map(int, text.lower().replace(",", "x").split("x", 1))
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected a side like 416 or a height and width like 320x416, not {text!r}"
        ) from None
    return (height, width[0]) if width else height
