"""Every prediction and truth of one pass over a data set, in flat arrays."""

import math
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from yolov3.errors import UserError
from yolov3.storage.files import replacing
from yolov3.structures import Prediction, Truth

COCO_LIMIT = 100  # the predictions an image and class that COCO's protocol counts
NO_PREDICTION = Prediction(np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, np.int64))
NO_TRUTH = Truth(NO_PREDICTION.xyxy, NO_PREDICTION.labels, np.empty(0, bool), np.empty(0, bool), np.empty(0))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A *row* is an image's position here, and its *index* is its position in the label set."""

    class_names: tuple[str, ...]
    indices: np.ndarray  # [rows] int64
    prediction_counts: np.ndarray  # [rows] int64
    truth_counts: np.ndarray  # [rows] int64
    predictions: Prediction  # of all rows, end to end
    truths: Truth  # likewise
    chosen_limit: int | None = None  # overrules `coco_limit`

    @classmethod
    def of(
        cls,
        class_names: Sequence[str],
        indices: Sequence[int],
        predictions: Sequence[Prediction],
        truths: Sequence[Truth],
    ) -> "Evaluation":
        """From one prediction and one truth for each index."""
        if not len(indices) == len(predictions) == len(truths):
            raise ValueError(f"{len(indices)} indices, {len(predictions)} predictions and {len(truths)} truths")
        return cls(
            tuple(class_names),
            np.array(indices, np.int64),
            np.array([len(prediction.labels) for prediction in predictions], np.int64),
            np.array([len(truth.labels) for truth in truths], np.int64),
            Prediction(*map(np.concatenate, zip(NO_PREDICTION, *predictions, strict=True))),
            Truth(*map(np.concatenate, zip(NO_TRUTH, *truths, strict=True))),
        )

    @classmethod
    def from_arrays(
        cls, class_names: Sequence[str], arrays: Mapping[str, np.ndarray], chosen_limit: int | None = None
    ) -> "Evaluation":
        return cls(
            tuple(class_names),
            arrays["indices"],
            arrays["prediction_counts"],
            arrays["truth_counts"],
            Prediction(*(arrays[f"prediction_{field}"] for field in Prediction._fields)),
            Truth(*(arrays[f"truth_{field}"] for field in Truth._fields)),
            chosen_limit,
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """Concatenating the arrays of two evaluations, name by name, joins them."""
        return {
            "indices": self.indices,
            "prediction_counts": self.prediction_counts,
            "truth_counts": self.truth_counts,
            **{f"prediction_{field}": array for field, array in self.predictions._asdict().items()},
            **{f"truth_{field}": array for field, array in self.truths._asdict().items()},
        }

    def save(self, path: Path) -> None:
        with replacing(path) as partial, partial.open("wb") as file:
            names, limit = np.array(self.class_names), np.array(self.coco_limit)
            np.savez(file, allow_pickle=False, class_names=names, coco_limit=limit, **self.arrays())

    @classmethod
    def load(cls, path: Path) -> "Evaluation":
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                return cls.from_arrays(
                    arrays["class_names"].tolist(), arrays, int(arrays.get("coco_limit", COCO_LIMIT))
                )
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{path}: cannot be read as an evaluation ({error}).") from error

    def take(self, rows: np.ndarray) -> "Evaluation":
        """These rows, in this order."""
        predictions, truths = (
            spans((counts.cumsum() - counts)[rows], counts[rows])
            for counts in (self.prediction_counts, self.truth_counts)
        )
        return Evaluation(
            self.class_names,
            self.indices[rows],
            self.prediction_counts[rows],
            self.truth_counts[rows],
            Prediction(*(field.take(predictions, axis=0) for field in self.predictions)),
            Truth(*(field.take(truths, axis=0) for field in self.truths)),
            self.coco_limit,
        )

    @cached_property
    def prediction_rows(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.indices)), self.prediction_counts)

    @cached_property
    def truth_rows(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.indices)), self.truth_counts)

    @cached_property
    def required(self) -> np.ndarray:
        """[truths] bool: the objects that count towards recall, under either protocol."""
        return ~(self.truths.difficult | self.truths.crowd)

    @cached_property
    def boxes_per_class(self) -> np.ndarray:
        return np.bincount(self.truths.labels[self.required], minlength=len(self.class_names))

    @cached_property
    def most_of_a_class(self) -> int:
        """The most objects of one class that any image asks to be found."""
        groups = (self.truth_rows * len(self.class_names) + self.truths.labels)[self.required]
        return int(np.bincount(groups).max(initial=0))

    @property
    def coco_limit(self) -> int:
        """The predictions an image and class that the COCO scores count: COCO's own, unless objects outnumber it."""
        return self.chosen_limit or (
            room_for(self.most_of_a_class) if self.most_of_a_class > COCO_LIMIT else COCO_LIMIT
        )


def room_for(objects: int) -> int:
    """A round limit on boxes that leaves room for two wrong ones beside each right one."""
    return math.ceil(3 * objects / 100) * 100


def spans(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`range(start, start + count)` for each pair, end to end."""
    return np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)
