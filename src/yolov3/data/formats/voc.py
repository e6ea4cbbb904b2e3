"""PASCAL VOC: one XML file per image, with corners in pixels that count from 1 and include both ends."""

import copy
import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from yolov3.data.formats import text
from yolov3.data.formats.raw import Collector
from yolov3.data.formats.reader import FilePerImage
from yolov3.data.formats.text import BadLabel
from yolov3.data.formats.tree import Finder, base, is_under, loosely, parent, stem
from yolov3.data.split_names import Split

MAX_TAGS = 500_000  # about 25,000 objects; bounds the parser's memory however the tags are nested
CORNERS = ("xmin", "ymin", "xmax", "ymax")
VOC_CLASSES = [
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow",
    "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor",
]  # fmt: skip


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
                splits += [Split(stem(path), (path,), year) for path in lists if not _is_class_list(path, lists)]
        if any(re.fullmatch(r"20\d\d", split.year) for split in splits):
            self.usual_classes = VOC_CLASSES
        return splits or self.splits_by_folder()

    def read(self, split: Split, into: Collector) -> None:
        if split.sources[0] in self.tree.files["xml"]:
            self.read_folders(split, into)
        else:
            home = _home(parent(split.sources[0]))
            self.within(home).read_list(split.sources[0], f"{home}/JPEGImages/", split, into)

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
            root, source = _parse(label_file)
            stated = root.find("size")
            height, width = (text.side(stated is not None and stated.findtext(k), k) for k in ("height", "width"))
        except BadLabel as error:
            into.problems.append(error.at(label_file))
            return
        if image is None:
            image = self._find_image(label_file, (root.findtext("filename") or "").strip(), split, into)
        owner = into.add_image(image, label_file, stem(label_file), (height, width))
        objects = root.findall("object")  # direct children only: a <part> is not an object
        for line, element in zip(text.lines_of("<object", source, len(objects)), objects, strict=True):
            try:
                name, xyxy = text.class_name(element.findtext("name")), _box(element)
                difficult = text.flag(element.findtext("difficult"), "<difficult>")
                into.objects.extend((owner, line, into.class_index(name), *xyxy, difficult, 0, 0))
            except BadLabel as error:
                into.problems.append(error.at(label_file, line))

    def _find_image(self, label_file: str, filename: str, split: Split, into: Collector) -> str:
        """By the label file's own name first: <filename> goes stale when files are renamed."""
        agrees = loosely(stem(filename)) == loosely(stem(label_file))
        reference = base(filename) if agrees else stem(label_file)
        found = self.images.find(reference, label_file, split.name)
        if not found and filename and not self.labels.find(filename, label_file, split.name):
            found = self.images.find(filename, label_file, split.name)
        return into.only(found, reference, label_file)


def _home(list_folder: str) -> str:
    """The folder that holds ImageSets, if `list_folder` is where split lists are kept."""
    match = re.fullmatch(r"(.*)/ImageSets(/Main)?", list_folder, re.IGNORECASE)
    return match[1] if match else ""


def _is_class_list(path: str, lists: list[str]) -> bool:
    """Such as dog_train.txt beside train.txt, whose lines end in -1, 0 or 1."""
    beside = any(stem(path).endswith(f"_{stem(other)}") for other in lists)
    return beside and re.match(rb"[^\r\n]*\s(-1|0|1)\s*([\r\n]|$)", text.peek(path)) is not None


def _parse(path: str) -> tuple[Element, str]:
    """The document, and its bytes as one character each for finding lines."""
    data = text.read_bytes(path, text.MAX_LABEL_BYTES)
    source = data.decode("latin-1").replace("\0", "")  # so that the limits hold in UTF-16 too
    if "<!DOCTYPE" in source:
        raise text.unreadable(
            "XML with a DOCTYPE or entities is refused", source.count("\n", 0, source.find("<!DOC")) + 1
        )
    if source.count("<") > MAX_TAGS:
        raise text.unreadable(f"over the limit of {MAX_TAGS:,} XML tags")
    try:
        root = ElementTree.fromstring(data.lstrip())
    except ElementTree.ParseError as error:
        raise text.unreadable(f"not valid XML: {str(error).partition(':')[0]}", error.position[0]) from error
    except (ValueError, LookupError) as error:
        raise text.unreadable(f"{error}; save it as UTF-8", 1) from error
    if root.tag != "annotation":
        raise text.unreadable(f"not a VOC file: it starts with <{root.tag}>, not <annotation>")
    return root, source


def _box(element: Element) -> tuple[float, float, float, float]:
    if (box := element.find("bndbox")) is None:
        raise BadLabel("the object has no <bndbox>")
    left, top, right, bottom = text.numbers(list(map(box.findtext, CORNERS)), CORNERS)
    if right <= left or bottom <= top:  # a stray click, which must not grow into a pixel
        return left, top, right, bottom
    return left - 1, top - 1, right, bottom
