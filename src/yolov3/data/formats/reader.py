"""What the formats have in common."""

import os
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from yolov3.data.formats.finder import Finder
from yolov3.data.formats.raw import Collector
from yolov3.data.formats.text import ENCODING, MAX_LIST_BYTES, BadLabel, peek, read_lines
from yolov3.data.formats.tree import Tree, absolute, base, is_image, kind_of, loosely, parent, stem
from yolov3.data.problems import Problem
from yolov3.data.split_names import UNSPLIT, Split, name_in, names_among

SAMPLE = 20  # files looked at to tell whether a folder holds labels


class Reader(ABC):
    """A format of labels. A subclass names its `format`, finds the splits in `survey`, and hands one over in `read`.

    Constructing one surveys the tree, cheaply. It has no splits if its format is not there.
    """

    format: str
    in_fractions = False  # whether boxes are given as fractions of the image
    sorts_classes = False  # for formats without a class list, whose order would depend on the first file's
    usual_classes: Sequence[str] = ()  # of the public data set that this looks like a part of

    def __init__(self, tree: Tree, images: Finder, chosen_file: str, classes: Sequence[str] | None) -> None:
        self.tree, self.images = tree, images
        self.chosen_file, self.given_classes = chosen_file, classes  # data.root, if it is a file; data.classes
        self.label_files: list[str] = []
        self.class_names: list[str] = []  # where they are known before any label is read
        self.problems: list[Problem] = []  # of the layout as a whole
        self.absent: dict[str, Problem] = {}  # by name, the splits that are described but are not there
        self.encoding = ENCODING.get()
        self.splits = self.survey()

    @abstractmethod
    def survey(self) -> list[Split]:
        """Find the splits, and fill in the attributes above."""

    @abstractmethod
    def read(self, split: Split, into: Collector) -> None: ...


class FilePerSplit(Reader):
    """Formats with one label file for each split, which is named by the file or else by its folder."""

    kind: str  # of its files, as `Tree` sorts them

    @abstractmethod
    def holds_labels(self, path: str) -> bool:
        """By a glance at the file."""

    def find_label_files(self) -> list[str]:
        paths = [self.chosen_file] if self.chosen_file else self.tree.all(self.kind)
        return [path for path in paths if kind_of(path) == self.kind and self.holds_labels(path)]

    def survey(self) -> list[Split]:
        self.label_files = self.find_label_files()
        named = names_among(map(stem, self.label_files))
        by_name = defaultdict(list)
        for path in self.label_files:
            by_name[self.split_name(path) or named.get(stem(path)) or self.tree.split_of(parent(path))].append(path)
        # Files that would share a name may be versions of one another, so they stay apart under longer names.
        return [
            Split(name if len(paths) == 1 else path.removeprefix(f"{self.tree.root}/").rpartition(".")[0], (path,))
            for name, paths in by_name.items()
            for path in paths
        ]

    def split_name(self, path: str) -> str:
        """For a format that has its own rule."""
        return ""

    def image_named(self, reference: str, split: Split, line: int, into: Collector) -> str:
        """From among the data set's images, or else from where the path leads."""
        file = split.sources[0]
        found = self.images.find(reference, file, name_in(split.name))
        if len(found) != 1 and is_image(reference):
            written = absolute(Path(parent(file), reference.replace("\\", "/")))
            found = [written] if os.path.isfile(written) else found  # noqa: PTH113 - Path's own raises on long names
        if len(found) == 1 and (earlier := into.references.setdefault(found[0], reference)) != reference:
            detail = f"{reference!r} and {earlier!r} both lead to {found[0]}"
            into.problems.append(Problem("missing_image", file, line, detail))
        return into.only(found, reference, file, line)


