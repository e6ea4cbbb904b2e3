"""Checkpoints: weights with their description, as plain data that `torch.load(weights_only=True)` accepts."""

import io
import pickle
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pydantic import ValidationError

from yolov3.components import named_targets, untrusted
from yolov3.errors import UserError
from yolov3.models.build import Model, build_model
from yolov3.spec import ModelSpec
from yolov3.storage.files import replacing

FORMAT_VERSION = 1
BUILT_IN_TARGETS = {
    "yolov3.storage.darknet.CfgNetwork",
    "yolov3.models.Darknet",
    "yolov3.models.TimmBackbone",
    "yolov3.models.TinyDarknet",
    "yolov3.models.YOLOv3",
}


class Checkpoint(NamedTuple):
    model: Model
    # How the run was validated, so that `eval` can repeat it: "source" (the fields of a DataSource), "train"
    # and "val" (the splits as configured), and "precision". Empty for a model that was not trained here.
    validation: dict[str, Any]


def checkpoint_contents(model: Model, validation: dict[str, Any]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "spec": model.spec.model_dump(mode="json"),
        "weights": model.network.state_dict(),
        "validation": validation,
    }


def write_contents(contents: dict[str, Any], path: Path) -> None:
    buffer = io.BytesIO()  # torch's own file writer reports a full disk as an obscure RuntimeError
    torch.save(contents, buffer)
    with replacing(path) as partial:
        partial.write_bytes(buffer.getbuffer())


def read_contents(path: Path) -> Any:
    """Any file written by `torch.save`, without running code from it."""
    if not path.is_file():
        raise UserError(f"{path}: no such file.")
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise UserError(f"{path} is not a checkpoint, or holds Python objects, which are never loaded.") from error
    except Exception as error:  # torch's unpickler fails on arbitrary bytes in arbitrary ways
        raise UserError(f"{path} is not a checkpoint, or is cut short.") from error


def checkpoint_from(contents: Any, path: Path, trust: bool = False) -> Checkpoint:
    """Rebuild a model. Classes from outside this package are imported only with `trust`."""
    if not isinstance(contents, dict) or not {"format_version", "spec", "weights", "validation"} <= contents.keys():
        raise UserError(f"{path} is not a yolov3 checkpoint.")
    if contents["format_version"] != FORMAT_VERSION:
        raise UserError(
            f"{path} has checkpoint format {contents['format_version']}; this version reads {FORMAT_VERSION}. "
            "Upgrade yolov3-lightning."
        )
    try:
        spec = ModelSpec.model_validate(contents["spec"])
    except ValidationError as error:
        raise UserError(f"{path} describes its model wrongly: {error}") from error
    foreign = sorted(set(named_targets(spec.architecture)) - BUILT_IN_TARGETS)
    if foreign and not trust:
        raise untrusted(path, foreign)
    model = build_model(spec)
    try:
        model.network.load_state_dict(contents["weights"])
    except RuntimeError as error:
        raise UserError(f"The weights in {path} do not fit the network it describes: {error}") from error
    return Checkpoint(model, contents["validation"])


def load_checkpoint(path: Path, trust: bool = False) -> Checkpoint:
    return checkpoint_from(read_contents(path), path, trust)
