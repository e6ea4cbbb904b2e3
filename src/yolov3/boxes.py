"""Box arithmetic on tensors. Leading dimensions broadcast; nothing is changed in place."""

import torch
from torch import Tensor

EPS = 1e-9


def centres(xyxy: Tensor) -> Tensor:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def sides(xyxy: Tensor) -> Tensor:
    """[..., 2]: width and height."""
    return xyxy[..., 2:] - xyxy[..., :2]


def corners(centre: Tensor, wh: Tensor) -> Tensor:
    return torch.cat([centre - wh / 2, centre + wh / 2], dim=-1)


def area(wh: Tensor) -> Tensor:
    return wh[..., 0] * wh[..., 1]


def iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU of each box in `a` with its counterpart in `b`."""
    shared = area((torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])).clamp(min=0))
    return shared / (area(sides(a)) + area(sides(b)) - shared + EPS)


def shape_iou(wh_a: Tensor, wh_b: Tensor) -> Tensor:
    """IoU of two sizes placed on one centre."""
    shared = area(torch.minimum(wh_a, wh_b))
    return shared / (area(wh_a) + area(wh_b) - shared + EPS)


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU less penalties for the centres' distance and for unlike aspect ratios (arXiv 1911.08287).

    torchvision's version indexes with a mask, which waits for the GPU.
    """
    overlap = iou(a, b)
    hull = torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])
    distance = (centres(a) - centres(b)).square().sum(-1) / (hull.square().sum(-1) + EPS)
    angle_a, angle_b = (torch.atan2(*(sides(box) + 1e-4).unbind(-1)) for box in (a, b))
    aspect = (2 / torch.pi * (angle_a - angle_b)).square()
    return overlap - distance - aspect * (aspect / (1 - overlap + aspect + 1e-7)).detach()
