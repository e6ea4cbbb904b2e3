"""Checking a configuration against the signatures of what it builds, before any data is read."""

import inspect
import json
from collections.abc import Iterator, Set
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any

import torch
import yaml
from pydantic import Field, PositiveInt

from yolov3.components import instantiate, is_special, locate, target_of
from yolov3.config.overrides import CONF
from yolov3.data.augment.settings import AugmentSettings
from yolov3.data.augment.transforms import Transforms
from yolov3.errors import UserError
from yolov3.inference.limits import postprocessing_for
from yolov3.loss.criterion import weighted_term
from yolov3.models.build import architecture_of, new_model, strides_of
from yolov3.signatures import Parameters, checked_against, parameters_of
from yolov3.spec import Postprocessing, Preprocessing
from yolov3.training import DetectionData, YoloModule, start
from yolov3.training.callbacks.checkpoints import Checkpoints
from yolov3.training.callbacks.speed import Speed
from yolov3.training.optimizers import build_optimizer
from yolov3.training.schedules import build_schedule

# The package's own keys in a node, beside its class's arguments, are the keyword-only parameters of these.
ALSO_TAKEN_BY: dict[str, Any] = {
    "backbone": start.fill_backbone,
    "model": start.settled,
    "optimizer": build_optimizer,
    "schedule": build_schedule,
    "checkpoint": Checkpoints,
    "loss.terms.*": weighted_term,
}
# Arguments that the package supplies, and where the user's wish belongs instead.
SUPPLIED = {
    "data": {"augment": "augment", "seed": "seed"},
    "model": {key: key for key in ("backbone", "neck", "head")},
    "module": {key: key for key in parameters_of(YoloModule).named} | {"anchors": "model.anchors", "network": "model"},
    "trainer": {"callbacks": "callbacks", "logger": "logger"},
}
_ROOT_FILE = yaml.safe_load((CONF / "config.yaml").read_bytes())
ROOT_KEYS = [*_ROOT_FILE.keys() - {"defaults"}, *(key for group in _ROOT_FILE["defaults"][1:] for key in group)]


def _command(
    name: Annotated[str, Field(pattern=r"^[^/\\]+$")], output_dir: str | None, parallel_jobs: PositiveInt
) -> None:
    """The keys that only the command reads."""


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """This process may fork its jobs, which would hang if a user's module had started torch's threads here."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@_on_one_thread()
def checked(values: dict[str, Any], overridden: Set[str], referred_to: Set[str]) -> dict[str, Any]:
    """The values in their declared types. A key of the user's own at the top must be `referred_to` by another."""
    takers = (DetectionData, YoloModule, Speed, start.fine_tuned, _command)
    declared = {key: kind for taker in takers for key, kind in parameters_of(taker).named.items()}
    root = {
        key: Any if key in ("backbone", "neck", "head", "schedule") else declared.get(key, Any) for key in ROOT_KEYS
    }
    config = checked_against(Parameters(root | dict.fromkeys(referred_to - {*root}, Any), set(), False), values, "")
    needed = ["data", "module", "trainer", "loss", "optimizer", *(() if config["weights"] else ("backbone", "model"))]
    for key in needed + [key for key in ("schedule", "neck", "head") if config.get(key)]:
        if "_target_" not in (config.get(key) or {}):
            raise UserError(
                f"{key} names no class. Its file needs a _target_, or `defaults: [NAME]` to build on another."
            )
    config = json.loads(json.dumps({key: _checked_node(node, key) for key, node in config.items()}))
    for group in ("logger", "callbacks"):
        for name, node in (config.get(group) or {}).items():
            if node and not (isinstance(node, dict) and "_target_" in node):
                raise UserError(f"{group}.{name}: each entry of {group} is a name, with a _target_ under that name.")
    if not config["weights"] and (config["weights_cfg"] or config["weights_names"]):
        raise UserError("weights_cfg and weights_names describe the model in weights=, which is not set.")
    if not config["weights"] and config["refine"] is True:
        raise UserError("refine=true needs a model to refine: set weights=.")
    if not config["weights"]:
        _refuse_unused(config, overridden)
    for part, trial in {"loss": _try_loss, "optimizer": _try_optimizer, "augment": _try_augment}.items():
        _once(trial, json.dumps(config[part]))
    if not config["weights"]:
        _once(_try_network, json.dumps([config[part] for part in ("model", "backbone", "neck", "head")]))
    return config


