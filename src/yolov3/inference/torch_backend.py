"""A PyTorch network prepared for inference."""

import copy
import threading
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torch.nn.utils import fuse_conv_bn_eval

from yolov3 import grid
from yolov3.cpu.kernels import quickest
from yolov3.models import TimmBackbone
from yolov3.models.build import Model
from yolov3.models.network import Network, to_input

_FIRST_CALL = threading.Lock()  # it lays out the CPU kernels' weights, which two threads must not do at once


def folded(network: Network) -> Network:
    """A copy in eval mode, each BatchNorm that follows a convolution folded into it."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    for block in _blocks(network):
        if type(block[1]) is nn.BatchNorm2d and block[1].track_running_stats:
            block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()
    for backbone in [module for module in network.modules() if isinstance(module, TimmBackbone)]:
        with suppress(Exception):  # timm's pairs are found by tracing; a model that defies it runs unfolded
            backbone.features = fuse(backbone.features)
    return network


def _sequences(network: nn.Module) -> list[Any]:
    return [module for module in network.modules() if type(module).forward is nn.Sequential.forward]


def _blocks(network: nn.Module) -> list[Any]:
    """Every plain sequence of a convolution, its norm and its activation."""
    return [layers for layers in _sequences(network) if len(layers) == 3 and type(layers[0]) is nn.Conv2d]


def _use_cpu_kernels(network: Network) -> None:
    for block in _blocks(network):
        if isinstance(block[1], nn.Identity) and (kernel := quickest(block[0], block[2])):
            block[0] = kernel
            del block[1:]
    for layers in _sequences(network):
        for index, layer in enumerate(layers):
            if type(layer) is nn.Conv2d:
                layers[index] = quickest(layer, nn.Identity()) or layer


class TorchBackend:
    """Maps uint8 [batch, height, width, 3] to `grid.decode`'s [batch, slots, 5 + classes]."""

    def __init__(self, model: Model, device: torch.device, dtype: torch.dtype) -> None:
        self.spec, self.device, self.dtype = model.spec, device, dtype
        self.network = folded(model.network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for module in self.network.modules():
            if isinstance(module, nn.Conv2d | nn.Linear):
                module.to(dtype)  # once, where autocast would cast them at every call
        if device.type == "cpu":
            with torch.autocast("cpu", enabled=False):  # a training loop may have it on
                _use_cpu_kernels(self.network)
        self._has_run = False

    def __call__(self, images: np.ndarray | Tensor) -> Tensor:
        with nullcontext() if self._has_run else _FIRST_CALL:
            maps = self.raw(torch.as_tensor(images))
        self._has_run = True
        return self.decode(maps)

    @torch.inference_mode()
    def raw(self, images: Tensor) -> list[Tensor]:
        """The heads' maps, which validation also takes its loss from."""
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            maps: list[Tensor] = self.network(to_input(images.to(self.device, non_blocking=True)))
        return maps

    def decode(self, maps: list[Tensor]) -> Tensor:
        return grid.decode(grid.flatten(maps, self.spec.heads), grid.grid_for(maps, self.spec.heads).slots)
