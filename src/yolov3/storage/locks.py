"""Locks between processes. Each dies with its process, so a killed run leaves none behind."""

import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from yolov3.storage.files import cache_folder

LOCK_NAME = ".lock"
_held: set[int] = set()


@contextmanager
def holding(path: Path, patience: float = 0, shared: bool = False) -> Iterator[bool]:
    """Yields whether the lock was had within `patience` seconds. Where there are no locks, it always is."""
    try:
        handle = os.open(path, os.O_RDONLY if shared else os.O_RDWR | os.O_CREAT, 0o666)
    except OSError:
        yield True
        return
    _held.add(handle)
    try:
        deadline = time.monotonic() + patience
        while not (had := _take(handle, shared)) and time.monotonic() < deadline:
            time.sleep(0.05)
        yield had
    finally:
        _held.discard(handle)
        os.close(handle)


def in_use(folder: Path) -> bool:
    with holding(folder / LOCK_NAME, shared=True) as had:
        return not had


@contextmanager
def first_goes_alone(work: str) -> Iterator[None]:
    """For work whose result is cached: of the processes that come at once, one does it, and the rest follow."""
    path = cache_folder() / "locks" / hashlib.sha256(os.fsencode(work)).hexdigest()[:32]
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    with holding(path) as first:
        if not first:
            with holding(path, patience=float("inf"), shared=True):
                pass
        yield


def _take(handle: int, shared: bool) -> bool:
    try:
        import fcntl

        fcntl.flock(handle, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except (OSError, ImportError):  # some network file systems have no locks, and nor has Windows
        pass
    return True


def _let_go() -> None:
    """A forked child would keep its parent's locks alive after the parent's death."""
    while _held:
        os.close(_held.pop())


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_let_go)
