"""The baseline of the training benchmarks: the classic loss as it is usually written, with a loop over the boxes."""

import statistics
import time
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from yolov3.spec import HeadSpec
from yolov3.structures import Targets


def per_box_loss(maps: Sequence[Tensor], heads: Sequence[HeadSpec], targets: Targets) -> Tensor:
    """Gives the value of `loss=classic`, which the benchmarks check."""
    xyxy, labels = targets.xyxy.cpu(), targets.labels.cpu()
    return sum(_head_loss(output, head, xyxy, labels) for output, head in zip(maps, heads, strict=True))


def _head_loss(output: Tensor, head: HeadSpec, xyxy: Tensor, labels: Tensor) -> Tensor:
    logits = output.unflatten(1, (len(head.anchors), -1)).permute(0, 1, 3, 4, 2).contiguous()
    anchors = torch.tensor(head.anchors)
    wanted, negative = torch.zeros(logits.shape), torch.ones(logits.shape[:4])
    for image in range(len(labels)):
        for box, label in zip(xyxy[image], labels[image], strict=True):
            if label < 0:
                continue
            size, centre = box[2:] - box[:2], (box[:2] + box[2:]) / 2 / head.stride
            shared = torch.minimum(anchors, size).prod(1)
            likeness = shared / (anchors.prod(1) + size.prod() - shared)
            best, column, row = int(likeness.argmax()), int(centre[0]), int(centre[1])
            negative[image, likeness > 0.5, row, column] = 0
            wanted[image, best, row, column, :2] = centre - centre.floor()
            wanted[image, best, row, column, 2:4] = (size / anchors[best]).log()
            wanted[image, best, row, column, 4] = 1
            wanted[image, best, row, column, 5 + label] = 1
    wanted, negative = wanted.to(output.device), negative.to(output.device)
    positive, probabilities = wanted[..., 4:5], logits.sigmoid()
    xy = 2 * F.binary_cross_entropy(probabilities[..., :2] * positive, wanted[..., :2])
    wh = 2 * F.mse_loss(logits[..., 2:4] * positive, wanted[..., 2:4])
    obj = F.binary_cross_entropy(probabilities[..., 4:5] * positive, positive)
    noobj = F.binary_cross_entropy(probabilities[..., 4] * negative, torch.zeros_like(negative))
    chosen = positive[..., 0] == 1
    cls = F.binary_cross_entropy(probabilities[..., 5:][chosen], wanted[..., 5:][chosen])
    return 2.5 * (xy + wh) + obj + 0.5 * noobj + cls


def median_seconds(action: Callable[[], object], rounds: int, warmup: int = 1) -> float:
    seconds = []
    for _ in range(warmup + rounds):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[warmup:])
