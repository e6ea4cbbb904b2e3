"""YOLO text: one file per image, each row a class id and a box or a polygon in fractions of the image."""

import re
from pathlib import Path

from yolov3.data.formats import text
from yolov3.data.formats.raw import Collector
from yolov3.data.formats.reader import FilePerImage
from yolov3.data.formats.text import BadLabel, shown
from yolov3.data.formats.tree import Finder, is_under, loosely, parent, stem
from yolov3.data.formats.yolo_project import (
    Project,
    is_list,
    label_folder,
    list_folders,
    locate,
    project_files,
    read_project,
    settle_names,
)
from yolov3.data.problems import Problem
from yolov3.data.split_names import Split
from yolov3.errors import UserError

MAX_CLASSES = 100_000
MAX_FAULTS = 100  # reported for one file
MAX_FRACTION = 2.0  # a box may reach over the edge, but a larger value is in pixels
_ROW = rb"\A\s*\d+(\.0*)?([ \t]+-?[\d.,]+([eE][-+]?\d+)?){4}"
_OTHER = re.compile(
    r"/(?:(?P<certain>(predefined_)?classes\.|labels\.|readme|licen[cs]e\.)|(train|val|test)[a-z]*\d{0,4}\.)", re.I
)


class YoloReader(FilePerImage):
    format, in_fractions = "yolo", True
    project = Project("", [], {})

    def survey(self) -> list[Split]:
        files = [self.chosen_file] if self.chosen_file else project_files(self.tree)
        if self.chosen_file.lower().endswith(".json"):
            return []
        if len(files) > 1:
            raise UserError(
                f"{' and '.join(files)} each describe a YOLO data set. Set data.root to one of these files."
            )
        try:
            self.project = read_project(files[0]) if files else self.project
        except BadLabel as error:
            raise UserError(f"{error.at(files[0])}.") from error
        splits = self._named_splits()
        self.label_files = self.find_label_files("txt", _ROW)
        if not self.label_files and not splits:
            return []
        self.class_names = settle_names(self.project, self.tree, self.given_classes)
        if not self.class_names:
            self.problems.append(Problem("no_class_names", self.tree.root, 0, ""))
        lists = [path for path in self.tree.all("txt") if parent(path) == self.tree.root and is_list(path)]
        return splits or [Split(stem(path), (path,)) for path in lists] or self.splits_by_folder()

    def is_other_file(self, path: str) -> bool:
        if not (match := _OTHER.match(path, path.rfind("/"))):
            return "/ImageSets/" in path  # VOC's lists
        return match["certain"] is not None or is_list(path)

    def _named_splits(self) -> list[Split]:
        splits = []
        for name, entries in self.project.splits.items():
            found = [locate(entry, self.project) for entry in entries]
            if all(found) and found:
                splits.append(Split(name, tuple(found)))
                for source in found:
                    self._include(source)
            else:
                self.problems.append(Problem("missing_split", self.project.file, 0, f"{name}: {', '.join(entries)}"))
        if not splits:
            self.problems.clear()  # the images were moved away, and the label folders tell the splits
        return splits

    def _include(self, source: str) -> None:
        """List the folders outside the root that a split points to."""
        folders = {source} if Path(source).is_dir() else set() if self.images.paths else list_folders(source)
        for folder in sorted(folders | set(map(label_folder, folders))):
            if not is_under(folder, self.tree.root) and Path(folder).is_dir():
                self.tree.add(folder)
                self.images = Finder(dict.fromkeys(self.images.paths + self.tree.all("image", folder)), self.tree)

    def read(self, split: Split, into: Collector) -> None:
        self.index_of_id = [into.class_index(name) for name in self.class_names]
        if split.name not in self.project.splits and split.sources[0] in self.tree.files["txt"]:
            self.read_folders(split, into)
            return
        for source in split.sources:
            if Path(source).is_dir():
                self._read_image_folder(source, split, into)
            else:
                self.read_list(source, source, split, into)

    def _read_image_folder(self, folder: str, split: Split, into: Collector) -> None:
        """An image's labels are beside it, or at the same place under labels/."""
        homes = (label_folder(folder), folder)
        wanted = {
            loosely(path[len(home) : -len(".txt")]): path
            for home in homes[::-1]
            for path in self.label_files
            if path.startswith(home + "/")
        }
        unclaimed = dict(wanted)
        for image in [path for path in self.images.paths if path.startswith(folder + "/")]:
            key = loosely(image[len(folder) :].rpartition(".")[0])
            if key in wanted:
                self.read_file(wanted[key], image, split, into)
                unclaimed.pop(key, None)
            else:
                self.add_unlabelled(image, into)
        for label_file in unclaimed.values():
            self.read_file(label_file, None, split, into)

    def read_file(self, label_file: str, image: str | None, split: Split, into: Collector) -> None:
        name = stem(label_file)
        if image is None:
            found = self.images.find(name, label_file, split.name)
            if not found and not re.match(_ROW + rb"|\s*\Z", text.peek(label_file)):
                into.problems.append(Problem("other_file", label_file, 0, ""))
                return
            image = into.only(found, name, label_file)
        owner, faults = into.add_image(image, label_file, name), []
        try:
            rows = text.read_lines(label_file, text.MAX_LABEL_BYTES)
        except BadLabel as error:
            rows, faults = [], [error.at(label_file)]
        for line, row in rows:
            try:
                if row[0] != "#":
                    class_id, xyxy = _parse_row(row, self.project.keypoints)
                    into.objects.extend((owner, line, self._class_index(class_id, into), *xyxy, 0, 0, 0))
            except BadLabel as error:
                faults.append(error.at(label_file, line))
                if len(faults) == MAX_FAULTS:
                    break
        into.problems += faults

    def _class_index(self, class_id: int, into: Collector) -> int:
        count = len(self.class_names) or MAX_CLASSES
        if not 0 <= class_id < count:
            raise BadLabel(f"class id {class_id}, but the ids are 0 to {count - 1}", "unknown_class")
        while class_id >= len(self.index_of_id):  # with no list, the ids are the names
            self.index_of_id.append(into.class_index(str(len(self.index_of_id))))
        return self.index_of_id[class_id]


def _parse_row(row: str, keypoints: bool) -> tuple[int, tuple[float, float, float, float]]:
    words = row.split()[: 5 if keypoints else None]
    if len(words) < 5 or len(words) % 2 == 0:
        raise BadLabel(f"{shown(row)} is not 'class x y width height' or a polygon, separated by spaces")
    class_id, *values = text.numbers(words, ("the class id", "a coordinate"))
    if not class_id.is_integer():
        raise BadLabel(f"the class id {words[0]} is not a whole number")
    if max(values) > MAX_FRACTION or min(values) < -MAX_FRACTION:
        raise BadLabel(f"{shown(row)}: coordinates must be fractions, from 0 to 1", "pixel_values")
    if len(values) > 4:
        return int(class_id), (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
    x, y, width, height = values
    return int(class_id), (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
