"""What splits are called: in folder and file names, and in the user's settings."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from yolov3.errors import UserError, did_you_mean

UNSPLIT = "all"  # files that belong to no named split
_WORD = re.compile(r"(?<![a-z])(?:(trainval)|(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?![a-z])\d*", re.I)


class Split(NamedTuple):
    name: str
    sources: tuple[str, ...]  # the files or folders that say what it holds
    year: str = ""  # in a VOC devkit


@lru_cache(maxsize=4096)
def name_in(path: str) -> str:
    """The last split name in a relative path: "images/val2017/a" gives "val2017"."""
    words = [match[0] for match in _WORD.finditer(path)]
    return words[-1] if words else UNSPLIT


@lru_cache(maxsize=4096)
def role(name: str) -> str:
    """ "train", "val", "trainval", "test", or nothing: "Validation" and "val2017" are both "val"."""
    match = _WORD.fullmatch(name)
    return "".join(match.groups("")).lower() if match else ""


def full_name(split: Split, splits: Sequence[Split]) -> str:
    """With the year only where there are several."""
    return f"{split.year}/{split.name}" if split.year and len({other.year for other in splits}) > 1 else split.name


def matching(request: str, splits: Sequence[Split]) -> list[Split]:
    """The splits that a setting names: "name" in every year that has it, or "YEAR/name"."""
    if exact := [split for split in splits if split.name == request]:
        return exact
    year, _, name = request.rpartition("/")
    pool = [split for split in splits if not year or split.year == year.removeprefix("VOC")]
    found = [split for split in pool if split.name == name]
    if not found and name.isalpha() and role(name):
        found = [split for split in pool if role(split.name) == role(name)]
        if len(names := sorted({split.name for split in found})) > 1:
            raise UserError(f"{request!r} could be {' or '.join(names)}. Choose with data.train, data.val or --split.")
    return found


def resolve(request: str, splits: Sequence[Split]) -> list[Split]:
    """As `matching`, but there must be one. "a+b" is both."""
    if found := matching(request, splits):
        return found
    if "+" in request:
        return [split for part in request.split("+") for split in resolve(part, splits)]
    names = [full_name(split, splits) for split in splits]
    raise UserError(f"There is no split {request!r}; the data has {', '.join(names)}.{did_you_mean(request, names)}")


def by_convention(splits: Sequence[Split], *roles: str) -> str | None:
    """The name of the split that plays the first of these roles that any does."""
    return next((found[0].name for wanted in roles if (found := matching(wanted, splits))), None)
