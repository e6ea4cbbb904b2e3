"""Turning image files, PIL images and arrays into 8-bit RGB, by one set of rules.

Grey is repeated, and palettes and CMYK are converted. `Tones` says what becomes of 16-bit values and of transparency.
A file's contents decide its format, not its name.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from yolov3.errors import UserError
from yolov3.spec import Tones
from yolov3.structures import Size

MAX_PIXELS = 170_000_000  # just under the size at which Pillow stops reading headers
MAX_IMAGE_BYTES = 2**30
IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
UNREAD_SUFFIXES = frozenset({".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".jxl", ".dcm"})
HOW_TO_CONVERT = "Convert such images to JPEG or PNG, for example with: magick mogrify -format jpg FILES"
DEFAULT_TONES = Tones()
WHITE_LEVELS = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))  # the depths that cameras record
_DEEP_FORMATS = ("PNG", "TIFF", "PPM")  # those that hold 16-bit values
_NEARLY_WHITE = 224
_MOST_LOST_ROWS = 32  # of a JPEG whose end is missing: two rows of its blocks

# Pillow mostly reads headers here. Its own pixel warning and its remarks on broken EXIF data would be noise.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")


class Decoded(NamedTuple):
    pixels: np.ndarray  # [height, width, 3 or 4] uint8 or uint16
    stored_size: Size  # before any EXIF rotation
    turned: bool = False  # whether it is a JPEG whose EXIF data asks for a rotation or a mirroring
    cut: bool = False  # whether it is a JPEG that lacks its last bytes


def read_image(path: Path, orient: bool = True, tones: Tones = DEFAULT_TONES) -> np.ndarray:
    """[height, width, 3] uint8 RGB. `orient` turns it upright as its EXIF data says."""
    return array_to_rgb(decode(path, orient, tones).pixels, tones)


def decode(path: Path, orient: bool = True, tones: Tones = DEFAULT_TONES) -> Decoded:
    """A file's pixels, with the depth and the alpha that `tones` has a use for."""
    with _opened(path) as header:
        size, is_jpeg = (header.height, header.width), header.format in ("JPEG", "MPO")
        flags = cv2.IMREAD_COLOR_RGB | (0 if orient else cv2.IMREAD_IGNORE_ORIENTATION)
        if header.format in _DEEP_FORMATS and tones.white_level != WHITE_LEVELS[-1]:  # OpenCV itself assumes that one
            flags |= cv2.IMREAD_ANYDEPTH
        data = np.fromfile(path, np.uint8)
        pixels = cv2.imdecode(data, flags)  # imread would fill any cut JPEG with grey
        if cut := pixels is None and is_jpeg:
            pixels = _nearly_whole_jpeg(data.tobytes(), orient)
        if pixels is None:
            raise ValueError("OpenCV cannot decode it")
        pixels = _whole_numbers(pixels, f"{path}: ")
        if header.has_transparency_data and tones.transparency == "ground":  # OpenCV cannot both turn and keep alpha
            rgba = np.asarray((ImageOps.exif_transpose(header) if orient else header).convert("RGBA"))
            if rgba.shape[:2] == pixels.shape[:2] and rgba[..., 3].min() < 255:
                pixels = rgba if pixels.dtype == np.uint8 else np.dstack([pixels, rgba[..., 3] * np.uint16(257)])
        return Decoded(pixels, size, is_jpeg and header.getexif().get(ExifTags.Base.Orientation) in range(2, 9), cut)


def stored_size(path: Path) -> Size:
    """The size before any EXIF rotation, from the header alone."""
    with _opened(path) as header:
        return header.height, header.width


def pillow_to_rgb(picture: Image.Image, tones: Tones = DEFAULT_TONES) -> np.ndarray:
    """[height, width, 3] uint8 RGB, upright."""
    upright = ImageOps.exif_transpose(picture)
    if not upright.mode.startswith(("I", "F")):
        return array_to_rgb(np.array(upright.convert("RGBA" if upright.has_transparency_data else "RGB")), tones)
    return array_to_rgb(_whole_numbers(np.array(upright)[..., None]), tones)


