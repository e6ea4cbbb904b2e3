"""Which images `eval` and `export` score a model on."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yolov3.cli.data_options import data_source
from yolov3.errors import UserError

if TYPE_CHECKING:
    from yolov3.data.source import DataSource


def scoring_data(args: argparse.Namespace, validation: dict[str, Any]) -> tuple["DataSource", str | None, Any]:
    """The data, the split to score and the training split. What the command leaves open is as in training."""
    from yolov3.components import untrusted
    from yolov3.data.formats.layout import BUILT_IN_FORMATS
    from yolov3.data.source import DataSource
    from yolov3.data.split_names import matching

    if not validation.get("source"):
        if args.data is None:
            raise UserError(f"{args.model} does not record a data set. Name one.")
        return data_source(args.data, args), args.split, None
    logged = DataSource(**validation["source"])
    given = data_source(args.data or logged.root, args)
    here, there = (Path(source.root).expanduser().resolve() for source in (given, logged))
    if here.name != there.name:  # another data set, rather than the same one moved
        has_split = matching(validation["val"], given.layout().splits)
        return given, args.split or (validation["val"] if has_split else None), None
    inherited = logged if here == there else logged.model_copy(update={"images": None})
    source = inherited.model_copy(update=given.model_dump(exclude_defaults=True))
    if source.format not in (*BUILT_IN_FORMATS, given.format) and not args.trust:  # only the model's file names it
        raise untrusted(args.model, [source.format])
    return source, args.split or validation["val"], validation["train"]
