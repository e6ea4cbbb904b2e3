"""Where the results of `predict` go, and never two to one name."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from urllib.parse import urlsplit

from yolov3.inference.sources import Frame, Source, describe
from yolov3.storage.files import numbered
from yolov3.storage.outputs import Changed, Output, Outputs

SUBFOLDERS = ("labels", "crops", "heatmaps", "Annotations")


def file_names(texts: Iterable[str]) -> list[str]:
    """Any texts as distinct names that every system accepts."""
    return _distinct(re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", text)[:60].strip(". ") or "_" for text in texts)


class ResultFolder:
    """Names and writes the files under `--out`. They mirror the inputs' paths below the folder that those share.

    `arguments` are the sources as the user gave them. A file that was edited after an earlier run of the same command
    is left as it is, and noted in `kept`.
    """

    def __init__(self, folder: Path, sources: Sequence[Source], model: Path, arguments: Sequence[str]) -> None:
        files = {source: Path(os.path.abspath(source)) for source in sources if isinstance(source, Path)}  # noqa: PTH100
        root = Path(os.path.commonpath([file.parent for file in files.values()] or [Path()]))
        if any(file.relative_to(root).parts[0] in SUBFOLDERS for file in files.values()):
            root = root.parent
        self.names: dict[Source, Path] = {source: file.relative_to(root) for source, file in files.items()}
        stems = (self.names[s].with_suffix("").as_posix() if s in files else _live_name(s) for s in sources)
        self.folder, self.model, self.stems = folder, model, dict(zip(sources, _distinct(stems), strict=True))
        self.arguments = [describe(text) if "://" in text else Path(text).expanduser() for text in sorted(arguments)]
        self.outputs, self.kept = Outputs(files.values()), set[Path]()

    def of_frame(self, frame: Frame, ending: str, subfolder: str = "") -> Output:
        """A file for one image or frame; a video's go in a folder. A `Frame` with no number gives a source's file."""
        number = "" if frame.number is None else f"/{frame.number:06d}"
        origin = frame.source if isinstance(frame.source, Path) else describe(frame.source)
        return Output(self.folder / subfolder / f"{self.stems[frame.source]}{number}{ending}", (self.model, origin))

    def of_all(self, name: str) -> Output:
        """A file for all sources together."""
        return Output(self.folder / name, (self.model, *self.arguments))

    def is_free(self, output: Output) -> bool:
        """False for a file that the user has edited. Raises a UserError if some other file is in the way."""
        try:
            self.outputs.check(output)
        except Changed:
            self.kept.add(output.path)
            return False
        return True

    def write(self, output: Output, contents: bytes) -> None:
        if self.is_free(output):
            with self.outputs.writing(output, durable=False) as partial:
                partial.write_bytes(contents)

    @contextmanager
    def text_file(self, output: Output, encoding: str = "utf-8") -> Iterator[TextIO]:
        if self.is_free(output):
            with self.outputs.writing(output) as partial, partial.open("w", encoding=encoding, newline="") as file:
                yield file
        else:
            with Path(os.devnull).open("w", encoding=encoding) as file:
                yield file


def unused_folder(base: Path) -> Path:
    """`base`, or else the first of base-2, base-3, ... that does not exist."""
    return next(folder for folder in map(base.with_name, numbered(base.name)) if not folder.exists())


def _live_name(source: Source) -> str:
    if isinstance(source, int):
        return f"camera{source}"
    return file_names([Path(urlsplit(describe(source)).path).stem or "stream"])[0]


def _distinct(names: Iterable[str]) -> list[str]:
    taken: dict[str, str] = {}  # by lower case, as some file systems compare them
    for name in names:
        free = next(candidate for candidate in numbered(name) if candidate.lower() not in taken)
        taken[free.lower()] = free
    return list(taken.values())
