"""Label formats that are not read, known by how their files begin, so that the message can name them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from yolov3.data.formats.text import peek
from yolov3.data.formats.tree import Tree

SAMPLE = 20  # files looked at in each folder
_NUMBER = rb"-?[\d.]+"
_CONVERT = "Convert them to COCO JSON or YOLO text, for example with {}"
_EXPORT = "Export them again from {} as COCO, YOLO or Pascal VOC"


class Foreign(NamedTuple):
    name: str
    kind: str  # of file, as `Tree` sorts them
    start: bytes  # a pattern
    way_on: str


FOREIGN = (
    Foreign("CreateML JSON", "json", rb'\A\s*\[(?s:.*)"coordinates"\s*:', _EXPORT.format("your labelling tool")),
    Foreign("Label Studio JSON", "json", rb'"(rectangle|polygon)labels"', _EXPORT.format("Label Studio")),
    Foreign("VGG Image Annotator JSON", "json", rb'"shape_attributes"|"_via_', _EXPORT.format("VIA")),
    Foreign("Supervisely JSON", "json", rb'"classTitle"\s*:', _EXPORT.format("Supervisely")),
    Foreign("VoTT JSON", "json", rb'"asset"\s*:(?s:.*)"regions"\s*:', _EXPORT.format("VoTT")),
    Foreign("BDD100K JSON", "json", rb'"box2d"\s*:', _CONVERT.format("Scalabel's to_coco")),
    Foreign("CVAT XML", "xml", rb"<annotations[\s>]", _EXPORT.format("CVAT")),
    Foreign("VisDrone text", "txt", rb"\A\s*(-?\d+,){7}\d+,?\s*(\n|\Z)", _CONVERT.format("VisDrone's own toolkit")),
    Foreign("MOT text", "txt", rb"\A\s*(%b, ?){8,9}%b\s*(\n|\Z)" % (_NUMBER, _NUMBER), _CONVERT.format("Datumaro")),
    Foreign(
        "DOTA text",
        "txt",
        rb"\A\s*(imagesource:|(%b[ \t]+){8}[A-Za-z])" % _NUMBER,
        _CONVERT.format("DOTA_devkit's DOTA2COCO.py"),
    ),
    Foreign("KITTI text", "txt", rb"\A\s*[A-Za-z]\S*([ \t]+%b){14}" % _NUMBER, _CONVERT.format("Datumaro")),
)


def foreign_format(paths: Iterable[str], kind: str) -> tuple[Foreign, str] | None:
    """The format of the first of these files that is in one, and that file."""
    for path in paths:
        head = peek(path, 2**14)
        if found := next((f for f in FOREIGN if f.kind == kind and re.search(f.start, head)), None):
            return found, path
    return None


def describe_foreign(tree: Tree, chosen_file: str) -> str:
    """Sentences that name the file's or else the tree's format and a way on, or nothing."""
    for kind in ("json", "xml", "txt"):
        sample = [path for paths in tree.files[kind].values() for path in paths[:SAMPLE]]
        if found := foreign_format([chosen_file] if chosen_file else sample, kind):
            foreign, path = found
            return (
                f"{path} is {foreign.name}, a format of labels that is not read. {foreign.way_on}. "
                "Or write a short reader, as 'Add a data format' in docs/architecture.md shows."
            )
    return ""
