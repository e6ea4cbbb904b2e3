"""Building a network from its spec, and a spec from its parts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from yolov3.components import Part, described, instantiate, is_built, recipe_of, target_of
from yolov3.errors import UserError
from yolov3.models.network import Network
from yolov3.signatures import parameters_of
from yolov3.spec import MAX_STRIDE, HeadSpec, ModelSpec


class Model(NamedTuple):
    network: Network
    spec: ModelSpec


def build_model(spec: ModelSpec, architecture: dict[str, Any] | None = None) -> Model:
    """A model with fresh weights. This runs whatever `spec.architecture` names: vet one that came from a file.

    `architecture` is the same recipe with the classes and objects themselves, where the caller has them.
    """
    supplied = {"head_channels": spec.head_channels, "classes": len(spec.class_names)}
    network: Network = instantiate(architecture or spec.architecture, **supplied)
    strides = [head.stride for head in spec.heads]
    if list(network.strides) != strides:
        raise UserError(f"The network's heads have strides {list(network.strides)}, but its anchors are for {strides}.")
    return Model(network, spec)


def architecture_of(network: Part, backbone: Any, neck: Part, head: Part) -> dict[str, Any]:
    """One recipe for the whole network, which gets those of the parts that it has a name for."""
    if is_built(network) or is_built(neck) or is_built(head):
        raise UserError("Give the network, the neck and the head as classes or partials: they are built to fit.")
    if is_built(backbone) and parameters_of(type(backbone)).named and "_arguments" not in vars(backbone):
        raise UserError("A checkpoint could not rebuild this backbone. Subclass Backbone, or give it as a partial.")
    parts = {
        "backbone": backbone if is_built(backbone) else recipe_of(backbone),
        "neck": recipe_of(neck) | {"_partial_": True},
        "head": recipe_of(head) | {"_partial_": True},
    }
    recipe = recipe_of(network)
    return {name: part for name, part in parts.items() if name in parameters_of(target_of(recipe)).named} | recipe


def new_model(architecture: dict[str, Any], anchors: Any, scale_x_y: float, **spec: Any) -> Model:
    """`anchors` are widths and heights, small to large. `spec` has the other fields of a `ModelSpec`."""
    heads = heads_for(strides_of(architecture), anchors, scale_x_y)
    return build_model(ModelSpec(architecture=described(architecture), heads=heads, **spec), architecture)


def strides_of(architecture: dict[str, Any]) -> list[int]:
    """From the coarsest. There is a head for each entry of `channels`, and three if it is not given."""
    return [MAX_STRIDE >> level for level in range(len(architecture.get("channels", range(3))))]


def heads_for(strides: Sequence[int], anchors: Any, scale_x_y: float) -> tuple[HeadSpec, ...]:
    """The anchors shared out equally, the smallest to the finest head."""
    if not strides or len(anchors) % len(strides):
        raise UserError(f"model.anchors: {len(anchors)} anchors cannot be shared out among {len(strides)} heads.")
    shares = dict(zip(sorted(strides), np.reshape(anchors, (len(strides), -1, 2)).tolist(), strict=True))
    return tuple(HeadSpec(stride=stride, anchors=shares[stride], scale_x_y=scale_x_y) for stride in strides)
