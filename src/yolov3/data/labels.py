"""One split's images and labels, held in flat arrays so that loader workers do not each grow a copy."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from yolov3.data.multi_label import gives_several_classes
from yolov3.images import read_image
from yolov3.spec import Tones
from yolov3.structures import Size, Truth

THUMBNAIL_SIDE = 16
# What decoding an image tells of it. All zero for one that cannot be read.
IMAGE_FACTS = np.dtype(
    [
        ("stamp", np.int64, 3),  # of the file that was decoded
        ("upright", np.int64, 2),  # height and width once turned as the EXIF data says
        ("stored", np.int64, 2),  # the same before turning
        ("file_digest", np.int64),
        ("pixel_digest", np.int64),  # equal for copies, whatever their names and metadata
        ("white_level", np.int32),  # 0 for an 8-bit image
        ("cut", bool),  # a JPEG that lacks its last bytes
        ("thumbnail", np.uint8, (THUMBNAIL_SIDE, THUMBNAIL_SIDE)),  # grey
    ]
)
_PER_IMAGE = ("paths", "image_ids", "sizes", "orient", "facts")


@dataclass(frozen=True)
class LabelSet:
    """A split: `labels.image(i)` is the RGB array of its ith image, and `labels.truth(i)` the objects on it."""

    name: str  # the split
    class_names: tuple[str, ...]
    category_ids: tuple[int | str, ...]  # each class's id in the source files, for COCO result files
    paths: np.ndarray  # [images] bytes, in the file system's encoding
    image_ids: np.ndarray  # [images] int64 or str: COCO's id, or VOC's file stem
    sizes: np.ndarray  # [images, 2] int64 height and width, of the image as `image` returns it
    orient: np.ndarray  # [images] bool: whether the labels are for the image turned as its EXIF data says
    offsets: np.ndarray  # [images + 1] int64: image i owns objects offsets[i]:offsets[i + 1]
    objects: Truth  # of all images, end to end
    facts: np.ndarray  # [images] IMAGE_FACTS
    white_level: int | None = None  # the value that is white in the data set's 16-bit images; None if it has none

    def __len__(self) -> int:
        return len(self.paths)

    def path(self, index: int) -> Path:
        return Path(os.fsdecode(self.paths[index]))

    def size(self, index: int) -> Size:
        return int(self.sizes[index, 0]), int(self.sizes[index, 1])

    def image(self, index: int, tones: Tones | None = None) -> np.ndarray:
        """What goes to a model is read with that model's `preprocessing.tones`."""
        return read_image(self.path(index), bool(self.orient[index]), tones or Tones(self.white_level))

    def truth(self, index: int) -> Truth:
        start, stop = self.offsets[index : index + 2]
        return Truth(*(field[start:stop] for field in self.objects))

    @property
    def owners(self) -> np.ndarray:
        """[objects] the image that each object is on."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @cached_property
    def multi_label(self) -> bool:
        """Whether the labels give one object several classes, as boxes that lie on one another."""
        return gives_several_classes(self.objects, self.offsets)

    def subset(self, keep: np.ndarray, name: str) -> "LabelSet":
        """The images where `keep` ([images] bool) is true."""
        return self.take(np.flatnonzero(keep), name)

    def take(self, indices: np.ndarray, name: str) -> "LabelSet":
        """These images, in this order."""
        counts = np.diff(self.offsets)[indices]
        offsets = offsets_of(counts)
        objects = np.arange(offsets[-1]) + np.repeat(self.offsets[indices] - offsets[:-1], counts)
        return replace(
            self,
            name=name,
            offsets=offsets,
            objects=Truth(*(field[objects] for field in self.objects)),
            **{field: getattr(self, field)[indices] for field in _PER_IMAGE},
        )


def offsets_of(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def joined(parts: Sequence[LabelSet], name: str) -> LabelSet:
    """Sets with one class list, end to end. An image that several of them hold is taken from the first."""
    if len(parts) == 1:
        return replace(parts[0], name=name)
    per_image: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _PER_IMAGE}
    whole = replace(
        parts[0],
        offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        objects=Truth(*map(np.concatenate, zip(*(part.objects for part in parts), strict=True))),
        **per_image,
    )
    keep = whole.paths == b""  # images that were not found are not one image
    keep[np.unique(whole.paths, return_index=True)[1]] = True
    return whole.subset(keep, name)
