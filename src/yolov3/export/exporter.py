"""Export from start to end: write to a scratch folder, check what was written, and only then move it into place."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import torch

from yolov3.console import say
from yolov3.data.eval_batches import EvalBatches
from yolov3.data.labels import LabelSet
from yolov3.errors import UserError
from yolov3.export.formats import SUFFIXES, write_onnx, write_openvino
from yolov3.export.int8 import Calibration
from yolov3.export.verify import Difference, difference, nms_agrees, reopen
from yolov3.inference.evaluate import evaluate
from yolov3.inference.torch_backend import TorchBackend
from yolov3.metrics import score
from yolov3.models.build import Model
from yolov3.spec import Postprocessing
from yolov3.storage.darknet.writer import write_darknet


class Exported(NamedTuple):
    files: list[Path]
    difference: Difference
    ap: tuple[float | None, float | None]  # of the PyTorch model and of the export, if there was data


def export_files(out: Path, kind: str, stem: str) -> list[Path]:
    """`out` is one of the format's files, or else a folder to hold them."""
    if out.suffix not in SUFFIXES[kind]:
        if any(out.suffix in suffixes for suffixes in SUFFIXES.values()):
            raise UserError(f"{out}: the {kind} format is written as {SUFFIXES[kind][0]}, or into a folder.")
        out = out / f"{stem}{SUFFIXES[kind][0]}"
    return [out.with_suffix(suffix) for suffix in SUFFIXES[kind]]


def export_model(
    model: Model,
    files: list[Path],
    nms: Postprocessing | None = None,
    calibration: Calibration | None = None,
    scored_on: LabelSet | None = None,
) -> Exported:
    """Write `files`, from `export_files`. `calibration` makes the model INT8."""
    try:
        files[0].parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial.", dir=files[0].parent) as scratch:
            draft = Path(scratch, files[0].name)
            if draft.suffix == ".weights":
                write_darknet(model, draft)
            else:
                (write_onnx if draft.suffix == ".onnx" else write_openvino)(model, draft, nms, calibration)
            result = Exported(files, *_check(model, draft, nms, calibration is not None, scored_on))
            for file in files:
                Path(scratch, file.name).replace(file)
    except OSError as error:
        raise UserError(f"Could not write {files[0]}: {error.strerror or error}.") from error
    return result


def _check(
    model: Model, draft: Path, nms: Postprocessing | None, int8: bool, labels: LabelSet | None
) -> tuple[Difference, tuple[float | None, float | None]]:
    exported = reopen(draft)
    # An INT8 model is fitted to the user's kind of image, so it is compared on those.
    own_images = [EvalBatches(labels, model.spec.preprocessing)[0].images] if int8 and labels else []
    found = difference(model, exported, own_images)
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
