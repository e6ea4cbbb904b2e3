"""`yolov3 profile`: a model's size, arithmetic and speed."""

import argparse
import json
from pathlib import Path

from yolov3.cli.model_options import model_settings, size_argument


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "yolov3 profile", description="Count a model's parameters and operations, and time it."
    )
    parser.add_argument("model", type=Path, metavar="MODEL", help="voc07, a run, .ckpt, .weights, .pth or an export")
    parser.add_argument("--size", type=size_argument, metavar="N|HxW", help="the input size (default: the model's own)")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda, cuda:1, ...")
    parser.add_argument("--precision", default="auto", choices=["auto", "fp32", "bf16", "fp16"])
    parser.add_argument("--cfg", type=Path, help="a .weights file's network (default: the .cfg beside it)")
    parser.add_argument("--names", type=Path, help="its class names, one a line (default: the .names beside it)")
    parser.add_argument("--trust", action="store_true", help="let a checkpoint import classes from outside yolov3")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON object")
    return parser.parse_args(argv)


def run(argv: list[str]) -> int:
    args = parse(argv)

    from yolov3.analysis.profiling import profile

    figures = profile(args.model, model_settings(args))
    if args.json:
        print(json.dumps(figures._asdict()))
        return 0
    uncounted = "not counted in an export; profile the model that it was made from"
    height, width = figures.size
    print(f"parameters  {uncounted if figures.parameters is None else f'{figures.parameters:,}'}")
    print(f"gflops      {uncounted if figures.gflops is None else f'{figures.gflops:.2f} at {height}x{width}'}")
    print(
        f"latency_ms  {figures.latency_ms:.2f} at {height}x{width} on {figures.runs_on}, the median of {figures.passes}"
    )
    return 0
