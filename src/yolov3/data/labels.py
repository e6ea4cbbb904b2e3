"""One split's images and labels, held in flat arrays so that loader workers do not each grow a copy."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from yolov3.images import read_image
from yolov3.structures import Size, Truth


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
