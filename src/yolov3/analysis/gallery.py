"""Pictures of the worst false positives and misses."""

import base64
import hashlib
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from yolov3.analysis.cases import Case
from yolov3.analysis.matching import rank_within
from yolov3.analysis.scored_images import ScoredImages
from yolov3.draw import shrunk
from yolov3.metrics import Evaluation
from yolov3.structures import Size

# Of each sort: the worst overall, which are shown at first, and those of each class, which the filter shows.
OVERALL, PER_CLASS, ALL_CLASSES = 10, 5, 80
CROP_SIDE, MAX_NEIGHBOURS, READERS = 224, 20, 4
_PICTURE = re.compile(rb'<image (?:data-crop="(\w+)")?[^>]*base64,([^"]+)"')  # as templates/gallery.html writes it


class Card(NamedTuple):
    case: Case
    file_name: str
    score: float | None
    crop: str  # the same for one part of one file, by which a later page finds the picture again
    jpeg: str  # base64
    size: list[int]  # width and height of the crop, in the image's pixels
    boxes: list[tuple[str, list[float]]]  # the style of each, and its x, y, width and height on the crop


def worst_cases(cases: list[Case]) -> list[Case]:
    """Those that get a picture. After the worst overall, classes take turns so that none crowds out the rest."""
    worst = []
    for missed in False, True:
        ranked = [case for case in cases if case.missed == missed]
        turns = rank_within(np.array([case.label for case in ranked], np.int64))
        chosen = np.arange(len(ranked)) < OVERALL
        chosen[np.argsort(turns, kind="stable")[: min((turns < PER_CLASS).sum(), ALL_CLASSES)]] = True
        worst += [ranked[position] for position in np.flatnonzero(chosen)]
    return worst


def pictures_in(page: Path) -> list[tuple[str, str]]:
    """The `crop` and `jpeg` of each card of a page that was written earlier."""
    found = _PICTURE.findall(page.read_bytes()) if page.is_file() else []
    return [(crop.decode(), jpeg.decode(errors="replace")) for crop, jpeg in found]


def make_cards(evaluation: Evaluation, cases: list[Case], images: ScoredImages, earlier: dict[str, str]) -> list[Card]:
    """A card for each case whose image can still be read, or whose picture is among the `earlier` ones."""
    by_row = defaultdict(list)
    for case in cases:
        by_row[case.row].append(case)

    def cards_of(row: int) -> list[Card]:
        index = int(evaluation.indices[row])
        image = images.read(index)
        if images.sizes is not None:
            size = images.sizes[index]
        elif image is not None:
            size = image.shape[0], image.shape[1]
        else:
            return []
        cards = [_card(evaluation, case, image, size, images.names[index], earlier) for case in by_row[row]]
        return [card for card in cards if card.jpeg]

    with ThreadPoolExecutor(READERS) as pool:  # OpenCV decodes without the GIL
        cards = {card.case: card for group in pool.map(cards_of, by_row) for card in group}
    return [cards[case] for case in cases if case in cards]


def _card(
    evaluation: Evaluation, case: Case, image: np.ndarray | None, scored: Size, file_name: str, earlier: dict[str, str]
) -> Card:
    truths, found = evaluation.truths.xyxy, evaluation.predictions
    subjects = [("truth", truths[case.truth])] if case.truth >= 0 else []
    subjects += [("guess", found.xyxy[case.prediction])] if case.prediction >= 0 else []

    # A square around them with some context, moved and cut to lie inside the image.
    corners, limit = np.reshape([xyxy for _, xyxy in subjects], (-1, 2)), np.array(scored[::-1])
    size = np.minimum(max(1.5 * np.ptp(corners, axis=0).max(), 64), limit).astype(int)
    start = ((corners.min(axis=0) + corners.max(axis=0) - size) / 2).clip(0, limit - size).astype(int)
    crop = hashlib.sha256(ascii((file_name, start.tolist(), size.tolist())).encode()).hexdigest()[:16]
    unchanged = image is not None and image.shape[:2] == tuple(scored)
    jpeg = ("" if unchanged else earlier.get(crop)) or _cut(image, limit, start, size)

    others = truths[np.setdiff1d(np.flatnonzero(evaluation.truth_rows == case.row), case.truth)]
    others = others[((others[:, :2] < start + size) & (others[:, 2:] > start)).all(axis=1)][:MAX_NEIGHBOURS]
    boxes = [
        (style, np.r_[xyxy[:2] - start, xyxy[2:] - xyxy[:2]].round(1).tolist())
        for style, xyxy in [*(("other", xyxy) for xyxy in others), *subjects]
    ]
    score = float(found.scores[case.prediction]) if case.prediction >= 0 else None
    return Card(case, file_name, score, crop, jpeg, size.tolist(), boxes)


def _cut(image: np.ndarray | None, scored: np.ndarray, start: np.ndarray, size: np.ndarray) -> str:
    """That part of an image whose width and height were `scored`. A new shape may mean a crop, so it gives nothing."""
    if image is None:
        return ""
    scale = np.array(image.shape[1::-1]) / scored
    if abs(scale[0] / scale[1] - 1) > 0.02:
        return ""
    (left, top), (right, bottom) = (start * scale).astype(int), np.ceil((start + size) * scale).astype(int)
    crop = cv2.cvtColor(shrunk(image[top:bottom, left:right], CROP_SIDE), cv2.COLOR_RGB2BGR)
    return base64.b64encode(cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()).decode()
