"""Writing files safely."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from yolov3.errors import UserError

PARTIAL = ".partial."  # starts the name of a file that is still being written


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a sibling to write to, then move it over `path`. A failure or a kill leaves the old file whole.

    `durable` also waits for the disk, so that the file outlives a power cut. That is too slow for thousands of files.
    """
    if path.name.startswith(PARTIAL):  # an outer call moves it, and reports errors under the real name
        yield path
        return
    partial = path.with_name(f"{PARTIAL}{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            if durable:
                with partial.open("r+b") as file:
                    os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        kept = " The previous file is unchanged." if path.is_file() else ""
        raise UserError(f"Could not write {path}: {error.strerror or error}.{kept}") from error


def cache_folder() -> Path:
    """Where indexes and generated data are kept. Deleting it loses nothing."""
    return Path(os.environ.get("YOLOV3_CACHE") or platformdirs.user_cache_path("yolov3"))


def spreadsheet_text(cell: str) -> str:
    """Keep a user's text from running as a formula when a CSV is opened."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def numbered(name: str) -> Iterator[str]:
    """name, name-2, name-3, ...: the candidates for a name that may be taken."""
    return (name if number == 1 else f"{name}-{number}" for number in itertools.count(1))
