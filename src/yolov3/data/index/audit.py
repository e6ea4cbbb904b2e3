"""Everything that `yolov3 check` learns of a data set."""

import os
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from yolov3.data.index.loading import load
from yolov3.data.labels import LabelSet, joined
from yolov3.data.problems import KINDS, Problem
from yolov3.data.source import DataSource
from yolov3.data.split_names import full_name, role


class Audit(NamedTuple):
    root: str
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
            "root": self.root,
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
    reader = source.layout()
    by_name = {full_name(split, reader.splits): split for split in reader.splits}
    loaded = load(reader, {name: [split] for name, split in by_name.items()})
    problems = list(loaded.problems)
    for first, second in combinations(sorted(by_name, key=lambda name: role(by_name[name].name) != "train"), 2):
        roles = {role(by_name[name].name) for name in (first, second)}
        # Train, val and test must differ. Other lists, such as trainval, may hold the same files on purpose.
        must_differ = len(roles) == 2 and (roles <= {"train", "val", "test"} or roles == {"trainval", "test"})
        problems += loaded.shared_images(loaded.sets[first], loaded.sets[second], copies_only=not must_differ)

    whole = joined(list(loaded.sets.values()), "total")
    used = set(map(os.fsdecode, whole.paths.tolist()))
    folders = {path.rpartition("/")[0] for path in used}  # other folders may hold masks, or earlier results
    unused = [path for path in reader.images.paths if path not in used and path.rpartition("/")[0] in folders]
    problems += [Problem("unused_image", path, 0, "") for path in unused]
    ordered = sorted(dict.fromkeys(problems), key=lambda problem: (not problem.blocking, *problem[:3]))
    return Audit(reader.tree.root, reader.format, loaded.sets, whole, loaded.digests(whole) != 0, ordered)
