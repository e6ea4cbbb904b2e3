"""Running a model over a data set exactly as validation does, with classes matched by name."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from rich.progress import track

from yolov3.class_names import listing, match_classes
from yolov3.console import console, say
from yolov3.data.eval_batches import EvalBatches
from yolov3.data.labels import LabelSet
from yolov3.errors import UserError
from yolov3.inference.backends import Backend
from yolov3.metrics import Evaluation
from yolov3.postprocess import postprocess
from yolov3.structures import EvalBatch, Prediction


def evaluate(backend: Backend, labels: LabelSet) -> Evaluation:
    """The predictions for every image, under the data's labels."""
    spec = backend.spec
    matches = match_classes(spec.class_names, labels.class_names)
    if not matches:
        raise UserError(
            f"The model and the data share no class name. The model has: {listing(spec.class_names)}. "
            f"The data has: {listing(labels.class_names)}. For .weights and .pth files, --names FILE names the classes."
        )
    # Other classes are dropped before NMS, so that they use up none of an image's detections.
    columns, relabel = [*range(5), *(5 + label for label in matches)], np.array(list(matches.values()))
    batches = EvalBatches(labels, spec.preprocessing)
    found: dict[int, Prediction] = {}
    bar = track(_read_ahead(batches), "Scoring", len(batches), console=console, disable=not console.is_terminal)
    for batch in bar:
        decoded = backend(batch.images)
        if len(matches) < len(spec.class_names):
            decoded = decoded[..., columns]
        for index, slots, placement in zip(batch.indices, decoded, batch.placements, strict=True):
            prediction = postprocess(slots, placement, spec.postprocessing)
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


def _read_ahead(batches: EvalBatches) -> Iterator[EvalBatch]:
    """Decode the next few batches while this one runs."""
    ahead = 4
    with ThreadPoolExecutor(ahead) as pool:
        pending = [pool.submit(batches.__getitem__, position) for position in range(min(ahead, len(batches)))]
        for position in range(ahead, len(batches) + ahead):
            if position < len(batches):
                pending.append(pool.submit(batches.__getitem__, position))
            yield pending.pop(0).result()
