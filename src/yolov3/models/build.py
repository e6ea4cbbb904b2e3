"""Building a network from its spec."""

import math
from typing import NamedTuple

import torch

from yolov3.components import instantiate
from yolov3.errors import UserError
from yolov3.models.network import Network
from yolov3.spec import ModelSpec

OBJECTNESS_PRIOR = 0.005  # nearly every slot is background; starting there spares the first steps from learning it


class Model(NamedTuple):
    network: Network
    spec: ModelSpec


def build_model(spec: ModelSpec) -> Model:
    """A model with fresh weights. This runs whatever `spec.architecture` names: vet one that came from a file."""
    network: Network = instantiate(spec.architecture, head_channels=spec.head_channels)
    strides = [head.stride for head in spec.heads]
    if list(network.strides) != strides:
        raise UserError(f"The network's heads have strides {list(network.strides)}, but its anchors are for {strides}.")
    with torch.no_grad():
        for conv, head in zip(network.output_convs(), spec.heads, strict=True):
            assert conv.bias is not None
            bias = conv.bias.zero_().view(len(head.anchors), -1)
            bias[:, 4] = _logit(OBJECTNESS_PRIOR)
            bias[:, 5:] = _logit(1 / max(2, len(spec.class_names)))
    return Model(network, spec)


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
