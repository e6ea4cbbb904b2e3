"""The .weights file: a header, then every convolution's float32 numbers, with no names, shapes or checksum."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from yolov3.errors import UserError

HEADER = np.array([0, 2, 0, 0, 0], "<i4").tobytes()  # version 0.2.0, and a 64-bit count of images seen


class Convolution(NamedTuple):
    conv: nn.Conv2d
    norm: nn.BatchNorm2d | None


def stored_tensors(convolutions: Iterable[Convolution]) -> list[Tensor]:
    """The layers' own tensors, in the order of the file."""
    tensors: list[Tensor | None] = []
    for conv, norm in convolutions:
        if norm is None:
            tensors.append(torch.zeros(conv.out_channels) if conv.bias is None else conv.bias)
        else:
            tensors += [norm.bias, norm.weight, norm.running_mean, norm.running_var]
        tensors.append(conv.weight)
    return [tensor.detach() for tensor in tensors if tensor is not None]


def count(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.numel() for tensor in tensors)


def read_weights(path: Path) -> Tensor:
    """All the numbers after the header."""
    try:
        version = np.fromfile(path, "<i4", count=3).tolist()
        if len(version) < 3 or not all(0 <= part < 1000 for part in version):
            raise UserError(f"{path} is not a Darknet weights file. A failed download often leaves a web page.")
        header = 20 if version[0] * 10 + version[1] >= 2 else 16  # older files count images in 32 bits
        if (size := path.stat().st_size) % 4 or size < header:
            raise UserError(f"{path} is cut short: its {size:,} bytes end inside a number.")
        numbers = np.fromfile(path, "<f4", offset=header)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from error
    if not np.isfinite(numbers).all():
        raise UserError(f"{path} holds NaN or infinite weights: the file is damaged, or its training diverged.")
    return torch.from_numpy(numbers)


def fill(tensors: Sequence[Tensor], numbers: Tensor) -> None:
    for tensor, part in zip(tensors, numbers.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(part.view(tensor.shape))


def write_weights(tensors: Iterable[Tensor], path: Path) -> None:
    with path.open("wb") as file:
        file.write(HEADER)
        for tensor in tensors:
            file.write(tensor.cpu().numpy().astype("<f4").tobytes())
