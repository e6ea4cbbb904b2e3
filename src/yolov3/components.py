"""Building objects from `_target_` mappings, in code that must not depend on Hydra."""

import importlib.util
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from yolov3.errors import UserError


def locate(name: str, setting: str = "_target_") -> Any:
    """Import what a dotted name points to. A module that is not installed is looked for in the current folder."""
    try:
        module = name.replace(":", ".").partition(".")[0]
        if module not in sys.modules and not importlib.util.find_spec(module) and str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"{setting} {name} cannot be imported: {error}.") from error


def untrusted(file: Path, names: Iterable[str]) -> UserError:
    """The refusal of a file that names code from outside this package."""
    return UserError(
        f"{file} asks to import and run {', '.join(names)}. If you trust the file, pass --trust "
        "(trust=True in Python, trust=true in training)."
    )


def instantiate(node: Any, **extra: Any) -> Any:
    """Call the class that `_target_` names with the other keys, building nested mappings and lists first."""
    if isinstance(node, list):
        return [instantiate(item) for item in node]
    if not isinstance(node, Mapping):
        return node
    arguments = {key: instantiate(value) for key, value in node.items() if key != "_target_"}
    if "_target_" not in node:
        return arguments
    name = node["_target_"]
    target = locate(name)
    try:
        return target(**arguments, **extra)
    except (TypeError, ValueError) as error:
        reason = " ".join(
            re.sub(r"\[type=.*|For further information.*", "", str(error)).split()
        )  # less pydantic's asides
        raise UserError(f"{name} refuses its settings: {reason}") from error


def named_targets(node: Any) -> Iterator[str]:
    """Everything that `instantiate` would import."""
    if isinstance(node, Mapping):
        if "_target_" in node:
            yield str(node["_target_"])
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            yield from named_targets(item)
