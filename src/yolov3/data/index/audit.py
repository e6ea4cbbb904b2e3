"""Everything that `yolov3 check` learns of a data set."""

import os
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from yolov3.data.formats.tree import parent
from yolov3.data.index.catalogue import Choice
from yolov3.data.index.loading import joined_once_each, load, shared_images
from yolov3.data.labels import LabelSet
from yolov3.data.problems import KINDS, Problem
from yolov3.data.source import DataSource
from yolov3.data.split_names import role

_UNLABELLED = ("no_boxes", "many_unlabelled")


class Audit(NamedTuple):
    roots: list[str]
    format: str
    splits: dict[str, LabelSet]
    whole: LabelSet  # each image once, though lists such as train and trainval overlap
    readable: np.ndarray  # [images of `whole`] bool
    problems: list[Problem]  # errors first

    def to_json(self) -> dict[str, Any]:
        problems = [
            {
                "severity": "error" if problem.blocking else "warning",
                **problem._asdict(),
                "cause": KINDS[problem.kind].title,
                "fix": KINDS[problem.kind].fix,
            }
            for problem in self.problems
        ]
        return {
            "root": self.roots[0] if len(self.roots) == 1 else self.roots,
            "format": self.format,
            "classes": list(self.whole.class_names),
            **counts(self.whole),
            "splits": {name: counts(labels) for name, labels in self.splits.items()},
            "problems": problems,
        }


def counts(labels: LabelSet) -> dict[str, Any]:
    per_class = np.bincount(labels.objects.labels, minlength=len(labels.class_names))
    return {
        "images": len(labels),
        "empty_images": int((np.diff(labels.offsets) == 0).sum()),
        "boxes": len(labels.objects.labels),
        "difficult": int(labels.objects.difficult.sum()),
        "crowd": int(labels.objects.crowd.sum()),
        "boxes_per_class": dict(zip(labels.class_names, per_class.tolist(), strict=True)),
    }


def audit(source: DataSource) -> Audit:
    """Reads every split. Faults in the labels and images are collected, not raised."""
    catalogue = source.catalogue()
    parts = {catalogue.title(part): part for part in catalogue.parts + catalogue.backgrounds}
    loaded = load(catalogue, [Choice(name, [part]) for name, part in parts.items()], source.unlabelled)
    sets = dict(zip(parts, loaded.sets, strict=True))
    roles = {name: role(part.split.name) for name, part in parts.items()}
    # A test split without labels, as challenges publish it, stops no training.
    tests = {part.split.sources[0] for name, part in parts.items() if roles[name] == "test" and len(parts) > 1}
    problems = [
        problem._replace(kind="no_test_boxes") if problem.kind in _UNLABELLED and problem.file in tests else problem
        for problem in loaded.problems
    ]
    problems += [problem for reader in catalogue.readers for problem in reader.absent.values()]
    for first, second in combinations(sorted(parts, key=lambda name: roles[name] != "train"), 2):
        pair, readers = {roles[first], roles[second]}, {parts[first].reader, parts[second].reader}
        if len(readers & set(catalogue.readers)) == 2 and "test" not in pair:
            continue  # joining takes such a picture once, and keeps validation images out of training
        # Train, val and test must differ. Other lists, such as trainval, may hold the same files on purpose.
        must_differ = len(pair) == 2 and (pair <= {"train", "val", "test"} or pair == {"trainval", "test"})
        problems += shared_images(sets[first], sets[second], copies_only=not must_differ)

    whole, repeats = joined_once_each(dict(zip(parts.values(), loaded.sets, strict=True)), "total")
    problems += repeats
    if source.unlabelled != "skip":
        used = set(map(os.fsdecode, loaded.listed.tolist()))
        folders = set(map(parent, used))  # other folders may hold masks, or earlier results
        beside = (path for reader in catalogue.readers for path in reader.images.paths if parent(path) in folders)
        problems += [Problem("unused_image", path, 0, "") for path in beside if path not in used]
    ordered = sorted(dict.fromkeys(problems), key=lambda problem: (not problem.blocking, *problem[:3]))
    roots = [reader.tree.root for reader in catalogue.readers]
    formats = "+".join(dict.fromkeys(reader.format for reader in catalogue.readers))
    return Audit(roots, formats, sets, whole, whole.facts["pixel_digest"] != 0, ordered)
