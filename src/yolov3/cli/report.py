"""`yolov3 report`."""

import argparse
from pathlib import Path

from yolov3.errors import UserError


def run(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="yolov3 report",
        description="Rebuild report.html in a run's or a sweep's folder and print its path. "
        "For a sweep, also rebuild results.csv and print the ranking.",
    )
    parser.add_argument("folder", type=Path, metavar="RUN_OR_SWEEP_FOLDER")
    folder = parser.parse_args(argv).folder

    from yolov3 import analysis
    from yolov3.runs import RunFolder, SweepFolder

    plan, config = SweepFolder(folder).plan, RunFolder(folder).config
    if plan.is_file():
        analysis.print_sweep_table(folder)
        print(analysis.write_sweep_report(folder))
    elif config.is_file():
        print(analysis.write_run_report(folder))
    else:
        problem = f"holds neither {config.name} nor {plan.name}" if folder.is_dir() else "is not a folder"
        raise UserError(f"{folder} {problem}. Give the folder that `yolov3 train` wrote, by default under outputs/.")
    return 0
