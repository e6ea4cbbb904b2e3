"""`yolov3 compare`: one table for any runs and sweeps."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from yolov3.errors import UserError, did_you_mean

if TYPE_CHECKING:
    from yolov3.analysis.noise import Comparison
    from yolov3.analysis.sweep_table import Ranking


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "yolov3 compare",
        description="Rank runs by the settings in which they differ. Runs that differ only in seed share a row.",
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="RUN_OR_SWEEP")
    parser.add_argument(
        "--scores",
        metavar="A,B,...",
        help="such as ap,ap75,best/ap,test/ap; the first ranks the rows (default: checkpoint.monitor, ap and ap50)",
    )
    shape = parser.add_mutually_exclusive_group()
    shape.add_argument("--format", choices=["text", "csv", "markdown", "latex"], default="text")
    shape.add_argument("--json", action="store_true", help="print the table and the noise checks as one JSON object")
    parser.add_argument("--standalone", action="store_true", help="make the LaTeX table a whole document")
    parser.add_argument("--report", type=Path, metavar="FILE", help="also write the page that a sweep gets")
    args = parser.parse_intermixed_args(argv)
    if args.standalone and args.format != "latex":
        raise UserError("--standalone is for --format latex.")
    return args


def run(argv: list[str]) -> int:
    args = parse(argv)

    from yolov3.analysis import tables
    from yolov3.analysis.comparison import read_comparison
    from yolov3.analysis.noise import compare_with_winner
    from yolov3.config.overrides import CONF
    from yolov3.console import say

    names = [name.strip() for name in (args.scores or "").split(",") if name.strip()]
    names = [name if "/" in name else f"val/{name}" for name in names]
    ranking = read_comparison(args.folders, CONF, names[0] if names else None)
    _check_scores(names, ranking)
    scores = tables.usual_scores(
        ranking, names or [name for name in ("val/ap", "val/ap50") if name in ranking.score_names]
    )
    if args.report:
        _write_page(args, ranking, scores)
        say(f"Wrote {args.report}")

    if args.json:
        checks = [_check_as_json(comparison) for comparison in compare_with_winner(ranking)]
        print(json.dumps(tables.as_json(ranking, scores) | {"noise": checks}))
    elif args.format == "text":
        tables.print_table(ranking, scores)
        for place, comparison in zip(("runner-up", "last"), compare_with_winner(ranking), strict=False):
            print(f"The lead over the {place}, {comparison.lead:.4f}, {comparison.verdict}. {_reasons(comparison)}")
    elif args.format == "latex":
        print(tables.as_latex(ranking, scores, args.standalone), end="")
    else:
        print({"csv": tables.as_csv, "markdown": tables.as_markdown}[args.format](ranking, scores), end="")
    for warning in ranking.warnings:
        say(warning, "yellow")
    return 0


def _check_scores(names: list[str], ranking: "Ranking") -> None:
    known = ranking.score_names
    for name in names:
        if name.startswith("test/") and not any(score.startswith("test/") for score in known):
            raise UserError(f"No run has {name}. Score them first: yolov3 eval RUN_OR_SWEEP --split test")
        if name not in known:
            raise UserError(f"No run has the score {name}.{did_you_mean(name, known)}")


def _write_page(args: argparse.Namespace, ranking: "Ranking", scores: list[str]) -> None:
    from yolov3.analysis.sweep_report import write_ranking_page
    from yolov3.class_names import listing
    from yolov3.storage.outputs import Output, Outputs

    title = listing([folder.resolve().name for folder in args.folders], most=4)
    with Outputs(args.folders, "--report").writing(Output(args.report, named=True)) as partial:
        write_ranking_page(ranking, scores, partial, title)


def _reasons(comparison: "Comparison") -> str:
    margin, interval = comparison.seed_margin, comparison.interval
    seeds = "No setting has two seeds" if margin is None else f"Seeds alone can give {margin:.4f}"
    images = "the images cannot be paired" if interval is None else "other images, {:+.4f} to {:+.4f}".format(*interval)
    return f"{seeds}; {images}."


def _check_as_json(comparison: "Comparison") -> dict[str, object]:
    return comparison._asdict() | {"rival": comparison.rival.values, "verdict": comparison.verdict}
