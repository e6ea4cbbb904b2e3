"""The options that `eval`, `predict` and `export` share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from yolov3.inference.backends import Backend, Settings


def add_model_options(parser: argparse.ArgumentParser, conf_default: str, runs: bool = True) -> argparse._ArgumentGroup:
    """`runs` adds the options that only running the model needs."""
    parser.add_argument("model", type=Path, metavar="MODEL", help="voc07, a run, .ckpt, .weights, .pth or an export")
    group = parser.add_argument_group("model (the defaults are the model's own)")
    group.add_argument(
        "--size", type=size_argument, metavar="N|HxW", help="input side, or height x width; multiples of 32"
    )
    group.add_argument("--resize", choices=["letterbox", "minimal", "stretch"], help="how an image is fitted to it")
    group.add_argument(
        "--tile", type=int, metavar="SIZE", help="also look at overlapping squares of this many pixels; 0 for none"
    )
    group.add_argument("--conf", type=float, help=f"keep scores above this (default: {conf_default})")
    group.add_argument("--iou", type=float, help="NMS drops a box that overlaps a better one by more than this")
    group.add_argument("--max-detections", type=int, metavar="N", help="most boxes an image, or a tile")
    group.add_argument("--plain-nms", action="store_true", help="use plain NMS even if the cfg asks for DIoU-NMS")
    group.add_argument("--cfg", type=Path, help="a .weights file's network (default: the .cfg beside it)")
    group.add_argument("--names", type=Path, help="its class names, one a line (default: the .names beside it)")
    group.add_argument("--trust", action="store_true", help="let a checkpoint import classes from outside yolov3")
    if runs:
        group.add_argument("--device", default="auto", help="auto, cpu, cuda, cuda:1, ...")
        group.add_argument("--precision", default="auto", choices=["auto", "fp32", "bf16", "fp16"])
    return group


def add_multi_label_option(group: argparse._ArgumentGroup) -> None:
    """Not for `eval`, whose protocols score every class of a box."""
    group.add_argument(
        "--multi-label", action=argparse.BooleanOptionalAction, help="let one object get a box for several classes"
    )


def open_model(
    args: argparse.Namespace, for_scoring: bool = False, callers: int = 1
) -> tuple["Backend", dict[str, Any]]:
    """`open_backend` for a command, which unlike a library may tune its process."""
    from yolov3.inference.backends import open_backend
    from yolov3.inference.runtimes import Runtime

    backend, validation = open_backend(args.model, model_settings(args), for_scoring, callers)
    if not isinstance(backend, Runtime):
        from yolov3.hardware import keep_freed_memory

        keep_freed_memory()
    return backend, validation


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
