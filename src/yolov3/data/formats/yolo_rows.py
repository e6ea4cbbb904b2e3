"""One row of a YOLO label file: a class id, and then a box, a polygon, or a box with keypoints."""

from collections.abc import Sequence

import numpy as np

from yolov3.data.formats import text
from yolov3.data.formats.text import BadLabel, shown

MAX_FRACTION = 2.0  # a box may reach over the edge, but a larger value is in pixels
MOST_VALUES = 2000  # of a box with keypoints
KEYPOINT_HINT = "if keypoints follow each box, add kpt_shape to data.yaml, such as 'kpt_shape: [17, 3]'"


def parse_row(row: str, keypoints: bool) -> tuple[float, list[float]]:
    """The class id and the coordinates: four for a box, and more for a polygon."""
    words = row.partition("#")[0].split()[: 5 if keypoints else None]
    if len(words) == 6:
        raise BadLabel(f"{shown(row)} has a sixth column after 'class x y width height'", "sixth_column")
    if len(words) < 5 or len(words) % 2 == 0:
        hint = f"; {KEYPOINT_HINT}" if len(words) > 5 else ""
        raise BadLabel(f"{shown(row)} is not 'class x y width height' or a polygon, separated by spaces{hint}")
    class_id, *values = text.numbers(words, ("the class id", "a coordinate"))
    if max(values) > MAX_FRACTION or min(values) < -MAX_FRACTION:
        raise BadLabel(f"{shown(row)}: coordinates must be fractions, from 0 to 1", "pixel_values")
    return class_id, values


def box_of(values: list[float]) -> tuple[float, float, float, float]:
    if len(values) > 4:
        return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    x, y, width, height = values
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def look_like_keypoints(rows: Sequence[list[float]]) -> bool:
    """Whether rows of more than four coordinates make better sense as a box and its points than as polygons."""
    if len({len(values) for values in rows}) != 1 or len(rows[0]) > MOST_VALUES:  # each object has the same keypoints
        return False
    table = np.array(rows)
    centres, sides, rest = table[:, None, :2], table[:, None, 2:4], table[:, 4:]
    has_flags = rest.shape[1] % 3 == 0 and np.isin(rest[:, 2::3], (0, 1, 2)).all()  # x, y, whether it is visible
    points = rest.reshape(len(table), -1, 3 if has_flags else 2)[..., :2]
    in_box = ((np.abs(points - centres) <= 0.6 * sides) | (points <= 0)).all(axis=(1, 2))
    in_image = (np.abs(centres - 0.5) + sides / 2 <= 0.55).all(axis=(1, 2))
    if (in_box & in_image).mean() < 0.8:
        return False
    return bool(has_flags or np.mean([_crosses_itself(values.reshape(-1, 2)) for values in table]) >= 0.5)


def _crosses_itself(corners: np.ndarray) -> bool:
    """An outline does not. Landmarks that are joined up in their order nearly always do."""
    edges = np.roll(corners, -1, axis=0) - corners
    to_corners = corners[None] - corners[:, None]
    side = np.sign((edges[:, None, 0] * to_corners[..., 1] - edges[:, None, 1] * to_corners[..., 0]).round(12))
    straddles = side * np.roll(side, -1, axis=1) < 0  # [i, j]: the ends of edge j lie on both sides of edge i
    visits_twice = len(np.unique(corners[:-1], axis=0)) < len(corners) - 1  # the last may close the outline
    return bool(visits_twice or (straddles & straddles.T).any())
