"""A PyTorch network prepared for inference."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from yolov3 import grid
from yolov3.models.blocks import ConvBlock
from yolov3.models.build import Model
from yolov3.models.network import Network, to_input


def folded(network: Network) -> Network:
    """A copy in eval mode, each block's BatchNorm folded into its convolution."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    for block in [module for module in network.modules() if isinstance(module, ConvBlock)]:
        block.conv = fuse_conv_bn_eval(block.conv, block.norm)
        block.add_module("norm", nn.Identity())
    return network


class TorchBackend:
    """Maps uint8 [batch, height, width, 3] to `grid.decode`'s [batch, slots, 5 + classes]."""

    def __init__(self, model: Model, device: torch.device, dtype: torch.dtype) -> None:
        self.spec, self.device, self.dtype = model.spec, device, dtype
        self.network = folded(model.network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def __call__(self, images: Tensor) -> Tensor:
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            maps = self.network(to_input(images.to(self.device, non_blocking=True)))
        return grid.decode(grid.flatten(maps, self.spec.heads), grid.grid_for(maps, self.spec.heads).slots)
