"""Opening a data set: where it is, which splits to use, and stopping on what would spoil a run."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from pydantic import field_validator

from yolov3.console import say
from yolov3.data.formats.layout import NoLabels, find_backgrounds, find_layouts
from yolov3.data.formats.reader import FilePerSplit, Reader
from yolov3.data.formats.text import checked_encoding
from yolov3.data.formats.tree import absolute
from yolov3.data.index.catalogue import Catalogue, Choice, Part
from yolov3.data.index.holdout import HOLDOUT, draw_holdout
from yolov3.data.index.kept import Record as KeptSplit
from yolov3.data.index.kept import same_splits
from yolov3.data.index.loading import Loaded, Unlabelled, load, shared_images
from yolov3.data.labels import LabelSet
from yolov3.data.problems import Problem, describe
from yolov3.data.shapes import shapes_folder
from yolov3.data.split_names import UNSPLIT, role
from yolov3.errors import UserError
from yolov3.spec import Record

SHAPES = "@shapes"
PLACES = ("root", "images", "backgrounds")  # the fields of a DataSource that are paths


class DataSource(Record):
    """Where a data set is and how to read it: `open_splits(DataSource(root="BCCD"))`."""

    root: str | list[str]  # a folder, a file that describes or holds the labels, or "@shapes"; several are joined
    format: str = "auto"  # or a key of `layout.READERS`, or the dotted name of a `Reader`, which is imported
    images: str | None = None  # the image folder, where the labels do not lead to it
    classes: list[str] | None = None  # the classes to keep, in order; for ids without names, the names
    encoding: str = "utf-8"  # of the label files that do not declare theirs
    unlabelled: Unlabelled = "auto"  # images with no label file: "background", "skip", or "auto" to stop on many
    backgrounds: str | None = None  # a folder of images that show no object, added to the training images

    @field_validator("root")
    @classmethod
    def _some(cls, root: str | list[str]) -> str | list[str]:
        if root == []:
            raise UserError("data.root is an empty list. Name at least one data set.")
        return root

    @field_validator("classes")
    @classmethod
    def _distinct(cls, classes: list[str] | None) -> list[str] | None:
        if classes is not None and (not classes or not all(classes) or len(set(classes)) < len(classes)):
            raise UserError(
                f"data.classes (--classes) must list each class once, by a name that is not empty: {classes}"
            )
        return classes

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        return checked_encoding(encoding)

    @property
    def roots(self) -> list[str]:
        return [self.root] if isinstance(self.root, str) else self.root

    def places(self) -> list[Path]:
        """The folders that hold its files. A root that is a file stands for the folder it lies in."""
        paths = [Path(path).expanduser() for path in (*self.roots, self.images, self.backgrounds) if path]
        return [path.parent if path.is_file() else path for path in paths]

    def anchored(self) -> Self:
        """With paths that hold from any working directory."""
        roots = [root if root == SHAPES else _anchored(root) for root in self.roots]
        beside_root = self.images is not None and not Path(self.images).expanduser().is_dir()
        places = {
            "root": roots[0] if isinstance(self.root, str) else roots,
            "images": self.images if beside_root else self.images and _anchored(self.images),
            "backgrounds": self.backgrounds and _anchored(self.backgrounds),
        }
        return self.model_copy(update=places)

    def catalogue(self) -> Catalogue:
        """Finds the format and the splits, and reads no labels yet."""
        roots = [shapes_folder() if root == SHAPES else Path(root).expanduser() for root in self.roots]
        readers = find_layouts(roots, self.format, self.images, self.classes, self.encoding)
        backgrounds = None if self.backgrounds is None else find_backgrounds(Path(self.backgrounds).expanduser())
        return Catalogue(readers, backgrounds, self.classes)

    def layout(self) -> Reader:
        """The reader of the first root."""
        return self.catalogue().readers[0]


class Splits(NamedTuple):
    train: LabelSet
    val: LabelSet

    @property
    def shared(self) -> int:
        """How many validation images are training images too, as the same file or a copy."""
        return int(np.isin(self.val.facts["pixel_digest"], self.train.facts["pixel_digest"]).sum())


def split_names(source: DataSource) -> list[str]:
    catalogue = source.catalogue()
    return list(map(catalogue.title, catalogue.parts))


def open_splits(
    source: DataSource, train: str | Sequence[str] | None = None, val: str | None = None, kept: KeptSplit | None = None
) -> Splits:
    """The training and validation sets. None chooses by convention, and holds images out if it has to.

    `kept` is a run's record, from `index.record`. With it the sets are that run's own, or an error says what changed.
    """
    catalogue = source.catalogue()
    training = catalogue.training(train, val)
    if not kept and source.unlabelled == "background" and all(isinstance(r, FilePerSplit) for r in catalogue.readers):
        say(
            f"data.unlabelled=background adds nothing: in {catalogue.readers[0].format} labels only the images that "
            "they list are used. Give others a folder of their own, and name it in data.backgrounds.",
            "yellow",
        )
    if kept:
        val, source = kept["val"], source.model_copy(update={"unlabelled": settled(source.unlabelled)})
    holds_out = val == HOLDOUT and not catalogue.has(HOLDOUT)
    validation = None if holds_out else catalogue.usual("val") if val is None else catalogue.named(val)
    pool, *scored = open_sets(source, catalogue, [training, validation] if validation else [training])
    if train is None and catalogue.left_over(training.parts + (validation.parts if validation else [])):
        say(f"Labels in no named split are left out. To use them, set data.train={pool.name}+{UNSPLIT}.", "yellow")
    if scored and catalogue.is_joined:
        pool = _without_copies(pool, scored[0])
    if kept:
        splits = Splits(*same_splits(pool, scored[0] if scored else None, kept))
    elif scored and (val or not np.isin(scored[0].paths, pool.paths).all()):
        splits = Splits(pool, scored[0])
    else:
        splits = _hold_out(pool)
        tests = [part.split.name for part in catalogue.parts if role(part.split.name) == "test"]
        offer = tests and val is None and tests[0] != pool.name
        hint = f" To use {tests[0]} instead, set data.val={tests[0]}." if offer else ""
        counts = f"{len(splits.val):,} of the {len(pool):,} images"
        say(f"Held out {counts} of {pool.name} for validation, the same in every run.{hint}")
    if shared := shared_images(*splits):
        say(f"{len(shared):,} of the {len(splits.val):,} validation images are training images too.", "yellow")
        if splits.train.name != splits.val.name:
            _announce(shared)
    return splits


def open_split(source: DataSource, name: str | None = None, train: str | Sequence[str] | None = None) -> LabelSet:
    """One split, by default the one for validation. "holdout" is what `open_splits` holds out of `train`."""
    catalogue = source.catalogue()
    if name == HOLDOUT and not catalogue.has(HOLDOUT):
        return _hold_out(open_sets(source, catalogue, [catalogue.training(train)])[0]).val
    # Some formats have no class list. Taking the training split's classes too gives the list that training had.
    trained_on = catalogue.training(train).parts if train and catalogue.sorts_classes else []
    return open_sets(source, catalogue, [catalogue.named(name) if name else catalogue.for_scoring()], trained_on)[0]


def open_training_split(source: DataSource, name: str | Sequence[str] | None = None) -> LabelSet:
    """One split, by default the one for training, with nothing held out."""
    catalogue = source.catalogue()
    return open_sets(source, catalogue, [catalogue.training(name)])[0]


def open_backgrounds(folder: Path) -> LabelSet:
    """Every image in the folder, as one that shows no object."""
    reader = find_backgrounds(folder)
    catalogue = Catalogue([reader], reader, None)
    return open_sets(DataSource(root=str(folder)), catalogue, [Choice(reader.format, catalogue.backgrounds)])[0]


def open_sets(
    source: DataSource, catalogue: Catalogue, choices: Sequence[Choice], classes_too: Sequence[Part] = ()
) -> list[LabelSet]:
    """The label set of each choice. Stops on errors, and announces warnings."""
    loaded = load(catalogue, choices, source.unlabelled, classes_too)
    refuse_errors(loaded, catalogue)
    for choice in choices:
        if len(choice.parts) > 1:
            say(f"{choice.name} is {' + '.join(map(catalogue.title, choice.parts))}.")
    return loaded.sets


def refuse_errors(loaded: Loaded, catalogue: Catalogue) -> None:
    if blocking := [problem for problem in loaded.problems if problem.blocking]:
        only_empty = len(catalogue.parts) == 1 and all(problem.kind == "no_boxes" for problem in blocking)
        error = NoLabels if only_empty else UserError
        raise error(f"The data in {catalogue.where} cannot be used as it is.\n{describe(blocking, examples=20)}")
    _announce(loaded.problems)


def settled(unlabelled: Unlabelled) -> Unlabelled:
    """What the setting came to for a run that has started: "auto" let it go on, so they were backgrounds."""
    return "background" if unlabelled == "auto" else unlabelled


def _anchored(path: str) -> str:
    return absolute(Path(path).expanduser())


def _announce(problems: list[Problem]) -> None:
    if problems:
        say(describe(problems, examples=2), "yellow")


def _without_copies(train: LabelSet, val: LabelSet) -> LabelSet:
    """Pre-labels of a whole folder hold its validation images again, which joining must not turn into training ones."""
    copies = np.isin(train.facts["pixel_digest"], val.facts["pixel_digest"]) & ~np.isin(train.paths, val.paths)
    if copies.any():
        say(f"{copies.sum():,} copies of validation images are left out of training.")
    return train.subset(~copies, train.name)


def _hold_out(labels: LabelSet) -> Splits:
    held = draw_holdout(labels)
    return Splits(labels.subset(~held, labels.name), labels.subset(held, HOLDOUT))
