"""From decoded slots to one image's detections: threshold, per-class NMS, and the letterbox undone."""

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import nms

from yolov3 import boxes
from yolov3.spec import Postprocessing
from yolov3.structures import Placement, Prediction


def postprocess(decoded: Tensor, placement: Placement, settings: Postprocessing) -> Prediction:
    """`decoded` is one image's [slots, 5 + classes] from `grid.decode`. A box may be kept under several labels."""
    # In NumPy: the arrays are small, and torch's threads would spin on into an exported model's next turn.
    rows = decoded.numpy(force=True)
    rows = rows[rows[:, 4] > settings.conf]  # a score never exceeds its objectness
    slot_scores = rows[:, 4] * rows[:, 5:].max(axis=1)
    suppress = _per_class_nms if settings.diou_beta is None else _per_class_diou_nms

    # Greedy NMS on the best k candidates yields the start of its result on all of them, so k grows only
    # until enough boxes survive. That is exact, and quick even when every slot passes the threshold.
    k = 2 * settings.max_detections
    while True:
        slots = rows[_best(slot_scores, k, settings.conf)]  # the best k candidates lie in the best k slots
        table = slots[:, 4:5] * slots[:, 5:]
        slot, labels = np.unravel_index(_best(table.ravel(), k, settings.conf), table.shape)
        xyxy, scores = slots[slot, :4], table[slot, labels]
        candidates = torch.from_numpy(xyxy), torch.from_numpy(scores), torch.from_numpy(labels)
        kept = suppress(*candidates, settings)[: settings.max_detections].numpy()
        if len(kept) == settings.max_detections or len(scores) < k:
            break
        k *= 4

    found = placement.to_image(xyxy[kept])
    visible = (found[:, 2:] > found[:, :2]).all(axis=1)  # a box wholly on the padding has no area left
    return Prediction(found[visible], scores[kept][visible], labels[kept][visible])


def _best(scores: np.ndarray, k: int, threshold: float) -> np.ndarray:
    """The indices of the k highest scores over the threshold. They are in order, which settles equal scores."""
    passing = np.flatnonzero(scores > threshold)
    return passing if len(passing) <= k else np.sort(passing[scores[passing].argpartition(-k)[-k:]])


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
