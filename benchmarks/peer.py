"""Calling Ultralytics, which is AGPL and so lives in an environment of its own. It is kept offline."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np

from yolov3.data.labels import LabelSet
from yolov3.ranks import usable_cores


def add_peer_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--peer", type=Path, required=True, help="the Python of an environment that has ultralytics")


def ask(python: Path, scratch: Path, task: str, **arguments: Any) -> Any:
    """The result of a function in peer_side.py."""
    fonts = scratch / "Ultralytics"
    fonts.mkdir(parents=True, exist_ok=True)
    for name in ("Arial.ttf", "Arial.Unicode.ttf"):  # or it would try to download them
        shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), fonts / name)
    environment = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(scratch)}
    environment |= {"OMP_NUM_THREADS": str(usable_cores()), **os.environ}
    request = scratch / "request.json"
    request.write_text(json.dumps(arguments))
    command = [python.absolute(), "-P", Path(__file__).with_name("peer_side.py"), task, request]
    done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout[-2000:] + done.stderr[-2000:])
    return json.loads(request.read_text())


def write_yolo_copy(folder: Path, train: LabelSet, val: LabelSet, repeat: int = 1) -> str:
    """The same images and boxes in the layout that the peer reads. Returns its data.yaml."""
    for split, labels in {"train": train, "val": val}.items():
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        for number in range(len(labels) * (repeat if split == "train" else 1)):
            index = number % len(labels)
            shutil.copyfile(labels.path(index), folder / "images" / split / f"{number}{labels.path(index).suffix}")
            truth = labels.truth(index)
            xyxy = truth.xyxy / np.tile(labels.size(index)[::-1], 2)
            rows = np.column_stack([truth.labels, (xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, 2:] - xyxy[:, :2]])
            np.savetxt(folder / "labels" / split / f"{number}.txt", rows[~truth.crowd], "%d %.6f %.6f %.6f %.6f")
    description = {"path": str(folder), "train": "images/train", "val": "images/val", "names": list(train.class_names)}
    (folder / "data.yaml").write_text(json.dumps(description))
    return str(folder / "data.yaml")
