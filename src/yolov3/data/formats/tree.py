"""One listing of a data set's files.

Paths are absolute strings with forward slashes: `pathlib` is too slow for several hundred thousand files.
"""

import os
import re
import unicodedata
from collections import defaultdict
from itertools import filterfalse
from pathlib import Path

from yolov3.data.split_names import UNSPLIT, name_in, names_among
from yolov3.errors import UserError
from yolov3.images import IMAGE_SUFFIXES, UNREAD_SUFFIXES
from yolov3.storage.outputs import LEDGER, is_our_output, is_pre_label, is_run_folder

MAX_FILES = 10_000_000
MAX_DEPTH = 40
_KINDS = {
    **{suffix[1:]: "image" for suffix in IMAGE_SUFFIXES},
    **{suffix[1:]: "unread image" for suffix in UNREAD_SUFFIXES},
    **{suffix: suffix for suffix in ("xml", "json", "txt", "csv", "yaml", "data", "names")},
    "tsv": "csv",
    "yml": "yaml",
    "labels": "names",
}
_LABEL_KINDS = ("txt", "xml", "json", "csv")
_PREDICT_SUBFOLDER = re.compile(r"(.*)/(?:images|labels|Annotations)(?:/.*)?")
_PREDICT_FOLDER = re.compile(r"/outputs/predict(-\d+)?$")  # known even if its hidden ledger was not copied along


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


def kind_of(name: str) -> str:
    return _KINDS.get(name.rpartition(".")[2].lower(), "")


def is_image(name: str) -> bool:
    return kind_of(name) in ("image", "unread image")


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def loosely(name: str) -> str:
    """Windows ignores case, and macOS stores accents as separate characters."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


class Tree:
    """`files[kind][folder]` lists a folder's files of one kind, sorted.

    Hidden files are skipped, and so are the results of our own commands.
    """

    def __init__(self, root: str) -> None:
        self.root = root
        self.files: dict[str, dict[str, list[str]]] = defaultdict(dict)
        self.predictions: list[str] = []  # folders below the root that `predict` filled, which are left out
        self._split_names: dict[str, str] = {}  # by folder
        self._ledgered: set[str] = set()  # the folders that our commands have written to
        self._seen = 0
        self.add(root)
        self._leave_out_predictions()

    def add(self, folder: str, above: tuple[str, ...] = ()) -> None:
        real = os.path.realpath(folder)
        if real in above:  # a link back up
            return
        found, folders = self._listing(folder)
        if self._seen > MAX_FILES or len(above) > MAX_DEPTH:
            raise UserError(f"{self.root} is over the limit of {MAX_FILES:,} files or {MAX_DEPTH} folder levels.")
        for kind, paths in found.items():
            if kept := sorted(filterfalse(is_our_output, paths) if folder in self._ledgered else paths):
                self.files[kind][folder] = kept
        named = names_among(folders)
        for name in sorted(folders):
            self._split_names[f"{folder}/{name}"] = named.get(name) or self.split_of(folder)
            self.add(f"{folder}/{name}", (*above, real))

    def all(self, kind: str, under: str = "") -> list[str]:
        folders = self.files[kind].items()
        return [path for folder, paths in folders if not under or is_under(folder, under) for path in paths]

    def split_of(self, folder: str) -> str:
        """The split that a folder's path names. The root's own name and those above it do not count."""
        if is_under(folder, self.root):
            return self._split_names.get(folder, UNSPLIT)
        return name_in("/".join(folder.split("/")[-2:]))

    def _listing(self, folder: str) -> tuple[dict[str, list[str]], list[str]]:
        """The paths of the files by kind, and the names of the folders."""
        found, folders = defaultdict(list), []
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    self._seen += 1
                    if (name := entry.name) == LEDGER:
                        self._ledgered.add(folder)
                    elif name.startswith((".", "__MACOSX")):
                        continue
                    elif entry.is_dir():
                        if not is_run_folder(entry.path):
                            folders.append(name)
                    elif kind := _KINDS.get(name.rpartition(".")[2].lower()):
                        found[kind].append(f"{folder}/{name}")
        except OSError as error:
            if base(folder) != "lost+found":  # at the top of every mounted disk, and closed to users
                raise UserError(f"{folder} cannot be listed: {error.strerror}.") from error
        return found, folders

    def _leave_out_predictions(self) -> None:
        """Inside a labelled data set, a folder of pre-labels would double its images or its labels with guesses."""
        written = {match[1] for match in map(_PREDICT_SUBFOLDER.fullmatch, self._ledgered) if match}
        written |= {parent(path) for path in self.all("json") if base(path) == "annotations.json"} & self._ledgered
        found = {folder for folder in self._split_names if _PREDICT_FOLDER.search(folder)}
        found |= {folder for folder in written if folder.startswith(f"{self.root}/") and self._is_all_ours(folder)}
        if not found:
            return
        outside = {
            kind: {folder: paths for folder, paths in by_folder.items() if not any(is_under(folder, f) for f in found)}
            for kind, by_folder in self.files.items()
        }
        if any(map(outside.get, _LABEL_KINDS)):  # otherwise they are all the labels there are, and so what was meant
            self.predictions = sorted(f for f in found if any(self.all(kind, f) for kind in _LABEL_KINDS))
            self.files = defaultdict(dict, outside)

    def _is_all_ours(self, folder: str) -> bool:
        """By its images, since their labels are there to be corrected; without any, by its labels."""
        paths = self.all("image", folder) or [path for kind in _LABEL_KINDS for path in self.all(kind, folder)]
        return all(map(is_pre_label, paths))
