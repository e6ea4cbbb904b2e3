"""What `predict` reads: images, folders, patterns, videos and cameras, as one stream of frames."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from yolov3.errors import UserError
from yolov3.images import IMAGE_SUFFIXES, read_image

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".flv", ".ts", ".gif"}
Source = Path | int  # a file, or a camera's index


class Frame(NamedTuple):
    source: Source
    image: np.ndarray  # uint8 RGB
    number: int | None = None  # from 0 in a video; None for a still image
    length: int = 1  # frames that the source claims to have; 0 if it does not say
    rate: float = 0  # frames a second


def find_sources(arguments: Sequence[str], out: Path | None, on_error: Callable[[UserError], None]) -> list[Source]:
    """Each source once, in order. Folders are searched to any depth, except for earlier results in `out`."""
    found: list[Source] = []
    for argument in arguments:
        path = Path(argument).expanduser()
        if path.is_file():
            found.append(path)
        elif argument.isdecimal() and not path.exists():
            found.append(int(argument))
        else:
            matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
            files = [file for match in matches for file in _media_in(match, out)]
            if not files:
                on_error(UserError(f"{argument}: {'holds no images or videos' if matches else 'no such file'}."))
            found += files
    first: dict[str | int, Source] = {}
    for source in found:
        first.setdefault(os.path.abspath(source) if isinstance(source, Path) else source, source)  # noqa: PTH100
    return list(first.values())


def read_frames(source: Source, most: int | None = None) -> Iterator[Frame]:
    if isinstance(source, Path) and source.suffix.lower() not in VIDEO_SUFFIXES:
        yield Frame(source, read_image(source))
    else:
        yield from islice(_video_frames(source), most)


def describe(source: Source) -> str:
    return f"camera {source}" if isinstance(source, int) else os.fsencode(source).decode(errors="replace")


def opencv_path(path: Path) -> Any:
    """Absolute, so that FFmpeg never takes a name with a colon for a protocol; bytes, as a name may not be UTF-8."""
    return os.fsencode(path.absolute())


def _media_in(path: Path, out: Path | None) -> Iterator[Path]:
    if not path.is_dir():
        if path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
            yield path
        return
    for folder, subfolders, files in os.walk(path):
        skipped = [name for name in subfolders if out and Path(folder, name).resolve() == out.resolve()]
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name not in skipped)
        for name in sorted(name for name in files if not name.startswith(".")):
            yield from _media_in(Path(folder, name), out)


def _video_frames(source: Source) -> Iterator[Frame]:
    capture = cv2.VideoCapture(source if isinstance(source, int) else opencv_path(source))
    try:
        length, rate = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT))), capture.get(cv2.CAP_PROP_FPS)
        for number in count():
            read, image = capture.read()
            if not read:
                break
            yield Frame(source, cv2.cvtColor(image, cv2.COLOR_BGR2RGB), number, length, rate if rate > 0 else 30)
    finally:
        capture.release()
    if number == 0:
        raise UserError(f"{describe(source)}: cannot be opened as a video.")
    if number < 0.9 * length - 1:  # some containers only estimate their length
        raise UserError(f"{describe(source)}: ends after {number} of its {length} frames.")
