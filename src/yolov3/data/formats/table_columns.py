"""Telling which column of a table of boxes is which, from the many names that tools give them."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from yolov3.data.formats.tree import is_image

DELIMITERS = ",;\t|"
MOST_TITLE_LINES = 20  # above the header
CORNERS = ("left", "top", "right", "bottom")
FROM_CORNER, FROM_CENTRE = ("left", "top", "width", "height"), ("centre_x", "centre_y", "width", "height")
# For each field, its names without case or punctuation. Of two that a table has, the earlier counts.
NAMES = {
    "image": "filename imagename imagepath filepath imagefile imgname imgpath image file img path frame imageid",
    "class": "classname labelname categoryname class label category name object type classid categoryid",
    "left": "xmin x1 x0 left xtl minx bboxx bboxleft x",
    "top": "ymin y1 y0 top ytl miny bboxy bboxtop y",
    "right": "xmax x2 right xbr maxx",
    "bottom": "ymax y2 bottom ybr maxy",
    "centre_x": "xcenter xcentre centerx centrex cx xc",
    "centre_y": "ycenter ycentre centery centrey cy yc",
    "width": "bboxwidth boxwidth bboxw w width",
    "height": "bboxheight boxheight bboxh h height",
    "image_width": "imagewidth imgwidth",
    "image_height": "imageheight imgheight",
    "difficult": "difficult",
    "crowd": "iscrowd isgroupof",
    "split": "split subset set",
}
NEEDS = "a column for the image (filename), the class (class) and the box (xmin, ymin, xmax, ymax; or x, y, w, h)"


class Columns(NamedTuple):
    delimiter: str
    skipped_lines: int  # the header, and what lies above it
    header: list[str]
    of: dict[str, int]  # by the keys of NAMES
    box: tuple[str, ...]  # CORNERS, FROM_CORNER or FROM_CENTRE

    @property
    def is_open_images(self) -> bool:
        """Whose boxes are in fractions of the image."""
        return {"imageid", "labelname", "xmin"} <= set(self.header)


def find_columns(lines: Sequence[str]) -> Columns | None:
    """From a file's first lines. None if it is not a table of boxes."""
    for number, line in enumerate(lines[:MOST_TITLE_LINES], 1):
        for delimiter in DELIMITERS:
            try:
                cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            except csv.Error:
                continue
            if found := _named(header := plain(cells)):
                return Columns(delimiter, number, header, *found)
            if not any(lines[: number - 1]) and _is_retinanet_row(cells):
                return Columns(
                    delimiter, 0, [], {key: at for at, key in enumerate(("image", *CORNERS, "class"))}, CORNERS
                )
    return None


def plain(cells: Sequence[str]) -> list[str]:
    """Without case, punctuation, or a unit in brackets."""
    return [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.lower()) for cell in cells]


def _named(header: list[str]) -> tuple[dict[str, int], tuple[str, ...]] | None:
    of = {}
    for field, names in NAMES.items():
        if name := next((name for name in names.split() if name in header), None):
            of[field] = header.index(name)
    if {"x0", "y0", "x1", "y1"} <= set(header):
        of |= {field: header.index(name) for field, name in zip(CORNERS, ("x0", "y0", "x1", "y1"), strict=True)}
    box = next((fields for fields in (CORNERS, FROM_CORNER, FROM_CENTRE) if set(fields) <= set(of)), None)
    if not box or not {"image", "class"} <= set(of) or "x3" in header:  # x3 is a third corner
        return None
    for side in ("width", "height"):  # beside the corners, or a box's own w and h, these are the image's
        if side in header and (box == CORNERS or header[of[side]] != side):
            of.setdefault(f"image_{side}", header.index(side))
    return of, box


def _is_retinanet_row(cells: list[str]) -> bool:
    """keras-retinanet's tables have no header: path, x1, y1, x2, y2, class."""
    has_box = len(cells) == 6 and all(re.fullmatch(r"(-?[\d.]+)?", cell) for cell in cells[1:5])
    return has_box and is_image(cells[0]) and not re.fullmatch(r"[\d.]+", cells[5])
