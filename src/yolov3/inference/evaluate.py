"""Running a model over a data set exactly as validation does, with classes matched by name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from rich.progress import track

from yolov3.class_names import listing, match_classes
from yolov3.console import console, say
from yolov3.data.eval_order import eval_order
from yolov3.data.labels import LabelSet
from yolov3.errors import UserError
from yolov3.inference.backends import Backend
from yolov3.inference.threads import in_order
from yolov3.inference.tiling import needs_tiles, tiled_prediction
from yolov3.metrics import Evaluation
from yolov3.postprocess import postprocess
from yolov3.preprocess import preprocess
from yolov3.structures import Placement, Prediction

if TYPE_CHECKING:
    from torch import Tensor

READERS = 4  # threads that decode the next batches while this one runs


def evaluate(backend: Backend, labels: LabelSet) -> Evaluation:
    """The predictions for every image, under the data's labels."""
    spec = backend.spec
    matches = match_classes(spec.class_names, labels.class_names)
    if not matches:
        raise UserError(
            f"The model and the data share no class name. The model has: {listing(spec.class_names)}. "
            f"The data has: {listing(labels.class_names)}. For .weights and .pth files, --names FILE names the classes."
        )
    if len(matches) < len(spec.class_names):
        backend = _SomeClasses(backend, list(matches))
    relabel, found = np.array(list(matches.values())), {}
    bar = track(_predictions(backend, labels), "Scoring", len(labels), console=console, disable=not console.is_terminal)
    for index, prediction in bar:
        found[index] = prediction._replace(labels=relabel[prediction.labels])
    indices = sorted(found)
    return Evaluation.of(labels.class_names, indices, [found[i] for i in indices], [labels.truth(i) for i in indices])


def report_unmatched(model_names: tuple[str, ...], data_names: tuple[str, ...]) -> None:
    matches = match_classes(model_names, data_names)
    unknown = [name for label, name in enumerate(data_names) if label not in matches.values()]
    unused = [name for label, name in enumerate(model_names) if label not in matches]
    if matches and unknown:
        say(f"Classes that the model lacks, which score 0: {', '.join(unknown)}.", "yellow")
    if matches and unused:
        say(f"Classes that the data lacks, which are left out: {', '.join(unused)}.")


class _SomeClasses:
    """Drops the other classes before NMS, so that they use up none of an image's detections."""

    def __init__(self, backend: Backend, labels: list[int]) -> None:
        self.backend, self.spec, self.columns = backend, backend.spec, [*range(5), *(5 + label for label in labels)]

    def __call__(self, images: np.ndarray) -> np.ndarray | Tensor:
        return self.backend(images)[..., self.columns]


def _predictions(backend: Backend, labels: LabelSet) -> Iterator[tuple[int, Prediction]]:
    """Each image's index and boxes, in no particular order."""
    before, after = backend.spec.preprocessing, backend.spec.postprocessing

    def read(indices: list[int]) -> list[tuple[np.ndarray, Placement]]:
        return [preprocess(labels.image(index, before.tones), before) for index in indices]

    tiled = [index for index in range(len(labels)) if needs_tiles(labels.size(index), before.tile)]
    batches = eval_order(labels, before, sorted(set(range(len(labels))) - set(tiled)))
    for indices, inputs in zip(batches, in_order(read, batches, READERS), strict=True):
        canvases, placements = zip(*inputs, strict=True)
        for index, slots, placement in zip(indices, backend(np.stack(canvases)), placements, strict=True):
            yield index, postprocess(slots, placement, after)
    for index in tiled:
        yield index, tiled_prediction(backend, labels.image(index, before.tones))
