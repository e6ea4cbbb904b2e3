"""Building objects from `_target_` mappings, in code that must not depend on Hydra."""

import pkgutil
from collections.abc import Iterator, Mapping
from typing import Any

from yolov3.errors import UserError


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
    try:
        target = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"_target_ {name} cannot be imported: {error}.") from error
    try:
        return target(**arguments, **extra)
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} refuses its settings: {error}") from error


def named_targets(node: Any) -> Iterator[str]:
    """Everything that `instantiate` would import."""
    if isinstance(node, Mapping):
        if "_target_" in node:
            yield str(node["_target_"])
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            yield from named_targets(item)
