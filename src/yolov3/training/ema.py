"""The moving average of the weights, which is what validation scores and checkpoints hold."""

import copy

import torch
from torch import Tensor, nn

from yolov3.models import Network


class WeightAverage:
    """The decay rises as (step - 1) / (step + 8) to its limit. So the average spans about the last tenth of the
    steps taken, and even a short run's holds nothing of the initial weights. With no limit it is a plain copy."""

    def __init__(self, network: Network, limit: float | None) -> None:
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        self.limit = limit or 0.0
        self._pairs: tuple[list[Tensor], list[Tensor]] = [], []

    def follow(self, live: nn.Module, device: torch.device) -> None:
        """Call once `live` is on its device and has its final layers."""
        self.network.to(device)
        averaged, current = (
            [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
            for network in (self.network, live)
        )
        self._pairs = averaged, current

    def update(self, step: int) -> None:
        """After the optimiser's `step`th step, counted from 1."""
        torch._foreach_lerp_(*self._pairs, 1 - min(self.limit, (step - 1) / (step + 8)))

    def adopt_first_rank(self) -> None:
        """Each process sees its own BatchNorm statistics; all must score the model that the first one saves."""
        for buffer in self.network.buffers():
            torch.distributed.broadcast(buffer, src=0)
