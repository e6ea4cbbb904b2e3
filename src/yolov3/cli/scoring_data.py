"""Which data `eval` and `export` score a model on. What the command leaves open is as it was in training."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yolov3.cli.data_options import data_source, given_options
from yolov3.errors import UserError

if TYPE_CHECKING:
    from yolov3.data.scoring import ScoringData
    from yolov3.data.source import DataSource
    from yolov3.runs import RunFolder


def scoring_data(args: argparse.Namespace, record: dict[str, Any]) -> ScoringData:
    """`record` is the model's note of how it was validated."""
    from yolov3.components import untrusted
    from yolov3.data.formats.layout import BUILT_IN_FORMATS
    from yolov3.data.index.record import of_released_run
    from yolov3.data.scoring import ScoringData
    from yolov3.data.source import DataSource

    if not record.get("source"):
        if args.data is None:
            raise UserError(f"{args.model} does not record a data set. Name one.")
        return ScoringData(data_source(args.data, args), args.split, {})
    if run := _run_folder(args.model):
        record = of_released_run(run.path, record)
    logged = _logged_source(record, run)
    if args.data is None and logged is None:
        raise UserError(f"{args.model} was trained on data that this machine does not know. Name it: DATA.")
    given = logged if args.data is None and logged else data_source(args.data, args)
    same_place = logged is not None and _resolved(given) == _resolved(logged)
    fields = (logged.model_dump() if logged else record["source"]) | ({} if same_place else {"images": None})
    if not same_place and not Path(fields.get("backgrounds") or "").is_dir():
        fields["backgrounds"] = None
    as_trained = DataSource(**fields | {"root": given.root} | given_options(args))
    # A record without prints of its images knows its data, when moved, only by the folder's name.
    same_name = logged is not None and [r.name for r in _resolved(given)] == [r.name for r in _resolved(logged)]
    is_runs_data = same_place or (same_name and "images" not in record)
    if as_trained.format not in (*BUILT_IN_FORMATS, args.data_format) and not args.trust:  # only the model names it
        if same_name:
            raise untrusted(args.model, [as_trained.format])
        return ScoringData(given, args.split, record)
    return ScoringData(given, args.split, record, as_trained, is_runs_data)


def _run_folder(model: Path) -> RunFolder | None:
    from yolov3.runs import RunFolder

    run = RunFolder(model if model.is_dir() else model.absolute().parent.parent)
    is_its_own = model.is_dir() or model.absolute() in (run.best, run.last)
    return run if is_its_own and run.config.is_file() else None


def _logged_source(record: dict[str, Any], run: RunFolder | None) -> DataSource | None:
    """The run's data, with its paths: from the record, the run's configuration or the user's cache."""
    from yolov3.data.index.whereabouts import source_fields
    from yolov3.data.source import PLACES, DataSource

    configured = run.read_config().get("data", {}) if run else {}
    known = [record["source"], configured, source_fields(record) or {}]
    sources = [
        DataSource(**record["source"] | {key: places[key] for key in PLACES if key in places})
        for places in known
        if places.get("root")
    ]
    still_there = [source for source in sources if all(root.exists() for root in _resolved(source))]
    return next(iter(still_there or sources), None)


def _resolved(source: DataSource) -> list[Path]:
    return [Path(root).expanduser().resolve() for root in source.roots]