def _checked_node(node: Any, key: str) -> Any:
    if isinstance(node, list):
        return [_checked_node(item, key) for item in node]
    if not isinstance(node, dict):
        return node
    named, takes_any = dict[str, Any](), "_target_" not in node
    if "_target_" in node:
        named, required, takes_any = parameters_of(locate(str(node["_target_"]), f"{key}._target_"))
        if key.startswith(("callbacks.", "logger.")) and not node.keys() & {"_partial_", "_args_"}:
            for name in required - node.keys() - {"save_dir", "resumed_step", "config"}:
                raise UserError(f"{key}.{name} is not set.")
    if taker := ALSO_TAKEN_BY.get(key) or ("_target_" in node and ALSO_TAKEN_BY.get(f"{key.rpartition('.')[0]}.*")):
        listed = inspect.signature(taker).parameters.values()
        named = named | {p.name: p.annotation for p in listed if p.kind == p.KEYWORD_ONLY}
        takes_any &= "_target_" in node
    if key == "postprocess":
        limit = {"max_detections": parameters_of(postprocessing_for).named["max_detections"]}
        named, takes_any = {name: parameters_of(Postprocessing).named[name] for name in ("conf", "iou")} | limit, False
    for name in node.keys() & SUPPLIED.get(key, {}).keys():
        raise UserError(f"{key}.{name} is supplied by the package. Set {SUPPLIED[key][name]} instead.")
    arguments = {name: value for name, value in node.items() if not is_special(name) and name != "_args_"}
    if "_target_" in node or key in ("checkpoint", "postprocess", "model"):
        arguments = checked_against(Parameters(named, set(), takes_any), arguments, f"{key}.")
    return node | {name: _checked_node(value, f"{key}.{name}") for name, value in arguments.items()}


def _refuse_unused(config: dict[str, Any], overridden: Set[str]) -> None:
    """The network hands its parts only the arguments that they name."""
    network, neck = (parameters_of(target_of(config[part])).named for part in ("model", "neck"))
    unused = [key for key in overridden if (part := key.split(".")[0]) in SUPPLIED["model"] and part not in network]
    if "model.blocks" in overridden and "neck" in network and "blocks" not in neck:
        unused.append("model.blocks")
    if unused:
        raise UserError(f"{', '.join(unused)} would have no effect: the chosen network or neck has no such argument.")


# Some mistakes show only when a part is built, so the quick ones are built once to try them.


@cache
def _once(trial: Any, recipe: str) -> None:
    with torch.random.fork_rng(devices=[]):
        trial(json.loads(recipe))


def _try_loss(recipe: dict[str, Any]) -> None:
    instantiate(recipe)


def _try_optimizer(recipe: dict[str, Any]) -> None:
    arguments = {key: value for key, value in recipe.items() if key not in parameters_of(build_optimizer).named}
    instantiate(arguments | {"_partial_": False}, params=[{"params": [torch.nn.Parameter(torch.zeros(4, 4))]}])


def _try_augment(recipe: dict[str, Any]) -> None:
    if any(recipe.get("transforms", {}).values()):
        Transforms(AugmentSettings(transforms=recipe["transforms"]))


def _try_network(parts: list[dict[str, Any]]) -> None:
    anchors = parts[0].pop("anchors", "fit")
    parts[1].pop("pretrained", None)
    architecture = architecture_of(*parts)
    anchors = [(1, 1)] * 3 * len(strides_of(architecture)) if isinstance(anchors, str) else anchors
    new_model(architecture, anchors, 1, class_names=("",), preprocessing=Preprocessing(size=(32, 32)))
