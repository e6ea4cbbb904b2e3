"""What several test files share."""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path

import torch

from yolov3.config.compose import Composer
from yolov3.config.overrides import expand_shorthand
from yolov3.spec import HeadSpec
from yolov3.structures import Targets

ROOT = Path(__file__).parents[1]
PYTHONPATH = os.pathsep.join([str(ROOT), str(ROOT / "src")])
TERMS = ("xy", "wh", "iou", "obj", "cls", "noobj")
HEADS = (
    HeadSpec(stride=32, anchors=((116, 90), (156, 198), (373, 326))),
    HeadSpec(stride=16, anchors=((30, 61), (62, 45), (59, 119))),
    HeadSpec(stride=8, anchors=((10, 13), (16, 30), (33, 23))),
)
# A network and an input small enough for a step to take a few milliseconds.
SMALL = [
    "experiment=fast",
    "backbone.width=0.06",
    "backbone.units=[0,0,1,1,1]",
    "model.width=0.06",
    "model.blocks=[1,1,1]",
    "data.image_size=64",
    "data.batch_size=4",
    "trainer.accelerator=cpu",
]


def settings_for(*overrides):
    return Composer().values([expand_shorthand(str(override), sweeping=False) for override in overrides])


def targets_of(*images):
    """Targets from one list of (x0, y0, x1, y1, label) for each image."""
    count = max(1, *map(len, images))
    rows = torch.tensor([[*boxes, *[(0, 0, 0, 0, -1)] * (count - len(boxes))] for boxes in images], dtype=torch.float32)
    return Targets(rows[..., :4], rows[..., 4].long(), (rows[..., 4] >= 0).float())


def eventually(condition, seconds, pause=0.05):
    """Whether the condition comes true in that time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(pause)
    return True


def start_training(*arguments, launcher=(), env=None, **options):
    """`python src/train.py ...` as a real process, with the tests' own modules importable."""
    command = [sys.executable, *launcher, ROOT / "src/train.py", *arguments]
    environment = os.environ | {"PYTHONPATH": PYTHONPATH, "COLUMNS": "200"} | (env or {})
    environment.pop("WANDB_SERVICE", None)  # or it would share the helper process of an earlier test's W&B run
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(list(map(str, command)), env=environment, **pipes | options)


def finish(process, status=0):
    """Its output, once it has ended with this status."""
    try:
        output, _ = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == status, output
    return output


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
