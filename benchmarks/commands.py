"""Wall time and peak memory of each command and of the Python interface, on small and large inputs.

    python benchmarks/commands.py MODEL

MODEL is a checkpoint of the demo. Each command runs once, as a fresh process, so start-up is included. Linux
starts a child's peak memory at its parent's, so the lowest figure shown is only an upper bound.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from yolov3.data.shapes import write_shapes
from yolov3.runs import RunFolder

LONG_EPOCH = ["data.root=large", "trainer.max_epochs=1", "output_dir=epoch"]
DETECT = """import sys, pathlib, yolov3
for found in yolov3.Detector.load(sys.argv[1]).stream(pathlib.Path(sys.argv[2]).iterdir()): pass"""


def timed(name: str, *arguments: object, status: int = 0, program: tuple[str, str] = ("-m", "yolov3")) -> None:
    start = time.perf_counter()
    command = [sys.executable, *program, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, outcome, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(outcome)
    if process.returncode != status:
        sys.exit(f"{' '.join(command)} ended with status {process.returncode}")
    print(f"{name:<44}{time.perf_counter() - start:7.2f} s{usage.ru_maxrss / 1024:7.0f} MiB", flush=True)


def write_inputs() -> None:
    write_shapes(Path("small"), {"train": 16, "val": 8})
    write_shapes(Path("large"), {"train": 4000, "val": 1000})
    scenes = [cv2.imread(str(path)) for path in sorted(Path("large/val").iterdir())[:300]]
    Path("photos").mkdir()
    grain = np.random.default_rng(0).integers(0, 12, (3000, 4000, 3), np.uint8)  # for a photograph's file size
    for number, scene in enumerate(scenes[:20]):
        cv2.imwrite(f"photos/{number}.jpg", cv2.add(cv2.resize(scene, (4000, 3000)), grain))
    video = cv2.VideoWriter("clip.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 30, (1280, 720))
    for scene in scenes:
        video.write(cv2.resize(scene, (1280, 720)))
    video.release()


def main() -> None:
    model = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["YOLOV3_CACHE"] = str(Path(scratch, "cache"))
        write_inputs()
        timed("--help", "--help")
        timed("train, a mistyped setting", "train", "lamda_xy=1", status=2)
        for data, images, scored in (("small", 24, 8), ("large", 5000, 1000)):
            timed(f"check, {images} images", "check", data)
            timed(f"anchors, {images} images", "anchors", data)
            timed(f"eval, {scored} images", "eval", model, data)
            timed(f"predict, {scored} images", "predict", model, f"{data}/val", "--out", f"{data}-found")
            timed(f"Detector, {scored} images", model, f"{data}/val", program=("-c", DETECT))
        timed("predict, 20 photographs of 12 megapixels", "predict", model, "photos", "--out", "photos-found")
        timed("Detector, the same", model, "photos", program=("-c", DETECT))
        timed("predict, 300 frames of 720p video", "predict", model, "clip.mp4", "--out", "clip-found")
        step = ["data.root=small", "data.image_size=64", "trainer.max_steps=1"]
        timed("train, one step", "train", *step, "output_dir=run")
        timed("train, a sweep of 4 such jobs", "train", "-m", *step, "seed=0,1,2,3", "output_dir=sweep")
        timed("report, a run", "report", "run")
        timed("report, the sweep", "report", "sweep")
        timed("train, one epoch of 4000 images", "train", "experiment=demo", *LONG_EPOCH)
        timed("report, that run", "report", "epoch")
        run = RunFolder(Path("epoch"))
        scoring = float(list(csv.DictReader(run.metrics.read_text().splitlines()))[-1]["speed/val_seconds"])
        print(f"Its 1000 validation images took {scoring / (scoring + run.read_summary()['train_seconds']):.0%} of it.")


if __name__ == "__main__":
    main()
