"""The options of every command that reads a data set. They mirror the keys under `data`."""

from __future__ import annotations

import argparse
import csv
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from yolov3.data.source import DataSource

DATA_HELP = "a data set's folder, or a file that describes or holds its labels; [A,B] joins several"
_FIELDS = {"data_format": "format"} | {
    name: name for name in ("images", "classes", "encoding", "unlabelled", "backgrounds")
}


def add_data_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("data set (needed only where the files leave it open)")
    group.add_argument(
        "--data-format",
        metavar="NAME",
        default="auto",
        help="voc, coco, yolo, labelme, csv, lines, or your own reader as module.Class",
    )
    group.add_argument("--images", metavar="DIR", help="the folder that holds the images")
    group.add_argument(
        "--classes",
        metavar="A,B,...",
        type=name_list,
        help="the classes to keep, in order; or names for the ids of YOLO labels",
    )
    add_encoding_option(group)
    group.add_argument(
        "--unlabelled",
        choices=("auto", "background", "skip"),
        help="whether images with no label file show no object, or are not labelled yet (default: stop if many)",
    )
    group.add_argument("--backgrounds", metavar="DIR", help="a folder of further images, which show no object")


def add_encoding_option(group: argparse._ActionsContainer) -> None:
    group.add_argument("--encoding", metavar="NAME", help="of label and .names files, such as gbk (default: utf-8)")


def name_list(value: str) -> list[str]:
    """Comma-separated; a name that holds a comma goes in double quotes."""
    return [name.strip() for name in next(csv.reader([value.replace("\n", ",")], skipinitialspace=True))]


def given_options(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of a DataSource that the command sets."""
    given = {field: getattr(args, option) for option, field in _FIELDS.items()}
    return {
        field: value for field, value in given.items() if value is not None and (field, value) != ("format", "auto")
    }


def data_source(root: str | Path, args: argparse.Namespace) -> DataSource:
    from yolov3.data.source import DataSource

    text = str(root)
    is_list = text.startswith("[") and text.endswith("]") and not Path(text).exists()
    return DataSource(root=name_list(text[1:-1]) if is_list else text, **given_options(args))
