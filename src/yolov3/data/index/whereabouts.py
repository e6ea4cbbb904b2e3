"""Where a run's data lies on this machine. Models get shared, so the user's cache holds this, and not the model."""

import json
import os
from typing import Any

import numpy as np

from yolov3.data.index import cache

VERSION = "1"


def remember(record: dict[str, Any], source: dict[str, Any], paths: np.ndarray) -> None:
    """`source` holds the fields of a DataSource, and `paths` those of the training and then the validation images."""
    cache.remember(cache.entry("run", record["id"]), VERSION, {"source": json.dumps(source), "paths": paths})


def source_fields(record: dict[str, Any]) -> dict[str, Any] | None:
    known = _recall(record)
    return json.loads(known["source"].item()) if known else None


def image_paths(record: dict[str, Any]) -> list[str]:
    known = _recall(record)
    return list(map(os.fsdecode, known["paths"].tolist())) if known else []


def _recall(record: dict[str, Any]) -> dict[str, np.ndarray] | None:
    return cache.recall(cache.entry("run", str(record.get("id"))), VERSION)
