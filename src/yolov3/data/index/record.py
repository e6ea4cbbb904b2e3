"""What a model keeps of its data, so that resuming and `eval` find the run's own split again.

A record is plain data, and holds no path:

    source    the fields of the DataSource, without those that are places on a disk
    train     the training splits as they were configured
    val       the name of the validation split
    splits    the names of all the data set's splits
    classes   the class names
    images    a print of each training and each validation image
    id        a digest of those, under which the user's cache knows where the data lies
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from yolov3.data.index import cache, prints, whereabouts
from yolov3.data.index.kept import Record
from yolov3.data.source import PLACES, SHAPES, DataSource, Splits, split_names


def describe_validation(source: DataSource, train: str | Sequence[str] | None, splits: Splits) -> Record:
    """The record of a run on these splits. Given to `open_splits` as `kept`, it leads to the same ones."""
    images = {side: prints.as_text(prints.prints_of(labels)) for side, labels in splits._asdict().items()}
    record = {
        "source": _without_places(source.model_dump()),
        "train": train if train is None or isinstance(train, str) else list(train),
        "val": splits.val.name,
        "splits": split_names(source),
        "classes": list(splits.train.class_names),
        "images": images,
        "id": cache.fingerprint(images.values()),
    }
    whereabouts.remember(record, source.anchored().model_dump(), np.concatenate([labels.paths for labels in splits]))
    return record


def of_released_run(folder_path: Path, old_validation: Record) -> Record:
    """A record without prints, completed from what its run folder tells of the split. Others are returned as is."""
    if "images" in old_validation or not (folder_path / "data.json").is_file():
        return old_validation
    data = json.loads((folder_path / "data.json").read_bytes())
    told = {key: data[key] for key in ("val_paths", "train_images", "train_boxes")}
    return old_validation | told | {"val_classes": _scored_classes(folder_path / "evaluation.npz")}


def shareable(record: Record) -> Record:
    """For an export. Older checkpoints name their data by its path, which moves to the user's cache."""
    if "id" in record or not record.get("source"):
        return record
    shared: Record = {key: record[key] for key in ("train", "val", "precision") if key in record}
    shared |= {"source": _without_places(record["source"]), "id": cache.fingerprint([repr(record["source"])])}
    whereabouts.remember(shared, record["source"], np.empty(0, bytes))
    return shared


def _without_places(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in PLACES or value == SHAPES}


def _scored_classes(evaluation: Path) -> dict[int, list[str]]:
    """The classes on each validation image, as a run's last evaluation has them."""
    if not evaluation.is_file():
        return {}
    with np.load(evaluation) as arrays:
        names = np.split(arrays["class_names"][arrays["truth_labels"]], arrays["truth_counts"].cumsum()[:-1])
        return {int(index): classes.tolist() for index, classes in zip(arrays["indices"], names, strict=True)}
