"""Pictures of boxes on images. Everything is uint8 RGB."""

import colorsys
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from yolov3.errors import UserError
from yolov3.preprocess import resize
from yolov3.storage.files import replacing

Colour = tuple[int, int, int]

# Pillow looks these up in the system's font folders (Linux, macOS, Windows). Its own font has little beyond ASCII.
FONTS = (
    *("DejaVuSans.ttf", "NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "wqy-zenhei.ttc", "DroidSansFallbackFull.ttf"),
    *("Arial Unicode.ttf", "PingFang.ttc", "Hiragino Sans GB.ttc", "arial.ttf", "msyh.ttc", "malgun.ttf"),
)
SHEET_SIDE, SHEET_GAP = 640, 4  # pixels: the longest side of a picture on a contact sheet, and between pictures


def class_colour(label: int) -> Colour:
    """Steps of the golden ratio round the hue circle keep any number of classes apart. All suit black text."""
    red, green, blue = colorsys.hsv_to_rgb((0.14 + label * 0.618034) % 1, 0.62, 1)
    return int(red * 255), int(green * 255), int(blue * 255)


def draw_boxes(
    image_rgb: np.ndarray,
    xyxy: np.ndarray,
    labels: np.ndarray,
    class_names: Sequence[str],
    scores: np.ndarray | None = None,
    side: int | None = None,
) -> np.ndarray:
    """A copy with each box outlined and named. Earlier boxes lie on top of later ones.

    Lines and names suit a view of `side` pixels, by default the whole image.
    """
    canvas = np.array(image_rgb, order="C")
    height, width = canvas.shape[:2]
    side = side or max(height, width)
    font_size, thickness = max(11, side // 50), max(1, round(side / 400))
    corners = np.reshape(xyxy, (-1, 4)).round().clip(0, [width - 1, height - 1] * 2).astype(int).tolist()
    for (left, top, right, bottom), label in zip(corners[::-1], labels[::-1], strict=True):
        cv2.rectangle(canvas, (left, top), (right, bottom), class_colour(int(label)), thickness)
    for box in reversed(range(len(corners))):
        label = int(labels[box])
        text = class_names[label] if scores is None else f"{class_names[label]} {scores[box]:.2f}"
        tag = _tag(text, font_size, class_colour(label))[:height, :width]
        left, top = corners[box][:2]
        left = max(0, min(left - thickness // 2, width - tag.shape[1]))
        top = top - len(tag) if top >= len(tag) else min(top, height - len(tag))  # above the box, else inside it
        canvas[top : top + len(tag), left : left + tag.shape[1]] = tag
    return canvas


def contact_sheet(images: Sequence[np.ndarray], columns: int) -> np.ndarray:
    """The images in rows, each centred in a cell of one size. Large ones are shrunk."""
    tiles = [shrunk(image, SHEET_SIDE) for image in images]
    height, width = (max(tile.shape[axis] for tile in tiles) + SHEET_GAP for axis in (0, 1))
    columns = min(columns, len(tiles))
    sheet = np.full((math.ceil(len(tiles) / columns) * height, columns * width, 3), 255, np.uint8)
    for position, tile in enumerate(tiles):
        top = position // columns * height + (height - tile.shape[0]) // 2
        left = position % columns * width + (width - tile.shape[1]) // 2
        sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    return sheet


def shrunk(image: np.ndarray, side: int) -> np.ndarray:
    """The image with no side longer than `side`."""
    scale = min(1, side / max(image.shape[:2]))
    return resize(image, (max(1, round(image.shape[0] * scale)), max(1, round(image.shape[1] * scale))))


def save_image(path: Path, image_rgb: np.ndarray) -> None:
    """Write in the format that the suffix names."""
    contents = encoded(path, image_rgb)
    with replacing(path) as partial:
        partial.write_bytes(contents)


def encoded(path: Path, image_rgb: np.ndarray) -> bytes:
    """What `save_image` would write to `path`."""
    try:
        written, contents = cv2.imencode(path.suffix, cv2.cvtColor(image_rgb, cv2.COLOR_RGB2BGR))
    except cv2.error:
        written = False
    if not written:
        raise UserError(f"{path}: the picture cannot be written as {path.suffix!r}. Try .jpg or .png.")
    return contents.tobytes()


@lru_cache(maxsize=1024)  # a video repeats its labels, and rendering text is the slow part of drawing
def _tag(text: str, size: int, colour: Colour) -> np.ndarray:
    text = " ".join(text.split())
    font, margin = _font_for(text, size), max(2, size // 5)
    tag = Image.new("RGB", (math.ceil(font.getlength(text)) + 2 * margin, round(size * 1.3)), colour)
    ImageDraw.Draw(tag).text((margin, size), text, fill="black", font=font, anchor="ls")
    return np.asarray(tag)


def _font_for(text: str, size: int) -> ImageFont.FreeTypeFont:
    """The first installed font that can write all of `text`, or else Pillow's."""
    if not text.isascii():
        for name in FONTS:
            if all(_has_glyph(name, character) for character in text):
                return _font(name, size)
    return _font(None, size)


@cache
def _has_glyph(name: str, character: str) -> bool:
    font = _font(name, 16)
    return bytes(font.getmask(character)) != bytes(font.getmask("\U0010ffff"))  # a code point that no font has


@lru_cache(maxsize=128)
def _font(name: str | None, size: int) -> ImageFont.FreeTypeFont:
    if name:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    font = ImageFont.load_default(size)
    assert isinstance(font, ImageFont.FreeTypeFont)
    return font
