"""One class list for all of a data set's splits."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from yolov3.data.formats.raw import CLASS, RawSplit
from yolov3.data.formats.tree import loosely
from yolov3.data.problems import Problem
from yolov3.errors import UserError, did_you_mean


class Classes(NamedTuple):
    names: tuple[str, ...]
    label_of: dict[str, int]  # for each name in the files; -1 if it is left out
    problems: list[Problem]

    def labels(self, raw: RawSplit) -> np.ndarray:
        """[objects] int64."""
        table = np.array([self.label_of[name] for name in raw.class_names], np.int64)
        return table[raw.objects[:, CLASS].astype(np.int64)]

    def category_ids(self, raws: Sequence[RawSplit]) -> tuple[int | str, ...]:
        """From the first file that gives each class an id; otherwise its position."""
        ids: dict[int, int | str] = {}
        for raw in raws:
            for name, category_id in zip(raw.class_names, raw.category_ids, strict=False):
                ids.setdefault(self.label_of[name], category_id)
        return tuple(ids.get(label, label) for label in range(len(self.names)))


def settle_classes(
    raws: Sequence[RawSplit], given: Sequence[str] | None, alphabetical: bool, complete: Sequence[str] = ()
) -> Classes:
    """The classes that were given, or else those of the files. Splits are matched by name, never by id.

    Files whose classes all lie within `complete` are a part of the data set that has those, and get them all.
    """
    counts: Counter[str] = Counter()
    for raw in raws:
        used = np.bincount(raw.objects[:, CLASS].astype(np.int64), minlength=len(raw.class_names))
        counts.update(dict(zip(raw.class_names, used.tolist(), strict=True)))
    if given:
        return _given_classes(raws, counts, given)
    names = sorted(counts) if alphabetical else list(counts)
    if names and set(names) <= set(complete):
        names = list(complete)
    problems = []
    for kind, simplified in {"class_spelling": loosely, "similar_classes": _letters_of}.items():
        usual: dict[str, str] = {}
        for name, count in counts.most_common():
            if (other := usual.setdefault(simplified(name), name)) != name and count:
                detail = f"{name!r} ({count:,} boxes) beside {other!r} ({counts[other]:,})"
                problems.append(_at_first_use(raws, name, kind, detail))
        if problems:
            break
    return Classes(tuple(names), {name: label for label, name in enumerate(names)}, problems)


def _letters_of(name: str) -> str:
    """What "hard hat", "hard_hat" and "hardhat." share."""
    return re.sub(r"(?<!\d)[\s_.,-]+(?!\d)", "", unicodedata.normalize("NFKC", name).casefold())


def _given_classes(raws: Sequence[RawSplit], counts: Counter[str], given: Sequence[str]) -> Classes:
    exact = {name: label for label, name in enumerate(given)}
    loose = {loosely(name): label for name, label in exact.items()}
    label_of = {name: exact.get(name, loose.get(loosely(name), -1)) for name in counts}
    left_out = [name for name, label in label_of.items() if label < 0 and counts[name]]
    for name, label in exact.items():
        if label not in label_of.values() and (hint := did_you_mean(name, left_out)):
            raise UserError(f"data.classes (--classes) lists {name!r}, which the labels do not have.{hint}")
    problems = [_at_first_use(raws, name, "other_class", f"{name!r}, {counts[name]:,} boxes") for name in left_out]
    return Classes(tuple(given), label_of, problems)


def _at_first_use(raws: Sequence[RawSplit], name: str, kind: str, detail: str) -> Problem:
    return next(
        raw.problem(kind, index, detail)
        for raw in raws
        if name in raw.class_names
        for index in np.flatnonzero(raw.objects[:, CLASS] == raw.class_names.index(name)).tolist()
    )
