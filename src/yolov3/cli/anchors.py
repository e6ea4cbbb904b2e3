"""`yolov3 anchors`: fit anchors to a data set's boxes, and compare them with YOLOv3's own."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING

from yolov3.cli.data_options import DATA_HELP, add_data_options, data_source
from yolov3.cli.model_options import size_argument
from yolov3.errors import UserError

if TYPE_CHECKING:
    from yolov3.spec import Preprocessing

MAX_ANCHORS = 64


def run(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="yolov3 anchors", description="Fit anchors to a data set, by k-means on IoU.")
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--split", metavar="NAME", help="the split to fit (default: the one for training)")
    parser.add_argument("--count", type=int, default=9, help="how many anchors (default: 9; YOLOv3-tiny has 6)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_size_option(parser)
    add_data_options(parser)
    args = parser.parse_args(argv)
    if not 1 <= args.count <= MAX_ANCHORS:
        raise UserError(f"--count must be from 1 to {MAX_ANCHORS}, not {args.count}.")

    from yolov3.data.anchors import STOCK_ANCHORS, box_sizes, coverage, fit_anchors
    from yolov3.data.source import open_training_split

    preprocessing = preprocessing_for(args)
    labels = open_training_split(data_source(args.data, args), args.split)
    sizes = box_sizes(labels, preprocessing)
    anchors = fit_anchors(sizes, args.count).tolist()
    before, after = coverage(sizes, STOCK_ANCHORS), coverage(sizes, anchors)
    if args.json:
        fits = {"stock": before._asdict(), "fitted": after._asdict()}
        print(json.dumps({"split": labels.name, "boxes": len(sizes), "anchors": anchors, "anchor_coverage": fits}))
        return 0
    print(f"{len(sizes):,} boxes of {labels.name}, at {size_text(preprocessing)}")
    print(f"Before, YOLOv3's 9 anchors: {coverage_text(*before)}")
    print(f"After, {args.count} fitted anchors:    {coverage_text(*after)}")
    print("\nTo fit them as training starts, set model.anchors=fit. To fix these (width and height), set")
    print(f'  "model.anchors={json.dumps(anchors, separators=(",", ":"))}"')
    return 0


def add_size_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--size", type=size_argument, default=416, help="the network's input: a side, or HEIGHTxWIDTH (default: 416)"
    )


def preprocessing_for(args: argparse.Namespace) -> Preprocessing:
    from yolov3.preprocess import checked_size
    from yolov3.spec import Preprocessing

    return Preprocessing(size=checked_size(args.size))


def size_text(preprocessing: Preprocessing) -> str:
    return "{}x{}".format(*preprocessing.size)


def coverage_text(mean_iou: float, recall: float) -> str:
    return f"mean IoU {mean_iou:.3f}; {recall:.1%} of boxes have an anchor with IoU above 0.5"
