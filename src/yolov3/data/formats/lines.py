"""Annotation lines, as keras-yolo3 has them: a file per split, and in it `path x1,y1,x2,y2,id ...` for each image."""

import re

from yolov3.data.formats import text
from yolov3.data.formats.class_lists import NAME_FILES, ClassIds, settle_names
from yolov3.data.formats.raw import Collector
from yolov3.data.formats.reader import FilePerSplit
from yolov3.data.formats.text import BadLabel, shown
from yolov3.data.formats.tree import stem
from yolov3.data.problems import Problem
from yolov3.data.split_names import Split
from yolov3.images import IMAGE_SUFFIXES, UNREAD_SUFFIXES

_SUFFIX = "|".join(re.escape(suffix) for suffix in sorted(IMAGE_SUFFIXES | UNREAD_SUFFIXES))
_LINE = re.compile(rf'"?(.+(?:{_SUFFIX}))"?(?:\s+(.*))?', re.IGNORECASE)  # a path may hold spaces
_START = re.compile(rf'(?:{_SUFFIX})"?[ \t]+(-?[\d.]+, ?){{4}}\d'.encode(), re.IGNORECASE)
_FIELDS = ("x1", "y1", "x2", "y2", "the class id")


class LinesReader(FilePerSplit):
    format, kind = "lines", "txt"

    def survey(self) -> list[Split]:
        if splits := super().survey():
            self.class_names = settle_names([], self.tree, self.given_classes, (*NAME_FILES, "_classes.txt"))
            if not self.class_names:
                self.problems.append(Problem("no_class_names", self.tree.root, 0, ""))
        return splits

    def holds_labels(self, path: str) -> bool:
        return _START.search(text.peek(path, 2**16)) is not None

    def read(self, split: Split, into: Collector) -> None:
        (file,), ids = split.sources, ClassIds(self.class_names, into)
        for line, row in text.read_lines(file, text.MAX_LIST_BYTES):
            if row.startswith("#"):
                continue
            if not (match := _LINE.fullmatch(row)):
                into.problems.append(Problem("malformed", file, line, f"{shown(row)} does not begin with an image"))
                continue
            owner = into.add_image(self.image_named(match[1], split, line, into), file, stem(match[1].split("\\")[-1]))
            for box in re.sub(r",\s+", ",", match[2] or "").split():
                try:
                    if box.count(",") != 4:
                        raise BadLabel(f"{shown(box)} is not x1,y1,x2,y2,id")
                    *xyxy, class_id = text.numbers(box.split(","), _FIELDS)
                    into.objects.extend((owner, line, ids.index(class_id), *xyxy, 0, 0, 0))
                except BadLabel as error:
                    into.problems.append(error.at(file, line))
