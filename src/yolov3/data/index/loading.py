"""From a layout and some of its splits to label sets, with everything that is wrong with them."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from yolov3.data.formats.layout import read_splits
from yolov3.data.formats.reader import Reader
from yolov3.data.index import clean
from yolov3.data.index.classes import settle_classes
from yolov3.data.index.image_check import check_images
from yolov3.data.labels import LabelSet, joined
from yolov3.data.problems import Problem
from yolov3.data.split_names import Split


class Loaded(NamedTuple):
    sets: dict[str, LabelSet]
    digest_of: dict[bytes, int]  # by path; equal for identical files, and 0 for an image that cannot be read
    problems: list[Problem]

    def digests(self, labels: LabelSet) -> np.ndarray:
        return np.array([self.digest_of[path] for path in labels.paths.tolist()], np.int64)

    def shared_images(self, first: LabelSet, second: LabelSet, copies_only: bool = False) -> list[Problem]:
        """The images of `second` that are in `first` too, as the same file or as a copy of it."""
        twins = dict(zip(self.digests(first).tolist(), first.paths.tolist(), strict=True))
        same = set(first.paths.tolist())
        problems = []
        for path in second.paths.tolist():
            if (digest := self.digest_of[path]) and digest in twins and not (copies_only and path in same):
                twin = "is also" if path in same else f"equals {os.fsdecode(twins[digest])}"
                problems.append(
                    Problem("shared_image", os.fsdecode(path), 0, f"in {second.name}, {twin} in {first.name}")
                )
        return problems


def load(reader: Reader, requests: Mapping[str, Sequence[Split]], classes_too: Sequence[Split] = ()) -> Loaded:
    """One label set for each request, all with one class list. Faults are returned, not raised."""
    splits = list(dict.fromkeys(split for parts in requests.values() for split in parts))
    raws = read_splits(reader, [*splits, *(split for split in classes_too if split not in splits)])
    classes = settle_classes(raws, reader.given_classes, alphabetical=reader.format == "voc")
    problems, parts = reader.problems + classes.problems, {}
    digest_of: dict[bytes, int] = {}
    for split, raw in zip(splits, raws, strict=False):
        facts, image_problems = check_images(raw.paths, reader.tree.root)
        sizes, orient, frame_problems = clean.labelled_frames(raw, facts)
        objects, offsets, box_problems = clean.usable_objects(raw, classes.labels(raw), sizes, reader.in_fractions)
        ids = classes.category_ids([raw, *raws])
        parts[split] = LabelSet(
            split.name, classes.names, ids, raw.paths, raw.image_ids, sizes, orient, offsets, objects
        )
        digest_of.update(zip(raw.paths.tolist(), facts.digest.tolist(), strict=True))
        found = raw.problems + clean.repeated_images(raw) + image_problems + frame_problems + box_problems
        if not len(objects.xyxy) and not any(problem.blocking for problem in raw.problems):
            found.append(Problem("no_boxes", split.sources[0], 0, f"{split.name} has {len(sizes):,} images and no box"))
        problems += found
    if not reader.images.paths:  # one message says more than one for each label
        problems = [problem for problem in problems if problem.kind != "missing_image"]
        problems.append(Problem("missing_image", reader.tree.root, 0, "no image at all was found for these labels"))
    sets = {name: joined([parts[split] for split in wanted], name) for name, wanted in requests.items()}
    return Loaded(sets, digest_of, list(dict.fromkeys(problems)))  # lists that overlap report a fault once
