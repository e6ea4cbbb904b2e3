"""Reading image files.

Every kind becomes 8-bit RGB: grey is repeated, alpha is discarded, palettes and CMYK are converted, and 16-bit
values are divided by 256. The contents decide the format, not the file's name.
"""

import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from yolov3.errors import UserError
from yolov3.structures import Size

MAX_PIXELS = 170_000_000  # just under the size at which Pillow stops reading headers
MAX_IMAGE_BYTES = 2**30
IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)

# Pillow only reads headers here. Its own pixel warning and its remarks on broken EXIF data would be noise.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")


def stored_size(path: Path) -> Size:
    """The size before any EXIF rotation, from the header alone. Refuses what is too large to decode."""
    too_large = UserError(f"{path}: over the limit of {MAX_PIXELS:,} pixels or 1 GiB. Scale it down or tile it.")
    try:
        with Image.open(path) as header:
            width, height = header.size
        if width * height > MAX_PIXELS or path.stat().st_size > MAX_IMAGE_BYTES:
            raise too_large
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (UnidentifiedImageError, ValueError) as error:
        raise UserError(f"{path}: not an image, or cut short.") from error
    except OSError as error:
        raise UserError(f"{path}: cannot be read ({error.strerror or error}).") from error
    return height, width


def read_image(path: Path, orient: bool = True) -> np.ndarray:
    """[height, width, 3] uint8 RGB. `orient` turns it upright as its EXIF data says."""
    stored_size(path)
    flags = cv2.IMREAD_COLOR_RGB | (0 if orient else cv2.IMREAD_IGNORE_ORIENTATION)
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), flags)  # imread would fill a cut JPEG with grey
    except (OSError, cv2.error) as error:
        raise UserError(f"{path}: cannot be read ({str(error).strip()}).") from error
    if image is None:
        raise UserError(f"{path}: not an image, or cut short.")
    return image
