"""The splits of one or more data sets, and which of them a setting, or the lack of one, means."""

from collections.abc import Sequence
from typing import NamedTuple

from yolov3.data.formats.backgrounds import BackgroundReader
from yolov3.data.formats.reader import Reader
from yolov3.data.problems import describe
from yolov3.data.split_names import UNSPLIT, Split, by_convention, full_name, matching, resolve, role
from yolov3.errors import UserError


class Part(NamedTuple):
    reader: Reader
    split: Split


class Choice(NamedTuple):
    name: str
    parts: list[Part]


class Catalogue:
    """Each data set answers for itself: joined, `train` and `val` are those of every one that has them."""

    def __init__(
        self, readers: Sequence[Reader], backgrounds: BackgroundReader | None, classes: Sequence[str] | None
    ) -> None:
        self.readers, self.classes, self.is_joined = readers, classes, len(readers) > 1
        self.backgrounds = [Part(backgrounds, split) for split in backgrounds.splits] if backgrounds else []
        self.parts = [Part(reader, split) for reader in readers for split in reader.splits]
        self.sorts_classes = all(reader.sorts_classes for reader in readers)
        self.usual_classes = [] if self.is_joined else readers[0].usual_classes
        self.where = " and ".join(reader.tree.root for reader in readers)

    def title(self, part: Part) -> str:
        """A split's name, with its data set's number and its year where that tells it from others."""
        name = full_name(part.split, part.reader.splits)
        return f"{self.readers.index(part.reader) + 1}:{name}" if self.is_joined and part in self.parts else name

    def has(self, name: str) -> bool:
        return any(_named(name, reader) for reader in self.readers)

    def named(self, name: str) -> Choice:
        if self.backgrounds and name == self.backgrounds[0].split.name and not self.has(name):
            return Choice(name, self.backgrounds)
        if parts := [part for reader in self.readers for part in _named(name, reader)]:
            return Choice(name, parts)
        self._refuse_absent(name)
        resolve(name, [part.split for part in self.parts])  # says which splits there are
        return Choice(name, [part for piece in name.split("+") for part in self.named(piece).parts])

    def training(self, train: str | Sequence[str] | None, val: str | None = None) -> Choice:
        """With the backgrounds. A joined data set that lacks the named split gives its usual one."""
        name = train if train is None or isinstance(train, str) else "+".join(train)
        parts = self.named(name).parts if name else []
        names = []
        for reader in self.readers:
            if not any(part.reader is reader for part in parts):
                self._refuse_absent("train", [reader])
                names.append(_usual_training_name(reader.splits, val))
                parts += _named(names[-1], reader)
        parts.sort(key=lambda part: self.readers.index(part.reader))
        return Choice(name or "+".join(dict.fromkeys(names)), parts + self.backgrounds)

    def usual(self, *roles: str) -> Choice | None:
        """The splits that play the first of these roles that any does."""
        for wanted in roles:
            self._refuse_absent(wanted)
            found = {reader: name for reader in self.readers if (name := by_convention(reader.splits, wanted))}
            if found:
                parts = [part for reader, name in found.items() for part in _named(name, reader)]
                return Choice(wanted if self.is_joined else parts[0].split.name, parts)
        return None

    def for_scoring(self) -> Choice:
        if choice := self.usual("val", "test"):
            return choice
        names = {reader: _only(reader.splits, reader.splits, "--split") for reader in self.readers}
        parts = [part for reader, name in names.items() for part in _named(name, reader)]
        return Choice("+".join(dict.fromkeys(names.values())), parts)

    def left_over(self, used: Sequence[Part]) -> list[Part]:
        """Labelled files in no named split, which a run on these parts leaves out."""
        return [part for part in self.parts if part.split.name == UNSPLIT and part not in used]

    def _refuse_absent(self, name: str, readers: Sequence[Reader] = ()) -> None:
        """A split that the data set's description names, but that is not there, is not replaced by another."""
        for reader in readers or self.readers:
            if absent := [problem for key, problem in reader.absent.items() if role(key) == role(name)]:
                raise UserError(f"The data in {reader.tree.root} cannot be used as it is.\n{describe(absent, 5)}")


def _named(name: str, reader: Reader) -> list[Part]:
    return [Part(reader, split) for split in matching(name, reader.splits)]


def _usual_training_name(splits: Sequence[Split], val: str | None) -> str:
    taken = matching(val, splits) if val else []
    others = [split for split in splits if not role(split.name) and split not in taken]
    return by_convention(splits, "train", "trainval") or _only(others or splits, splits, "data.train (--split)")


def _only(candidates: Sequence[Split], splits: Sequence[Split], setting: str) -> str:
    if len({split.name for split in candidates}) > 1:
        names = ", ".join(full_name(split, splits) for split in splits)
        raise UserError(f"It is not clear which split to use: the data has {names}. Choose with {setting}.")
    return candidates[0].name
