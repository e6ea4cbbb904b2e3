"""One split's images and labels, held in flat arrays so that loader workers do not each grow a copy."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from yolov3.images import read_image
from yolov3.structures import Size, Truth

_PER_IMAGE = ("paths", "image_ids", "sizes", "orient")


@dataclass(frozen=True)
class LabelSet:
    name: str  # the split
    class_names: tuple[str, ...]
    category_ids: tuple[int | str, ...]  # each class's id in the source files, for COCO result files
    paths: np.ndarray  # [images] bytes, in the file system's encoding
    image_ids: np.ndarray  # [images] int64 or str: COCO's id, or VOC's file stem
    sizes: np.ndarray  # [images, 2] int64 height and width, of the image as `image` returns it
    orient: np.ndarray  # [images] bool: whether the labels are for the image turned as its EXIF data says
    offsets: np.ndarray  # [images + 1] int64: image i owns objects offsets[i]:offsets[i + 1]
    objects: Truth  # of all images, end to end

    def __len__(self) -> int:
        return len(self.paths)

    def path(self, index: int) -> Path:
        return Path(os.fsdecode(self.paths[index]))

    def size(self, index: int) -> Size:
        return int(self.sizes[index, 0]), int(self.sizes[index, 1])

    def image(self, index: int) -> np.ndarray:
        return read_image(self.path(index), orient=bool(self.orient[index]))

    def truth(self, index: int) -> Truth:
        start, stop = self.offsets[index : index + 2]
        return Truth(*(field[start:stop] for field in self.objects))

    @property
    def owners(self) -> np.ndarray:
        """[objects] the image that each object is on."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def subset(self, keep: np.ndarray, name: str) -> "LabelSet":
        """The images where `keep` ([images] bool) is true."""
        kept_objects = keep[self.owners]
        return replace(
            self,
            name=name,
            offsets=offsets_of(np.diff(self.offsets)[keep]),
            objects=Truth(*(field[kept_objects] for field in self.objects)),
            **{field: getattr(self, field)[keep] for field in _PER_IMAGE},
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
