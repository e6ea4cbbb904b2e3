"""Starting a model from one that was trained on other classes."""

import torch
from torch import nn

from yolov3.class_names import listing, match_classes
from yolov3.errors import UserError
from yolov3.models.build import Model
from yolov3.spec import HeadSpec


@torch.no_grad()
def transfer_weights(source: Model, target: Model) -> str:
    """Copy all that carries over into `target`, which has the same architecture. Returns what to tell the user."""
    old_convs, new_convs = source.network.output_convs(), target.network.output_convs()
    outputs = tuple(f"{name}." for name, module in target.network.named_modules() if module in new_convs)
    old, new = (
        {key: tensor for key, tensor in model.network.state_dict().items() if not key.startswith(outputs)}
        for model in (source, target)
    )
    if {key: tensor.shape for key, tensor in old.items()} != {key: tensor.shape for key, tensor in new.items()}:
        raise UserError("The starting weights are for another architecture than the model being trained.")
    if [len(head.anchors) for head in source.spec.heads] != [len(head.anchors) for head in target.spec.heads]:
        raise UserError("The starting weights have another number of anchors a head than the model being trained.")
    target.network.load_state_dict(old, strict=False)

    names = target.spec.class_names
    matches = match_classes(names, source.spec.class_names)
    for layers in zip(old_convs, new_convs, source.spec.heads, target.spec.heads, strict=True):
        _transfer_rows(*layers, matches)

    kept = [name for index, name in enumerate(names) if index in matches]
    fresh = [name for index, name in enumerate(names) if index not in matches]
    text = "Loaded every hidden layer, and the box and objectness outputs"
    text += "." if source.spec.heads == target.spec.heads else " (adjusted to the new anchors or centre range)."
    text += f" Classes kept: {listing(kept)}." if kept else ""
    return text + (f" Classes that start fresh: {listing(fresh)}." if fresh else " Nothing starts fresh.")


def _transfer_rows(
    old: nn.Conv2d, new: nn.Conv2d, old_head: HeadSpec, new_head: HeadSpec, matches: dict[int, int]
) -> None:
    anchors = len(new_head.anchors)
    new_rows, old_rows = ([*range(5), *(5 + label for label in side)] for side in (matches, matches.values()))
    for name in ("weight", "bias"):
        source, target = (
            getattr(conv, name).unflatten(0, (anchors, -1)) for conv in (old, new)
        )  # [anchors, rows, ...]
        target[:, new_rows] = source[:, old_rows]
        # Near the cell's centre an offset is logit * scale_x_y / 4, so this keeps boxes about where they were.
        target[:, :2] *= old_head.scale_x_y / new_head.scale_x_y
    target[:, 2:4] += (torch.tensor(old_head.anchors) / torch.tensor(new_head.anchors)).log()  # the bias; exact
