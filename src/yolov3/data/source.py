"""Opening a data set: where it is, which splits to use, and stopping on what would spoil a run."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from pydantic import field_validator

from yolov3.console import say
from yolov3.data.formats.layout import find_layout
from yolov3.data.formats.reader import Reader
from yolov3.data.index.loading import Loaded, load
from yolov3.data.labels import LabelSet
from yolov3.data.problems import Problem, describe
from yolov3.data.shapes import shapes_folder
from yolov3.data.split_names import Split, by_convention, full_name, matching, resolve, role
from yolov3.errors import UserError
from yolov3.settings import DataSettings
from yolov3.spec import Record

SHAPES = "@shapes"
HOLDOUT = "holdout"
HOLDOUT_SHARE, HOLDOUT_MOST = 0.2, 5000


class DataSource(Record):
    root: str  # a folder, a data.yaml, obj.data or COCO JSON file, or "@shapes"
    format: str = "auto"  # or voc, coco, yolo, or the dotted name of a `Reader`, which `layout` imports
    images: str | None = None  # the image folder, where the labels do not lead to it
    classes: list[str] | None = None  # the classes to keep, in order; for YOLO ids without names, the names

    @field_validator("classes")
    @classmethod
    def _distinct(cls, classes: list[str] | None) -> list[str] | None:
        if classes is not None and (not classes or not all(classes) or len(set(classes)) < len(classes)):
            raise UserError(
                f"data.classes (--classes) must list each class once, by a name that is not empty: {classes}"
            )
        return classes

    @classmethod
    def of(cls, settings: DataSettings) -> Self:
        return cls(**settings.model_dump(include=set(cls.model_fields)))

    def layout(self) -> Reader:
        root = shapes_folder() if self.root == SHAPES else Path(self.root).expanduser()
        return find_layout(root, self.format, self.images, self.classes)


class Splits(NamedTuple):
    train: LabelSet
    val: LabelSet


def split_names(source: DataSource) -> list[str]:
    splits = source.layout().splits
    return [full_name(split, splits) for split in splits]


def open_splits(source: DataSource, train: str | Sequence[str] | None = None, val: str | None = None) -> Splits:
    """The training and validation sets. None chooses by convention, and holds images out if it has to."""
    reader = source.layout()
    train_name = _training_name(reader.splits, train, val)
    val_name = by_convention(reader.splits, "val") if val is None else val
    if val_name == HOLDOUT and not matching(HOLDOUT, reader.splits):
        val_name = None
    loaded = _load(reader, [train_name, val_name] if val_name else [train_name])
    training = loaded.sets[train_name]
    if val_name and (val or not np.isin(loaded.sets[val_name].paths, training.paths).all()):
        splits = Splits(training, loaded.sets[val_name])
    else:
        splits = _hold_out(training, loaded)
        tests = [split.name for split in reader.splits if role(split.name) == "test" and split.name != train_name]
        hint = f" To use {tests[0]} instead, set data.val={tests[0]}." if tests and val is None else ""
        counts = f"{len(splits.val):,} of the {len(training):,} images"
        say(f"Held out {counts} of {train_name} for validation, the same in every run.{hint}")
    if shared := loaded.shared_images(*splits):
        say(f"{len(shared):,} of the {len(splits.val):,} validation images are training images too.", "yellow")
        if splits.train.name != splits.val.name:
            _announce(shared)
    return splits


def open_split(source: DataSource, name: str | None = None, train: str | Sequence[str] | None = None) -> LabelSet:
    """One split, by default the one for validation. "holdout" is what `open_splits` holds out of `train`."""
    reader = source.layout()
    if name == HOLDOUT and not matching(HOLDOUT, reader.splits):
        train_name = _training_name(reader.splits, train, None)
        loaded = _load(reader, [train_name])
        return _hold_out(loaded.sets[train_name], loaded).val
    name = name or by_convention(reader.splits, "val", "test") or _only(reader.splits, reader.splits, "--split")
    # VOC files have no class list. Taking the training split's classes too gives the list that training had.
    trained_on = _training_name(reader.splits, train, None).split("+") if train and reader.format == "voc" else []
    return _load(reader, [name], [split for part in trained_on for split in matching(part, reader.splits)]).sets[name]


def open_training_split(source: DataSource, name: str | Sequence[str] | None = None) -> LabelSet:
    """One split, by default the one for training, with nothing held out."""
    reader = source.layout()
    name = _training_name(reader.splits, name, None)
    return _load(reader, [name]).sets[name]


def _training_name(splits: Sequence[Split], train: str | Sequence[str] | None, val: str | None) -> str:
    if train is not None:
        return train if isinstance(train, str) else "+".join(train)
    taken = matching(val, splits) if val else []
    others = [split for split in splits if not role(split.name) and split not in taken]
    return by_convention(splits, "train", "trainval") or _only(others or splits, splits, "data.train (--split)")


def _only(candidates: Sequence[Split], splits: Sequence[Split], setting: str) -> str:
    if len({split.name for split in candidates}) > 1:
        names = ", ".join(full_name(split, splits) for split in splits)
        raise UserError(f"It is not clear which split to use: the data has {names}. Choose with {setting}.")
    return candidates[0].name


def _load(reader: Reader, names: Sequence[str], classes_too: Sequence[Split] = ()) -> Loaded:
    requests = {name: resolve(name, reader.splits) for name in names}
    loaded = load(reader, requests, classes_too)
    if blocking := [problem for problem in loaded.problems if problem.blocking]:
        raise UserError(f"The data in {reader.tree.root} cannot be used as it is.\n{describe(blocking, examples=20)}")
    _announce(loaded.problems)
    for name, parts in requests.items():
        if len(parts) > 1:
            say(f"{name} is {' + '.join(full_name(part, reader.splits) for part in parts)}.")
    return loaded


def _announce(problems: list[Problem]) -> None:
    if problems:
        say(describe(problems, examples=2), "yellow")


def _hold_out(labels: LabelSet, loaded: Loaded) -> Splits:
    """A fifth of the images with boxes and a fifth of the rest.

    A hash of each file is the seeded draw. So it depends on neither the run's seed nor the files' names and order,
    copies of one image fall together, and new images displace few of the old.
    """
    order = np.argsort(loaded.digests(labels), kind="stable")
    has_boxes = np.diff(labels.offsets)[order] > 0
    if has_boxes.sum() < 2:
        raise UserError(f"{labels.name} has one labelled image, so none can be held out. Add more, or set data.val.")
    share, held = min(HOLDOUT_SHARE, HOLDOUT_MOST / len(labels)), np.zeros(len(labels), bool)
    for group, least in ((order[has_boxes], 1), (order[~has_boxes], 0)):
        held[group[: max(least, round(share * len(group)))]] = True
    return Splits(labels.subset(~held, labels.name), labels.subset(held, HOLDOUT))
