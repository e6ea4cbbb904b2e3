"""Run and sweep folders with known contents, written without training."""

import csv
from dataclasses import replace

import numpy as np

from tests.metrics.cases import random_evaluation
from yolov3.draw import save_image
from yolov3.metrics import score
from yolov3.runs import RunData, RunFolder, SweepFolder, SweepPlan
from yolov3.spec import Postprocessing

IMAGES, EPOCHS = 24, 12
HOSTILE = ("<img src=x onerror=window.attacked=1>", "</script><script>window.attacked=1</script>", '" onload="猫&amp;')
PICTURE = np.dstack([*np.mgrid[:400, :420] * 0.6, np.zeros((400, 420))]).astype(np.uint8)  # a colour tells its place
CONFIG = {
    "weights": None,
    "loss": {"assigner": {"_target_": "yolov3.loss.BestAnchor"}},
    "augment": {"mosaic": 0},
    "backbone": {"pretrained": None},
    "data": {"workers": 2, "cache_gb": 0, "image_size": 416},
    "trainer": {"max_epochs": EPOCHS, "max_steps": -1, "max_time": None},
}
DATA = RunData(
    train_split="train",
    val_split="val",
    train_images=200,
    train_boxes={"a": 300, "b": 40},
    input_size=(416, 416),
    anchors=[(10, 13)],
    anchor_iou=0.70,
    fitted_anchor_iou=0.73,
    small_box_share=0.04,
    val_paths=["a.jpg"] * IMAGES,
    val_orient=[True] * IMAGES,
    shared_images=0,
    background_images=10,
    postprocessing=Postprocessing(),
)
# One value per epoch of a run that has nothing wrong with it.
CURVES = {
    "train/loss": np.geomspace(30, 1, EPOCHS),
    "val/loss": np.geomspace(20, 2, EPOCHS),
    "val/ap": 0.6 - np.geomspace(0.6, 0.001, EPOCHS),
    "assignment/boxes": np.full(EPOCHS, 8),
    "assignment/unassigned": np.full(EPOCHS, 0.2),
    "speed/data_wait_share": np.r_[0.9, np.full(EPOCHS - 1, 0.05)],
}


def write_history(run, curves, steps_per_epoch=100):
    with run.metrics.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["step", "epoch", *curves])
        writer.writeheader()
        for epoch in range(len(curves["train/loss"])):
            step = steps_per_epoch * (epoch + 1)
            writer.writerows({"step": step, "epoch": epoch, key: curves[key][epoch]} for key in curves)


def write_run(folder, noise=0.12, seed=0, names=HOSTILE, pictures=True, summary=None, config=None):
    run = RunFolder(folder)
    evaluation = replace(random_evaluation(seed, images=IMAGES, classes=len(names), noise=noise), class_names=names)
    paths = [folder / "images" / f"clip{index // 2}" / f"{index % 2} {HOSTILE[0]}.jpg" for index in range(IMAGES)]
    for path in paths if pictures else []:
        save_image(path, PICTURE)
    run.write_config(
        CONFIG | {"note": HOSTILE[1], "data": CONFIG["data"] | {"root": str(folder.parent)}} | (config or {})
    )
    known = {
        "val_paths": list(map(str, paths)),
        "val_sizes": [(400, 420)] * IMAGES,
        "train_boxes": dict.fromkeys(names, 5),
    }
    run.write_data(DATA.model_copy(update=known))
    write_history(run, CURVES)
    evaluation.save(run.evaluation)
    run.write_summary({"val/ap": score(evaluation).summary["ap"], "train_seconds": 90.0} | (summary or {}))
    return run


def write_sweep(folder, keys, jobs, metric="val/ap"):
    """`jobs` maps the values of `keys` to the arguments of `write_run`, or to None for a job that never started."""
    sweep = SweepFolder(folder)
    values = {str(number): dict(zip(keys, map(str, point), strict=True)) for number, point in enumerate(jobs)}
    sweep.write_plan(SweepPlan(arguments=["-m", HOSTILE[1]], keys=keys, metric=metric, jobs=values))
    for name, options in zip(values, jobs.values(), strict=True):
        if options is not None:
            write_run(sweep.job(name).path, pictures=False, **options)
    return sweep
