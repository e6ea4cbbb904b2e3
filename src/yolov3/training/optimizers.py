"""Parameter groups and the three optimisers."""

from typing import Any

import torch
from torch import nn

from yolov3.models import Network
from yolov3.settings import MuonSettings, OptimizerSettings, RunSettings, SgdSettings
from yolov3.training.muon import Muon


def automatic_backbone_factor(settings: RunSettings, refining: bool) -> float:
    """At the full rate the first steps would undo the pretraining. A whole detector has no fresh neck to disturb it."""
    if settings.weights and not refining:
        return 0.5
    return 0.1 if settings.starts_pretrained else 1


def build_optimizer(
    network: Network, settings: OptimizerSettings, world_size: int, automatic_factor: float, fused: bool
) -> torch.optim.Optimizer:
    """Each group has a `part`, "backbone" or "rest", and a `kind`: "hidden" or "outer" kernels, or "vector"."""
    # Each process adds a batch, and the rate follows: linearly for SGD, by the square root for the others.
    scale = world_size ** (1 if isinstance(settings, SgdSettings) else 0.5) if settings.scale_lr else 1
    factor = automatic_factor if settings.backbone_lr_factor == "auto" else settings.backbone_lr_factor

    groups: list[dict[str, Any]] = []
    for (part, kind), parameters in _sorted_parameters(network).items():
        muon = isinstance(settings, MuonSettings) and kind == "hidden"
        rate = settings.lr * scale * (factor if part == "backbone" else 1)
        if isinstance(settings, MuonSettings) and not muon:
            rate *= settings.adamw_lr_factor
        decay = 0 if kind == "vector" else settings.weight_decay
        groups.append(
            {"params": parameters, "lr": rate, "weight_decay": decay, "part": part, "kind": kind, "muon": muon}
        )
    if isinstance(settings, SgdSettings):
        return torch.optim.SGD(groups, momentum=settings.momentum, nesterov=settings.nesterov, fused=fused)
    optimizer = Muon if isinstance(settings, MuonSettings) else torch.optim.AdamW
    return optimizer(groups, betas=(settings.momentum, 0.99), fused=fused)


def _sorted_parameters(network: Network) -> dict[tuple[str, str], list[nn.Parameter]]:
    backbone = {parameter for layer in network.backbone_layers() for parameter in layer.parameters()}
    outputs = {conv.weight for conv in network.output_convs()}
    groups: dict[tuple[str, str], list[nn.Parameter]] = {}
    for parameter in network.parameters():
        if parameter.squeeze().ndim < 2:  # biases, and norms' scales in any shape
            kind = "vector"
        else:  # Muon suits neither the first and last layers nor depthwise kernels, whose rows are unrelated
            kind = "outer" if parameter in outputs or parameter.shape[1] <= 3 else "hidden"
        groups.setdefault(("backbone" if parameter in backbone else "rest", kind), []).append(parameter)
    return groups
