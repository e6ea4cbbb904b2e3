"""One listing of a data set's files, and finding a file from the imperfect name that labels give it.

Paths are absolute strings with forward slashes: `pathlib` is too slow for several hundred thousand files.
"""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from yolov3.data.split_names import name_in, role
from yolov3.errors import UserError
from yolov3.images import IMAGE_SUFFIXES

MAX_FILES = 10_000_000
MAX_DEPTH = 40
_KINDS = {
    **{suffix[1:]: "image" for suffix in IMAGE_SUFFIXES},
    **{suffix: suffix for suffix in ("xml", "json", "txt", "yaml", "data", "names")},
    "yml": "yaml",
    "labels": "names",
}


def absolute(path: str | Path) -> str:
    return os.path.abspath(path).replace(os.sep, "/")  # noqa: PTH100 - `resolve` would follow links


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def base(path: str) -> str:
    return path.rpartition("/")[2]


def stem(path: str) -> str:
    """The name without a known extension: "a.1.jpg" and "a.1" both give "a.1"."""
    name = path.rpartition("/")[2]
    start, _, suffix = name.rpartition(".")
    return start if suffix.lower() in _KINDS else name


def is_image(name: str) -> bool:
    return _KINDS.get(name.rpartition(".")[2].lower()) == "image"


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def loosely(name: str) -> str:
    """Windows ignores case, and macOS stores accents as separate characters."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


class Tree:
    """`files[kind][folder]` lists a folder's files of one kind, sorted. Hidden ones are skipped."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.files: dict[str, dict[str, list[str]]] = defaultdict(dict)
        self._seen = 0
        self.add(root)

    def add(self, folder: str, above: tuple[str, ...] = ()) -> None:
        real = os.path.realpath(folder)
        if real in above:  # a link back up
            return
        found, folders = defaultdict(list), []
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    self._seen += 1
                    if (name := entry.name).startswith((".", "__MACOSX")):
                        continue
                    if entry.is_dir():
                        folders.append(f"{folder}/{name}")
                    elif kind := _KINDS.get(name.rpartition(".")[2].lower()):
                        found[kind].append(f"{folder}/{name}")
        except OSError as error:
            if base(folder) != "lost+found":  # at the top of every mounted disk, and closed to users
                raise UserError(f"{folder} cannot be listed: {error.strerror}.") from error
        if self._seen > MAX_FILES or len(above) > MAX_DEPTH:
            raise UserError(f"{self.root} is over the limit of {MAX_FILES:,} files or {MAX_DEPTH} folder levels.")
        for kind, paths in found.items():
            self.files[kind][folder] = sorted(paths)
        for below in sorted(folders):
            self.add(below, (*above, real))

    def all(self, kind: str, under: str = "") -> list[str]:
        folders = self.files[kind].items()
        return [path for folder, paths in folders if not under or is_under(folder, under) for path in paths]

    def split_of(self, path: str) -> str:
        """The split that a folder's path names. The root's own name and those above it do not count."""
        return name_in(path[len(self.root) :] if is_under(path, self.root) else "/".join(path.split("/")[-2:]))


class Finder:
    """Looks files up by stem, so that a wrong folder, extension or case does not matter."""

    def __init__(self, paths: Iterable[str], tree: Tree) -> None:
        self.paths, self.tree = list(paths), tree

    @cached_property
    def by_stem(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.paths:
            found.setdefault(loosely(stem(path)), []).append(path)
        return found

    @cached_property
    def _roles(self) -> dict[str, str]:
        return {folder: role(self.tree.split_of(folder)) for folder in set(map(parent, self.paths))}

    @cached_property
    def _roles_present(self) -> set[str]:
        return set(self._roles.values()) & {"train", "val", "test"}

    def find(self, reference: str, near: str, split: str = "") -> list[str]:
        """The best matches for a name written in or beside the file `near`. Several mean a tie."""
        reference = reference.replace("\\", "/")
        found = self.by_stem.get(loosely(stem(reference)), [])
        if (wanted := role(split)) in self._roles_present:
            # Splits often number their files alike. A missing val/1.jpg must not be replaced by train/1.jpg.
            allowed = ("", wanted, role(name_in(parent(reference))))
            found = [path for path in found if self._roles[parent(path)] in allowed]
        if len(found) < 2:
            return found
        ranks = [self._rank(path, reference, near, split) for path in found]
        top = max(ranks)
        best = [path for path, rank in zip(found, ranks, strict=True) if rank == top]
        return best[:1] if len(best) == 1 or len(set(map(os.path.realpath, best))) == 1 else best

    def _rank(self, path: str, reference: str, near: str, split: str) -> tuple[int, ...]:
        folders, near_folders = path.split("/")[:-1], near.split("/")[:-1]
        return (
            _shared(folders[::-1], reference.split("/")[-2::-1]),
            stem(near) == f"instances_{folders[-1]}",  # COCO names a split's file after its folder
            role(split) != "" and self._roles[parent(path)] == role(split),
            self.tree.split_of(parent(path)) == split,
            _shared(folders, near_folders),
            _shared(folders[::-1], near_folders[::-1]),
            loosely(base(path)) == loosely(base(reference)),
            stem(path) == stem(reference),
            base(path) == base(reference),
            folders[-1].lower() in ("jpegimages", "images"),  # and not a folder of masks with the same stems
        )


def _shared(a: list[str], b: list[str]) -> int:
    """How many items the two lists begin with in common."""
    return next((index for index, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
