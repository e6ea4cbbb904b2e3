"""Fitting an image to the network's input. Training, validation and prediction all resize here."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from yolov3.errors import UserError
from yolov3.spec import MAX_SIDE, MAX_STRIDE, Preprocessing
from yolov3.structures import Placement, Size

GREY = 128


def checked_size(size: int | Sequence[int]) -> Size:
    """A side, or a height and a width, as a valid input size."""
    height, width = (size, size) if isinstance(size, int) else size
    if any(side % MAX_STRIDE or not 0 < side <= MAX_SIDE for side in (height, width)):
        raise UserError(f"The input size must be a multiple of {MAX_STRIDE} up to {MAX_SIDE}, not {size}.")
    return height, width


def padded(side: float) -> int:
    return max(1, math.ceil(side / MAX_STRIDE)) * MAX_STRIDE


def fitted_size(image_size: Size, preprocessing: Preprocessing) -> Size:
    """The size an image is resized to, before padding."""
    if preprocessing.resize == "stretch":
        return preprocessing.size
    bounds = preprocessing.size if preprocessing.resize == "letterbox" else (max(preprocessing.size),) * 2
    scale = min(bounds[0] / image_size[0], bounds[1] / image_size[1])
    return max(1, round(image_size[0] * scale)), max(1, round(image_size[1] * scale))


def input_size(image_size: Size, preprocessing: Preprocessing) -> Size:
    """The size of the network's input for this image. Only images that agree on it can share a batch."""
    if preprocessing.resize != "minimal":
        return preprocessing.size
    height, width = fitted_size(image_size, preprocessing)
    return padded(height), padded(width)


def resize(image: np.ndarray, size: Size) -> np.ndarray:
    """Bilinear, halving first while that fits: one long step would skip pixels and alias."""
    while image.shape[0] > 2 * size[0] and image.shape[1] > 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return image if image.shape[:2] == size else cv2.resize(image, size[::-1])


def preprocess(image: np.ndarray, preprocessing: Preprocessing) -> tuple[np.ndarray, Placement]:
    """The uint8 input for an RGB image, centred on grey, and where the image lies on it."""
    image_size = (image.shape[0], image.shape[1])
    height, width = fitted_size(image_size, preprocessing)
    canvas = np.full((*input_size(image_size, preprocessing), 3), GREY, np.uint8)
    top, left = (canvas.shape[0] - height) // 2, (canvas.shape[1] - width) // 2
    canvas[top : top + height, left : left + width] = resize(image, (height, width))
    return canvas, Placement(width / image_size[1], height / image_size[0], left, top, image_size)
