"""A split's labels as its files state them, before they are held against the images."""

import json
import os
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from yolov3.data.formats.tree import loosely, stem
from yolov3.data.problems import Problem
from yolov3.images import not_read

# The columns of `RawSplit.objects`.
OWNER, LINE, CLASS, BOX, DIFFICULT, CROWD, AREA, COLUMNS = 0, 1, 2, slice(3, 7), 7, 8, 9, 10


class RawSplit(NamedTuple):
    paths: np.ndarray  # [images] bytes; empty where the image was not found
    origins: np.ndarray  # [images] bytes: the file that each image's labels are in; empty if there is none
    image_ids: np.ndarray  # [images] int64 or str
    sizes: np.ndarray  # [images, 2] height and width as stated; 0 if not
    objects: np.ndarray  # [objects, COLUMNS] float64; BOX is xyxy, in fractions for YOLO; AREA is 0 if not stated
    class_names: list[str]  # CLASS indexes this
    category_ids: list[int | str]  # empty unless the files give classes ids
    problems: list[Problem]

    def origin(self, image: int) -> str:
        return os.fsdecode(self.origins[image] or self.paths[image])

    def problem(self, kind: str, index: int, detail: str) -> Problem:
        """A problem with one object."""
        row = self.objects[index]
        return Problem(kind, self.origin(int(row[OWNER])), int(row[LINE]), detail)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: value for name, value in self._asdict().items() if isinstance(value, np.ndarray)}
        lists = json.dumps([self.class_names, self.category_ids, self.problems])
        return {**arrays, "lists": np.frombuffer(lists.encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "RawSplit":
        names, ids, problems = json.loads(arrays.pop("lists").tobytes())
        return cls(**arrays, class_names=names, category_ids=ids, problems=[Problem(*row) for row in problems])


class Collector:
    """What a reader fills, row by row."""

    def __init__(self, unread_images: Sequence[str] = ()) -> None:
        self._unread = {loosely(stem(path)): path for path in unread_images}  # to say why an image is not found
        self.paths: list[str] = []
        self.origins: list[str] = []
        self.image_ids: list[int | str] = []
        self.sizes: list[tuple[int, int]] = []
        self.objects = array("d")  # rows of COLUMNS, end to end
        self.classes: dict[str, int] = {}
        self.category_ids: list[int | str] = []
        self.problems: list[Problem] = []
        self.references: dict[str, str] = {}  # by an image's path, the name under which it was first found

    def add_image(self, path: str, origin: str, image_id: int | str, size: tuple[int, int] = (0, 0)) -> int:
        """Returns the image's index, the OWNER of its objects."""
        self.paths.append(path)
        self.origins.append(origin)
        self.image_ids.append(image_id)
        self.sizes.append(size)
        return len(self.paths) - 1

    def add_box(self, image: int, name: str, xyxy: Sequence[float], line: int = 0) -> None:
        """An ordinary object: neither difficult nor a crowd, and with the area of its box."""
        x0, y0, x1, y1 = xyxy
        self.objects.extend((image, line, self.class_index(name), x0, y0, x1, y1, 0, 0, 0))

    def class_index(self, name: str) -> int:
        return self.classes.setdefault(name, len(self.classes))

    def only(self, found: list[str], reference: str, file: str, line: int = 0) -> str:
        """The one image that a search gave. Otherwise nothing, and a problem."""
        if len(found) == 1:
            return found[0]
        if found:
            self.problems.append(Problem("ambiguous", file, line, f"{reference!r} could be {' or '.join(found[:3])}"))
        elif unread := self._unread.get(loosely(stem(reference.replace("\\", "/")))):
            self.problems.append(Problem("unread_format", unread, 0, not_read(unread)))
        else:
            self.problems.append(Problem("missing_image", file, line, f"no image {reference!r}"))
        return ""

    def finish(self) -> RawSplit:
        numbered = all(type(image_id) is int and abs(image_id) < 2**63 for image_id in self.image_ids)
        return RawSplit(
            np.array([os.fsencode(path) for path in self.paths], bytes),
            np.array([os.fsencode(path) for path in self.origins], bytes),
            np.array(self.image_ids, np.int64) if numbered else np.array([str(i) for i in self.image_ids]),
            np.array(self.sizes, np.int64).reshape(-1, 2),
            np.frombuffer(self.objects).reshape(-1, COLUMNS),
            list(self.classes),
            self.category_ids,
            self.problems,
        )
