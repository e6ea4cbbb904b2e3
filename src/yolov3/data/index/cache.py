"""Remembering work between runs, in the user's cache folder and never beside the data."""

import contextlib
import functools
import hashlib
import os
import uuid
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from yolov3.console import say
from yolov3.storage.files import cache_folder

CLOCK_TICK = 0.02  # seconds. A file read this long after its stamp was taken cannot change and keep the stamp.
_say_once = functools.cache(say)


def stamp(path: str | bytes) -> tuple[int, int, int]:
    """Changes when the file does. Programs can put back the modification time, but not the change time."""
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path for each of 100,000 files costs more than the call
    except (OSError, ValueError):
        return -1, 0, 0
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def stamps(paths: Iterable[str | bytes]) -> np.ndarray:
    """[files, 3] int64."""
    return np.fromiter(map(stamp, paths), np.dtype((np.int64, 3)))


def fingerprint(texts: Iterable[str], *arrays: np.ndarray) -> str:
    data = "\0".join(texts).encode(errors="surrogatepass") + b"".join(array.tobytes() for array in arrays)
    return hashlib.sha256(data).hexdigest()[:32]


def entry(*key: str) -> Path:
    return cache_folder() / "index" / f"{fingerprint(key)}.npz"


def recall(path: Path, version: str) -> dict[str, np.ndarray] | None:
    """The arrays remembered under this version, or None. A damaged entry counts as absent."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return (
                {name: stored[name] for name in stored if name != "version"} if stored["version"] == version else None
            )
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None


def remember(path: Path, version: str, arrays: Mapping[str, Any]) -> None:
    """Safe with several writers at once: each writes its own file and moves it into place."""
    partial = path.with_suffix(f".{uuid.uuid4().hex}.npz")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(partial, version=version, **arrays)
        partial.replace(path)
    except OSError as error:
        _say_once(f"Cannot write to {path.parent} ({error.strerror}); going on without. YOLOV3_CACHE moves the cache.")
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
