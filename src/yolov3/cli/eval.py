"""`yolov3 eval`: score a model on a data set."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from yolov3.cli.data_options import DATA_HELP, add_data_options
from yolov3.cli.model_options import add_model_options, open_model
from yolov3.cli.scoring_data import scoring_data

if TYPE_CHECKING:
    from yolov3.cli.eval_runs import Scored
    from yolov3.metrics import Scores


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "yolov3 eval",
        description="Score a model, or each job of a sweep. A run folder keeps its result on --split test.",
    )
    add_model_options(parser, conf_default="the model's, usually 0.001")
    parser.add_argument("data", nargs="?", metavar="DATA", help=f"{DATA_HELP} (default: what it was trained on)")
    parser.add_argument("--split", metavar="NAME", help="default: the one it was validated on, else val, else test")
    parser.add_argument("--json", action="store_true", help="print the scores as one flat JSON object")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write an HTML report of where it goes wrong")
    parser.add_argument("--coco-results", type=Path, metavar="FILE", help="write the JSON that COCO's server takes")
    parser.add_argument("--voc-results", type=Path, metavar="DIR", help="write the files that VOC's server takes")
    parser.add_argument(
        "--coco-limit",
        type=int,
        metavar="N",
        help="boxes counted an image and class (default: 100, more if crowded)",
    )
    add_data_options(parser)
    args = parser.parse_intermixed_args(argv)
    if args.coco_limit is not None and args.coco_limit < 1:
        parser.error("--coco-limit must be at least 1")
    return args


def run(argv: list[str]) -> int:
    args = parse(argv)

    from yolov3.cli.eval_runs import keep_if_test, score_sweep
    from yolov3.data.formats.layout import NoLabels
    from yolov3.runs import SweepFolder

    defaults = parse(["MODEL"])
    if SweepFolder(args.model).plan.is_file():
        return score_sweep(args, defaults, score_model)
    try:
        scored = score_model(args)
    except NoLabels:
        if args.data is None or not Path(args.data).expanduser().is_dir():
            raise
        from yolov3.cli.false_alarms import report_false_alarms

        return report_false_alarms(args)
    if args.json:
        print(json.dumps(scored.scores.summary))
    else:
        print_scores(scored.scores)
    scored.files.write(scored.evaluation, lambda path: scored.write_report(args.model, path))
    keep_if_test(args, defaults, scored)
    return 0


def score_model(args: argparse.Namespace) -> "Scored":
    from dataclasses import replace

    from yolov3.cli.eval_runs import Scored
    from yolov3.console import say
    from yolov3.inference.evaluate import evaluate, report_unmatched
    from yolov3.inference.limits import limit_notes, with_room_for
    from yolov3.inference.model_files import model_inputs
    from yolov3.inference.result_files import ResultFiles
    from yolov3.metrics import score
    from yolov3.metrics.evaluation import COCO_LIMIT

    backend, validation = open_model(args, for_scoring=True)
    data = scoring_data(args, validation)
    labels = data.scored()
    inputs = [*model_inputs(args.model, args.cfg, args.names), args.model]
    files = ResultFiles(labels, inputs, data.given.places(), args.coco_results, args.voc_results, args.report)
    # A run's own validation is repeated under the limits that it had. A record with no images had COCO's own.
    repeats = data.is_runs_data and labels.name == validation["val"]
    coco_limit = args.coco_limit or (COCO_LIMIT if repeats and "images" not in validation else None)
    if not repeats and args.max_detections is None:
        backend.spec = with_room_for(labels, backend.spec)
    before, after = backend.spec.preprocessing, backend.spec.postprocessing
    tiles = f", in tiles of {before.tile}" if before.tile else ""
    say(
        f"Scoring {len(labels):,} images of {labels.name} at {before.size[0]}x{before.size[1]} ({before.resize}){tiles}"
        f", conf {after.conf}, {'DIoU-' if after.diou_beta else ''}NMS at {after.iou}."
    )
    report_unmatched(backend.spec.class_names, labels.class_names)
    evaluation = replace(evaluate(backend, labels), chosen_limit=coco_limit)
    for note in limit_notes(evaluation, backend.spec):
        say(note, "yellow")
    return Scored(evaluation, labels, score(evaluation), backend, data, files)


def print_scores(scores: "Scores") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    def shown(value: float | None) -> str:
        return "-" if value is None else f"{value:.4f}"

    keys = ("ap", "ap50", "voc07_ap", "voc_ap")
    table = Table(
        Column("class", overflow="fold"), *(Column(key, justify="right") for key in ("boxes", *keys)), box=None
    )
    for name, row in scores.per_class.items():
        table.add_row(name, str(row["boxes"]), *(shown(row[key]) for key in keys))
    Console(markup=False, emoji=False, highlight=False).print(table, "")
    for name, value in scores.summary.items():
        print(f" {name:<10} {shown(value)}")
