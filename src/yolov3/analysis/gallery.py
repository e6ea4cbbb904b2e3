"""Pictures of the worst false positives and misses."""

import base64
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from yolov3.analysis.matching import Matches, rank_within
from yolov3.analysis.mistakes import DESCRIPTIONS, Kind, Mistakes
from yolov3.analysis.threshold import Threshold
from yolov3.draw import shrunk
from yolov3.errors import UserError
from yolov3.images import read_image
from yolov3.metrics import Evaluation

# Of each sort: the worst overall, which are shown at first, and those of each class, which the filter shows.
OVERALL, PER_CLASS, ALL_CLASSES = 10, 5, 80
CROP_SIDE, MAX_NEIGHBOURS, READERS = 224, 20, 4

ImageSource = Callable[[int], tuple[Path, bool]]  # from an index in the label set to `read_image`'s arguments


class Case(NamedTuple):
    missed: bool  # otherwise a false positive
    row: int
    label: int
    why: str
    prediction: int  # -1 for none
    truth: int  # likewise


class Card(NamedTuple):
    case: Case
    file_name: str
    jpeg: str  # base64
    size: list[int]  # width and height of the crop, in the image's pixels
    boxes: list[tuple[str, list[float]]]  # the style of each, and its x, y, width and height on the crop


def worst_cases(evaluation: Evaluation, matches: Matches, mistakes: Mistakes, threshold: Threshold) -> list[Case]:
    """At the threshold: the most confident false positives, then the largest unfound objects."""
    found, truths, names = evaluation.predictions, evaluation.truths, evaluation.class_names
    cases = []
    for guess in _worst(matches.false & threshold.kept, found.scores, found.labels):
        kind, truth = Kind(mistakes.kind[guess]), mistakes.about[guess]
        actual = f", labelled {names[truths.labels[truth]]}" if kind in (Kind.WRONG_CLASS, Kind.BOTH) else ""
        why = f"{found.scores[guess]:.2f} · {DESCRIPTIONS[kind][0]}{actual}"
        cases.append(Case(False, evaluation.prediction_rows[guess], found.labels[guess], why, guess, truth))

    closest = np.full(len(truths.labels), -1)
    confused = np.flatnonzero(threshold.kept & (mistakes.kind == Kind.WRONG_CLASS))
    for guesses in (mistakes.repairable, np.flatnonzero(matches.hit), confused):  # the later explain a miss better
        closest[mistakes.about[guesses]] = guesses
    for truth in _worst(threshold.unfound, truths.area, truths.labels):
        guess, why = closest[truth], "Not detected"
        if guess >= 0:
            reasons = {Kind.WRONG_CLASS: f"Taken for {names[found.labels[guess]]}", Kind.POOR_BOX: "Poor box"}
            why = f"{found.scores[guess]:.2f} · {reasons.get(mistakes.kind[guess], 'Below the threshold')}"
        cases.append(Case(True, evaluation.truth_rows[truth], truths.labels[truth], why, guess, truth))
    return cases


def _worst(candidates: np.ndarray, badness: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Positions, worst first. After the worst overall, classes take turns so that none crowds out the rest."""
    ranked = np.flatnonzero(candidates)[np.argsort(-badness[candidates], kind="stable")]
    turns = rank_within(labels[ranked])
    chosen = np.arange(len(ranked)) < OVERALL
    chosen[np.argsort(turns, kind="stable")[: min((turns < PER_CLASS).sum(), ALL_CLASSES)]] = True
    return ranked[chosen]


def make_cards(evaluation: Evaluation, cases: list[Case], source: ImageSource) -> list[Card]:
    """A card for each case whose image can still be read."""
    by_row = defaultdict(list)
    for case in cases:
        by_row[case.row].append(case)

    def cards_of(row: int) -> list[Card]:
        path, orient = source(int(evaluation.indices[row]))
        try:
            image = read_image(path, orient)
        except UserError:
            return []
        return [_card(evaluation, case, image, path.name) for case in by_row[row]]

    with ThreadPoolExecutor(READERS) as pool:  # OpenCV decodes without the GIL
        cards = {card.case: card for group in pool.map(cards_of, by_row) for card in group}
    return [cards[case] for case in cases if case in cards]


def _card(evaluation: Evaluation, case: Case, image: np.ndarray, file_name: str) -> Card:
    truths = evaluation.truths.xyxy
    subjects = [("truth", truths[case.truth])] if case.truth >= 0 else []
    subjects += [("guess", evaluation.predictions.xyxy[case.prediction])] if case.prediction >= 0 else []

    # A square around them with some context, moved and cut to lie inside the image.
    corners, limit = np.reshape([xyxy for _, xyxy in subjects], (-1, 2)), np.array(image.shape[1::-1])
    size = np.minimum(max(1.5 * np.ptp(corners, axis=0).max(), 64), limit).astype(int)
    start = ((corners.min(axis=0) + corners.max(axis=0) - size) / 2).clip(0, limit - size).astype(int)
    crop = shrunk(image[start[1] : start[1] + size[1], start[0] : start[0] + size[0]], CROP_SIDE)
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(crop, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 75])[1]

    others = truths[np.setdiff1d(np.flatnonzero(evaluation.truth_rows == case.row), case.truth)]
    others = others[((others[:, :2] < start + size) & (others[:, 2:] > start)).all(axis=1)][:MAX_NEIGHBOURS]
    boxes = [
        (style, np.r_[xyxy[:2] - start, xyxy[2:] - xyxy[:2]].round(1).tolist())
        for style, xyxy in [*(("other", xyxy) for xyxy in others), *subjects]
    ]
    return Card(case, file_name, base64.b64encode(jpeg.tobytes()).decode(), size.tolist(), boxes)