def array_to_rgb(array: np.ndarray, tones: Tones = DEFAULT_TONES) -> np.ndarray:
    """[height, width, 3] uint8 from [height, width, 1, 3 or 4] of uint8, uint16, or floats in 0..1."""
    if array.dtype.kind not in "uf" or (array.dtype.kind == "u" and array.dtype.itemsize > 2):
        raise _wrong_values(array)
    array = _whole_numbers(array)
    colours = array[..., :3]
    if array.dtype == np.uint16:
        white = tones.white_level or white_level_of(colours)
        colours = np.minimum(colours.astype(np.uint32) * 256 // (white + 1), 255).astype(np.uint8)
    if array.shape[2] == 4 and tones.transparency == "ground":
        colours = _on_ground(colours, array[..., 3:] / np.float32(np.iinfo(array.dtype).max))
    return np.ascontiguousarray(colours.repeat(3, 2) if colours.shape[2] == 1 else colours)


def white_level_of(pixels: np.ndarray) -> int:
    """The least usual depth that holds these 16-bit values, a sensor's lone hot pixels aside."""
    peak = cv2.medianBlur(np.ascontiguousarray(pixels[..., :3]), 3).max()
    return next(level for level in WHITE_LEVELS if level >= peak)


def not_read(path: Path | str) -> str:
    """Why a file with one of UNREAD_SUFFIXES is not read."""
    return f"a {Path(path).suffix[1:].upper()} image, which is not read"


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Refuses what is too large to decode, and turns every failure to read into one that names the file."""
    too_large = UserError(f"{path}: over the limit of {MAX_PIXELS:,} pixels or 1 GiB. Scale it down or cut it up.")
    try:
        if path.suffix.lower() in UNREAD_SUFFIXES - {".heic", ".heif"}:  # raw files hold a small TIFF preview
            raise UserError(f"{path}: {not_read(path)}. {HOW_TO_CONVERT}")
        with Image.open(path) as header:
            if header.width * header.height > MAX_PIXELS or path.stat().st_size > MAX_IMAGE_BYTES:
                raise too_large
            yield header
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (UnidentifiedImageError, ValueError, SyntaxError) as error:
        with path.open("rb") as file:  # phones and chat programs often give HEIC files the name .jpg
            is_heic = file.read(12)[4:] in (b"ftypheic", b"ftypheix", b"ftypmif1")
        if is_heic or path.suffix.lower() in UNREAD_SUFFIXES:
            raise UserError(f"{path}: {not_read('any.heic')}. {HOW_TO_CONVERT}") from error
        raise UserError(f"{path}: not an image, or cut short.") from error
    except (OSError, cv2.error) as error:
        raise UserError(f"{path}: cannot be read ({getattr(error, 'strerror', '') or str(error).strip()}).") from error


def _nearly_whole_jpeg(data: bytes, orient: bool) -> np.ndarray | None:
    """A JPEG with its end marker put back, unless more than a sliver of it is missing. The decoder leaves that grey."""
    with Image.open(io.BytesIO(data + b"\xff\xd9")) as completed:  # OpenCV would print a warning at every reading
        try:
            stored = np.asarray(completed.convert("L"))
        except OSError:
            return None
        if (stored[-1 - min(_MOST_LOST_ROWS, len(stored) // 8) :] == 128).all():
            return None
        return np.array((ImageOps.exif_transpose(completed) if orient else completed).convert("RGB"))


def _whole_numbers(array: np.ndarray, where: str = "") -> np.ndarray:
    """uint8 or uint16. Floats must lie in 0..1, and signed or wider integers in 0..65535."""
    if array.dtype in (np.uint8, np.uint16):
        return array
    if array.dtype.kind == "f" and array.min() >= -1e-3 and array.max() <= 1 + 1e-3:
        return (array * 255).round().astype(np.uint8)
    if array.dtype.kind in "iu" and array.min() >= 0 and array.max() <= WHITE_LEVELS[-1]:
        return array.astype(np.uint16)
    raise _wrong_values(array, where)


def _wrong_values(array: np.ndarray, where: str = "") -> UserError:
    found = f"{array.dtype} from {array.min()} to {array.max()}"
    return UserError(f"{where}An image is uint8, uint16, or float in 0..1; this one is {found}.")


def _on_ground(colours: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """On white, as viewers show it, unless all that shows is white itself: then on black."""
    visible = opacity[..., 0] > 0
    if not visible.any() or opacity.min() == 1:  # some programs write a fourth channel of zeros
        return colours
    ground = 0 if colours[opacity[..., 0] >= opacity.max() / 2].min() >= _NEARLY_WHITE else 255
    return (colours * opacity + ground * (1 - opacity)).round().astype(np.uint8)
