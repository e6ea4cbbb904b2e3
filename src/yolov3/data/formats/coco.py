"""COCO JSON: one file per split, with boxes as x, y, width, height in continuous pixels."""

import re
from typing import Any
from urllib.parse import unquote

from yolov3.data.formats import text
from yolov3.data.formats.foreign import foreign_format
from yolov3.data.formats.raw import Collector
from yolov3.data.formats.reader import FilePerSplit
from yolov3.data.formats.text import BadLabel, shown
from yolov3.data.formats.tree import base, stem
from yolov3.data.split_names import Split

MAX_ID_LENGTH = 1000
_KEYS = re.compile(rb'"(images|annotations|categories|file_name|category_id)"\s*:')
_OTHER_TASKS = ("captions_", "person_keypoints_", "image_info_", "stuff_", "panoptic_")


class CocoReader(FilePerSplit):
    format, kind = "coco", "json"

    def holds_labels(self, path: str) -> bool:
        """By its name or its keys, so that a damaged file is reported and not passed over. A list holds results."""
        head, tail = (text.peek(path, 2**16, tail) for tail in (False, True))
        if path == self.chosen_file:
            return not foreign_format([path], self.kind)
        named = base(path).startswith(("instances_", "_annotations.coco"))
        return not head.lstrip().startswith(b"[") and (named or len(set(_KEYS.findall(head + tail))) >= 2)

    def find_label_files(self) -> list[str]:
        found = super().find_label_files()
        return [path for path in found if not base(path).startswith(_OTHER_TASKS)] or found

    def split_name(self, path: str) -> str:
        return stem(path).removeprefix("instances_") if stem(path).startswith("instances_") else ""

    def read(self, split: Split, into: Collector) -> None:
        path = split.sources[0]
        try:
            document, image_lines, lines = _parse(path)
            classes = _read_categories(document, into)
        except BadLabel as error:
            into.problems.append(error.at(path))
            return
        owners = self._read_images(document["images"], image_lines, split, into)
        for position, (line, annotation) in enumerate(zip(lines, document["annotations"], strict=True)):
            try:
                if type(annotation) is not tuple:
                    raise BadLabel("it has no category_id")
                image_id, category_id, bbox, crowd, area = annotation
                if (owner := owners.get(_key(image_id))) is None:
                    raise BadLabel(f"image_id {shown(image_id)} is not among the images")
                if (label := classes.get(_key(category_id))) is None:
                    raise BadLabel(f"category_id {shown(category_id)} is not among the categories", "unknown_class")
                crowd, area = text.flag(crowd, "iscrowd") if crowd else 0, text.number(area or 0, "area")
                into.objects.extend((owner, line, label, *_box(bbox), 0, crowd, area))
            except BadLabel as error:
                into.problems.append(error.at(path, line, f"annotations[{position}]: "))

    def _read_images(self, images: list[Any], lines: list[int], split: Split, into: Collector) -> dict[Any, int]:
        """Returns each image's index by its id."""
        path = split.sources[0]
        owners: dict[Any, int] = {}
        for position, (line, image) in enumerate(zip(lines, images, strict=True)):
            try:
                if not isinstance(image, dict) or "id" not in image or not isinstance(image.get("file_name"), str):
                    raise BadLabel("an image needs an id and a file_name")
                if len(str(key := _key(image["id"]))) > MAX_ID_LENGTH:
                    raise BadLabel(f"its id is over the limit of {MAX_ID_LENGTH} characters")
                if key in owners:
                    raise BadLabel(f"id {shown(image['id'])} is used twice")
                name = image["file_name"].strip()
                if not self.images.stem_for(name.replace("\\", "/")) and self.images.stem_for(unquote(name)):
                    name = unquote(name)  # from an address
                owners[key] = owner = into.add_image(self.image_named(name, split, line, into), path, image["id"])
                into.sizes[owner] = text.side(image.get("height"), "height"), text.side(image.get("width"), "width")
            except BadLabel as error:
                into.problems.append(error.at(path, line, f"images[{position}]: "))
        return owners


def _key(identifier: Any) -> int | str:
    """7, 7.0 and "7" are one id."""
    if type(identifier) is int:
        return identifier
    word = str(identifier).strip().removesuffix(".0")
    return int(word) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", word) else word


def _slim(entry: dict[str, Any]) -> Any:
    """Cuts an annotation down to a tuple as it is parsed. Kept whole, COCO's polygons take gigabytes."""
    if "category_id" not in entry or "file_name" in entry:
        return entry
    bbox = entry.get("bbox") or _polygon_box(entry.get("segmentation"))
    return entry.get("image_id"), entry["category_id"], bbox, entry.get("iscrowd"), entry.get("area")


def _polygon_box(polygons: Any) -> list[float] | None:
    try:
        xs, ys = ([float(value) for polygon in polygons for value in polygon[axis::2]] for axis in (0, 1))
        return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]
    except (TypeError, ValueError, KeyError, OverflowError):
        return None


def _parse(path: str) -> tuple[dict[str, Any], list[int], list[int]]:
    """The document, and the line of each image and of each annotation."""
    source = text.read_text(path, text.MAX_JSON_BYTES)
    document = text.parse_json(source, _slim)
    for key in ("images", "categories", "annotations"):
        if not isinstance(document, dict) or not isinstance(document.get(key), list):
            raise text.unreadable(f'not a COCO detection file: it has no "{key}" list')
    images, annotations = len(document["images"]), len(document["annotations"])
    return document, text.lines_of('"file_name"', source, images), text.lines_of('"image_id"', source, annotations)


def _read_categories(document: dict[str, Any], into: Collector) -> dict[int | str, int]:
    """Returns each category's class by its id. Classes are in the order of their ids, where those are numbers."""
    categories = document["categories"]
    if not all(
        isinstance(category, dict) and isinstance(category.get("id"), int | float | str) for category in categories
    ):
        raise BadLabel("every category needs an id and a name")
    by_id = {_key(category["id"]): category for category in categories}
    if len(by_id) < len(categories):
        raise BadLabel("two categories have the same id")
    if _is_parent(by_id.get(0), document):
        del by_id[0]
    classes = {}
    for key in sorted(by_id) if all(type(key) is int for key in by_id) else by_id:
        try:
            classes[key] = into.class_index(text.class_name(by_id[key].get("name")))
        except BadLabel as error:
            raise BadLabel(f"category {shown(key)}: {error}") from error
        if len(into.category_ids) < len(into.classes):  # two categories with one name are one class
            into.category_ids.append(by_id[key]["id"] if isinstance(by_id[key]["id"], str) else key)
    return classes


def _is_parent(category: dict[str, Any] | None, document: dict[str, Any]) -> bool:
    """Roboflow's category 0 only names the group that the others belong to."""
    if category is None or category.get("supercategory") == category.get("name"):
        return False
    has_children = any(other.get("supercategory") == category.get("name") for other in document["categories"])
    return has_children and not any(type(entry) is tuple and _key(entry[1]) == 0 for entry in document["annotations"])


def _box(bbox: Any) -> tuple[float, float, float, float]:
    if type(bbox) is not list or len(bbox) != 4:
        raise BadLabel(f"bbox is {shown(bbox)}, not [x, y, width, height]" if bbox else "it has no bbox")
    x, y, width, height = text.numbers(bbox, ("x", "y", "width", "height"))
    return x, y, x + width, y + height
