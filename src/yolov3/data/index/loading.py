"""From some splits of one or more layouts to label sets, with everything that is wrong with them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from yolov3.data.formats.layout import read_splits
from yolov3.data.formats.raw import RawSplit
from yolov3.data.formats.reader import Reader
from yolov3.data.index import clean
from yolov3.data.index.catalogue import Catalogue, Choice, Part
from yolov3.data.index.classes import Classes, settle_classes
from yolov3.data.index.image_check import check_images
from yolov3.data.labels import LabelSet, joined
from yolov3.data.problems import Problem

Unlabelled = Literal["auto", "background", "skip"]  # what an image with no label file is
MANY_UNLABELLED, MANY_UNLABELLED_SHARE = 4, 0.2  # from here on they may as well be waiting for their labels


class Loaded(NamedTuple):
    sets: list[LabelSet]
    problems: list[Problem]
    listed: np.ndarray  # the paths of the splits' images, with those that were skipped or left to another data set


class _Reading(NamedTuple):
    labels: LabelSet
    has_no_file: np.ndarray  # [images] bool: the images with no label file
    problems: list[Problem]


def load(
    catalogue: Catalogue,
    choices: Sequence[Choice],
    unlabelled: Unlabelled,
    classes_too: Sequence[Part] = (),
) -> Loaded:
    """One label set for each choice, all with one class list and one white level. Faults are returned, not raised."""
    parts = list(dict.fromkeys(part for choice in choices for part in choice.parts))
    raws = _read(list(dict.fromkeys([*parts, *classes_too])))
    classes = settle_classes(list(raws.values()), catalogue.classes, catalogue.sorts_classes, catalogue.usual_classes)
    readers = [*catalogue.readers, *(part.reader for part in catalogue.backgrounds)]
    problems = [problem for reader in readers for problem in reader.problems] + classes.problems
    readings = {}
    for part in parts:
        numbered_by = [] if catalogue.is_joined else [raws[part], *raws.values()]
        readings[part] = _held_against_images(part, raws[part], classes, classes.category_ids(numbered_by))
    white_level = max(int(reading.labels.facts["white_level"].max(initial=0)) for reading in readings.values())
    usable = {}
    for part, reading in readings.items():
        others = [other for other_part, other in readings.items() if other_part.reader is not part.reader]
        labels, found = _without_unlabelled(reading, others, unlabelled, part)
        usable[part] = replace(labels, white_level=white_level or None)
        problems += reading.problems + found
    sets = []
    for name, wanted in choices:
        labels, found = joined_once_each({part: usable[part] for part in wanted}, name)
        sets.append(labels)
        problems += found
        explained = wanted == catalogue.backgrounds or any(p.blocking for part in wanted for p in raws[part].problems)
        if not len(labels.objects.xyxy) and not explained:
            detail = f"{name} has {len(labels):,} images and no box"
            problems.append(Problem("no_boxes", wanted[0].split.sources[0], 0, detail))
    needed = {problem.file for problem in problems if problem.kind == "unread_format"}
    problems = [problem for problem in problems if problem.kind != "unread_image" or problem.file not in needed]
    listed = np.concatenate([reading.labels.paths for reading in readings.values()])
    return Loaded(sets, list(dict.fromkeys(problems)), listed)  # lists that overlap report a fault once


def shared_images(first: LabelSet, second: LabelSet, copies_only: bool = False) -> list[Problem]:
    """The images of `second` that are in `first` too, as the same file or as a copy of it."""
    twins = dict(zip(first.facts["pixel_digest"].tolist(), first.paths.tolist(), strict=True))
    same = set(first.paths.tolist())
    problems = []
    for path, digest in zip(second.paths.tolist(), second.facts["pixel_digest"].tolist(), strict=True):
        if digest and digest in twins and not (copies_only and path in same):
            twin = "is also" if path in same else f"equals {os.fsdecode(twins[digest])}"
            problems.append(Problem("shared_image", os.fsdecode(path), 0, f"in {second.name}, {twin} in {first.name}"))
    return problems


def _read(parts: Sequence[Part]) -> dict[Part, RawSplit]:
    raws: dict[Part, RawSplit] = {}
    for reader in dict.fromkeys(part.reader for part in parts):
        of_reader = [part for part in parts if part.reader is reader]
        raws.update(zip(of_reader, read_splits(reader, [part.split for part in of_reader]), strict=True))
    return {part: raws[part] for part in parts}


def _held_against_images(part: Part, raw: RawSplit, classes: Classes, category_ids: tuple[int | str, ...]) -> _Reading:
    reader = part.reader
    facts, image_problems = check_images(raw.paths, reader.tree.root)
    sizes, orient, frame_problems = clean.labelled_frames(raw, facts)
    objects, offsets, box_problems = clean.usable_objects(raw, classes.labels(raw), sizes, reader.in_fractions)
    labels = LabelSet(
        part.split.name, classes.names, category_ids, raw.paths, raw.image_ids, sizes, orient, offsets, objects, facts
    )
    problems = [problem for problem in raw.problems if problem.kind != "no_label_file"]
    problems += clean.repeated_images(raw) + image_problems + frame_problems + box_problems
    fileless = [os.fsencode(problem.file) for problem in raw.problems if problem.kind == "no_label_file"]
    return _Reading(labels, np.isin(raw.paths, np.array(fileless, bytes)), _briefly(problems, reader))


def _briefly(problems: list[Problem], reader: Reader) -> list[Problem]:
    """Where no image was found at all, one message says more than one for each label."""
    others = [problem for problem in problems if problem.kind != "missing_image"]
    if reader.images.paths or len(others) == len(problems):
        return problems
    return [*others, Problem("missing_image", reader.tree.root, 0, "no image at all was found for these labels")]


def _without_unlabelled(
    reading: _Reading, others: Sequence[_Reading], unlabelled: Unlabelled, part: Part
) -> tuple[LabelSet, list[Problem]]:
    """Applies data.unlabelled. An image that another data set speaks for is left to that one."""
    labels, fileless = reading.labels, reading.has_no_file
    if not fileless.any():
        return labels, []
    spoken_for = [other.labels.facts["pixel_digest"][~other.has_no_file] for other in others]
    elsewhere = fileless & np.isin(labels.facts["pixel_digest"], np.concatenate([np.empty(0, np.int64), *spoken_for]))
    paths = list(map(os.fsdecode, labels.paths[fileless & ~elsewhere].tolist()))
    count = f"{len(paths):,} of the {len(labels):,} images of {labels.name}"
    problems = []
    if unlabelled == "skip" and paths:
        problems = [Problem("skipped_images", part.split.sources[0], 0, count)]
    elif unlabelled == "auto" and len(paths) >= MANY_UNLABELLED and len(paths) > MANY_UNLABELLED_SHARE * len(labels):
        problems = [Problem("many_unlabelled", part.split.sources[0], 0, f"{count}, such as {paths[0]}")]
    elif unlabelled == "auto":
        problems = [Problem("no_label_file", path, 0, "") for path in paths]
    return labels.subset(~(fileless if unlabelled == "skip" else elsewhere), labels.name), problems


def joined_once_each(sets: Mapping[Part, LabelSet], name: str) -> tuple[LabelSet, list[Problem]]:
    """A picture that an earlier data set has too is taken from that one, whatever its name."""
    kept: dict[Part, LabelSet] = {}
    problems = []
    for part, labels in sets.items():
        earlier = [other.facts["pixel_digest"] for at, other in kept.items() if at.reader is not part.reader]
        digests = labels.facts["pixel_digest"]
        repeated = np.isin(digests, np.concatenate(earlier)) & (digests != 0) if earlier else np.zeros(0, bool)
        if repeated.any():
            detail = f"{repeated.sum():,} images, such as {labels.path(int(repeated.argmax()))}"
            problems.append(Problem("joined_twice", part.reader.tree.root, 0, detail))
        kept[part] = labels.subset(~repeated, labels.name) if repeated.any() else labels
    return joined(list(kept.values()), name), problems
