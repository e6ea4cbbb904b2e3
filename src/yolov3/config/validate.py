"""Checking composed values against the schema, with a message that names each wrong key."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from yolov3.errors import UserError, did_you_mean
from yolov3.settings import AugmentSettings, RunSettings


def checked(values: Any) -> RunSettings:
    if "experiment" in values:
        raise UserError("An experiment's file must begin with the line: # @package _global_")
    try:
        settings = RunSettings.model_validate(values)
    except ValidationError as error:
        raise UserError(_explain(error, values)) from error
    if not settings.weights and (settings.weights_cfg or settings.weights_names):
        raise UserError("weights_cfg and weights_names describe the model in weights=, which is not set.")
    if not settings.weights and settings.refine is True:
        raise UserError("refine=true needs a model to refine: set weights=.")
    return settings


def with_absolute_paths(settings: RunSettings) -> RunSettings:
    """So that the run can be resumed, and its checkpoints scored, from any folder. Files must exist."""
    values = settings.plain()
    data, backbone = values["data"], values["backbone"] or {}
    for key in ("root", "images"):
        if data[key] and (path := Path(data[key]).expanduser()).exists():
            data[key] = str(path.absolute())
    for owner, key in (
        (values, "weights"),
        (values, "weights_cfg"),
        (values, "weights_names"),
        (backbone, "pretrained"),
    ):
        if isinstance(name := owner.get(key), str) and not (key == "pretrained" and name.startswith("timm/")):
            if not (path := Path(name).expanduser()).exists():
                raise UserError(f"{'backbone.' * (owner is backbone)}{key}={name}: no such file.")
            owner[key] = str(path.absolute())
    return checked(values)


def dotted_keys(values: Any, prefix: str = "") -> Iterator[str]:
    for key, value in values.items() if isinstance(values, dict) else ():
        yield f"{prefix}{key}"
        yield from dotted_keys(value, f"{prefix}{key}.")


def _explain(error: ValidationError, values: Any) -> str:
    extra, missing, wrong = [], [], dict[str, list[str]]()
    for problem in error.errors():
        key, value = _locate(problem["loc"], values)
        if problem["type"] == "extra_forbidden":
            extra.append(key)
        elif problem["type"] == "missing" and isinstance(value, dict):
            missing.append(f"{key}.{problem['loc'][-1]}".lstrip("."))
        else:  # a value that may have several forms fails once for each
            reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            reasons = wrong.setdefault(key if isinstance(value, dict) else f"{key}={value}", [])
            if not (reasons and problem["type"] == "tuple_type"):
                reasons.append(reason)
    known = {*dotted_keys(values), *missing, *(f"augment.{key}" for key in AugmentSettings.model_fields)} - {*extra}
    lines = [f"There is no setting {key}.{did_you_mean(key, sorted(known))}" for key in extra]
    lines += [f"{key} is not set." for key in missing]
    lines += [f"{setting}: {', or '.join(dict.fromkeys(reasons))}." for setting, reasons in wrong.items()]
    return "\n".join(lines)


def _locate(location: tuple[int | str, ...], values: Any) -> tuple[str, Any]:
    """The dotted key and its value. pydantic's locations also hold list positions and the names of union members."""
    keys = []
    for part in location:
        if isinstance(values, dict) and part in values:
            keys.append(str(part))
            values = values[part]
    return ".".join(keys), values
