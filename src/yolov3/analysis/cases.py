"""Every false positive and miss at the recommended threshold, worst first, and their list as a CSV."""

import csv
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolov3.analysis.matching import Matches
from yolov3.analysis.mistakes import DESCRIPTIONS, Kind, Mistakes
from yolov3.analysis.threshold import Threshold
from yolov3.errors import UserError
from yolov3.metrics import Evaluation
from yolov3.storage.files import numbered, spreadsheet_text
from yolov3.storage.outputs import Output, Outputs

CORNERS = ("x1", "y1", "x2", "y2")
COLUMNS = (
    *("file", "mistake", "reason", "predicted", "score", *(f"predicted_{corner}" for corner in CORNERS)),
    *("labelled", *(f"labelled_{corner}" for corner in CORNERS)),
)


class Case(NamedTuple):
    missed: bool  # otherwise a false positive
    row: int
    label: int
    reason: str
    prediction: int  # -1 for none
    truth: int  # likewise


def list_cases(evaluation: Evaluation, matches: Matches, mistakes: Mistakes, threshold: Threshold) -> list[Case]:
    """The false positives by falling confidence, then the unfound objects by falling size."""
    found, truths, names = evaluation.predictions, evaluation.truths, evaluation.class_names
    cases = []
    for guess in _worst_first(matches.false & threshold.kept, found.scores):
        kind, truth = Kind(mistakes.kind[guess]), mistakes.about[guess]
        actual = f", labelled {names[truths.labels[truth]]}" if kind in (Kind.WRONG_CLASS, Kind.BOTH) else ""
        reason = DESCRIPTIONS[kind][0] + actual
        cases.append(Case(False, evaluation.prediction_rows[guess], found.labels[guess], reason, guess, truth))

    closest = np.full(len(truths.labels), -1)
    confused = np.flatnonzero(threshold.kept & (mistakes.kind == Kind.WRONG_CLASS))
    for guesses in (mistakes.repairable, np.flatnonzero(matches.hit), confused):  # the later explain a miss better
        closest[mistakes.about[guesses]] = guesses
    for truth in _worst_first(threshold.unfound, truths.area):
        guess, reason = closest[truth], "Not detected"
        if guess >= 0:
            reasons = {Kind.WRONG_CLASS: f"Taken for {names[found.labels[guess]]}", Kind.POOR_BOX: "Poor box"}
            reason = reasons.get(mistakes.kind[guess], "Below the threshold")
        cases.append(Case(True, evaluation.truth_rows[truth], truths.labels[truth], reason, guess, truth))
    return cases


def _worst_first(candidates: np.ndarray, badness: np.ndarray) -> np.ndarray:
    return np.flatnonzero(candidates)[np.argsort(-badness[candidates], kind="stable")]


def write_cases(evaluation: Evaluation, cases: list[Case], file_names: Sequence[str], path: Path) -> Path:
    """Returns the file written: `path`, or a numbered sibling if that is somebody else's or they have edited it."""
    outputs = Outputs()
    output = _first_free(outputs, path)
    found, truths = evaluation.predictions, evaluation.truths
    names = [spreadsheet_text(name) for name in evaluation.class_names]
    with outputs.writing(output) as partial, partial.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for missed, row, _, reason, guess, truth in cases:
            predicted, labelled = [""] * 6, [""] * 5
            if guess >= 0:
                predicted = [names[found.labels[guess]], f"{found.scores[guess]:.4f}", *_pixels(found.xyxy[guess])]
            if truth >= 0:
                labelled = [names[truths.labels[truth]], *_pixels(truths.xyxy[truth])]
            image = spreadsheet_text(file_names[evaluation.indices[row]])
            writer.writerow([image, "miss" if missed else "false positive", reason, *predicted, *labelled])
    return output.path


def _pixels(xyxy: np.ndarray) -> list[str]:
    return [f"{corner:.1f}" for corner in xyxy.tolist()]


def _first_free(outputs: Outputs, path: Path) -> Output:
    for stem in numbered(path.stem):
        with suppress(UserError):
            outputs.check(output := Output(path.with_stem(stem), made_from=("a report's mistakes",)))
            break
    return output
