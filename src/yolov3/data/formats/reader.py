"""What the formats have in common."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from yolov3.data.formats.raw import Collector
from yolov3.data.formats.text import ENCODING, MAX_LIST_BYTES, BadLabel, peek, read_lines
from yolov3.data.formats.tree import Finder, Tree, loosely, parent, stem
from yolov3.data.problems import Problem
from yolov3.data.split_names import UNSPLIT, Split, name_in

SAMPLE = 20  # files looked at to tell whether a folder holds labels


class Reader(ABC):
    """Constructing one surveys the tree, cheaply. It has no splits if its format is not there."""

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
            or any(loosely(stem(path)) in self.images.by_stem for path in paths if not self.is_other_file(path))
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
        if len(self.images.by_stem[loosely(stem(image))]) == 1:
            return labels
        return [
            path for path in labels if image in self.images.find(stem(path), path, self.tree.split_of(parent(path)))
        ]

    def add_unlabelled(self, image: str, into: Collector) -> None:
        into.add_image(image, "", stem(image))
        into.problems.append(Problem("no_label_file", image, 0, ""))
