"""`yolov3 check`: counts, problems and pictures of a data set. Exits with 1 if a problem would stop training."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yolov3.cli.anchors import add_size_option, coverage_text, preprocessing_for, size_text
from yolov3.cli.data_options import DATA_HELP, add_data_options, data_source

if TYPE_CHECKING:
    from yolov3.data.index.audit import Audit
    from yolov3.spec import Preprocessing

EXAMPLES = 10


def run(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="yolov3 check", description="Count a data set's contents and name its problems."
    )
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--json", action="store_true", help="print one JSON object, with every problem")
    parser.add_argument("--all", action="store_true", help=f"list every problem, not the first {EXAMPLES} of each kind")
    parser.add_argument("--out", type=Path, metavar="DIR", help="where the pictures go (default: outputs/check/NAME)")
    add_size_option(parser)
    add_data_options(parser)
    args = parser.parse_args(argv)

    from yolov3.data.crops import tile_advice
    from yolov3.data.index.audit import audit
    from yolov3.data.problems import describe

    preprocessing = preprocessing_for(args)
    found = audit(data_source(args.data, args))
    result = found.to_json() | _anchors_and_pictures(found, preprocessing, args.out or _default_folder(found.roots[0]))
    advice = tile_advice(found.whole, preprocessing)
    result["tile_advice"] = advice and advice._asdict()
    errors = sum(problem.blocking for problem in found.problems)
    if args.json:
        print(json.dumps(result, indent=2))
    else:
        _print_summary(result, preprocessing)
        if found.problems:
            print(f"\n{describe(found.problems, sys.maxsize if args.all else EXAMPLES, '--all lists them')}")
        print(f"\nErrors, which stop training: {errors:,}. Warnings: {len(found.problems) - errors:,}.")
    return 1 if errors else 0


def _default_folder(root: str) -> Path:
    """Never inside the data set, even when the command is run from there."""
    from yolov3.storage.files import cache_folder

    folder = Path("outputs", "check", Path(root).name)
    return cache_folder() / "check" / folder.name if folder.resolve().is_relative_to(Path(root).resolve()) else folder


def _anchors_and_pictures(found: Audit, preprocessing: Preprocessing, folder: Path) -> dict[str, Any]:
    import numpy as np

    from yolov3.analysis.data_pictures import save_box_plots, save_samples
    from yolov3.console import say
    from yolov3.data.anchors import STOCK_ANCHORS, box_sizes, coverage, fit_anchors
    from yolov3.data.crops import small_share
    from yolov3.errors import UserError
    from yolov3.storage.outputs import Output, Outputs

    sizes, pictures = box_sizes(found.whole, preprocessing), []
    anchors = {"stock": np.array(STOCK_ANCHORS), "fitted": fit_anchors(sizes, len(STOCK_ANCHORS))} if len(sizes) else {}
    drawings: dict[str, Callable[[Path], None]] = {}
    if anchors:
        drawings["box_sizes.png"] = lambda path: save_box_plots(path, found.whole, sizes, anchors)
    if found.readable.any():
        drawings["samples.jpg"] = lambda path: save_samples(path, found.whole, found.readable)
    for name, draw in drawings.items():
        try:
            with Outputs().writing(Output(folder / name, made_from=("check",))) as partial:
                draw(partial)
            pictures.append(str(folder / name))
        except UserError as error:  # the findings are worth more than the pictures
            say(f"{error} The picture was left out; --out chooses its folder.", "yellow")
    fits = {name: coverage(sizes, points)._asdict() for name, points in anchors.items()}
    return {"anchor_coverage": fits, "small_box_share": small_share(sizes), "pictures": pictures}


def _print_summary(result: dict[str, Any], preprocessing: Preprocessing) -> None:
    from rich.console import Console
    from rich.table import Table

    columns = result["splits"] | ({"total": result} if len(result["splits"]) > 1 else {})
    table = Table("", box=None, pad_edge=False)
    for name in columns:
        table.add_column(name, justify="right")
    rows = {"images": "images", "empty_images": "  without boxes", "boxes": "boxes"}
    rows |= {key: f"  ({key})" for key in ("difficult", "crowd") if result[key]}
    for key, title in rows.items():
        table.add_row(title, *(f"{column[key]:,}" for column in columns.values()))
    for name in result["classes"]:
        table.add_row(f"  {name}", *(f"{column['boxes_per_class'][name]:,}" for column in columns.values()))
    out = Console(markup=False, emoji=False, highlight=False, width=1000)  # wide, so that no count is cut
    roots = (
        [result["root"]] if isinstance(result["root"], str) else [f"{n}:{r}" for n, r in enumerate(result["root"], 1)]
    )
    out.print(f"{' + '.join(roots)}: {result['format'].upper()} labels, {len(result['classes'])} classes\n")
    out.print(table, "")
    for name, fit in result["anchor_coverage"].items():
        print(f"{name.capitalize()} anchors at {size_text(preprocessing)}: {coverage_text(**fit)}")
    if advice := result["tile_advice"]:
        boxes = f"{advice['class_name']!r} boxes" if advice["class_name"] else "boxes"
        print(
            f"{advice['share']:.0%} of the {boxes} have a side under 8 pixels at {size_text(preprocessing)}, too small "
            f"to find. Train on crops with data.tile={advice['tile']}; the model then predicts in tiles."
        )
    if result["pictures"]:
        print(f"Pictures: {', '.join(result['pictures'])}")
