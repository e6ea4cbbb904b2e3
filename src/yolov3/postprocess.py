"""From decoded slots to one image's detections: threshold, per-class NMS, and the letterbox undone."""

import torch
from torch import Tensor
from torchvision.ops import nms

from yolov3 import boxes
from yolov3.spec import Postprocessing
from yolov3.structures import Placement, Prediction


def postprocess(decoded: Tensor, placement: Placement, settings: Postprocessing) -> Prediction:
    """`decoded` is one image's [slots, 5 + classes] from `grid.decode`. A box may be kept under several labels."""
    decoded = decoded[decoded[:, 4] > settings.conf]  # a score never exceeds its objectness
    classes = decoded.shape[1] - 5
    scores = (decoded[:, 4:5] * decoded[:, 5:]).flatten()

    # Greedy NMS on the best k candidates yields the start of its result on all of them, so k grows only
    # until enough boxes survive. That is exact, and quick even when every slot passes the threshold.
    k = 4 * settings.max_detections
    while True:
        best = _best(scores, k, settings.conf)
        xyxy, labels = decoded[best // classes, :4], best % classes
        suppress = _per_class_nms if settings.diou_beta is None else _per_class_diou_nms
        kept = suppress(xyxy, scores[best], labels, settings)[: settings.max_detections]
        if len(kept) == settings.max_detections or len(best) < k:
            break
        k *= 4

    found = placement.to_image(xyxy[kept].cpu().numpy())
    visible = (found[:, 2:] > found[:, :2]).all(axis=1)  # a box wholly on the padding has no area left
    return Prediction(found[visible], scores[best[kept]].cpu().numpy()[visible], labels[kept].cpu().numpy()[visible])


def _best(scores: Tensor, k: int, threshold: float) -> Tensor:
    values, indices = scores.topk(min(k, len(scores)), sorted=False)
    return indices[values > threshold].sort().values  # slot order settles equal scores


def _per_class_nms(xyxy: Tensor, scores: Tensor, labels: Tensor, settings: Postprocessing) -> Tensor:
    if not len(xyxy):
        return labels
    # Moving each class to its own region lets one NMS serve all; float64 keeps the corners exact out there.
    wide = xyxy.double()
    kept: torch.Tensor = nms(wide + labels[:, None] * (wide.max() - wide.min() + 1), scores.double(), settings.iou)
    return kept


def _per_class_diou_nms(xyxy: Tensor, scores: Tensor, labels: Tensor, settings: Postprocessing) -> Tensor:
    """Overlap counts for less the further apart two centres are (arXiv 1911.08287)."""
    assert settings.diou_beta is not None
    left, kept = scores.argsort(descending=True, stable=True), list[int]()
    while len(left) and len(kept) < settings.max_detections:
        kept.append(int(left[0]))
        box, left = xyxy[left[0]], left[1:]
        others = xyxy[left]
        distance = (boxes.centres(others) - boxes.centres(box)).square().sum(1)
        diagonal = (others[:, 2:].maximum(box[2:]) - others[:, :2].minimum(box[:2])).square().sum(1)
        overlap = boxes.iou(others, box) - (distance / (diagonal + boxes.EPS)) ** settings.diou_beta
        left = left[(overlap <= settings.iou) | (labels[left] != labels[kept[-1]])]
    return labels.new_tensor(kept)
