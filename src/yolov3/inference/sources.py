"""What `predict` reads: images, folders, patterns, videos, cameras and streams."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from yolov3.console import say
from yolov3.errors import UserError
from yolov3.images import IMAGE_SUFFIXES, UNREAD_SUFFIXES
from yolov3.storage.outputs import is_our_output, is_pre_label, is_run_folder

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".flv", ".ts", ".gif"}
VIDEO_SUFFIXES |= {".3gp", ".m2ts", ".mts", ".ogv"}
MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | UNREAD_SUFFIXES  # the last are named as skipped
STREAM_SCHEMES = ("http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "rtp", "srt", "tcp", "udp")
Source = Path | int | str  # a file, a camera's index, or a stream's URL


class Frame(NamedTuple):
    """Where an image came from."""

    source: Source
    number: int | None = None  # from 0 in a video; None for a still image
    length: int = 1  # frames that the source claims to have; 0 if it does not say
    rate: float = 0  # frames a second


def is_still(source: Source) -> bool:
    return isinstance(source, Path) and source.suffix.lower() not in VIDEO_SUFFIXES


def find_sources(arguments: Sequence[str], on_error: Callable[[UserError], None]) -> list[Source]:
    """Each source once, in order. Folders and patterns are searched to any depth, passing over earlier results."""
    found: list[Source] = []
    for argument in arguments:
        path = Path(argument).expanduser()
        if scheme := re.match(r"(\w{2,})://", argument):
            if scheme[1].lower() in STREAM_SCHEMES:
                found.append(scheme[0].lower() + argument[scheme.end() :])
            else:
                on_error(UserError(f"{describe(argument)}: a stream's URL starts with {', '.join(STREAM_SCHEMES)}."))
        elif path.is_file():
            found.append(path)
        elif argument.isdecimal() and not path.exists():
            found.append(int(argument))
        else:
            matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
            media = list(dict.fromkeys(file for match in matches for file in _media_in(match)))
            files = _without_results(media)
            if len(files) < len(media):
                say(f"Passed over {len(media) - len(files):,} earlier results in {argument}. To read one, name it.")
            if not files:
                on_error(UserError(f"{argument}: {'holds no images or videos' if matches else 'no such file'}."))
            found += files
    first: dict[str | int, Source] = {}
    for source in found:
        first.setdefault(os.path.abspath(source) if isinstance(source, Path) else source, source)  # noqa: PTH100
    return list(first.values())


def describe(source: Source) -> str:
    """For messages and result files, which people share: a URL loses its password and tokens."""
    if isinstance(source, str):
        source = re.sub(r"(?<=://)[^/]*@", "", source, count=1)
        return re.sub(r"(?i)((?:pass|pwd|token|key|secret|sig|auth)[\w-]*=)[^&]*", r"\1...", source)
    return f"camera {source}" if isinstance(source, int) else os.fsencode(source).decode(errors="replace")


def _without_results(files: list[Path]) -> list[Path]:
    """The images that go with pre-labels are copies, and are read only where there are no originals."""
    files = [file for file in files if not is_our_output(file)]
    originals = [file for file in files if not is_pre_label(file)]
    return originals or files


def _media_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        if path.suffix.lower() in MEDIA_SUFFIXES:
            yield path
        return
    for folder, subfolders, files in os.walk(path):
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and not is_run_folder(Path(folder, name)))
        names = (name for name in sorted(files) if not name.startswith("."))
        yield from (file for name in names if (file := Path(folder, name)).suffix.lower() in MEDIA_SUFFIXES)
