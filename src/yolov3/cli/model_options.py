"""The options that `eval`, `predict` and `export` share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yolov3.cli.data_options import data_source
from yolov3.errors import UserError

if TYPE_CHECKING:
    from yolov3.data.source import DataSource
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


def scoring_data(args: argparse.Namespace, validation: dict[str, Any]) -> tuple["DataSource", str | None, Any]:
    """The data, the split to score and the training split. What the command leaves open is as in training."""
    from yolov3.data.formats.layout import BUILT_IN_FORMATS
    from yolov3.data.source import DataSource
    from yolov3.data.split_names import matching
    from yolov3.targets import untrusted

    if not validation.get("source"):
        if args.data is None:
            raise UserError(f"{args.model} does not record a data set. Name one.")
        return data_source(args.data, args), args.split, None
    logged = DataSource(**validation["source"])
    given = data_source(args.data or logged.root, args)
    here, there = (Path(source.root).expanduser().resolve() for source in (given, logged))
    if here.name != there.name:  # another data set, rather than the same one moved
        has_split = matching(validation["val"], given.layout().splits)
        return given, args.split or (validation["val"] if has_split else None), None
    inherited = logged if here == there else logged.model_copy(update={"images": None})
    source = inherited.model_copy(update=given.model_dump(exclude_defaults=True))
    if source.format not in (*BUILT_IN_FORMATS, given.format) and not args.trust:  # only the model's file names it
        raise untrusted(args.model, [source.format])
    return source, args.split or validation["val"], validation["train"]


def size_argument(text: str) -> int | tuple[int, int]:
    try:
        height, *width = map(int, text.lower().replace(",", "x").split("x", 1))
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected a side like 416 or a height and width like 320x416, not {text!r}"
        ) from None
    return (height, width[0]) if width else height
