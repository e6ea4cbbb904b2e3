"""Augmented images a second on one core, with mosaic at 416, beside Ultralytics' loader.

    python benchmarks/loader.py COCO_FOLDER --peer PYTHON

Both sides make a mosaic, scale, shift and flip it, and change its hue, saturation and brightness. The peer does that
through HSV, so a second row has us do the same. The images are copied until there are several times more than the
peer's buffer of recent ones holds.
"""

import argparse
import math
import os
import tempfile
from pathlib import Path

import cv2
from peer import add_peer_option, ask, write_yolo_copy
from plain import median_seconds

from yolov3.components import instantiate
from yolov3.config.compose import Composer
from yolov3.data.source import DataSource, open_split, open_training_split
from yolov3.data.train_batches import BatchPlan, TrainBatches
from yolov3.hardware import keep_freed_memory
from yolov3.spec import Preprocessing

IMAGES, SIZE, BATCH, ROUNDS = 800, 416, 8, 3
ALWAYS = ["augment=standard", "augment.mosaic=1", "augment.transforms.light.p=1", "augment.transforms.colour.p=1"]
BY_HSV = ["~augment.transforms", "+augment.transforms={colour:{_target_:albumentations.HueSaturationValue,p:1}}"]
RECIPES = {"ours": ALWAYS, "ours, through HSV": [*ALWAYS, *BY_HSV]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    add_peer_option(parser)
    args = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    cv2.setNumThreads(0)
    keep_freed_memory()  # as training does
    with tempfile.TemporaryDirectory() as scratch:
        source = open_split(DataSource(root=args.data))
        data = write_yolo_copy(Path(scratch, "data"), source, source, math.ceil(IMAGES / len(source)))
        labels, count = open_training_split(DataSource(root=data)), IMAGES // BATCH
        for cache in (False, True):
            theirs = ask(
                args.peer, Path(scratch), "load", data=data, size=SIZE, cache=cache, images=IMAGES, rounds=ROUNDS
            )
            print(f"{'cached' if cache else 'uncached'}\n  {'Ultralytics':<22}{theirs:6.0f} images/s")
            for name, overrides in RECIPES.items():
                settings, plan = (
                    instantiate(Composer().values(overrides)["augment"] | {"_recursive_": False}),
                    BatchPlan(0, BATCH, count, count),
                )
                batches = TrainBatches(labels, Preprocessing(size=(SIZE, SIZE)), settings, plan, 8 * cache)
                ours = IMAGES / median_seconds(
                    lambda batches=batches: [batches[n].indices for n in range(count)], ROUNDS
                )
                print(f"  {name:<22}{ours:6.0f} images/s{ours / theirs:6.2f}x")


if __name__ == "__main__":
    main()
