"""The outputs of `predict`. Each is a context that yields a function to call with every frame, and keeps none."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

import cv2
import numpy as np

from yolov3.draw import save_image
from yolov3.errors import UserError
from yolov3.inference.detections import Detections
from yolov3.inference.output_paths import OutputPaths, file_names
from yolov3.inference.sources import VIDEO_SUFFIXES, Frame, Source, describe, opencv_path
from yolov3.storage.files import replacing, spreadsheet_text

Write = Callable[[Frame, Detections], None]


def media_suffix(source: Source) -> str:
    if isinstance(source, int) or source.suffix.lower() in VIDEO_SUFFIXES:
        return ".mp4"
    return source.suffix if source.suffix.lower() in (".jpg", ".jpeg", ".png", ".bmp", ".webp") else ".jpg"


@contextmanager
def media(
    paths: OutputPaths, names: Sequence[str], render: Callable[[Detections], np.ndarray], subfolder: str = ""
) -> Iterator[Write]:
    """A picture for each image and a video for each video."""
    targets = {source: paths.path(source, media_suffix(source), subfolder) for source in paths.stems}  # refuses early
    video = cv2.VideoWriter()

    def write(frame: Frame, found: Detections) -> None:
        if frame.number is None:
            save_image(targets[frame.source], render(found))
            return
        if frame.number == 0:
            current.close()
            target = current.enter_context(replacing(targets[frame.source]))
            current.callback(video.release)
            codec, size = cv2.VideoWriter.fourcc(*"mp4v"), found.image.shape[1::-1]
            if not video.open(opencv_path(target), codec, frame.rate, size):
                raise UserError(f"Could not write the video {targets[frame.source]}.")
        video.write(cv2.cvtColor(render(found), cv2.COLOR_RGB2BGR))

    with ExitStack() as current:
        yield write


@contextmanager
def yolo_text(paths: OutputPaths, names: Sequence[str]) -> Iterator[Write]:
    """A file a frame, with lines of label, centre and size relative to the image: usable as training labels."""

    def write(frame: Frame, found: Detections) -> None:
        relative = found.xyxy / (found.image.shape[1::-1] * 2)
        rows = np.hstack([(relative[:, :2] + relative[:, 2:]) / 2, relative[:, 2:] - relative[:, :2]])
        with _text_file(paths.path(frame.source, f"{_frame_tag(frame)}.txt", "labels")) as file:
            for label, row in zip(found.labels, rows, strict=True):
                print(label, *(f"{value:.6f}" for value in row), file=file)

    with _text_file(paths.folder / "classes.txt") as file:
        print(*names, sep="\n", file=file)
    yield write


@contextmanager
def crops(paths: OutputPaths, names: Sequence[str]) -> Iterator[Write]:
    folders = file_names(names)

    def write(frame: Frame, found: Detections) -> None:
        for rank, (label, crop) in enumerate(zip(found.labels, found.crops(), strict=True)):
            save_image(paths.path(frame.source, f"{_frame_tag(frame)}_{rank}.jpg", f"crops/{folders[label]}"), crop)

    yield write


@contextmanager
def counts(paths: OutputPaths, names: Sequence[str]) -> Iterator[Write]:
    """A table with a row a frame and a column a class."""

    def write(frame: Frame, found: Detections) -> None:
        per_class = np.bincount(found.labels, minlength=len(names))
        table.writerow([spreadsheet_text(describe(frame.source)), frame.number, *per_class])

    with _text_file(paths.folder / "counts.csv", "utf-8-sig") as file:  # the mark tells spreadsheets it is UTF-8
        table = csv.writer(file)
        table.writerow(["source", "frame", *map(spreadsheet_text, names)])
        yield write


@contextmanager
def json_file(paths: OutputPaths, names: Sequence[str]) -> Iterator[Write]:
    with _text_file(paths.folder / "detections.json") as file, json_list(file) as write:
        yield write


@contextmanager
def json_list(file: TextIO) -> Iterator[Write]:
    """One JSON list, written a frame a line."""
    separator = ""

    def write(frame: Frame, found: Detections) -> None:
        nonlocal separator
        height, width = found.image.shape[:2]
        record = {"source": describe(frame.source), "frame": frame.number, "width": width, "height": height}
        print(separator, json.dumps(record | {"detections": found.records()}), sep="\n", end="", file=file, flush=True)
        separator = ","

    file.write("[")
    try:
        yield write
    finally:
        file.write("\n]\n")


@contextmanager
def summary_lines() -> Iterator[Write]:
    """A line a frame, for people."""

    def write(frame: Frame, found: Detections) -> None:
        where = describe(frame.source) + ("" if frame.number is None else f" frame {frame.number}")
        print(f"{where}: {found.summary()}", flush=True)

    yield write


WRITERS: dict[str, Callable[[OutputPaths, Sequence[str]], AbstractContextManager[Write]]] = {
    "media": partial(media, render=Detections.draw),
    "heatmaps": partial(media, render=Detections.heatmap, subfolder="heatmaps"),
    "json": json_file,
    "yolo": yolo_text,
    "crops": crops,
    "counts": counts,
}


def _frame_tag(frame: Frame) -> str:
    return "" if frame.number is None else f"/{frame.number:06d}"  # a folder a video


@contextmanager
def _text_file(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    with replacing(path) as target, target.open("w", encoding=encoding, newline="") as file:
        yield file
