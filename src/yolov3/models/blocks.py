"""The layers that YOLOv3 is made of."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def scaled(channels: int, width: float) -> int:
    """Channels at another network width, in the multiples of 8 that vector units like."""
    return max(8, round(channels * width / 8) * 8)


class ConvBlock(nn.Sequential):
    """Convolution without bias, BatchNorm, LeakyReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, slope: float = 0.1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.activation = nn.LeakyReLU(slope, inplace=True)


class Residual(nn.Module):
    """1x1 to half the channels, 3x3 back, added to the input."""

    def __init__(self, channels: int, slope: float = 0.1) -> None:
        super().__init__()
        self.squeeze = ConvBlock(channels, channels // 2, 1, slope=slope)
        self.expand = ConvBlock(channels // 2, channels, 3, slope=slope)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.expand(self.squeeze(x))


class MaxPool(nn.Module):
    """Darknet's pooling: size - 1 of padding in all, the odd pixel after, and padding never wins."""

    def __init__(self, size: int, stride: int) -> None:
        super().__init__()
        self.size, self.stride = size, stride

    def forward(self, x: Tensor) -> Tensor:
        if self.size % 2 == 0:
            x = F.pad(x, (0, 1, 0, 1), value=float("-inf"))
        return F.max_pool2d(x, self.size, self.stride, padding=(self.size - 1) // 2)


class SpatialPyramid(nn.Module):
    """The input pooled at 13, 9 and 5, then the input itself: four times the channels."""

    def __init__(self) -> None:
        super().__init__()
        self.pool = MaxPool(5, 1)

    def forward(self, x: Tensor) -> Tensor:
        pooled5 = self.pool(x)
        pooled9 = self.pool(pooled5)  # two 5x5 pools see what one 9x9 does
        return torch.cat([self.pool(pooled9), pooled9, pooled5, x], dim=1)


class Normalise(nn.Module):
    """The per-channel mean and deviation that pretrained weights expect. The numbers live in the model's spec."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: list[float], std: list[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(1, 3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std
