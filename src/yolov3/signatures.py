"""Holding settings against the signature that takes them, which is the only place where they are declared."""

import inspect
import re
from annotationlib import Format
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from yolov3.errors import UserError, did_you_mean

Auto = Literal["auto"]
Share = Annotated[float, Field(ge=0, le=1)]
# A split or a class may be called 2007.
VALUE_RULES = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, coerce_numbers_to_str=True)
# Only their annotations are enforced. Elsewhere an annotation is often a loose hint, such as `int` for any number.
EXACTLY_ANNOTATED = ("yolov3.", "pytorch_lightning.trainer.")


class Parameters(NamedTuple):
    named: dict[str, Any]  # the type to enforce for each
    required: set[str]
    takes_any: bool


def parameters_of(target: Any) -> Parameters:
    """A constructor with `**kwargs` is taken to pass them on to its base class."""
    if inspect.isclass(target) and issubclass(target, BaseModel):
        return Parameters(
            {name: field.rebuild_annotation() for name, field in target.model_fields.items()}, set(), False
        )
    named: dict[str, Any] = {}
    required: set[str] = set()
    is_class = inspect.isclass(target)
    constructors = [vars(base)["__init__"] for base in target.__mro__ if "__init__" in vars(base)] if is_class else []
    for depth, function in enumerate(constructors[:-1] if is_class else [target]):
        # An annotation may name a type that is imported only for type checkers.
        listed = list(inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values())[is_class:]
        exact = function.__module__.startswith(EXACTLY_ANNOTATED)
        for parameter in listed:
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                annotated = exact and parameter.annotation is not parameter.empty
                named.setdefault(parameter.name, parameter.annotation if annotated else Any)
                if parameter.default is parameter.empty and not depth:
                    required.add(parameter.name)
        if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in listed):
            return Parameters(named, required, False)
    return Parameters(named, required, len(constructors) != 1)


def checked_arguments(target: Any, arguments: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """The arguments in the types that `target` declares. `prefix` comes before a key in a message."""
    return checked_against(parameters_of(target), arguments, prefix)


def checked_against(parameters: Parameters, arguments: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    checked, faults = {}, []
    for key, value in arguments.items():
        if key not in parameters.named and not parameters.takes_any:
            hint = did_you_mean(str(key), parameters.named).replace("mean ", f"mean {prefix}")
            faults.append(f"There is no setting {prefix}{key}.{hint}")
        elif is_plain(value):
            try:
                checked[key] = _adapter(parameters.named.get(key, Any)).validate_python(value)
            except ValidationError as error:
                faults.append(f"{prefix}{key}={value}: {reason_of(error)}")
        else:
            checked[key] = value
    if faults:
        raise UserError("\n".join(faults))
    return checked


def is_plain(value: Any) -> bool:
    """Whether it is a number, a text or a list of those. A mapping may be a recipe, which is checked on its own."""
    return all(map(is_plain, value)) if isinstance(value, list) else isinstance(value, str | int | float | None)


def reason_of(error: ValueError) -> str:
    if not isinstance(error, ValidationError):  # albumentations passes pydantic's text on, with its asides
        return " ".join(re.sub(r"\[type=.*|For further information.*", "", str(error)).split())
    problems = error.errors()  # a value that may have several forms fails once for each
    telling = [problem for problem in problems if problem["type"] not in ("tuple_type", "is_instance_of")] or problems
    reasons = (problem["msg"].removeprefix("Value error, ").replace("Input should", "it should") for problem in telling)
    return f"{', or '.join(dict.fromkeys(reasons))}."


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config=VALUE_RULES)
