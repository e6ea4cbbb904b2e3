"""What a detector found in one image."""

import io
from collections import Counter
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from yolov3.draw import draw_boxes, save_image, shrunk
from yolov3.errors import UserError, import_extra


@dataclass(frozen=True, eq=False, repr=False)
class Detections:
    """Boxes in pixels of `image`, best score first. Index it as an array to keep some: `found[found.scores > 0.5]`."""

    xyxy: np.ndarray  # [n, 4] float32
    scores: np.ndarray  # [n] float32
    labels: np.ndarray  # [n] int64, indices into class_names
    class_names: tuple[str, ...]  # all of the model's classes
    image: np.ndarray  # [height, width, 3] uint8 RGB
    objectness: np.ndarray | None = None  # a coarse map over the image, if it was asked for
    at_limit: bool = False  # whether the limit on boxes was reached, so that objects may be missing
    tile: int | None = None  # the side of the tiles that the image was cut into, if it was

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: Any) -> "Detections":
        rows = np.atleast_1d(np.arange(len(self))[which])
        return replace(self, xyxy=self.xyxy[rows], scores=self.scores[rows], labels=self.labels[rows])

    def __repr__(self) -> str:
        return f"<Detections in {self.image.shape[1]}x{self.image.shape[0]}: {self.summary()}>"

    @property
    def names(self) -> list[str]:
        """Each box's class name."""
        return [self.class_names[label] for label in self.labels]

    def counts(self) -> dict[str, int]:
        """Boxes by class name, the commonest first."""
        return dict(Counter(self.names).most_common())

    def summary(self) -> str:
        return ", ".join(f"{count} {name}" for name, count in self.counts().items()) or "nothing"

    def records(self) -> list[dict[str, Any]]:
        """One JSON-ready mapping a box."""
        rows = zip(self.names, self.labels.tolist(), self.scores.tolist(), self.xyxy.tolist(), strict=True)
        return [
            {"class": name, "label": label, "score": round(score, 5), "xyxy": [round(side, 2) for side in xyxy]}
            for name, label, score, xyxy in rows
        ]

    def crops(self) -> list[np.ndarray]:
        """The pixels that each box touches."""
        starts, stops = np.floor(self.xyxy[:, :2]).astype(int), np.ceil(self.xyxy[:, 2:]).astype(int)
        return [self.image[y0:y1, x0:x1] for (x0, y0), (x1, y1) in zip(starts, stops, strict=True)]

    def to_supervision(self) -> Any:
        """The boxes as a `supervision.Detections`, for that library's trackers, zone counters and annotators."""
        return import_extra("supervision", "supervision").Detections(
            xyxy=self.xyxy.copy(),
            confidence=self.scores.copy(),
            class_id=self.labels.copy(),
            data={"class_name": np.array(self.names, dtype=str)},
        )

    def draw(self) -> np.ndarray:
        """A copy of the image with the boxes on it."""
        return draw_boxes(self.image, self.xyxy, self.labels, self.class_names, self.scores, self.tile)

    def heatmap(self) -> np.ndarray:
        """The image in grey under the objectness, which runs from black (0) through red to yellow (1)."""
        if self.objectness is None:
            raise UserError("There is no objectness map. Ask for one: detector(image, objectness=True)")
        heat = cv2.resize((self.objectness * 255).round().astype(np.uint8), self.image.shape[1::-1])
        colours = cv2.cvtColor(cv2.applyColorMap(heat, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
        grey = cv2.cvtColor(cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        return cv2.addWeighted(colours, 0.65, grey, 0.35, 0)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the drawn image, in the format that the suffix names."""
        save_image(Path(path), self.draw())

    def _repr_jpeg_(self) -> bytes:
        """What a notebook shows."""
        buffer = io.BytesIO()
        Image.fromarray(shrunk(self.draw(), 1280)).save(buffer, "JPEG", quality=90)
        return buffer.getvalue()
