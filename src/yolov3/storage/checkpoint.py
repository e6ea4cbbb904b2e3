"""Checkpoints: weights with their description, as plain data that `torch.load(weights_only=True)` accepts."""

import io
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pydantic import ValidationError

from yolov3.components import named_targets, untrusted
from yolov3.errors import UserError
from yolov3.models.build import Model, build_model
from yolov3.spec import ModelSpec
from yolov3.storage.files import replacing
from yolov3.storage.migrations import upgraded_checkpoint

FORMAT_VERSION = 2
# What a file may name without being trusted: the package's own parts, and torch's optimisers and schedulers.
HARMLESS = re.compile(
    r"yolov3\.(models|loss)\.[A-Z]\w+|yolov3\.storage\.darknet\.CfgNetwork"
    r"|yolov3\.training\.(AdamW|Muon|cosine|linear|step)|torch\.optim\.(lr_scheduler\.)?[A-Z]\w+"
)


class Checkpoint(NamedTuple):
    model: Model
    # How the run was validated, so that `eval` can repeat it: a record of `data.index.record`, and "precision".
    # Empty for a model that was not trained here.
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
    """Any file written by `torch.save`, without running code from it. An older checkpoint is brought up to date."""
    if not path.is_file():
        raise UserError(f"{path}: no such file.")
    try:
        damaged = zipfile.is_zipfile(path) and _fails_its_checksums(path)
        contents = None if damaged else torch.load(path, map_location="cpu", weights_only=True)
        if isinstance(contents, dict) and contents.get("format_version") == 1:
            contents = upgraded_checkpoint(contents) | {"format_version": FORMAT_VERSION}
    except pickle.UnpicklingError as error:
        raise UserError(f"{path} is not a checkpoint, or holds Python objects, which are never loaded.") from error
    except Exception as error:  # torch's unpickler fails on arbitrary bytes in arbitrary ways
        raise UserError(f"{path} is not a checkpoint, or is cut short.") from error
    if damaged:
        raise UserError(f"{path} is damaged: its contents do not match their checksums.")
    return contents


def _fails_its_checksums(path: Path) -> bool:
    """torch writes a zip file with checksums, but does not compare them when it reads one."""
    with zipfile.ZipFile(path) as archive:
        return any(entry.CRC for entry in archive.infolist()) and archive.testzip() is not None


def vet(recipes: Any, path: Path, trust: bool) -> None:
    """Refuse a file's recipes if they would import code from elsewhere."""
    if not trust and (foreign := sorted({name for name in named_targets(recipes) if not HARMLESS.fullmatch(name)})):
        raise untrusted(path, foreign)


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
    vet(spec.architecture, path, trust)
    model = build_model(spec)
    try:
        model.network.load_state_dict(contents["weights"])
    except RuntimeError as error:
        raise UserError(f"The weights in {path} do not fit the network it describes: {error}") from error
    return Checkpoint(model, contents["validation"])


def load_checkpoint(path: Path, trust: bool = False) -> Checkpoint:
    return checkpoint_from(read_contents(path), path, trust)
