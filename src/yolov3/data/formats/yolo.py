"""YOLO text: one file per image, each row a class id and a box or a polygon in fractions of the image."""

import re
from pathlib import Path

from yolov3.data.formats import text
from yolov3.data.formats.raw import Collector
from yolov3.data.formats.reader import FilePerImage
from yolov3.data.formats.text import BadLabel, shown
from yolov3.data.formats.tree import Finder, absolute, base, is_image, is_under, loosely, parent, stem
from yolov3.data.formats.yolo_project import NAME_FILES, Project, locate, project_files, read_names, read_project
from yolov3.data.problems import Problem
from yolov3.data.split_names import Split, role
from yolov3.errors import UserError

MAX_CLASSES = 100_000
MAX_FAULTS = 100  # reported for one file
MAX_FRACTION = 2.0  # a box may reach over the edge, but a larger value is in pixels
_ROW = rb"\A\s*\d+(\.0*)?([ \t]+-?[\d.,]+([eE][-+]?\d+)?){4}"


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
        self.class_names = self._class_names()
        lists = [path for path in self.tree.all("txt") if parent(path) == self.tree.root and _is_list(path)]
        return splits or [Split(stem(path), (path,)) for path in lists] or self.splits_by_folder()

    def is_other_file(self, path: str) -> bool:
        name = base(path).lower()
        return name in NAME_FILES or name.startswith(("readme", "licens", "licenc")) or _is_list(path)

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
        folders = {source}
        if not Path(source).is_dir():
            written = set() if self.images.paths else {parent(line) for line in _list_entries(source)}
            folders = {absolute(Path(parent(source), folder)) for folder in written}
        for folder in sorted(folders | set(map(_label_folder, folders))):
            if not is_under(folder, self.tree.root) and Path(folder).is_dir():
                self.tree.add(folder)
                self.images = Finder(dict.fromkeys(self.images.paths + self.tree.all("image", folder)), self.tree)

    def _class_names(self) -> list[str]:
        """data.classes picks from the files' names if it can, and otherwise names the ids itself."""
        names, given = self.project.class_names, self.given_classes
        if not names:
            files = self.tree.all("names") + [path for path in self.tree.all("txt") if path.endswith(NAME_FILES)]
            try:
                lists = {tuple(read_names(path)): path for path in files}
            except BadLabel as error:
                raise UserError(f"{error}.") from error
            if len(lists) > 1 and not given:
                raise UserError(f"{' and '.join(lists.values())} list different classes. Set data.classes (--classes).")
            names = list(*lists) if len(lists) == 1 else []
        if given and not set(map(loosely, given)) <= set(map(loosely, names)):
            return list(given)
        if not names:
            self.problems.append(Problem("no_class_names", self.tree.root, 0, ""))
        return names

    def label_reference(self, image_reference: str) -> str:
        path = "/" + image_reference.replace("\\", "/")
        return f"{_label_folder(parent(path))}/{stem(path)}.txt"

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
        homes = (_label_folder(folder), folder)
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
        image = image or into.only(self.images.find(name, label_file, split.name), name, label_file)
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


def _label_folder(image_folder: str) -> str:
    """The last images/ in the path becomes labels/."""
    return re.sub(r"^(.*)/(images|JPEGImages)(?=/|$)", r"\1/labels", image_folder)


def _is_list(path: str) -> bool:
    """Such as train.txt, holding paths of images."""
    return bool(role(stem(path))) and is_image(
        text.peek(path).decode(errors="replace").strip().partition("\n")[0].strip()
    )


def _list_entries(path: str) -> list[str]:
    try:
        return [line for _, line in text.read_lines(path, text.MAX_LIST_BYTES)]
    except BadLabel:
        return []  # reported when the split is read


def _parse_row(row: str, keypoints: bool) -> tuple[int, tuple[float, float, float, float]]:
    words = row.split()[: 5 if keypoints else None]
    if len(words) < 5 or len(words) % 2 == 0:
        raise BadLabel(f"{shown(row)} is not 'class x y width height' or a polygon, separated by spaces")
    class_id, *values = [text.number(word, "a value") for word in words]
    if not class_id.is_integer():
        raise BadLabel(f"the class id {words[0]} is not a whole number")
    if max(values) > MAX_FRACTION or min(values) < -MAX_FRACTION:
        raise BadLabel(f"{shown(row)}: coordinates must be fractions, from 0 to 1", "pixel_values")
    if len(values) > 4:
        return int(class_id), (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
    x, y, width, height = values
    return int(class_id), (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
