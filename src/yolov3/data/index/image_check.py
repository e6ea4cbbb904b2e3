"""Decoding every image once before training, in parallel, and remembering what was learned."""

import hashlib
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from yolov3.data.index import cache
from yolov3.data.labels import IMAGE_FACTS, THUMBNAIL_SIDE
from yolov3.data.problems import Problem
from yolov3.data.progress import progress
from yolov3.errors import UserError
from yolov3.images import MAX_PIXELS, array_to_rgb, decode, white_level_of
from yolov3.ranks import usable_cores

VERSION = f"2 {cv2.__version__} {MAX_PIXELS}"
THREADS = min(16, usable_cores())  # decoding releases the interpreter's lock
CHUNK = 256  # images queued at a time, so that an interrupt is answered soon


def check_images(paths: np.ndarray, root: str) -> tuple[np.ndarray, list[Problem]]:
    """The IMAGE_FACTS of each image. Only new and changed files are decoded.

    `paths` holds bytes, empty for an image that was not found.
    """
    entry, names = cache.entry("image facts", root), paths.tolist()
    known = cache.recall(entry, VERSION) or {"paths": np.array([b""]), "facts": np.zeros(1, IMAGE_FACTS)}
    row_of = {name: row for row, name in enumerate(known["paths"].tolist())}
    facts = known["facts"][[row_of.get(name, 0) for name in names]]
    stamps = cache.stamps(names)
    stale = np.flatnonzero((facts["stamp"] != stamps).any(axis=1) & (paths != b""))
    facts[stale] = facts[paths == b""] = np.zeros((), IMAGE_FACTS)
    problems = []
    try:
        for index, result in zip(stale, _examine_all([names[index] for index in stale]), strict=True):
            if isinstance(result, Problem):
                problems.append(result)
            else:
                facts[index] = (stamps[index], *result)
    finally:  # an interrupted check goes on where it stopped
        if facts["pixel_digest"][stale].any():
            merged, newest = np.unique(np.concatenate([paths, known["paths"]]), return_index=True)
            cache.remember(entry, VERSION, {"paths": merged, "facts": np.concatenate([facts, known["facts"]])[newest]})
    problems += [Problem("cut_image", os.fsdecode(path), 0, "") for path in paths[facts["cut"]].tolist()]
    return facts, problems


def _examine_all(names: list[bytes]) -> Iterator[tuple[Any, ...] | Problem]:
    if not names:
        return
    time.sleep(cache.CLOCK_TICK)
    with ThreadPoolExecutor(THREADS) as pool, progress("Checking images", len(names)) as advance:
        for start in range(0, len(names), CHUNK):
            for result in pool.map(_examine, names[start : start + CHUNK]):
                advance(1)
                yield result


def _examine(name: bytes) -> tuple[Any, ...] | Problem:
    """The fields of IMAGE_FACTS after the stamp."""
    path = Path(os.fsdecode(name))
    try:
        upright, file_digest = decode(path), _digest(path.read_bytes())
        pixels = decode(path, orient=False).pixels if upright.turned else upright.pixels  # which no metadata changes
    except (UserError, OSError) as error:
        return Problem("unreadable_image", str(path), 0, str(error).removeprefix(f"{path}: "))
    grey = cv2.cvtColor(array_to_rgb(pixels), cv2.COLOR_RGB2GRAY)
    return (
        upright.pixels.shape[:2],
        upright.stored_size,
        file_digest,
        _digest(np.ascontiguousarray(pixels).data),
        white_level_of(pixels) if pixels.dtype == np.uint16 else 0,
        upright.cut,
        cv2.resize(grey, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA),
    )


def _digest(data: bytes | memoryview) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8], signed=True)
