"""The one rule for the files that commands write.

A file whose name we choose replaces only what we wrote earlier for the same purpose, and only if nobody has changed it
since. A file that the user names never replaces an input.

To know its own files, each folder that we write to holds a hidden ledger, with a line for each file: its name, a
digest of its contents, and a digest of what it was made from. The ledger moves with the folder and holds no paths.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from yolov3.errors import UserError
from yolov3.storage.files import replacing

LEDGER = ".yolov3-outputs"


class Output(NamedTuple):
    """A file to write, and its purpose."""

    path: Path
    made_from: tuple[Path | str, ...] = ()  # the model, the source, and whatever else tells it from its namesakes
    is_data: bool = False  # pre-labels and their images, which are meant to be trained on
    named: bool = False  # by the user

    @property
    def purpose(self) -> str:
        """Paths count from the file's folder, so that a project can be moved."""
        parts = [_seen_from(self.path.parent, part) if isinstance(part, Path) else part for part in self.made_from]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


class Changed(UserError):
    """The file is one that we wrote for this purpose, but it has been edited since."""


class _Entry(NamedTuple):
    contents: str
    purpose: str
    is_data: bool


class Outputs:
    """Writes one command's files. `inputs` are the files that it reads, or the folders that hold them.

    outputs = Outputs([model, data_folder])
    outputs.check(output)  # before the work starts
    with outputs.writing(output) as partial:
        partial.write_text(...)
    """

    def __init__(self, inputs: Iterable[Path] = (), option: str = "--out") -> None:
        self.inputs, self.option = list(inputs), option
        self._ledgers: dict[Path, dict[str, set[_Entry]]] = {}
        self._input_files: set[tuple[int, int]] | None = None

    def check(self, output: Output) -> None:
        """Raises a UserError if writing it would lose something."""
        path, advice = output.path, f"Move it, or choose another {self.option}."
        if not os.path.lexists(path):
            return
        if not os.path.isfile(path):  # noqa: PTH113 - Path's own raises on some errors
            raise UserError(f"{path} is in the way, and is not a file. {advice}")
        if self._is_input(path):
            raise UserError(f"The command would overwrite its own input {path}. Choose another {self.option}.")
        entries = self._ledger(path.parent).get(path.name, set())
        unchanged = _matching(entries, path)
        if output.named:
            holders = [folder for folder in path.parent.resolve().joinpath(path.name).parents if self._is_input(folder)]
            if holders and (not unchanged or any(entry.is_data for entry in unchanged)):
                raise UserError(f"{path} is part of the input {holders[0]}, and is not overwritten. {advice}")
        elif not entries:
            raise UserError(f"{path} exists, and is not overwritten since this command did not write it. {advice}")
        elif output.purpose not in {entry.purpose for entry in unchanged or entries}:
            raise UserError(f"{path} was made from another model or source, and is not overwritten. {advice}")
        elif not unchanged:
            raise Changed(f"{path} has been changed since it was written, and is not overwritten. {advice}")

    @contextmanager
    def writing(self, output: Output, durable: bool = True) -> Iterator[Path]:
        """As `files.replacing`, under the rule."""
        self.check(output)
        with replacing(output.path, durable) as partial:
            yield partial
            self._record(output, _digest(partial))  # first, so that a kill cannot leave a file that we disown

    def _is_input(self, path: Path) -> bool:
        """By identity, which sees through links and through file systems that ignore case."""
        if self._input_files is None:
            self._input_files = {_identity(file) for file in self.inputs if os.path.exists(file)}  # noqa: PTH110
        return path.exists() and _identity(path) in self._input_files

    def _ledger(self, folder: Path) -> dict[str, set[_Entry]]:
        if folder not in self._ledgers:
            self._ledgers[folder] = _read_ledger(folder / LEDGER)
        return self._ledgers[folder]

    def _record(self, output: Output, contents: str) -> None:
        entry = _Entry(contents, output.purpose, output.is_data)
        known = self._ledger(output.path.parent).setdefault(output.path.name, set())
        if entry not in known:
            with output.path.with_name(LEDGER).open("a", encoding="ascii") as ledger:
                ledger.write(f"\n{json.dumps([output.path.name, *entry])}")  # the break ends a line that was cut
            known.add(entry)


def is_our_output(path: str | Path) -> bool:
    """Whether a command wrote this file as a result, such as a picture with boxes drawn on. It is not data."""
    return bool(_entries_of(path, is_data=False))


def is_pre_label(path: str | Path) -> bool:
    """Whether `predict` wrote this file to be trained on, and nobody has corrected it since."""
    return bool(_entries_of(path, is_data=True))


def is_run_folder(folder: str | Path) -> bool:
    """Whether training wrote this folder. Its loggers keep pictures there too, which no ledger lists."""
    return all(os.path.isfile(f"{folder}/{name}") for name in ("augmented.jpg", "config.yaml"))  # noqa: PTH113


def _entries_of(path: str | Path, is_data: bool) -> set[_Entry]:
    folder, name = os.path.split(path)
    try:
        status = os.stat(ledger := os.path.join(folder, LEDGER))  # noqa: PTH116, PTH118 - called for every image
    except OSError:
        return set()
    entries = _cached_ledger(ledger, status.st_ino, status.st_size, status.st_mtime_ns).get(name, set())
    return _matching({entry for entry in entries if entry.is_data == is_data}, Path(path))  # with none, it is not read


def _matching(entries: set[_Entry], path: Path) -> set[_Entry]:
    try:
        contents = _digest(path) if entries else ""
    except OSError:
        return set()
    return {entry for entry in entries if entry.contents == contents}


@lru_cache(maxsize=16)
def _cached_ledger(path: str, *version: int) -> dict[str, set[_Entry]]:
    return _read_ledger(Path(path))


def _read_ledger(path: Path) -> dict[str, set[_Entry]]:
    """What cannot be read vouches for nothing, so that a damaged ledger errs on the side of keeping files."""
    entries: dict[str, set[_Entry]] = {}
    with suppress(OSError), path.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, TypeError):
                name, *fields = json.loads(line)
                entries.setdefault(name, set()).add(_Entry(*fields))
    return entries


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _seen_from(folder: Path, path: Path) -> str:
    try:
        return os.path.relpath(os.path.realpath(path), os.path.realpath(folder)).replace(os.sep, "/")
    except ValueError:  # on another of Windows' drives
        return os.path.realpath(path)