class FilePerImage(Reader):
    """Formats with one label file for each image. A split's sources are lists of images, or folders of labels."""

    names_its_image = False  # whether a label file can lead to an image with another stem

    @abstractmethod
    def read_file(self, label_file: str, image: str | None, split: Split, into: Collector) -> None:
        """Add one image and its objects. If `image` is None, it is still to be found."""

    @cached_property
    def labels(self) -> Finder:
        return Finder(self.label_files, self.tree)

    def find_label_files(self, kind: str, start: bytes) -> list[str]:
        """The files of those folders where some begin like labels, or are named after an image."""
        return [
            path
            for paths in self.tree.files[kind].values()
            if any(re.search(start, peek(path)) for path in paths[:SAMPLE])
            or any(self.images.stem_for(path) for path in paths if not self.is_other_file(path))
            for path in paths
            if not self.is_other_file(path)
        ]

    def is_other_file(self, path: str) -> bool:
        """Whether a file with the labels' extension is something else."""
        return False

    def splits_by_folder(self) -> list[Split]:
        folders = defaultdict(list)
        for folder in dict.fromkeys(map(parent, self.label_files)):
            folders[self.tree.split_of(folder)].append(folder)
        if len(folders) == 2 and len(subjects := folders.get(UNSPLIT, [])) > 1:
            # One named folder among several others, as train/ among bus/ and car/, is a subject like them.
            (named,) = set(folders) - {UNSPLIT}
            homes = [parent(folder[: folder.rfind(f"/{named}") + 1]) for folder in folders[named]]
            if len({f[len(homes[0]) :].split("/")[1] for f in subjects if f.startswith(f"{homes[0]}/")}) > 1:
                return [Split(UNSPLIT, tuple(dict.fromkeys(map(parent, self.label_files))))]
        return [Split(name, tuple(sources)) for name, sources in folders.items()]

    def read_folders(self, split: Split, into: Collector) -> None:
        """Every label file, then the images beside theirs that have none: tools write no file for an empty scene."""
        folders = set(split.sources)
        for label_file in self.label_files:
            if parent(label_file) in folders:
                self.read_file(label_file, None, split, into)
        taken, image_folders = set(into.paths), set(map(parent, into.paths))
        for image in self.images.paths:
            if image not in taken and parent(image) in image_folders and not self.labels_of(image):
                if split.name in (UNSPLIT, self.tree.split_of(parent(image))):
                    self.add_unlabelled(image, into)
                else:
                    into.problems.append(Problem("unused_image", image, 0, ""))

    def read_list(self, list_file: str, near: str, split: Split, into: Collector) -> None:
        """Each line names an image, as a stem or as a path that may come from another machine."""
        try:
            lines = read_lines(list_file, MAX_LIST_BYTES)
        except BadLabel as error:
            into.problems.append(error.at(list_file))
            return
        for line, reference in lines:
            if not reference.startswith("#") or self.images.stem_for(reference):
                self.read_listed(reference.strip('"'), list_file, line, near, split, into)

    def read_listed(self, reference: str, list_file: str, line: int, near: str, split: Split, into: Collector) -> None:
        found = self.images.find(reference, near, name_in(parent(reference.replace("\\", "/"))))
        labels = self.labels_of(found[0]) if found else self.labels.find(reference, near)
        if len(found) == 1 and len(labels) > 1:
            into.problems.append(Problem("ambiguous", list_file, line, f"labels in {' and '.join(labels[:3])}"))
        elif len(found) == 1 and not labels:
            self.add_unlabelled(found[0], into)
        elif labels and not found and self.names_its_image:
            self.read_file(labels[0], None, split, into)
        else:
            image = into.only(found, reference, list_file, line)
            if labels:  # even with no image, so that the labels' faults are named too
                self.read_file(labels[0], image, split, into)

    def labels_of(self, image: str) -> list[str]:
        """The best label files for an image, unless they belong to another image of the same stem."""
        labels = self.labels.find(image, image, self.tree.split_of(parent(image)))
        if not labels or (self.images.stem_for(labels[0]) == stem(image) and self._has_no_namesake(image)):
            return labels
        return [path for path in self._claims(loosely(stem(labels[0]))).get(image, []) if path in labels]

    def _has_no_namesake(self, image: str) -> bool:
        return len(self.images.by_stem[loosely(stem(image))]) == 1

    def _claims(self, label_stem: str) -> dict[str, list[str]]:
        """By image, the label files with this stem that lead to it."""
        if label_stem not in self._known_claims:
            claims = self._known_claims[label_stem] = defaultdict(list)
            for path in self.labels.by_stem[label_stem]:
                for image in self.images.find(base(path), path, self.tree.split_of(parent(path))):
                    claims[image].append(path)
        return self._known_claims[label_stem]

    @cached_property
    def _known_claims(self) -> dict[str, dict[str, list[str]]]:
        return {}

    def image_of(self, label_file: str, stated: str, split: Split, into: Collector) -> str:
        """By the label file's own name first: the name `stated` inside it goes stale when files are renamed."""
        stated = stated.strip().replace("\\", "/")
        reference = base(stated) if loosely(stem(stated)) == loosely(stem(label_file)) else base(label_file)
        found = self.images.find(reference, label_file, split.name)
        if not found and stated and not self.labels.find(stated, label_file, split.name):
            found = self.images.find(stated, label_file, split.name)
        return into.only(found, reference if is_image(reference) else stem(reference), label_file)

    def add_unlabelled(self, image: str, into: Collector) -> None:
        into.add_image(image, "", stem(image))
        into.problems.append(Problem("no_label_file", image, 0, ""))
