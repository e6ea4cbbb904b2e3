"""What `make gpu` runs after the CUDA tests. It downloads nothing, and is meant to take under five minutes.

    python benchmarks/gpu.py [OVERRIDE ...]

1. A short run of the demo that is validated, cut short, resumed and exported, through the commands.
2. Images a second for `experiment=voc416` with its real loader, against plain float32 eager PyTorch, which is handed
   a ready batch. The images are generated JPEG files of VOC's size, decoded for every batch. The ratio is taken at 416
   pixels, and the recipe's random sizes get a row of their own.
3. A profile of ten of those steps, with the share of the time in which the device had nothing to do.

`--device cpu --steps 2 data.batch_size=2 backbone.width=0.06 model.width=0.06` tries the script without a GPU.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pytorch_lightning as pl
import torch
from ours import train
from train_step import plain_seconds

from yolov3 import build
from yolov3.data.shapes import SIDE, write_shapes
from yolov3.runs import RunFolder

WIDTH, HEIGHT, IMAGES = 500, 375, 2000
ROWS = 6  # of the log; the first two are left out


def write_photographs(folder: Path, count: int) -> None:
    """The demo's scenes at VOC's size, with enough grain to take as long to decode: about 85 KB each."""
    write_shapes(folder, {"train": count, "val": 8})
    grain = np.random.default_rng(0).integers(0, 20, (HEIGHT, WIDTH, 3), np.uint8)
    for file in folder.glob("*/*.jpg"):
        cv2.imwrite(str(file), cv2.add(cv2.resize(cv2.imread(str(file)), (WIDTH, HEIGHT)), grain))
    for file in folder.glob("annotations/*.json"):
        labels = json.loads(file.read_text())
        for image in labels["images"]:
            image.update(width=WIDTH, height=HEIGHT)
        for box in labels["annotations"]:
            box["bbox"] = (np.array(box["bbox"]) * [WIDTH, HEIGHT, WIDTH, HEIGHT] / SIDE).tolist()
        file.write_text(json.dumps(labels))


def short_run(scratch: Path, device: str, epochs: int) -> None:
    folder, limit = scratch / "demo", "trainer.max_time=00:00:00:02"
    run = train(folder, "experiment=demo", f"trainer.accelerator={device}", f"trainer.max_epochs={epochs}", limit)
    cut_at = run.read_summary()["steps"]
    run.write_config((config := run.read_config()) | {"trainer": config["trainer"] | {"max_time": None}})
    for command in (["train", f"resume={folder}"], ["export", folder, "--format", "onnx", "--out", scratch / "onnx"]):
        subprocess.run([sys.executable, "-m", "yolov3", *map(str, command)], check=True, stderr=subprocess.STDOUT)
    summary = run.read_summary()
    print(f"Demo: cut at step {cut_at}, resumed to {summary['steps']}, ap50 {summary['val/ap50']:.3f}, exported.\n")


def speed(folder: Path, overrides: list[str]) -> tuple[float, float]:
    """Images a second, and the share of the time spent waiting for the loader."""
    rows = list(csv.DictReader(train(folder, *overrides).metrics.read_text().splitlines()))[2:]
    columns = ("speed/images_per_second", "speed/data_wait_share")
    return tuple(statistics.median(float(row[column]) for row in rows) for column in columns)


class Profile(pl.Callback):
    """Of the steps after the first `warmup`."""

    def __init__(self, warmup: int) -> None:
        self.warmup, self.profiler = warmup, torch.profiler.profile()

    def on_train_batch_end(self, trainer: pl.Trainer, *_: object) -> None:
        if trainer.global_step == self.warmup:
            self.profiler.start()
            self.started = time.perf_counter()
        elif trainer.global_step == trainer.max_steps:  # the host may be ahead of the device
            float(next(trainer.lightning_module.parameters()).detach().sum())
            self.seconds = time.perf_counter() - self.started
            self.profiler.stop()


def profile(folder: Path, overrides: list[str], device: str, warmup: int) -> None:
    steps = min(10, warmup)
    module, data, trainer = build(*overrides, f"trainer.max_steps={warmup + steps}", f"output_dir={folder}")
    trainer.callbacks.append(profiled := Profile(warmup))
    trainer.fit(module, data)
    averages = profiled.profiler.key_averages()
    print(averages.table(f"self_{'device' if device == 'cuda' else 'cpu'}_time_total", 20, max_name_column_width=50))
    if device == "cuda":
        kernels = (event for event in profiled.profiler.events() if event.device_type.name == "CUDA")
        busy = sum(event.device_time_total for event in kernels if not event.is_user_annotation) / 1e6
        print(f"The device was idle for {1 - busy / profiled.seconds:.1%} of {steps} profiled steps (goal: under 5%).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overrides", nargs="*", help="more settings for voc416, such as compile=true")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda")
    parser.add_argument("--steps", type=int, default=20, help="in each row of the log")
    args = parser.parse_args()
    on_gpu = args.device == "cuda"
    if on_gpu and not torch.cuda.is_available():
        sys.exit("There is no GPU here.")
    print(f"{torch.cuda.get_device_name() if on_gpu else 'CPU'}, torch {torch.__version__}\n")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        short_run(scratch, args.device, epochs=10 if on_gpu else 1)
        write_photographs(scratch / "photographs", IMAGES if on_gpu else 32)
        recipe = ["experiment=voc416", f"data.root={scratch / 'photographs'}", "data.train=train", "data.val=val"]
        recipe += ["backbone.pretrained=null", "data.cache_gb=0", "trainer.limit_val_batches=0", "logger=csv"]
        recipe += [f"trainer.accelerator={args.device}", f"trainer.log_every_n_steps={args.steps}"]
        recipe += ["augment.plain_finish=0", f"trainer.max_steps={ROWS * args.steps}", *args.overrides]
        fixed = [*recipe, "augment.random_sizes=null"]
        ours = speed(scratch / "fixed", fixed)
        varied = speed(scratch / "varied", [*recipe, f"trainer.max_steps={3 * ROWS * args.steps}"])
        batch = RunFolder(scratch / "fixed").read_config()["data"]["batch_size"]
        plain = batch / plain_seconds(fixed, args.device, rounds=args.steps)
        print(f"\nplain fp32, 416    {plain:8.1f} images/s")
        print(f"voc416, 416        {ours[0]:8.1f} images/s, {ours[0] / plain:.2f}x (goal: 2x), {ours[1]:.1%} waiting")
        print(f"voc416, 320 to 608 {varied[0]:8.1f} images/s, {varied[1]:.1%} waiting\n")
        profile(scratch / "profiled", fixed, args.device, warmup=args.steps)


if __name__ == "__main__":
    main()
