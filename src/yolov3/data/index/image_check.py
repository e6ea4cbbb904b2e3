"""Decoding every image once before training, in parallel, and remembering what was learned."""

import hashlib
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from yolov3.data.index import cache
from yolov3.data.problems import Problem
from yolov3.data.progress import progress
from yolov3.errors import UserError
from yolov3.images import MAX_PIXELS, read_image, stored_size
from yolov3.ranks import usable_cores

VERSION = f"1 {cv2.__version__} {MAX_PIXELS}"
THREADS = min(16, usable_cores())  # decoding releases the interpreter's lock
CHUNK = 256  # images queued at a time, so that an interrupt is answered soon


class ImageFacts(NamedTuple):
    """All zero for an image that cannot be read."""

    upright: np.ndarray  # [images, 2] height and width once turned as the EXIF data says
    stored: np.ndarray  # [images, 2] the same before turning
    digest: np.ndarray  # [images] of the file's bytes


def check_images(paths: np.ndarray, root: str) -> tuple[ImageFacts, list[Problem]]:
    """`paths` holds bytes, empty for an image that was not found. Only new and changed files are decoded."""
    entry, names = cache.entry("images", root), paths.tolist()
    known = cache.recall(entry, VERSION) or {"paths": np.array([b""]), "rows": np.zeros((1, 8), np.int64)}
    row_of = {name: row for row, name in enumerate(known["paths"].tolist())}
    rows = known["rows"][[row_of.get(name, 0) for name in names]]  # [images, 8]: a stamp, then the facts
    stamps = cache.stamps(names)
    stale = np.flatnonzero((rows[:, :3] != stamps).any(axis=1) & (paths != b""))
    rows[stale] = 0
    problems = []
    try:
        for index, result in zip(stale, _examine_all([names[index] for index in stale]), strict=True):
            if isinstance(result, Problem):
                problems.append(result)
            else:
                rows[index] = (*stamps[index], *result)
    finally:  # an interrupted check goes on where it stopped
        if rows[stale].any():
            merged, newest = np.unique(np.concatenate([paths, known["paths"]]), return_index=True)
            cache.remember(entry, VERSION, {"paths": merged, "rows": np.concatenate([rows, known["rows"]])[newest]})
    return ImageFacts(rows[:, 3:5], rows[:, 5:7], rows[:, 7]), problems


def _examine_all(names: list[bytes]) -> Iterator[tuple[int, ...] | Problem]:
    if not names:
        return
    time.sleep(cache.CLOCK_TICK)
    with ThreadPoolExecutor(THREADS) as pool, progress("Checking images", len(names)) as advance:
        for start in range(0, len(names), CHUNK):
            for result in pool.map(_examine, names[start : start + CHUNK]):
                advance(1)
                yield result


def _examine(name: bytes) -> tuple[int, ...] | Problem:
    path = Path(os.fsdecode(name))
    try:
        upright = read_image(path).shape[:2]
        digest = hashlib.sha256(path.read_bytes()).digest()
        return *upright, *stored_size(path), int.from_bytes(digest[:8], signed=True)
    except (UserError, OSError) as error:
        return Problem("unreadable_image", str(path), 0, str(error).removeprefix(f"{path}: "))
