"""Slots: every (head, cell, anchor) of a network in one flat list, and the coding of boxes against them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from yolov3 import boxes
from yolov3.spec import HeadSpec

MAX_LOG_SIZE = 12.0  # keeps exp() of a wild logit finite


class Slots(NamedTuple):
    """What decoding needs to know of each slot."""

    cell: Tensor  # [..., 2] column and row
    anchor: Tensor  # [..., 2] width and height in pixels
    stride: Tensor  # [..., 1]
    scale_x_y: Tensor  # [..., 1]

    def at(self, indices: Tensor) -> "Slots":
        return Slots(*(field[indices] for field in self))

    def decode(self, logits: Tensor) -> Tensor:
        """Logits [..., 4 or more] to xyxy."""
        offset = (logits[..., :2].sigmoid() - 0.5) * self.scale_x_y + 0.5
        wh = self.anchor * logits[..., 2:4].clamp(max=MAX_LOG_SIZE).exp()
        return boxes.corners((self.cell + offset) * self.stride, wh)

    def encode(self, xyxy: Tensor) -> tuple[Tensor, Tensor]:
        """What sigmoid(x, y) and the raw (w, h) must be to decode to `xyxy`."""
        offset = boxes.centres(xyxy) / self.stride - self.cell
        return (offset - 0.5) / self.scale_x_y + 0.5, (boxes.sides(xyxy) / self.anchor).clamp(min=boxes.EPS).log()


def head_slots(head: HeadSpec, rows: int, columns: int, device: torch.device) -> Slots:
    """One head's slots, ordered by row, column, anchor."""
    anchors = torch.tensor(head.anchors, dtype=torch.float32, device=device)
    y, x = torch.meshgrid(torch.arange(rows, device=device), torch.arange(columns, device=device), indexing="ij")
    cell = torch.stack([x, y], dim=-1).float()[:, :, None].expand(-1, -1, len(head.anchors), -1)
    anchor = anchors.expand_as(cell).reshape(-1, 2)
    ones = torch.ones_like(anchor[:, :1])
    return Slots(cell.reshape(-1, 2), anchor, ones * head.stride, ones * head.scale_x_y)


class Grid:
    """The slots of a network at one input size, and tables to find the slot for a cell and an anchor."""

    def __init__(self, heads: Sequence[HeadSpec], shapes: Sequence[tuple[int, int]], device: torch.device) -> None:
        parts = [head_slots(head, *shape, device) for head, shape in zip(heads, shapes, strict=True)]
        self.heads = tuple(heads)
        self.slots = Slots(*(torch.cat(field) for field in zip(*parts, strict=True)))
        self.slots_per_head = [len(part.cell) for part in parts]
        self.head_sizes = torch.tensor(self.slots_per_head, device=device)
        self.head_numbers = torch.arange(len(heads), device=device)
        self.head_of_slot = self.head_numbers.repeat_interleave(self.head_sizes, output_size=len(self))
        self.input_area = shapes[0][0] * shapes[0][1] * heads[0].stride ** 2

        # One row per anchor, all heads together.
        table = [
            (sum(self.slots_per_head[:h]) + a, len(head.anchors), columns, rows)
            for h, (head, (rows, columns)) in enumerate(zip(heads, shapes, strict=True))
            for a in range(len(head.anchors))
        ]
        self._first_slot, self._slots_per_cell, self.extent = torch.tensor(table, device=device).split([1, 1, 2], 1)
        self.anchors = self.slots.at(self._first_slot[:, 0])

    def __len__(self) -> int:
        return sum(self.slots_per_head)

    def cells_holding(self, points: Tensor) -> Tensor:
        """Pixels [..., 2] to the cell [..., anchors, 2] holding each on every anchor's map. Edges stay inside."""
        return torch.minimum((points[..., None, :] / self.anchors.stride).floor().long().clamp(min=0), self.extent - 1)

    def slots_in(self, cells: Tensor) -> Tensor:
        """Cells [..., anchors, 2] to each anchor's slot there, [..., anchors]."""
        position = cells[..., 1:] * self.extent[:, :1] + cells[..., :1]
        return (self._first_slot + position * self._slots_per_cell).squeeze(-1)


@lru_cache(maxsize=64)
def _cached_grid(heads: tuple[HeadSpec, ...], shapes: tuple[tuple[int, int], ...], device: torch.device) -> Grid:
    with torch.inference_mode(False):  # a grid first built for validation is reused by the loss
        return Grid(heads, shapes, device)


def grid_for(maps: Sequence[Tensor], heads: Sequence[HeadSpec]) -> Grid:
    return _cached_grid(tuple(heads), tuple((m.shape[2], m.shape[3]) for m in maps), maps[0].device)


def rows_of(output_map: Tensor, head: HeadSpec) -> Tensor:
    """[batch, anchors * (5 + classes), h, w] to [batch, slots, 5 + classes]; a view of a channels-last map."""
    return output_map.permute(0, 2, 3, 1).reshape(output_map.shape[0], -1, output_map.shape[1] // len(head.anchors))


def flatten(maps: Sequence[Tensor], heads: Sequence[HeadSpec]) -> Tensor:
    """All heads' logits as float32 [batch, slots, 5 + classes]."""
    return torch.cat([rows_of(m, head) for m, head in zip(maps, heads, strict=True)], dim=1).float()


def decode(logits: Tensor, slots: Slots) -> Tensor:
    """[batch, slots, 5 + classes] holding xyxy in input pixels, objectness and class probabilities."""
    return torch.cat([slots.decode(logits), logits[..., 4:].sigmoid()], dim=-1)
