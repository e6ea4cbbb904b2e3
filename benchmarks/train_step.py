"""A training step of full YOLOv3 at 416, against plain float32 eager PyTorch with a per-box loss.

    python benchmarks/train_step.py [--device cuda] [--batch 8] [OVERRIDE ...]

Ours is a real `experiment=voc416` run at one input size, so its figure includes Lightning, the loader with
augmentation, EMA and logging. The plain step is handed its batch ready-made, on the host. Both use the generated
scenes, and the first steps of each are left out.
"""

import argparse
import csv
import statistics
import tempfile
from pathlib import Path

import torch
from ours import train
from plain import median_seconds, per_box_loss

from yolov3 import build


def plain_seconds(overrides: list[str], device: str, rounds: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        module, data, _ = build(*overrides, "logger=csv", "data.workers=0", f"output_dir={scratch}")
    network, spec = module.network.to(memory_format=torch.contiguous_format), module.spec
    batch = next(iter(data.train_dataloader()))
    images = batch.images.permute(0, 3, 1, 2).contiguous() / 255
    optimizer = torch.optim.SGD(network.to(device).parameters(), lr=1e-4, momentum=0.9, weight_decay=5e-4)

    def step() -> None:
        optimizer.zero_grad()
        loss = per_box_loss(network(images.to(device)), spec.heads, batch.targets)
        loss.backward()
        optimizer.step()
        loss.item()

    return median_seconds(step, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overrides", nargs="*", help="more settings for our run, such as compile=true")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--batch", type=int, default=8)
    args = parser.parse_args()
    rounds, steps_per_row = (3, 1) if args.device == "cpu" else (10, 20)
    overrides = [
        *("experiment=voc416", "data=shapes", "backbone.pretrained=null", "augment.random_sizes=null"),
        *(f"data.batch_size={args.batch}", f"trainer.accelerator={args.device}", "trainer.limit_val_batches=0"),
        *(f"trainer.max_steps={(rounds + 2) * steps_per_row}", f"trainer.log_every_n_steps={steps_per_row}"),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        run = train(Path(scratch, "run"), *overrides, *args.overrides)
        rows, summary = list(csv.DictReader(run.metrics.read_text().splitlines())), run.read_summary()
    ours = args.batch / statistics.median(float(row["speed/images_per_second"]) for row in rows[2:])
    plain = plain_seconds(overrides, args.device, rounds)
    print(f"{summary['hardware/device']}, {summary['hardware/threads']} threads, torch {torch.__version__}")
    for name, seconds in {"plain fp32": plain, f"ours, {summary['hardware/precision']}": ours}.items():
        print(f"{name:<12}{seconds:8.3f} s a step{args.batch / seconds:9.1f} images/s{plain / seconds:7.2f}x")


if __name__ == "__main__":
    main()
