"""Finding a run's own training and validation images in the data as it is now."""

import os
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from yolov3.class_names import listing
from yolov3.console import say
from yolov3.data.index import prints, whereabouts
from yolov3.data.index.holdout import HOLDOUT, draw_by_file_digest
from yolov3.data.labels import LabelSet, joined
from yolov3.errors import UserError

Record = dict[str, Any]  # what `record.describe_validation` gives, or an older checkpoint's note, without "images"


class Found(NamedTuple):
    """For each of the run's images, its position in the data, or -1."""

    train: np.ndarray
    val: np.ndarray
    relabelled: np.ndarray  # the positions of those whose labels are not what they were


def find_in(pool: LabelSet, record: Record) -> Found:
    """The run's images among those that it divided into training and holdout."""
    if "images" not in record:
        val = _listed(pool, record["val_paths"]) if "val_paths" in record else np.flatnonzero(draw_by_file_digest(pool))
        return Found(np.setdiff1d(np.arange(len(pool)), val), val, np.empty(0, int))
    train, val = (prints.from_text(record["images"][side]) for side in ("train", "val"))
    places, relabelled = _located(np.concatenate([train, val]), pool)
    return Found(places[: len(train)], places[len(train) :], relabelled)


def holds_validation(labels: LabelSet, record: Record, held_out: bool) -> bool:
    """Whether these are, for the most part, the run's validation images or the set that it held them out of."""
    if "images" in record:
        places = prints.locate(prints.from_text(record["images"]["val"]), prints.prints_of(labels), expected=False)
        return bool((places >= 0).mean() > 0.5)
    if "val_paths" not in record:
        return False
    count = len(record["val_paths"]) + held_out * record["train_images"]
    return len(labels) == count and bool((_listed(labels, record["val_paths"]) >= 0).all())


def validation_in(labels: LabelSet, record: Record, held_out: bool) -> tuple[np.ndarray, str]:
    """The positions of the run's validation images, and what has become of them, if anything."""
    if held_out:
        _, places, relabelled = find_in(labels, record)
        relabelled = np.intersect1d(relabelled, places)
    elif "images" in record:
        places, relabelled = _located(prints.from_text(record["images"]["val"]), labels)
    else:
        places, relabelled = np.arange(len(labels)), np.empty(0, int)
    there = places[places >= 0]
    counts = {"gone": len(places) - len(there), "labelled differently": len(relabelled)}
    counts["new"] = 0 if held_out else len(labels) - len(there)
    changes = " and ".join(f"{count:,} are {what}" for what, count in counts.items() if count)
    return there if held_out else np.arange(len(labels)), changes


def trained_on(labels: LabelSet, record: Record) -> int:
    """How many of these images the run trained on."""
    present, train = prints.prints_of(labels), prints.from_text(record["images"]["train"])
    # With the validation images there to be found, none of them is taken for a training image that resembles it.
    places = prints.locate(present, np.concatenate([train, prints.from_text(record["images"]["val"])]), expected=False)
    return int((((places >= 0) & (places < len(train))) | np.isin(present["pixels"], train["pixels"])).sum())


def same_splits(train: LabelSet, val: LabelSet | None, record: Record) -> tuple[LabelSet, LabelSet]:
    """Exactly the run's images, in its order, with the labels that they had. `val` is None for a holdout."""
    if val is not None and "images" in record:
        both = {"train": train, "val": val}
        located = [_located(prints.from_text(record["images"][side]), labels) for side, labels in both.items()]
        found = Found(located[0][0], located[1][0], np.empty(0, int))
        relabelled = [labels.path(i) for labels, (_, at) in zip(both.values(), located, strict=True) for i in at]
    elif val is not None:
        listed = _listed(val, record["val_paths"]) if "val_paths" in record else np.arange(len(val))
        found, relabelled = Found(np.arange(len(train)), listed, np.empty(0, int)), []
    else:
        found = find_in(train, record)
        relabelled = [train.path(index) for index in found.relabelled]

    changes = _missing(found, record)
    if tuple(record.get("classes", train.class_names)) != train.class_names:
        changes.append(f"The classes were {listing(record['classes'])}, and are now {listing(train.class_names)}.")
    elif relabelled:
        changes.append(f"The classes or boxes of {len(relabelled):,} images have changed, such as {relabelled[0]}.")
    if not changes:
        pool = train if val is None else val
        splits = train.take(found.train, train.name), pool.take(found.val, HOLDOUT if val is None else val.name)
        changes = [] if "images" in record else _changed_counts(*splits, record)
    if changes:
        raise UserError(f"The data is not what the run was trained on, so it cannot go on. {' '.join(changes)}")
    if new := len(train if val is None else joined([train, val], "")) - len(joined(splits, "")):
        say(f"{new:,} images were added since the run began. It goes on without them.", "yellow")
    return splits


def _located(wanted: np.ndarray, labels: LabelSet) -> tuple[np.ndarray, np.ndarray]:
    """The position of each wanted image, and the positions of those whose labels have changed."""
    present = prints.prints_of(labels)
    places = prints.locate(wanted, present)
    there = places[places >= 0]
    return places, there[present["labels"][there] != wanted["labels"][places >= 0]]


def _listed(labels: LabelSet, paths: list[str]) -> np.ndarray:
    """The position of each path. The data may have moved, so the part below their common folder is compared."""
    present = [os.fsdecode(path).split("/")[::-1] for path in labels.paths.tolist()]
    wanted = [path.replace(os.sep, "/").split("/")[::-1] for path in paths]
    found = np.full(len(wanted), -1)
    for depth in range(max(map(len, wanted)), 0, -1):
        tails = ["/".join(parts[:depth]) for parts in present]
        counts, places = Counter(tails), {tail: place for place, tail in enumerate(tails)}
        for index in np.flatnonzero(found < 0):
            if counts[tail := "/".join(wanted[index][:depth])] == 1:
                found[index] = places[tail]
        if (found >= 0).any():  # shorter ends would only find the namesakes of images that are gone
            break
    return found


def _missing(found: Found, record: Record) -> list[str]:
    gone = np.flatnonzero(np.concatenate([found.train, found.val]) < 0)
    if not len(gone):
        return []
    paths = whereabouts.image_paths(record) if "images" in record else [""] * len(found.train) + record["val_paths"]
    example = f", such as {paths[gone[0]]}" if paths else ""
    return [f"{len(gone):,} of its images were removed or replaced{example}."]


def _changed_counts(train: LabelSet, val: LabelSet, record: Record) -> list[str]:
    """What can be told of a run that kept counts, and not a print of each image."""
    if record.get("train_images", len(train)) != len(train):
        return [f"It had {record['train_images']:,} training images, and there are now {len(train):,}."]
    boxes = np.bincount(train.objects.labels[~train.objects.crowd], minlength=len(train.class_names))
    now = dict(zip(train.class_names, boxes.tolist(), strict=True))
    for name, count in record.get("train_boxes", {}).items():
        if now.get(name, 0) != count:
            return [
                f"The labels have changed: {name!r} had {count:,} training boxes, and now has {now.get(name, 0):,}."
            ]
    for index, names in record.get("val_classes", {}).items():
        if [val.class_names[label] for label in val.truth(index).labels] != names:
            return [f"The labels have changed, such as those of {val.path(index)}."]
    return []
