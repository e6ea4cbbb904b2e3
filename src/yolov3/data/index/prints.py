"""Knowing an image again after it was renamed, moved, stripped of its metadata or saved anew, from 24 bytes."""

import base64
import os
import zlib
from collections import defaultdict

import numpy as np

from yolov3.data.formats.tree import stem
from yolov3.data.labels import THUMBNAIL_SIDE, LabelSet

# Digests of the pixels, the file's stem and the labels, and the mean grey of eight parts of the picture.
PRINT = np.dtype([("pixels", "<i8"), ("name", "<u4"), ("labels", "<u4"), ("look", np.uint8, 8)])
LOOK_TOLERANCE = 2  # grey levels, by which saving or scaling a picture may move those means
BOX_STEPS = 2003  # corners are compared in such parts of the image's side
MOST_COMPARED = 64  # of the images that share a name or their labels
# From the surest match to the least sure. Without the pixels, the looks must agree too.
_KEYS = (("pixels", "name", "labels"), ("pixels", "labels"), ("pixels",), ("name", "labels"), ("name",), ("labels",))


def prints_of(labels: LabelSet) -> np.ndarray:
    """[images] PRINT."""
    prints = np.zeros(len(labels), PRINT)
    prints["pixels"] = labels.facts["pixel_digest"]
    prints["name"] = [zlib.crc32(os.fsencode(stem(os.fsdecode(path)))) for path in labels.paths.tolist()]
    prints["labels"] = _label_digests(labels)
    parts = labels.facts["thumbnail"].reshape(-1, 2, THUMBNAIL_SIDE // 2, 4, THUMBNAIL_SIDE // 4)
    prints["look"] = parts.mean(axis=(2, 4)).round().reshape(-1, 8)
    return prints


def as_text(prints: np.ndarray) -> str:
    return base64.b64encode(prints.tobytes()).decode()


def from_text(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), PRINT)


def locate(wanted: np.ndarray, among: np.ndarray, expected: bool = True) -> np.ndarray:
    """[wanted] the position of each image in `among`, or -1. No position is given twice.

    Unless the images are `expected` there, a name and a look do not do: a fixed camera's 0001.jpg are all alike.
    """
    found, free = np.full(len(wanted), -1), np.ones(len(among), bool)
    for key in _KEYS if expected else [key for key in _KEYS if "pixels" in key or key == ("labels",)]:
        if (found >= 0).all():
            break
        places = defaultdict(list)
        for place, value in reversed(_values(among, free, key)):
            places[value].append(place)
        for index, value in _values(wanted, found < 0, key):
            candidates = places.get(value, [])
            for back in range(1, 1 + min(len(candidates), MOST_COMPARED)):
                if "pixels" in key or _look_alike(wanted["look"][index], among["look"][candidates[-back]]):
                    found[index] = candidates.pop(-back)
                    free[found[index]] = False
                    break
    return found


def _values(prints: np.ndarray, chosen: np.ndarray, key: tuple[str, ...]) -> list[tuple[int, tuple[int, ...]]]:
    if key == ("labels",):  # having no labels tells nothing
        chosen = chosen & (prints["labels"] != 0)
    return list(zip(np.flatnonzero(chosen).tolist(), prints[list(key)][chosen].tolist(), strict=True))


def _look_alike(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.abs(first.astype(int) - second).max() <= LOOK_TOLERANCE)


def _label_digests(labels: LabelSet) -> np.ndarray:
    """[images] of the classes' names and the boxes, in any order and at any scale. 0 for an image without any."""
    objects, owners = labels.objects, labels.owners
    names = np.array([zlib.crc32(name.encode()) for name in labels.class_names], np.int64)
    corners = (objects.xyxy / labels.sizes[owners][:, [1, 0, 1, 0]] * BOX_STEPS + 0.25).astype(np.int64)
    keys = np.zeros(len(owners), np.int64)
    for column in (names[objects.labels], *corners.T, objects.crowd, objects.difficult):
        keys = (keys + column + 1) * 0x2545F4914F6CDD1D
        keys ^= keys >> 32
    digests = np.zeros(len(labels), np.int64)
    np.add.at(digests, owners, keys)
    return digests.astype(np.uint32)
