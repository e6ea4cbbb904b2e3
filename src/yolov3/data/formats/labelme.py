"""LabelMe: one JSON file per image, with shapes given by points in continuous pixels."""

import math
import re
from typing import Any

from yolov3.data.formats import text
from yolov3.data.formats.raw import Collector
from yolov3.data.formats.reader import SAMPLE, FilePerImage
from yolov3.data.formats.text import BadLabel, shown
from yolov3.data.formats.tree import stem
from yolov3.data.problems import Problem
from yolov3.data.split_names import Split

_KEYS = re.compile(rb'"(shapes|imagePath|imageData)"\s*:')
_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_NOT_OBJECTS = ("__ignore__", "_background_")  # LabelMe's names for regions of a segmentation mask


class LabelMeReader(FilePerImage):
    format, names_its_image, sorts_classes = "labelme", True, True

    def survey(self) -> list[Split]:
        folders = [] if self.chosen_file else self.tree.files["json"].values()
        self.label_files = [
            path
            for paths in folders
            if any(map(_looks_like_labelme, paths[:SAMPLE]))
            for path in paths
            if self.images.stem_for(path) or _looks_like_labelme(path)
        ]
        return self.splits_by_folder()

    def read(self, split: Split, into: Collector) -> None:
        self.read_folders(split, into)

    def read_file(self, label_file: str, image: str | None, split: Split, into: Collector) -> None:
        try:
            source = text.read_text(label_file, text.MAX_LIST_BYTES)  # it may hold a copy of the image
            document = text.parse_json(source)
            if not isinstance(document, dict) or not isinstance(shapes := document.get("shapes"), list):
                raise text.unreadable('not a LabelMe file: it has no "shapes" list')
            height, width = (text.side(document.get(key), key) for key in ("imageHeight", "imageWidth"))
        except BadLabel as error:
            into.problems.append(error.at(label_file))
            return
        image = image or self.image_of(label_file, str(document.get("imagePath") or ""), split, into)
        owner = into.add_image(image, label_file, stem(label_file), (height, width))
        objects: dict[object, tuple[str, int, list[float]]] = {}
        for position, (line, shape) in enumerate(
            zip(text.lines_of('"label"', source, len(shapes)), shapes, strict=True)
        ):
            try:
                name, kind, coordinates = _parse_shape(shape)
            except BadLabel as error:
                into.problems.append(error.at(label_file, line, f"shapes[{position}]: "))
                continue
            if kind in _WITHOUT_AREA:
                into.problems.append(Problem("no_area", label_file, line, f"{name!r} is a {kind}"))
            elif name not in _NOT_OBJECTS:
                # Polygons with one label and one group are the visible pieces of one object.
                is_piece = kind == "polygon" and shape.get("group_id") is not None
                key = (name, str(shape["group_id"])) if is_piece else position
                objects.setdefault(key, (name, line, []))[2].extend(coordinates)
        for name, line, coordinates in objects.values():
            xs, ys = coordinates[::2], coordinates[1::2]
            into.add_box(owner, name, (min(xs), min(ys), max(xs), max(ys)), line)


def _looks_like_labelme(path: str) -> bool:
    return len(set(_KEYS.findall(text.peek(path, 2**14) + text.peek(path, 2**14, tail=True)))) >= 2 or bool(
        re.search(rb'"shapes"\s*:\s*\[\s*\{(?s:.*)"points"', text.peek(path, 2**14))
    )


def _parse_shape(shape: Any) -> tuple[str, str, list[float]]:
    """The class name, the kind of shape, and x, y, x, y, ... of points whose extent is the box."""
    points = shape.get("points") if isinstance(shape, dict) else None
    if not points or not isinstance(points, list) or not all(isinstance(p, list) and len(p) == 2 for p in points):
        raise BadLabel(f"points is {shown(points)}, not a list of [x, y]")
    coordinates = text.numbers([value for point in points for value in point], ("a coordinate",))
    kind = str(shape.get("shape_type") or "polygon")
    if kind == "circle" and len(points) == 2:  # the centre, and a point on the rim
        (x, y), radius = coordinates[:2], math.dist(coordinates[:2], coordinates[2:])
        coordinates = [x - radius, y - radius, x + radius, y + radius]
    return text.class_name(shape.get("label")), kind, coordinates
