"""Reading and writing video with OpenCV, which reports neither a file that ends early nor a disk that is full."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from yolov3.errors import UserError
from yolov3.inference.sources import Frame, Source, describe
from yolov3.structures import Size

USUAL_RATE, HIGHEST_RATE = 30, 1000  # streams state no rate, or that of their clock
STREAM_TIMEOUT = 15_000  # milliseconds
WHOLE = 0.9  # of the stated length, which some containers only estimate


def video_frames(source: Source) -> Iterator[tuple[Frame, np.ndarray]]:
    """Each frame with its RGB image. A source that is cut short gives what it has, and then raises a UserError."""
    number, seconds = 0, 0.0
    with _capture(source) as capture:
        length, rate = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT))), capture.get(cv2.CAP_PROP_FPS)
        rate = rate if 0 < rate <= HIGHEST_RATE else USUAL_RATE
        while (read := capture.read())[0]:
            seconds = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield Frame(source, number, length, rate), cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB)
            number += 1
        if number == 0:
            raise UserError(f"{describe(source)}: cannot be opened as a video.")
        # A video whose rate varies has fewer frames than its duration suggests, and one that was trimmed without
        # being encoded again counts frames that it no longer shows.
        enough = WHOLE * length - 1
        if max(number, seconds * rate + 1) < enough and not _is_trimmed(source, capture, enough):
            raise UserError(f"{describe(source)}: ends after {number} of its {length} frames.")


def playback_rate(frame: Frame, most_frames: int | None) -> float:
    """The steady rate at which the frames of this source last as long as they do in it."""
    if not isinstance(frame.source, Path):
        return frame.rate
    times = [packets.get(cv2.CAP_PROP_POS_MSEC) / 1000 for packets in islice(_packets(frame.source), most_frames)]
    if len(times) < 2 or len(set(times)) < len(times):  # the file has no times to go by
        return frame.rate
    rate = round(len(times) / (max(times) - min(times) + 1 / frame.rate), 2)
    return rate if 0 < rate <= 240 and abs(rate / frame.rate - 1) > 0.02 else frame.rate


@contextmanager
def video_writer(path: Path, name: Path, rate: float, size: Size) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields the function to call with each BGR frame. An error names `name` unless `path` ends up with them all."""
    video, written = cv2.VideoWriter(), 0
    failure = UserError(f"Could not write {name} in full. The disk may be full.")

    def write(image: np.ndarray) -> None:
        nonlocal written
        accepted: object = video.write(image)  # type: ignore[func-returns-value, unused-ignore]
        if accepted is False:  # OpenCV 4 does not say
            raise failure
        written += 1

    try:
        if not video.open(_opencv_path(path), cv2.VideoWriter.fourcc(*"mp4v"), rate, size[::-1]):
            raise UserError(f"Could not write {name}, a video of {size[1]}x{size[0]} pixels. The disk may be full.")
        yield write
    finally:
        video.release()
    if sum(1 for _ in _packets(path)) < written:
        raise failure


def _is_trimmed(source: Source, capture: cv2.VideoCapture, enough: float) -> bool:
    """Whether the frames that were not shown are all there, and reading stopped at the end rather than at damage."""
    stored = sum(bool(np.any(packets.retrieve()[1])) for packets in _packets(source))
    return stored >= enough and not any(capture.grab() for _ in range(stored))


def _packets(source: Source) -> Iterator[cv2.VideoCapture]:
    """A capture, stepped to each stored frame in turn. Nothing is decoded, so this is quick."""
    with _capture(source, cv2.CAP_PROP_FORMAT, -1) as capture:
        while capture.grab():
            yield capture


@contextmanager
def _capture(source: Source, *options: int) -> Iterator[cv2.VideoCapture]:
    if isinstance(source, int):
        capture = cv2.VideoCapture(source)
    elif isinstance(source, Path):
        capture = cv2.VideoCapture(_opencv_path(source), cv2.CAP_FFMPEG if options else cv2.CAP_ANY, options)
    else:
        timeouts = (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, STREAM_TIMEOUT, cv2.CAP_PROP_READ_TIMEOUT_MSEC, STREAM_TIMEOUT)
        capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, (*timeouts, *options))
    try:
        yield capture
    finally:
        capture.release()


def _opencv_path(path: Path) -> Any:
    """Absolute, so that FFmpeg never takes a name with a colon for a protocol; bytes, as a name may not be UTF-8."""
    return os.fsencode(path.absolute())
