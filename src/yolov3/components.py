"""Recipes: mappings whose `_target_` names a class and whose other keys are its arguments.

They have Hydra's form. They are also built here, because a checkpoint holds them and opening one needs no Hydra.
"""

import functools
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from yolov3.errors import UserError
from yolov3.signatures import checked_arguments, parameters_of, reason_of

# A class, a `functools.partial` of one, or a recipe. An object will do where the package has nothing to supply.
type Part = Mapping[str, Any] | Callable[..., Any]
LIBRARIES = ("torch", "albumentations")  # their ValueErrors are about settings; those of a user's class may be bugs


class Recorded:
    """A base for classes that remember their arguments, so that a checkpoint can describe an object of theirs."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        instance = super().__new__(cls)
        vars(instance)["_arguments"] = dict(zip(parameters_of(cls).named, args, strict=False)) | kwargs
        return instance


def locate(name: str, setting: str = "_target_") -> Any:
    """Import what a dotted name points to. A module that is not installed is looked for in the current folder."""
    module = name.replace(":", ".").partition(".")[0]
    try:
        if module not in sys.modules and not importlib.util.find_spec(module) and str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        if module not in sys.modules and module.isidentifier() and importlib.util.find_spec(module):
            raise  # the module is there, and its own code failed
        raise UserError(f"{setting} {name} cannot be imported: {error}.") from error


def target_of(recipe: Mapping[str, Any]) -> Any:
    target = recipe["_target_"]
    return target if callable(target) else locate(str(target))


def recipe_of(part: Any) -> dict[str, Any]:
    """Its `_target_` may still be the class itself. An object that is not `Recorded` gives only its class."""
    if isinstance(part, Mapping):
        return {key: _without_wrappers(value) for key, value in part.items()}
    if isinstance(part, functools.partial):
        return {"_target_": part.func, **dict(zip(parameters_of(part.func).named, part.args, strict=False))} | (
            part.keywords
        )
    if inspect.isclass(part) or inspect.isroutine(part):
        return {"_target_": part}
    return {"_target_": type(part), **vars(part).get("_arguments", {})}


def is_built(part: Any) -> bool:
    return not (isinstance(part, Mapping | functools.partial | type) or inspect.isroutine(part))


def instantiate(node: Any, **supplied: Any) -> Any:
    """Call what `_target_` names, building nested recipes first. It gets those of `supplied` that it has a name for.

    As in Hydra, `_partial_: true` puts the call off, and `_recursive_: false` hands nested recipes over unbuilt.
    """
    if isinstance(node, list):
        return [instantiate(item) for item in node]
    if not isinstance(node, Mapping):
        return node
    nested = instantiate if node.get("_recursive_", True) else lambda value: value
    arguments = {key: nested(value) for key, value in node.items() if not is_special(key)}
    if "_target_" not in node:
        return arguments
    target = target_of(node)
    arguments = accepted(target, supplied) | checked_arguments(target, arguments, f"{name_of(target)}.")
    if node.get("_partial_"):
        return functools.partial(target, **arguments)
    if missing := sorted(parameters_of(target).required - arguments.keys()):
        raise UserError(f"{name_of(target)} needs a value for {', '.join(missing)}.")
    try:
        return target(**arguments)
    except ValueError as error:
        if not isinstance(error, ValidationError) and not name_of(target).startswith(LIBRARIES):
            raise
        raise UserError(f"{name_of(target)} refuses its settings: {reason_of(error)}") from error


def make(part: Any, **supplied: Any) -> Any:
    """The object for a `Part`."""
    return part if is_built(part) else instantiate(recipe_of(part) | {"_partial_": False}, **supplied)


def accepted(target: Any, supplied: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in supplied.items() if key in parameters_of(target).named}


def is_special(key: Any) -> bool:
    return key in ("_target_", "_partial_", "_recursive_", "_convert_")


def described(value: Any) -> Any:
    """As plain data, with a recipe in place of each class or object. `instantiate` undoes it."""
    if isinstance(value, Mapping):
        return {key: name_of(item) if key == "_target_" else described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [described(item) for item in value]
    if hasattr(value, "tolist"):  # NumPy's and torch's numbers
        return value.tolist()
    if value is None or isinstance(value, str | int | float | Path):
        return str(value) if isinstance(value, Path) else value
    return described(recipe_of(value)) | ({} if is_built(value) else {"_partial_": True})


def name_of(target: Any) -> str:
    """The shortest dotted name that imports it: "yolov3.models.FPN", not "yolov3.models.necks.FPN"."""
    if isinstance(target, str):
        return target
    parts = target.__module__.split(".")
    packages = (".".join(parts[:length]) for length in range(1, len(parts)))
    exporting = (name for name in packages if vars(sys.modules[name]).get(target.__qualname__) is target)
    return f"{next(exporting, target.__module__)}.{target.__qualname__}"


def named_targets(node: Any) -> Iterator[str]:
    """Everything that `instantiate` would import."""
    if isinstance(node, Mapping):
        if "_target_" in node:
            yield str(node["_target_"])
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            yield from named_targets(item)


def untrusted(file: Path, names: Iterable[str]) -> UserError:
    """The refusal of a file that names code from outside this package."""
    return UserError(
        f"{file} asks to import and run {', '.join(names)}. If you trust the file, pass --trust "
        "(trust=True in Python, trust=true in training)."
    )


def _without_wrappers(value: Any) -> Any:
    """OmegaConf's containers as dicts and lists."""
    if isinstance(value, Mapping):
        return recipe_of(value)
    return [_without_wrappers(item) for item in value] if type(value).__name__ == "ListConfig" else value
