"""Paths as a page may show them. Pages get shared, so they hold neither an absolute path nor the user's name."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

_HOME = re.compile(r"^(?:\w:)?[\\/](?:home|Users)[\\/][^\\/]+")  # anybody's, since a run may come from a colleague
_ABSOLUTE = re.compile(r"(?:\w+://)?(?:~[^\\/]*|\w:|\.\.)?[\\/]")
_PATH_IN_TEXT = re.compile(  # to the closing quote, or to the end of an item in an override's list
    rf"""(?<=['"]){_ABSOLUTE.pattern}[^'"]*|(?<=[=,\[(]){_ABSOLUTE.pattern}[^,\])]*"""
)
ACCOUNT_KEYS = ("entity", "user", "username", "account")  # of loggers and launchers


def short_paths(texts: Iterable[str], least: int = 1) -> dict[str, str]:
    """Each absolute path as its last parts: `least`, or as many as tell it from the others. Other text is kept."""
    shown = {text: text for text in texts}
    parts = {text: _parts(text) for text in shown if _ABSOLUTE.match(text)}
    longest = max(map(len, parts.values()), default=0)
    for count in range(least, max(least, longest) + 1):
        tails = {text: "/".join(["…", *names[-count:]]) for text, names in parts.items()}
        if len(set(tails.values())) == len(tails):
            break
    seen = Counter[str]()
    for text, tail in tails.items():  # paths that differ only in whose home they lie in
        seen[tail] += 1
        shown[text] = tail if seen[tail] == 1 else f"{tail} ({seen[tail]})"
    return shown


def short_path(path: str | Path, least: int = 1) -> str:
    return short_paths([str(path)], least)[str(path)]


def public_override(override: str) -> str:
    key = override.partition("=")[0]
    if key != override and key.rpartition(".")[2] in ACCOUNT_KEYS:
        return f"{key}=…"
    return _PATH_IN_TEXT.sub(lambda path: short_path(path[0]), override)


def public_values(values: Any, key: str = "") -> Any:
    """A copy of a configuration or a summary."""
    if isinstance(values, dict):
        return {name: public_values(value, name) for name, value in values.items()}
    if isinstance(values, list) and key != "classes":  # Open Images' classes look like paths: /m/01g317
        return [public_values(value, key) for value in values]
    if isinstance(values, str):
        return "…" if key in ACCOUNT_KEYS else public_override(short_path(values))
    return values


def link(page: Path, target: Path) -> str | None:
    """A relative address. None if the target is not there, or the way to it would spell out where it lies."""
    folder, target = page.parent.resolve(), target.resolve()
    shared = Path(os.path.commonpath([folder, target]))
    below = target.relative_to(shared).parts
    if not target.is_file() or shared == shared.parent or list(below) != _parts(str(target))[-len(below) :]:
        return None
    return "./" + quote(os.fsencode(os.path.relpath(target, folder)))


def _parts(path: str) -> list[str]:
    """The names along a path, without the home folder and without any other folder named after the user."""
    home = Path.home()
    path = path.removeprefix(str(home)) if Path(path).is_relative_to(home) else _HOME.sub("", path)
    users = {home.name, os.environ.get("USER"), os.environ.get("USERNAME")}
    start = _ABSOLUTE.match(path)
    return [name for name in re.split(r"[\\/]+", path[start.end() if start else 0 :]) if name and name not in users]
