"""Export from start to end: write to a scratch folder, check what was written, and only then move it into place."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import torch

from yolov3.console import say
from yolov3.data.eval_order import EVAL_BATCH_SIZE
from yolov3.data.labels import LabelSet
from yolov3.errors import UserError
from yolov3.export.formats import SUFFIXES, write_onnx, write_openvino
from yolov3.export.int8 import Calibration, sample_input
from yolov3.export.verify import Difference, difference, nms_agrees, reopen
from yolov3.inference.evaluate import evaluate
from yolov3.inference.torch_backend import TorchBackend
from yolov3.metrics import score
from yolov3.models.build import Model
from yolov3.spec import Postprocessing
from yolov3.storage.darknet.writer import write_darknet
from yolov3.storage.files import PARTIAL
from yolov3.storage.outputs import Output, Outputs


class Exported(NamedTuple):
    files: list[Path]
    difference: Difference
    ap: tuple[float | None, float | None]  # of the PyTorch model and of the export, if there was data


def export_files(out: Path, kind: str, model: Path, int8: bool) -> list[Output]:
    """`out` is one of the format's files, whose companions then belong to it, or else a folder to hold them."""
    if out.suffix in SUFFIXES[kind]:
        return [Output(file, (out,), named=file == out) for file in map(out.with_suffix, SUFFIXES[kind])]
    if any(out.suffix in suffixes for suffixes in SUFFIXES.values()):
        raise UserError(f"{out}: the {kind} format is written as {SUFFIXES[kind][0]}, or into a folder.")
    return [Output(out / f"{model.stem}{'-int8' if int8 else ''}{suffix}", (model,)) for suffix in SUFFIXES[kind]]


def export_model(
    model: Model,
    files: list[Output],
    outputs: Outputs,
    nms: Postprocessing | None = None,
    calibration: Calibration | None = None,
    scored_on: LabelSet | None = None,
    validation: dict[str, Any] | None = None,
) -> Exported:
    """Write `files`, from `export_files`. `calibration` makes the model INT8, and `validation` is its checkpoint's."""
    path = files[0].path
    for file in files:
        outputs.check(file)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as scratch, ExitStack() as moves:
            draft = Path(scratch, path.name)
            if draft.suffix == ".weights":
                write_darknet(model, draft)
            else:
                (write_onnx if draft.suffix == ".onnx" else write_openvino)(model, draft, nms, calibration, validation)
            checks = _check(model, draft, nms, calibration is not None, scored_on)
            for file in files:
                Path(scratch, file.path.name).replace(moves.enter_context(outputs.writing(file)))
    except OSError as error:
        raise UserError(f"Could not write {path}: {error.strerror or error}.") from error
    return Exported([file.path for file in files], *checks)


def _check(
    model: Model, draft: Path, nms: Postprocessing | None, int8: bool, labels: LabelSet | None
) -> tuple[Difference, tuple[float | None, float | None]]:
    exported = reopen(draft)
    # An INT8 model is fitted to the user's kind of image, so it is compared on those.
    samples = []
    if int8 and labels:
        indices = range(min(EVAL_BATCH_SIZE, len(labels)))
        samples = [sample_input(labels, index, model.spec.preprocessing, index) for index in indices]
    found = difference(model, exported, samples)
    if not int8 and not found.is_rounding:
        raise UserError(
            f"The export differs from PyTorch by {found.pixels:.3g} px and {found.probability:.3g} in probability, "
            "so it was not kept. The network may have a layer that works at only one input size."
        )
    if nms and not nms_agrees(exported, nms):
        raise UserError("The NMS in the export keeps other boxes than ours, so it was not kept. Export without --nms.")
    if labels is None:
        return found, (None, None)
    say(f"Scoring the model and the export on {len(labels):,} images of {labels.name}.")
    original = TorchBackend(model, torch.device("cpu"), torch.float32)
    before, after = (score(evaluate(backend, labels)).summary["ap"] for backend in (original, exported))
    return found, (before, after)
