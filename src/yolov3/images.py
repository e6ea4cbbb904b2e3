"""Reading image files."""

from pathlib import Path

import cv2
import numpy as np

from yolov3.errors import UserError


def read_image(path: Path, orient: bool = True) -> np.ndarray:
    """[height, width, 3] uint8 RGB. `orient` turns it upright as its EXIF data says."""
    flags = cv2.IMREAD_COLOR_RGB | (0 if orient else cv2.IMREAD_IGNORE_ORIENTATION)
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    except (OSError, cv2.error) as error:
        raise UserError(f"{path}: cannot be read ({error}).") from error
    if image is None:
        raise UserError(f"{path}: not an image, or cut short.")
    return image
