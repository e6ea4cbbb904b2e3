"""Starting a model from one that was trained on other classes."""

from collections.abc import Sequence

import torch
from torch import nn

from yolov3.class_names import listing, match_classes
from yolov3.console import say
from yolov3.errors import UserError
from yolov3.models.build import Model, build_model
from yolov3.models.heads import columns_of
from yolov3.spec import HeadSpec


def adapted(source: Model, class_names: Sequence[str], scale_x_y: float | None = None) -> Model:
    """`source` itself if it has these classes and this centre range, and otherwise a model that starts from it."""
    heads = tuple(head.model_copy(update={"scale_x_y": scale_x_y or head.scale_x_y}) for head in source.spec.heads)
    spec = source.spec.model_copy(update={"class_names": tuple(class_names), "heads": heads})
    if spec == source.spec:
        return source
    target = build_model(spec)
    say(transfer_weights(source, target))
    return target


@torch.no_grad()
def transfer_weights(source: Model, target: Model) -> str:
    """Copy all that carries over into `target`, which has the same architecture. Returns what to tell the user."""
    if [len(head.anchors) for head in source.spec.heads] != [len(head.anchors) for head in target.spec.heads]:
        raise UserError("The starting weights have another number of anchors a head than the model being trained.")
    old, new = source.network.state_dict(), target.network.state_dict()
    outputs = {name: layer for name, layer in target.network.named_modules() if columns_of(layer)}
    hidden = {key for key in new if key.rpartition(".")[0] not in outputs}
    resized = {key for key in hidden & old.keys() if old[key].shape != new[key].shape}
    if old.keys() != new.keys() or any(not key.startswith("heads.") for key in resized):
        raise UserError("The starting weights are for another architecture than the model being trained.")
    target.network.load_state_dict({key: old[key] for key in hidden - resized}, strict=False)
    if not outputs:
        return (
            "Loaded every layer whose shape has not changed. Its head does not use `output_conv`, so its outputs "
            "were not matched to the classes or the anchors."
        )

    names = target.spec.class_names
    matches = match_classes(names, source.spec.class_names)
    for position, (name, layer) in enumerate(outputs.items()):
        level = position * len(target.spec.heads) // len(outputs)  # every head has as many
        heads = source.spec.heads[level], target.spec.heads[level]
        _transfer_rows(source.network.get_submodule(name), layer, *heads, matches)

    kept = [name for index, name in enumerate(names) if index in matches]
    fresh = [name for index, name in enumerate(names) if index not in matches]
    text = "Loaded every hidden layer, and the box and objectness outputs"
    text += "." if source.spec.heads == target.spec.heads else " (adjusted to the new anchors or centre range)."
    text += f" Classes kept: {listing(kept)}." if kept else ""
    return text + (f" Classes that start fresh: {listing(fresh)}." if fresh else " Nothing starts fresh.")


def _transfer_rows(
    old: nn.Module, new: nn.Module, old_head: HeadSpec, new_head: HeadSpec, matches: dict[int, int]
) -> None:
    old_column = {column: column for column in range(5)} | {5 + label: 5 + was for label, was in matches.items()}
    old_row = {column: row for row, column in enumerate(columns_of(old) or ())}
    growth = (torch.tensor(old_head.anchors) / torch.tensor(new_head.anchors)).log()
    for name in ("weight", "bias"):
        source, target = (getattr(conv, name).unflatten(0, (len(new_head.anchors), -1)) for conv in (old, new))
        for row, column in enumerate(columns_of(new) or ()):  # of [anchors, rows, ...]
            if column in old_column:
                target[:, row] = source[:, old_row[old_column[column]]]
            if column < 2:  # near the cell's centre an offset is logit * scale_x_y / 4, so boxes stay about in place
                target[:, row] *= old_head.scale_x_y / new_head.scale_x_y
            elif column < 4 and name == "bias":  # sizes stay exactly
                target[:, row] += growth[:, column - 2]
