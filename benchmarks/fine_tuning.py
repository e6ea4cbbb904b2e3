"""Pretrained starts against `experiment=fast` from scratch, on a data set too small for one split to tell much.

    python benchmarks/fine_tuning.py DATA weights=MODEL backbone=timm/resnet18.a1_in1k

Each start runs with its defaults. Scratch then gets as many steps as fit in the slowest one's time. The first row is
the data's own split; the others are folds of all its images.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
from ours import train
from peer import write_yolo_copy

from yolov3.data.labels import joined
from yolov3.data.source import DataSource, open_splits

TRIAL_STEPS = 60  # for timing a step of the scratch model


def result(scratch: Path, data: str, *overrides: str) -> tuple[float, float]:
    once = ["logger=csv", "trainer.check_val_every_n_epoch=100000"]
    run = train(Path(tempfile.mkdtemp(dir=scratch)), "experiment=fast", f"data.root={data}", *once, *overrides)
    summary = run.read_summary()
    return summary["val/ap"], summary["train_seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("starts", nargs="+", help="one override each")
    parser.add_argument("--val", default="test")
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--epochs", default="auto", help="the length of the pretrained runs")
    args = parser.parse_args()
    own = open_splits(DataSource(root=args.data), val=args.val)
    everything = joined(own, "all")
    fold_of = np.arange(len(everything)) % args.folds
    splits = {"own split": own} | {
        f"fold {fold}": [everything.subset(mask, "") for mask in (fold_of != fold, fold_of == fold)]
        for fold in range(args.folds)
    }
    print("ap and seconds of:", *args.starts, "scratch", sep="\n  ")
    rows = []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        copies = {split: write_yolo_copy(scratch / split, *sets) for split, sets in splits.items()}
        pace = result(scratch, copies["own split"], f"trainer.max_steps={TRIAL_STEPS}")[1] / TRIAL_STEPS
        for split, data in copies.items():
            row = [result(scratch, data, start, f"trainer.max_epochs={args.epochs}") for start in args.starts]
            steps = round(max(seconds for _, seconds in row) / pace)
            rows.append([*row, result(scratch, data, f"trainer.max_steps={steps}")])
            print(f"{split:<12}", *(f"{ap:8.3f}{seconds:5.0f} s" for ap, seconds in rows[-1]), flush=True)
    means = [map(statistics.mean, zip(*column, strict=True)) for column in zip(*rows[1:], strict=True)]
    print(f"{'their mean':<12}", *(f"{ap:8.3f}{seconds:5.0f} s" for ap, seconds in means))


if __name__ == "__main__":
    main()
