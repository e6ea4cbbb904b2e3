"""YOLO text: one file per image, each row a class id and a box or a polygon in fractions of the image."""

import re
from collections import defaultdict
from pathlib import Path

from yolov3.data.formats import text
from yolov3.data.formats.class_lists import ClassIds, settle_names
from yolov3.data.formats.finder import Finder
from yolov3.data.formats.foreign import foreign_format
from yolov3.data.formats.raw import Collector
from yolov3.data.formats.reader import SAMPLE, FilePerImage
from yolov3.data.formats.text import BadLabel
from yolov3.data.formats.tree import base, is_under, kind_of, loosely, parent, stem
from yolov3.data.formats.yolo_project import (
    Project,
    is_list,
    label_folder,
    list_folders,
    locate,
    places_tried,
    project_files,
    read_project,
)
from yolov3.data.formats.yolo_rows import box_of, look_like_keypoints, parse_row
from yolov3.data.problems import Problem, describe
from yolov3.data.split_names import Split, role
from yolov3.errors import UserError

MAX_FAULTS = 100  # reported for one file
LONG_ROWS = 200  # looked at to tell polygons from keypoints
_ROW = rb"\A\s*\d+(\.0*)?([ \t]+-?[\d.,]+([eE][-+]?\d+)?){4}"
_OTHER = re.compile(
    r"/(?:(?P<certain>(predefined_)?classes\.|labels\.|readme|licen[cs]e\.)|(train|val|test)[a-z]*\d{0,4}\.)", re.I
)


class YoloReader(FilePerImage):
    format, in_fractions = "yolo", True
    project = Project("", [], {})

    def survey(self) -> list[Split]:
        files = [self.chosen_file] if self.chosen_file else project_files(self.tree)
        if self.chosen_file and kind_of(self.chosen_file) not in ("yaml", "data"):
            return []
        if len(files) > 1:
            raise UserError(
                f"{' and '.join(files)} each describe a YOLO data set. Set data.root to one of these files."
            )
        try:
            self.project = read_project(files[0]) if files else self.project
        except BadLabel as error:
            raise UserError(f"{error.at(files[0])}.") from error
        named, missing = self._named_splits()
        found = self.find_label_files("txt", _ROW)
        self.label_files = _without_other_formats(found)
        if missing and not named and not self.label_files:
            raise UserError(describe([problem._replace(kind="missing_path") for problem in missing.values()], 5))
        if not self.label_files and (found or not named):
            return []
        self.class_names = settle_names(self.project.class_names, self.tree, self.given_classes)
        if not self.class_names:
            self.problems.append(Problem("no_class_names", self.tree.root, 0, ""))
        lists = [path for path in self.tree.files["txt"].get(self.tree.root, []) if is_list(path)]
        splits = named or [Split(stem(path), (path,)) for path in lists] or self.splits_by_folder()
        for name, problem in missing.items():
            # With none of its paths there, the images were moved away, and the label folders tell the splits.
            if not named and (role(name) == "train" or role(name) in {role(split.name) for split in splits}):
                continue
            if role(name) == "test" or (role(name) == "val" and self.project.from_roboflow):
                self.problems.append(problem)
            else:
                self.absent[name] = problem._replace(kind="missing_path")
        return splits

    def is_other_file(self, path: str) -> bool:
        if not (match := _OTHER.match(path, path.rfind("/"))):
            return "/ImageSets/" in path  # VOC's lists
        return match["certain"] is not None or is_list(path)

    def _named_splits(self) -> tuple[list[Split], dict[str, Problem]]:
        """Those that the project names and that are there, and by name those that are not."""
        splits, missing = [], {}
        for name, entries in self.project.splits.items():
            found = {entry: locate(entry, self.project) for entry in entries}
            if lost := [entry for entry, path in found.items() if not path]:
                detail = f"{name}: {lost[0]}; tried {places_tried(lost[0], self.project)}"
                missing[name] = Problem("missing_split", self.project.file, 0, detail)
            elif role(name) == "train" or not all(map(_is_empty_list, found.values())):
                splits.append(Split(name, tuple(found.values())))
        self._include([source for split in splits for source in split.sources])
        return splits, missing

    def _include(self, sources: list[str]) -> None:
        """List the folders outside the root that the splits point to."""
        folders = {source for source in sources if Path(source).is_dir()}
        if not self.images.paths:
            folders = folders.union(*map(list_folders, set(sources) - folders))
        known = set(self.tree.files["image"])
        for folder in sorted(folders | set(map(label_folder, folders))):
            if not is_under(folder, self.tree.root) and Path(folder).is_dir():
                self.tree.add(folder)
        if added := [
            path for folder, paths in self.tree.files["image"].items() if folder not in known for path in paths
        ]:
            self.images = Finder(dict.fromkeys(self.images.paths + added), self.tree)

    def read(self, split: Split, into: Collector) -> None:
        self.ids = ClassIds(self.class_names, into)
        self.long_rows: list[tuple[str, int, list[float]]] = []  # the first few: file, line and coordinates
        if split.name not in self.project.splits and split.sources[0] in self.tree.files["txt"]:
            self.read_folders(split, into)
        else:
            for source in split.sources:
                if Path(source).is_dir():
                    self._read_image_folder(source, split, into)
                else:
                    self.read_list(source, source, split, into)
        if not self.project.polygons and look_like_keypoints([values for _, _, values in self.long_rows]):
            into.problems.append(Problem("keypoints", *self.long_rows[0][:2], ""))

    def _read_image_folder(self, folder: str, split: Split, into: Collector) -> None:
        """An image's labels are beside it, or at the same place under labels/. Exact names pair first."""
        unclaimed = {
            path[len(home) : -len(".txt")]: path
            for home in (folder, label_folder(folder))
            for path in self.label_files
            if path.startswith(home + "/")
        }
        names = {path: path[len(folder) :] for path in self.images.paths if path.startswith(folder + "/")}
        labels: dict[str, str] = {}
        for spelling in (str, loosely):
            for with_suffix in (False, True):  # a.jpg has a.txt, or a.jpg.txt
                free = {spelling(name): path for name, path in unclaimed.items()}
                for image in names.keys() - labels.keys():
                    if label_file := free.get(
                        spelling(names[image] if with_suffix else names[image].rpartition(".")[0])
                    ):
                        labels[image] = label_file
                claimed = set(labels.values())
                unclaimed = {name: path for name, path in unclaimed.items() if path not in claimed}
        for image in names:
            if image in labels:
                self.read_file(labels[image], image, split, into)
            else:
                self.add_unlabelled(image, into)
        for label_file in unclaimed.values():
            self.read_file(label_file, None, split, into)

    def read_file(self, label_file: str, image: str | None, split: Split, into: Collector) -> None:
        name = stem(label_file)
        if image is None:
            found = self.images.find(base(label_file), label_file, split.name)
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
                    class_id, values = parse_row(row, self.project.keypoints)
                    into.objects.extend((owner, line, self.ids.index(class_id), *box_of(values), 0, 0, 0))
                    if len(values) > 4 and len(self.long_rows) < LONG_ROWS:
                        self.long_rows.append((label_file, line, values))
            except BadLabel as error:
                faults.append(error.at(label_file, line))
                if len(faults) == MAX_FAULTS:
                    break
        into.problems += faults


def _is_empty_list(path: str) -> bool:
    return not Path(path).is_dir() and not text.peek(path).strip()


def _without_other_formats(paths: list[str]) -> list[str]:
    """Other formats have a text file for each image too."""
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[parent(path)].append(path)
    return [path for files in by_folder.values() if not foreign_format(files[:SAMPLE], "txt") for path in files]
