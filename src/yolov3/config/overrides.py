"""Command-line overrides: shorthands, and the values of a sweep."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path

import yaml
from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from yolov3.errors import UserError

_PACKAGED = Path(__file__).parents[1] / "conf"
CONF = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "conf"  # a wheel, or a checkout
LOSS_KEYS = [key for key in yaml.safe_load((CONF / "loss/darknet.yaml").read_bytes()) if not key.startswith("_")]
DATA_PATHS = ("data.root", "data.images", "data.backgrounds")
FILE_PATHS = ("weights", "weights_cfg", "weights_names", "backbone.pretrained")
RECIPES = {"voc": "voc416", "coco": "coco416", "shapes": "demo"}  # for `data=NAME` without an experiment
MOST_POINTS = 1000


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def quoted(text: object) -> str:
    return QuotedString(str(text), Quote.single).with_quotes()


def expand_shorthand(override: str, sweeping: bool) -> str:
    """`lambda_xy=2` becomes `loss.lambda_xy=2`, and a path is quoted so that Hydra's grammar takes any name."""
    (written, equals, value), key = override.partition("="), key_of(override)
    sign = written.removesuffix(key)
    if key == "ckpt_path":
        raise UserError(
            "There is no ckpt_path. To continue a run, give resume=RUN_FOLDER. To start a new one from a checkpoint, "
            "give weights=FILE. To score one, run: yolov3 eval FILE"
        )
    if key.split(".")[0] in LOSS_KEYS:
        key = f"loss.{key}"
    if sign == "+" and not key.startswith("hydra"):  # whether or not the chosen files have the key or the group
        sign = "++" if "." in key else "" if (CONF / key).is_dir() else sign
    is_list = key == "data.root" and value.startswith("[") and value.endswith("]") and not Path(value).exists()
    if key in (*DATA_PATHS, *FILE_PATHS, "output_dir") and value and not value.startswith(("'", '"', "choice(")):
        if is_list and not set(value[1:-1]) & set("'\"["):
            value = f"[{','.join(quoted(path.strip()) for path in value[1:-1].split(','))}]"
        elif not is_list:
            paths = value.split(",") if sweeping else [value]
            value = ",".join(path if path in ("null", "true", "false") else quoted(path) for path in paths)
    return f"{sign}{key}{equals}{value}"


def implied_by(overrides: Sequence[str]) -> list[str]:
    """The choices that one job's overrides imply."""
    given = {key_of(override): override.partition("=")[2] for override in overrides}
    implied = ["backbone=tiny"] if given.get("model") == "tiny" and "backbone" not in given else []
    if "experiment" in given:
        return implied
    if given.keys() & {"data", "data.root"}:  # the demo's recipe suits only its own scenes
        return [f"experiment={RECIPES.get(given.get('data', ''), 'fast')}", *implied]
    if given.get("model") in ("yolov3", "spp"):
        raise UserError(
            f"model={given['model']} chooses only the neck's size, and with no experiment it would join the "
            "160-pixel demo. For full YOLOv3 add experiment=voc416, and data.root=PATH data.train=null data.val=null "
            "for data of your own. For the demo add experiment=demo."
        )
    return implied


def parse(override: str, loader: ConfigLoader | None = None) -> Override:
    try:
        return OverridesParser.create(loader).parse_overrides([override])[0]
    except HydraException as error:
        raise UserError(
            f"Cannot read {override!r} ({str(error).splitlines()[0]}). Settings are written key=value, "
            "and a value with special characters as \"key='value'\"."
        ) from error


def swept_values(overrides: Sequence[str], loader: ConfigLoader, searching: bool = False) -> dict[str, list[str]]:
    """The values of each key that has several. A search's interval gives its two ends."""
    swept = {}
    for override in overrides:
        parsed = parse(override, loader)
        if parsed.is_interval_sweep():
            if not searching:
                raise UserError(f"{override}: a grid needs a list of values. An interval needs sweep=optuna.")
            swept[parsed.get_key_element()] = [str(getattr(parsed.value(), end)) for end in ("start", "end")]
        elif parsed.is_sweep_override():
            swept[parsed.get_key_element()] = list(itertools.islice(parsed.sweep_string_iterator(), MOST_POINTS + 1))
    if math.prod(map(len, swept.values())) > MOST_POINTS:
        raise UserError(f"A sweep may have {MOST_POINTS} points at most.")
    return swept
