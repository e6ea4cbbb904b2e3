"""The options of every command that reads a data set. They mirror data.format, data.images and data.classes."""

from __future__ import annotations

import argparse
import csv
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yolov3.data.source import DataSource

DATA_HELP = "a data set's folder, or its data.yaml, obj.data or COCO JSON file"


def add_data_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("data set (needed only where the files leave it open)")
    group.add_argument(
        "--data-format", metavar="NAME", default="auto", help="voc, coco, yolo, or your own reader as module.Class"
    )
    group.add_argument("--images", metavar="DIR", help="the folder that holds the images")
    group.add_argument(
        "--classes",
        metavar="A,B,...",
        type=_names,
        help="the classes to keep, in order; or names for the ids of YOLO labels",
    )


def _names(value: str) -> list[str]:
    """Comma-separated; a name that holds a comma goes in double quotes."""
    return [name.strip() for name in next(csv.reader([value.replace("\n", ",")], skipinitialspace=True))]


def data_source(root: str | Path, args: argparse.Namespace) -> DataSource:
    from yolov3.data.source import DataSource

    return DataSource(root=str(root), format=args.data_format, images=args.images, classes=args.classes)
