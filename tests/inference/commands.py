"""Inputs for the commands, and ways to read what they wrote."""

import json
import resource
from contextlib import contextmanager
from pathlib import Path

import cv2

from tests.inference.models import scene
from yolov3.storage.outputs import LEDGER

RED, BLUE = {"red": (64, 0, 128, 64)}, {"blue": (192, 64, 256, 128)}


def write_video(path, scenes, codec="MJPG"):
    video = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*codec), 12, (256, 128))
    for squares in scenes:
        video.write(cv2.cvtColor(scene(squares), cv2.COLOR_RGB2BGR))
    video.release()


def classes(text):
    return [(row["source"], [box["class"] for box in row["detections"]]) for row in json.loads(text)]


def files(folder):
    return sorted(
        path.relative_to(folder).as_posix()
        for path in Path(folder).rglob("*")
        if path.is_file() and path.name != LEDGER
    )


def contents(folder):
    return {name: Path(folder, name).read_bytes() for name in files(folder)}


@contextmanager
def full_disk(room):
    """No file can grow beyond `room` bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
