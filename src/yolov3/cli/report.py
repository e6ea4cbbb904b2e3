"""`yolov3 report`."""

import argparse
from pathlib import Path


def run(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="yolov3 report",
        description="Rebuild report.html in a run's or a sweep's folder and print its path. "
        "For a sweep, also rebuild results.csv and print the ranking.",
    )
    parser.add_argument("folder", type=Path, metavar="RUN_OR_SWEEP_FOLDER")
    folder = parser.parse_args(argv).folder

    from yolov3 import analysis
    from yolov3.analysis.comparison import neither_run_nor_sweep
    from yolov3.runs import RunFolder, SweepFolder

    if SweepFolder(folder).plan.is_file():
        analysis.print_sweep_table(folder)
        print(analysis.write_sweep_report(folder))
    elif RunFolder(folder).config.is_file():
        print(analysis.write_run_report(folder))
    else:
        raise neither_run_nor_sweep(folder)
    return 0
