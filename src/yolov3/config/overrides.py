"""Command-line overrides: shorthands, and the expansion of a sweep into its points."""

import itertools
import math
import re
from collections.abc import Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from yolov3.errors import UserError
from yolov3.settings import LossSettings

PATH_KEYS = {"data.root", "data.images", "weights", "weights_cfg", "weights_names", "output_dir", "backbone.pretrained"}
MOST_POINTS = 1000


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def expand_shorthand(override: str, sweeping: bool) -> str:
    """`lambda_xy=2` becomes `loss.lambda_xy=2`, and a path is quoted so that Hydra's grammar takes any name."""
    key, _, value = override.partition("=")
    if key.lstrip("+").split(".")[0] in LossSettings.model_fields:
        return re.sub(r"^\+*", r"\g<0>loss.", override, count=1)
    if key in PATH_KEYS and value and value[0] not in "'\"" and not re.match(r"choice\(", value):
        paths = value.split(",") if sweeping else [value]
        words = ("null", "true", "false")
        return f"{key}=" + ",".join(p if p in words else QuotedString(p, Quote.single).with_quotes() for p in paths)
    return override


def with_implied(overrides: Sequence[str]) -> list[str]:
    """One job's overrides, with the choices that they imply."""
    given = {key_of(override): override.partition("=")[2] for override in overrides}
    implied = []
    if "experiment" not in given and given.keys() & {"data", "data.root"}:
        implied.append("experiment=fast")  # the demo's recipe suits only its own scenes
    if given.get("model") == "tiny" and "backbone" not in given:
        implied.append("backbone=tiny")
    if given.get("backbone", "").startswith("timm/"):
        overrides = [override for override in overrides if key_of(override) != "backbone"]
        implied += ["backbone=timm", f"backbone.name={given['backbone'].removeprefix('timm/')}"]
    return [*implied, *overrides]


def parse(override: str) -> Override:
    try:
        parsed: Override = OverridesParser.create().parse_override(override)
    except HydraException as error:
        raise UserError(
            f"Cannot read {override!r} ({str(error).splitlines()[0]}). Settings are written key=value, "
            "and a value with special characters as \"key='value'\"."
        ) from error
    return parsed


def swept_values(overrides: Sequence[str]) -> dict[str, list[str]]:
    """The values of each key that has several."""
    swept = {}
    for override in overrides:
        parsed = parse(override)
        if parsed.is_interval_sweep():
            raise UserError(f"{override}: a grid needs a list of values. An interval needs sweep=optuna.")
        if parsed.is_sweep_override():
            swept[parsed.get_key_element()] = list(itertools.islice(parsed.sweep_string_iterator(), MOST_POINTS + 1))
    if math.prod(map(len, swept.values())) > MOST_POINTS:
        raise UserError(f"A sweep may have {MOST_POINTS} points at most.")
    return swept
