"""The report of one model on one data set."""

from pathlib import Path
from typing import NamedTuple

from yolov3.analysis.diagnosis import diagnose
from yolov3.analysis.diagnosis_page import write_diagnosis_page
from yolov3.analysis.privacy import short_path
from yolov3.analysis.scored_images import ScoredImages
from yolov3.class_names import match_classes
from yolov3.data.labels import LabelSet
from yolov3.metrics import Evaluation
from yolov3.spec import ModelSpec, Postprocessing


class Conditions(NamedTuple):
    """What was scored on what, and how."""

    model: Path
    spec: ModelSpec  # with the command's options applied
    roots: list[str]  # each data set's folder or label file
    precision: str | None = None  # of arithmetic
    shared_images: int | None = None  # of those scored, how many the model was trained on; None if that is not known


def write_evaluation_report(
    evaluation: Evaluation, labels: LabelSet, path: Path, title: str = "", conditions: Conditions | None = None
) -> Path:
    """A run's report without the parts that come from training."""
    paths = [str(labels.path(index)) for index in range(len(labels))]
    sizes = [labels.size(index) for index in range(len(labels))]
    images = ScoredImages(
        conditions.roots if conditions else [], paths, labels.orient.tolist(), sizes, labels.white_level
    )
    # Without conditions, all that is known of the threshold is that it let these boxes through.
    lowest = int(100 * evaluation.predictions.scores.min(initial=1)) / 100 if len(evaluation.predictions.scores) else 0
    postprocessing = conditions.spec.postprocessing if conditions else Postprocessing(conf=lowest)
    words = _in_words(conditions, labels) if conditions else {}
    return write_diagnosis_page(
        Path(path),
        "evaluation.html",
        diagnose(evaluation, postprocessing),
        images,
        title=title or f"{words.get('Model', 'A model').removeprefix('…/')} on {labels.name}",
        conditions=words,
        shared_images=conditions.shared_images if conditions else None,
    )


def _in_words(conditions: Conditions, labels: LabelSet) -> dict[str, str]:
    spec = conditions.spec
    before, after = spec.preprocessing, spec.postprocessing
    matches = match_classes(spec.class_names, labels.class_names)
    lacking = [name for label, name in enumerate(labels.class_names) if label not in matches.values()]
    unused = [name for label, name in enumerate(spec.class_names) if label not in matches]
    words = {
        "Model": short_path(conditions.model, least=_telling_parts(conditions.model)),
        "Data": f"{' + '.join(map(short_path, conditions.roots))}, {labels.name}",
        "Input": f"{before.size[0]}x{before.size[1]} (height x width), {before.resize}"
        + (f", in tiles of {before.tile}" if before.tile else ""),
        "Arithmetic": conditions.precision,
        "Thresholds": f"conf {after.conf:g}, {'DIoU-' if after.diou_beta else ''}NMS at {after.iou:g}, "
        f"at most {after.max_detections:,} boxes an image",
        "Classes that the model lacks, which score 0": ", ".join(lacking),
        "Classes that the data lacks, which are left out": ", ".join(unused),
    }
    return {name: text for name, text in words.items() if text}


def _telling_parts(model: Path) -> int:
    """How much of its path names a model: every run has a checkpoints/best.ckpt, and every sweep a job 0."""
    if model.parent.name == "checkpoints":
        return 2 + _telling_parts(model.parents[1])
    return 2 if model.name.isdigit() else 1
