"""The score and the training time of `experiment=fast` on a data set, beside those of an earlier version.

    python benchmarks/fine_tuning.py data.root=DATA data.val=test --baseline SRC

SRC is the `src` folder of that version. Both sides get the same overrides, and take turns. Scores are the final
epoch's, times leave validation out, and both are medians over the seeds.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from ours import train

FIGURES = {"ap": "val/ap", "ap50": "val/ap50", "seconds": "train_seconds"}


def show(name: str, figures: list[float]) -> None:
    print(f"{name:<20}", *(f"{figure:9.4g}" for figure in figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overrides", nargs="+")
    parser.add_argument("--baseline", type=Path, metavar="SRC")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--baseline-seeds", type=int, default=3, help="fewer save time")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs here, to score other splits")
    args = parser.parse_args()
    overrides = ["experiment=fast", "logger=csv", "trainer.check_val_every_n_epoch=100000", *args.overrides]
    sides = {"baseline": (args.baseline, args.baseline_seeds if args.baseline else 0), "ours": (None, args.seeds)}
    rows: dict[str, list[list[float]]] = {}
    print(f"{'':<20}", *(f"{name:>9}" for name in FIGURES))
    for seed in range(args.seeds):
        for side, (package, seeds) in sides.items():
            if seed < seeds:
                with tempfile.TemporaryDirectory() as scratch:
                    folder = (args.keep or Path(scratch)).absolute() / f"{side}-{seed}"
                    summary = train(folder, *overrides, f"seed={seed}", package=package).read_summary()
                rows.setdefault(side, []).append([summary[key] for key in FIGURES.values()])
                show(f"{side}, seed {seed}", rows[side][-1])
    for side, figures in rows.items():
        show(f"{side}, median", list(map(statistics.median, zip(*figures, strict=True))))


if __name__ == "__main__":
    main()
