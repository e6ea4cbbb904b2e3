"""`yolov3 eval`: score a model on a data set."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from yolov3.cli.data_options import DATA_HELP, add_data_options
from yolov3.cli.model_options import add_model_options, model_settings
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
    add_data_options(parser)
    return parser.parse_intermixed_args(argv)


def run(argv: list[str]) -> int:
    args = parse(argv)

    from yolov3.cli.eval_runs import keep_if_test, score_sweep
    from yolov3.console import say
    from yolov3.inference.result_files import write_coco_results, write_voc_results
    from yolov3.runs import SweepFolder

    defaults = parse(["MODEL"])
    if SweepFolder(args.model).plan.is_file():
        return score_sweep(args, defaults, score_model)
    evaluation, labels, scores, *_ = scored = score_model(args)
    if args.json:
        print(json.dumps(scores.summary))
    else:
        print_scores(scores)
    if args.coco_results:
        write_coco_results(evaluation, labels, args.coco_results)
    if args.voc_results:
        write_voc_results(evaluation, labels, args.voc_results)
    if args.report:
        scored.write_report(args.model, args.report)
    for path in filter(None, (args.coco_results, args.voc_results, args.report)):
        say(f"Wrote {path}")
    keep_if_test(args, defaults, scored)
    return 0


def score_model(args: argparse.Namespace) -> "Scored":
    from yolov3.cli.eval_runs import Scored
    from yolov3.console import say
    from yolov3.hardware import keep_freed_memory
    from yolov3.inference.backends import open_backend
    from yolov3.inference.evaluate import evaluate, report_unmatched
    from yolov3.metrics import score

    keep_freed_memory()
    backend, validation = open_backend(args.model, model_settings(args), for_scoring=True)
    data = scoring_data(args, validation)
    labels = data.scored()
    before, after = backend.spec.preprocessing, backend.spec.postprocessing
    say(
        f"Scoring {len(labels):,} images of {labels.name} at {before.size[0]}x{before.size[1]} ({before.resize}), "
        f"conf {after.conf}, {'DIoU-' if after.diou_beta else ''}NMS at {after.iou}."
    )
    report_unmatched(backend.spec.class_names, labels.class_names)
    evaluation = evaluate(backend, labels)
    return Scored(evaluation, labels, score(evaluation), backend, data)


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
