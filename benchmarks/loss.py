"""The loss with its assignment, forward and backward, against the per-box loop: `python benchmarks/loss.py`.

Batch 8 at 416 with 80 classes. `classic` computes what the loop does; the others also compare every predicted box
with every true one. Both sides run with the allocator setting that training uses.
"""

from functools import partial

import torch
from plain import median_seconds, per_box_loss

from yolov3.components import make
from yolov3.config.compose import Composer
from yolov3.hardware import keep_freed_memory
from yolov3.storage.darknet.official import STOCK_HEADS
from yolov3.structures import Targets

BATCH, SIDE, CLASSES = 8, 416, 80


def random_targets(count: int) -> Targets:
    size = 8 * 30 ** torch.rand(BATCH, count, 1) * (0.6 + torch.rand(BATCH, count, 2))
    corner = torch.rand(BATCH, count, 2) * (SIDE - size)
    labels = torch.randint(CLASSES, (BATCH, count))
    return Targets(torch.cat([corner, corner + size], dim=2), labels, torch.ones(BATCH, count))


def compare(count: int) -> None:
    targets = random_targets(count)
    plain = [torch.randn(BATCH, 255, SIDE // head.stride, SIDE // head.stride) for head in STOCK_HEADS]
    ours = [output.contiguous(memory_format=torch.channels_last).requires_grad_() for output in plain]
    plain = [output.requires_grad_() for output in plain]
    loop = median_seconds(lambda: torch.autograd.grad(per_box_loss(plain, STOCK_HEADS, targets), plain), 7)
    print(f"{count} boxes an image\n  {'per-box loop':<14}{1000 * loop:7.1f} ms")
    for preset in ("classic", "darknet", "modern"):
        criterion = make(Composer().settings([f"loss={preset}"]).loss)
        heads = [head.model_copy(update={"scale_x_y": criterion.scale_x_y}) for head in STOCK_HEADS]
        loss = partial(criterion, heads=heads)
        if preset == "classic":
            torch.testing.assert_close(loss(ours, targets).total, per_box_loss(plain, STOCK_HEADS, targets))
        seconds = median_seconds(lambda loss=loss: torch.autograd.grad(loss(ours, targets).total, ours), 15)
        print(f"  {preset:<14}{1000 * seconds:7.1f} ms{loop / seconds:7.1f}x")


if __name__ == "__main__":
    keep_freed_memory()
    torch.manual_seed(0)
    compare(7)
    compare(100)
