"""Where results go: never onto an input, and never two to one name."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from yolov3.errors import UserError
from yolov3.inference.sources import Source
from yolov3.storage.files import numbered

SUBFOLDERS = ("labels", "crops", "heatmaps")


def file_names(texts: Iterable[str]) -> list[str]:
    """Any texts as distinct names that every system accepts."""
    return _distinct(re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", text)[:60].strip(". ") or "_" for text in texts)


class OutputPaths:
    """Results mirror the inputs' paths below the folder that they have in common."""

    def __init__(self, folder: Path, sources: Sequence[Source]) -> None:
        files = {source: Path(os.path.abspath(source)) for source in sources if isinstance(source, Path)}  # noqa: PTH100
        root = Path(os.path.commonpath([file.parent for file in files.values()] or [Path()]))
        if any(file.relative_to(root).parts[0] in SUBFOLDERS for file in files.values()):
            root = root.parent
        stems = (str(files[s].relative_to(root).with_suffix("")) if s in files else f"camera{s}" for s in sources)
        self.folder, self.stems = folder, dict(zip(sources, _distinct(stems), strict=True))
        self.inputs = {file.resolve() for file in files}

    def path(self, source: Source, ending: str, subfolder: str = "") -> Path:
        path = self.folder / subfolder / f"{self.stems[source]}{ending}"
        if path.resolve() in self.inputs:
            raise UserError(f"A result would overwrite the input {path}. Choose another --out.")
        return path


def unused_folder(base: Path) -> Path:
    """`base`, or else the first of base-2, base-3, ... that does not exist."""
    return next(folder for folder in map(base.with_name, numbered(base.name)) if not folder.exists())


def _distinct(names: Iterable[str]) -> list[str]:
    taken: dict[str, str] = {}  # by lower case, as some file systems compare them
    for name in names:
        free = next(candidate for candidate in numbered(name) if candidate.lower() not in taken)
        taken[free.lower()] = free
    return list(taken.values())
