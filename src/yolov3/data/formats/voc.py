"""PASCAL VOC: one XML file per image, with corners in pixels that count from 1 and include both ends."""

import copy
import re

from lxml import etree

from yolov3.data.formats import text
from yolov3.data.formats.finder import Finder
from yolov3.data.formats.raw import Collector
from yolov3.data.formats.reader import FilePerImage
from yolov3.data.formats.text import BadLabel
from yolov3.data.formats.tree import base, is_under, parent, stem
from yolov3.data.split_names import Split, role

MAX_TAGS = 500_000  # about 25,000 objects; bounds the parser's memory however the tags are nested
CORNERS = ("xmin", "ymin", "xmax", "ymax")
VOC_CLASSES = [
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow",
    "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor",
]  # fmt: skip
# XML states its encoding by a byte order mark or in its first tag.
_DECLARATION = re.compile(rb"""\xff\xfe|\xfe\xff|\xef\xbb\xbf|\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]*)""")
_PARSER = etree.XMLParser(resolve_entities=False, remove_blank_text=True, remove_comments=True, remove_pis=True)


class VocReader(FilePerImage):
    format, names_its_image, sorts_classes = "voc", True, True

    def survey(self) -> list[Split]:
        self.label_files = [] if self.chosen_file else self.find_label_files("xml", rb"<annotation[\s>]")
        if not self.label_files:
            return []
        splits = []
        for folder, lists in self.tree.files["txt"].items():
            if home := _home(folder):
                named = base(home) if home != self.tree.root or re.fullmatch(r"VOC\d{4}", base(home)) else ""
                year = named.removeprefix("VOC")
                splits += [Split(name, tuple(paths), year) for name, paths in _lists_by_split(lists).items()]
        if any(re.fullmatch(r"20\d\d", split.year) for split in splits):
            self.usual_classes = VOC_CLASSES
        return splits or self.splits_by_folder()

    def read(self, split: Split, into: Collector) -> None:
        if split.sources[0] in self.tree.files["xml"]:
            self.read_folders(split, into)
            return
        home = _home(parent(split.sources[0]))
        view, near = self.within(home), f"{home}/JPEGImages/"
        if not _is_class_list(split.sources[0]):
            view.read_list(split.sources[0], near, split, into)
            return
        places: dict[str, tuple[str, int]] = {}
        for file in split.sources:
            for line, row in text.read_lines(file, text.MAX_LIST_BYTES):
                places.setdefault(row.rsplit(maxsplit=1)[0], (file, line))
        for reference, place in places.items():
            view.read_listed(reference, *place, near, split, into)

    def within(self, home: str) -> "VocReader":
        """A view of one year, so that a file it lacks is not taken from another."""
        view = copy.copy(self)
        view.labels = Finder([path for path in self.label_files if is_under(path, home)] or self.label_files, self.tree)
        view.images = Finder(
            [path for path in self.images.paths if is_under(path, home)] or self.images.paths, self.tree
        )
        return view

    def read_file(self, label_file: str, image: str | None, split: Split, into: Collector) -> None:
        try:
            root = _parse(label_file)
            parts = _children(root)
            stated = _children(parts["size"]) if "size" in parts else {}
            height, width = (text.side(_text(stated, side), side) for side in ("height", "width"))
        except BadLabel as error:
            into.problems.append(error.at(label_file))
            return
        if image is None:
            image = self.image_of(label_file, _text(parts, "filename") or "", split, into)
        owner = into.add_image(image, label_file, stem(label_file), (height, width))
        for element in root.iterchildren("object"):  # direct children only: a <part> is not an object
            line, fields = element.sourceline, _children(element)
            try:
                name, xyxy = text.class_name(_text(fields, "name")), _box(fields)
                difficult = text.flag(_text(fields, "difficult"), "<difficult>")
                into.objects.extend((owner, line, into.class_index(name), *xyxy, difficult, 0, 0))
            except BadLabel as error:
                into.problems.append(error.at(label_file, line))


def _home(list_folder: str) -> str:
    """The folder that holds ImageSets, if `list_folder` is where split lists are kept."""
    match = re.fullmatch(r"(.*)/ImageSets(/Main)?", list_folder, re.IGNORECASE)
    return match[1] if match else ""


def _lists_by_split(lists: list[str]) -> dict[str, list[str]]:
    """Lists for each class, as VoTT writes, give a split that has no list of its own. Only train may be empty."""
    filled = [path for path in lists if text.peek(path).strip() or stem(path) == "train"]
    plain = {stem(path): [path] for path in filled if not _is_class_list(path)}
    by_class: dict[str, list[str]] = {}
    for path in filled:
        name = stem(path).rpartition("_")[2]
        if stem(path) not in plain and name not in plain and role(name):
            by_class.setdefault(name, []).append(path)
    return plain | by_class


def _is_class_list(path: str) -> bool:
    """Such as dog_train.txt, whose lines end in -1, 0 or 1."""
    lines = text.peek(path).strip().splitlines()
    return "_" in stem(path) and all(re.search(rb"\s(-1|0|1)\s*$", line) for line in lines[:-1] or lines)


def _parse(path: str) -> etree._Element:
    data = text.read_bytes(path, text.MAX_LABEL_BYTES)
    marks = data.replace(b"\0", b"")  # so that the limits hold in UTF-16 too
    if (doctype := marks.find(b"<!DOCTYPE")) >= 0:
        raise text.unreadable("XML with a DOCTYPE or entities is refused", marks.count(b"\n", 0, doctype) + 1)
    if marks.count(b"<") > MAX_TAGS:
        raise text.unreadable(f"over the limit of {MAX_TAGS:,} XML tags")
    declared = _DECLARATION.match(marks)
    try:  # given bytes, the parser decodes them as the file declares
        root = etree.fromstring((data if declared else text.decoded(data)).lstrip(), _PARSER)
    except etree.XMLSyntaxError as error:
        detail = f"; it declares the encoding {declared[1].decode()}" if declared and declared[1] else ""
        raise text.unreadable(
            f"not valid XML: {error.msg.partition(', line')[0].strip()}{detail}", error.lineno
        ) from error
    if root.tag != "annotation":
        raise text.unreadable(f"not a VOC file: it starts with <{root.tag}>, not <annotation>")
    return root


def _children(element: etree._Element) -> dict[str, etree._Element]:
    """The first with each tag. Quicker than `find`, which parses a path."""
    return {child.tag: child for child in element[::-1]}


def _text(fields: dict[str, etree._Element], tag: str) -> str | None:
    return fields[tag].text if tag in fields else None


def _box(fields: dict[str, etree._Element]) -> tuple[float, float, float, float]:
    if "bndbox" not in fields:
        raise BadLabel("the object has no <bndbox>")
    corners = {child.tag: child.text for child in fields["bndbox"]}
    left, top, right, bottom = text.numbers(list(map(corners.get, CORNERS)), CORNERS)
    if right <= left or bottom <= top:  # a stray click, which must not grow into a pixel
        return left, top, right, bottom
    return left - 1, top - 1, right, bottom
