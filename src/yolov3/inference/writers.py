"""The outputs of `predict` that are for looking at and counting. `pre_labels` has those for training on."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, TextIO

import cv2
import numpy as np

from yolov3.draw import encoded
from yolov3.inference.detections import Detections
from yolov3.inference.output_paths import ResultFolder, file_names
from yolov3.inference.sources import Frame, describe, is_still
from yolov3.inference.video import playback_rate, video_writer
from yolov3.storage.files import spreadsheet_text
from yolov3.storage.outputs import Output

Files = list[tuple[Output, bytes]]


class Writer:
    """One kind of output. `render` does the slow work, in any thread, and `write` then gets the frames in order.

    By default a frame is rendered as whole files. No writer keeps a frame's pixels.
    """

    def __init__(self, folder: ResultFolder, class_names: Sequence[str], max_frames: int | None = None) -> None:
        self.folder, self.class_names, self.max_frames = folder, class_names, max_frames

    def planned(self) -> Iterable[Output]:
        """The files whose names are known beforehand, so that a command can be refused before it writes any."""
        return ()

    def start(self, open_files: ExitStack) -> None:
        """Open what stays open. `open_files` closes it, and keeps it unless there was an error."""

    def render(self, frame: Frame, found: Detections) -> Any:
        return []

    def write(self, frame: Frame, rendered: Any) -> None:
        for output, contents in rendered:
            self.folder.write(output, contents)

    def first_frames(self) -> Iterator[Frame]:
        return (Frame(source, None if is_still(source) else 0) for source in self.folder.stems)


class Media(Writer):
    """A picture for each image and a video for each video, with the boxes drawn on."""

    subfolder = ""

    def picture(self, found: Detections) -> np.ndarray:
        return found.draw()

    def output(self, frame: Frame) -> Output:
        suffix = ".mp4" if frame.number is not None else self.folder.names[frame.source].suffix
        if frame.number is None and suffix.lower() not in (".jpg", ".jpeg", ".png", ".bmp", ".webp"):
            suffix = ".jpg"
        return self.folder.of_frame(Frame(frame.source), suffix, self.subfolder)

    def planned(self) -> Iterable[Output]:
        return map(self.output, self.first_frames())

    def start(self, open_files: ExitStack) -> None:
        self.video = open_files.enter_context(ExitStack())

    def render(self, frame: Frame, found: Detections) -> Files | np.ndarray:
        if frame.number is not None:
            return cv2.cvtColor(self.picture(found), cv2.COLOR_RGB2BGR)
        output = self.output(frame)
        return [(output, encoded(output.path, self.picture(found)))]

    def write(self, frame: Frame, rendered: Any) -> None:
        if not frame.number:  # another source begins
            self.video.close()
        if frame.number is None:
            super().write(frame, rendered)
            return
        if frame.number == 0:
            self.add_frame = None
            if self.folder.is_free(output := self.output(frame)):
                partial = self.video.enter_context(self.folder.outputs.writing(output))
                rate = playback_rate(frame, self.max_frames)
                self.add_frame = self.video.enter_context(video_writer(partial, output.path, rate, rendered.shape[:2]))
        if self.add_frame:
            self.add_frame(rendered)


class Heatmaps(Media):
    subfolder = "heatmaps"

    def picture(self, found: Detections) -> np.ndarray:
        return found.heatmap()


class Crops(Writer):
    """A picture of each box, in a folder for its class."""

    def start(self, open_files: ExitStack) -> None:
        self.subfolders = [f"crops/{name}" for name in file_names(self.class_names)]

    def render(self, frame: Frame, found: Detections) -> Files:
        outputs = [
            self.folder.of_frame(frame, f"_{rank}.jpg", self.subfolders[label])
            for rank, label in enumerate(found.labels)
        ]
        return [(output, encoded(output.path, crop)) for output, crop in zip(outputs, found.crops(), strict=True)]


class Counts(Writer):
    """A table with a row a frame and a column a class."""

    def planned(self) -> list[Output]:
        return [self.folder.of_all("counts.csv")]

    def start(self, open_files: ExitStack) -> None:
        encoding = "utf-8-sig"  # the mark tells spreadsheets that it is UTF-8
        self.table = csv.writer(open_files.enter_context(self.folder.text_file(self.planned()[0], encoding)))
        self.table.writerow(["source", "frame", *map(spreadsheet_text, self.class_names)])

    def render(self, frame: Frame, found: Detections) -> np.ndarray:
        return np.bincount(found.labels, minlength=len(self.class_names))

    def write(self, frame: Frame, rendered: np.ndarray) -> None:
        self.table.writerow([spreadsheet_text(describe(frame.source)), frame.number, *rendered])


class PrintedJson(Writer):
    """One JSON list, written a frame a line."""

    file: TextIO | None = None  # standard output

    def start(self, open_files: ExitStack) -> None:
        self.separator = ""
        print("[", end="", file=self.file)
        open_files.callback(print, "\n]", file=self.file)

    def render(self, frame: Frame, found: Detections) -> str:
        height, width = found.image.shape[:2]
        record = {"source": describe(frame.source), "frame": frame.number, "width": width, "height": height}
        return json.dumps(record | {"detections": found.records()})

    def write(self, frame: Frame, rendered: str) -> None:
        print(self.separator, rendered, sep="\n", end="", file=self.file, flush=True)
        self.separator = ","


class JsonFile(PrintedJson):
    def planned(self) -> list[Output]:
        return [self.folder.of_all("detections.json")]

    def start(self, open_files: ExitStack) -> None:
        self.file = open_files.enter_context(self.folder.text_file(self.planned()[0]))
        super().start(open_files)


class PrintedLines(Writer):
    """A line a frame, for people."""

    def render(self, frame: Frame, found: Detections) -> str:
        return found.summary()

    def write(self, frame: Frame, rendered: str) -> None:
        where = describe(frame.source) + ("" if frame.number is None else f" frame {frame.number}")
        print(f"{where}: {rendered}", flush=True)
