"""The records that travel between layers.

One box rule: a box is float32 xyxy, in continuous pixels of the image it travels with, in a field named `xyxy`.
Per-image records hold NumPy arrays and batches hold tensors. Sizes are (height, width).
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

Size = tuple[int, int]


class Truth(NamedTuple):
    """The labelled objects of one image."""

    xyxy: np.ndarray  # [n, 4] float32
    labels: np.ndarray  # [n] int64
    difficult: np.ndarray  # [n] bool; VOC neither rewards nor punishes finding these
    crowd: np.ndarray  # [n] bool; a COCO region holding many objects
    area: np.ndarray  # [n] float64; COCO's mask area where given, else the box's


class Prediction(NamedTuple):
    """What a model found in one image, best score first."""

    xyxy: np.ndarray  # [n, 4] float32
    scores: np.ndarray  # [n] float32
    labels: np.ndarray  # [n] int64

    def take(self, which: np.ndarray | slice) -> Prediction:
        """The boxes at these positions, or under this mask."""
        return Prediction(self.xyxy[which], self.scores[which], self.labels[which])


class Placement(NamedTuple):
    """Where an image lies on the network's input: input pixel = image pixel * scale + offset."""

    scale_x: float
    scale_y: float
    left: float
    top: float
    image_size: Size

    def to_input(self, xyxy: np.ndarray) -> np.ndarray:
        return (xyxy * ([self.scale_x, self.scale_y] * 2) + [self.left, self.top] * 2).astype(np.float32)

    def to_image(self, xyxy: np.ndarray) -> np.ndarray:
        """The inverse of `to_input`, clipped to the image."""
        height, width = self.image_size
        unplaced = (xyxy - [self.left, self.top] * 2) / ([self.scale_x, self.scale_y] * 2)
        return unplaced.clip(0, [width, height] * 2).astype(np.float32)


class Targets(NamedTuple):
    """A batch's boxes, padded to its largest count (at least 1)."""

    xyxy: Tensor  # [batch, boxes, 4] float32
    labels: Tensor  # [batch, boxes] int64; -1 marks padding
    weights: Tensor  # [batch, boxes] float32; below 1 in a mixup


class TrainBatch(NamedTuple):
    images: Tensor  # [batch, height, width, 3] uint8 RGB
    targets: Targets
    indices: list[int]  # positions in the label set, to name the images in an error


class EvalBatch(NamedTuple):
    images: Tensor  # [batch, height, width, 3] uint8 RGB
    placements: list[Placement]
    indices: list[int]
