"""A run's data.json, with the facts that version 0.1 did not record worked out again."""

from contextlib import suppress
from typing import Any

import numpy as np

from yolov3.console import console
from yolov3.errors import UserError
from yolov3.runs import RunData, RunFolder
from yolov3.spec import Postprocessing


def read_run_data(run: RunFolder, config: dict[str, Any]) -> RunData:
    data = run.read_data()
    if data.postprocessing is None:
        data = data.model_copy(update={"postprocessing": Postprocessing(**config.get("postprocess", {}))})
    return data if data.shared_images is not None else data.model_copy(update=_counted_again(data, config["data"]))


def _counted_again(data: RunData, settings: dict[str, Any]) -> dict[str, int]:
    """From the data set if it is still as the run saw it, and otherwise from what the splits' names prove."""
    from yolov3.data.formats.layout import BUILT_IN_FORMATS
    from yolov3.data.index.holdout import HOLDOUT
    from yolov3.data.source import DataSource, open_splits

    if (
        data.val_split != HOLDOUT and settings.get("format") in BUILT_IN_FORMATS
    ):  # a report imports no reader of a user's
        with suppress(UserError), console.capture():
            fields = {key: settings[key] for key in DataSource.model_fields if key in settings}
            source = DataSource.model_validate({"unlabelled": "background"} | fields)
            splits = open_splits(source, data.train_split, data.val_split)
            if (len(splits.train), len(splits.val)) == (data.train_images, len(data.val_paths)):
                return {
                    "shared_images": splits.shared,
                    "background_images": int((np.diff(splits.train.offsets) == 0).sum()),
                }
    return {"shared_images": len(data.val_paths)} if data.val_split in data.train_split.split("+") else {}
