"""A model's size and arithmetic."""

from typing import NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from yolov3.models.build import Model


class Cost(NamedTuple):
    parameters: int
    gflops: float  # for one image at the model's input size; a multiply-add counts as two


def measure(model: Model) -> Cost:
    """Counts convolutions and matrix products, as papers do."""
    network, weights = model.network, list(model.network.parameters())
    modes = {layer: layer.training for layer in network.modules()}
    images = torch.zeros(1, 3, *model.spec.preprocessing.size, device=weights[0].device)
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network.eval()(images)  # torch's fused attention would go uncounted on a CPU
    for layer, training in modes.items():
        layer.training = training
    return Cost(sum(weight.numel() for weight in weights), counter.get_total_flops() / 1e9)
