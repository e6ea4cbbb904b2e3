"""What splits are called: in folder and file names, and in the user's settings."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from yolov3.errors import UserError, did_you_mean

UNSPLIT = "all"  # files that belong to no named split
_WORD = re.compile(r"(?<![a-z])(?:(trainval)|(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?![a-z])\d*", re.I)
# Words that may stand beside a split's name, as in "obj_train_data", and that name no subject, as "station" does.
_PLAIN = re.compile(
    r"[\W\d_]|images?|imgs?|labels?|annotations?|annots?|anns?|data|sets?|splits?|obj|files?|photos?|pics?|part"
    r"|batch|new|my|all|dev|xmls?|json|txt|csv|coco|voc|yolo|instances|det|v",
    re.IGNORECASE,
)


class Split(NamedTuple):
    name: str
    sources: tuple[str, ...]  # the files or folders that say what it holds
    year: str = ""  # in a VOC devkit


@lru_cache(maxsize=4096)
def name_in(path: str) -> str:
    """The last split name in a relative path: "images/val2017/a" gives "val2017"."""
    words = [match[0] for match in _WORD.finditer(path)]
    return words[-1] if words else UNSPLIT


def names_among(siblings: Iterable[str]) -> dict[str, str]:
    """The split that each of some neighbouring folders or files is named for, where it is.

    "train_images" is, and so is "pets_train" beside "pets_val". "train_station" beside "highway" is not.
    """
    words = {name: list(_WORD.finditer(name)) for name in siblings}
    worded = {name: found[-1] for name, found in words.items() if found}
    around = {name: (name[: word.start()], name[word.end() :]) for name, word in worded.items()}
    plain = {name for name, texts in around.items() if all(map(_is_plain, texts))}
    roles_by_text: dict[str | tuple[str, str], set[str]] = {}
    for name, texts in around.items():
        roles_by_text.setdefault(texts[0] or texts, set()).add(role(worded[name][0]))
    only_splits = all(name in worded or _is_plain(name) for name in words)
    if only_splits and (plain or len({role(word[0]) for word in worded.values()}) == 1):
        return {name: word[0] for name, word in worded.items()}
    paired = {name for name, texts in around.items() if len(roles_by_text[texts[0] or texts]) > 1}
    return {name: worded[name][0] for name in plain | paired}


def _is_plain(text: str) -> bool:
    return not _PLAIN.sub("", text)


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
