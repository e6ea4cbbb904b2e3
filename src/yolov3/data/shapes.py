"""The built-in data set "@shapes": generated scenes of coloured shapes, so that the demo needs no download."""

import json
import os
import tempfile
from pathlib import Path

import cv2
import numpy as np

from yolov3.errors import UserError
from yolov3.storage.files import cache_folder

SIDE = 192
SPLITS = {"train": 1024, "val": 128}
FOLDER_NAME = "shapes-1"  # renumber when the scenes change, or old caches would still be served


def _outline(points: int, radii: tuple[float, ...] = (1.0,)) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return np.stack([np.sin(angles), -np.cos(angles)], axis=1) * np.resize(radii, points)[:, None]


OUTLINES = {
    "circle": _outline(48),
    "square": np.array([[-0.8, -0.8], [0.8, -0.8], [0.8, 0.8], [-0.8, 0.8]]),
    "star": _outline(10, (1.0, 0.45)),
    "triangle": _outline(3),
}


def shapes_folder() -> Path:
    """The scenes in COCO's layout, generated on first use: into the cache, or else into the temporary folder."""
    try:
        return _generated(cache_folder() / FOLDER_NAME)
    except OSError as error:
        try:
            return _generated(_temporary_cache() / FOLDER_NAME)
        except OSError:
            raise UserError(
                f"Cannot write the demo's images to {cache_folder()} ({error.strerror}). YOLOV3_CACHE moves the cache."
            ) from error


def _temporary_cache() -> Path:
    """The same folder each time, since a run's report reads its images later, and closed to other users."""
    user = os.getuid() if hasattr(os, "getuid") else 0  # Windows gives each user a temporary folder anyway
    folder = Path(tempfile.gettempdir(), f"yolov3-{user}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != user:
        raise PermissionError(f"{folder} belongs to another user")
    return folder


def _generated(folder: Path) -> Path:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            fresh = Path(scratch) / FOLDER_NAME
            write_shapes(fresh, SPLITS)
            try:
                fresh.rename(folder)
            except OSError:
                if not folder.exists():  # otherwise another process got there first, with the same scenes
                    raise
    return folder


def write_shapes(folder: Path, splits: dict[str, int]) -> None:
    """Write the given number of scenes for each split. No two splits share a scene."""
    (folder / "annotations").mkdir(parents=True)
    categories = [{"id": label + 1, "name": name} for label, name in enumerate(OUTLINES)]
    for split_number, (split, count) in enumerate(splits.items()):
        (folder / split).mkdir()
        images, annotations = [], []
        for index in range(1, count + 1):
            image, objects = _scene(np.random.default_rng([split_number, index]))
            cv2.imencode(".jpg", image)[1].tofile(folder / split / f"{index:04}.jpg")
            images.append({"id": index, "file_name": f"{index:04}.jpg", "width": SIDE, "height": SIDE})
            for label, xywh in objects:
                annotations.append({"image_id": index, "category_id": label + 1, "bbox": xywh})
        numbered = [{"id": number, **annotation} for number, annotation in enumerate(annotations, 1)]
        document = {"images": images, "annotations": numbered, "categories": categories}
        (folder / "annotations" / f"instances_{split}.json").write_text(json.dumps(document))


def _scene(rng: np.random.Generator) -> tuple[np.ndarray, list[tuple[int, list[int]]]]:
    """Up to six bright shapes on dim clouds, barely overlapping, with each one's label and COCO box."""
    image = cv2.resize(rng.integers(10, 110, (5, 5, 3), np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    objects: list[tuple[int, list[int]]] = []
    placed: list[tuple[np.ndarray, float]] = []
    for _ in range(rng.integers(2, 7)):
        radius = rng.uniform(12, 40)
        centre = rng.uniform(1.2 * radius, SIDE - 1.2 * radius, 2)
        if any(np.linalg.norm(centre - other) < radius + reach for other, reach in placed):
            continue
        placed.append((centre, radius))
        label, turn = int(rng.integers(len(OUTLINES))), rng.uniform(-0.4, 0.4)
        rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        points = (list(OUTLINES.values())[label] @ rotation * radius + centre).round().astype(np.int32)
        colour = rng.permutation([rng.integers(190, 256), rng.integers(60, 256), rng.integers(40, 160)])
        cv2.fillPoly(image, [points], colour.tolist(), cv2.LINE_AA)
        objects.append((label, list(cv2.boundingRect(points))))
    return image, objects
