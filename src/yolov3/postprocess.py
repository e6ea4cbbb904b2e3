"""From decoded slots to one image's detections. It is NumPy throughout, and serves every back end."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from yolov3.nms import nms
from yolov3.spec import Postprocessing
from yolov3.structures import Placement, Prediction

if TYPE_CHECKING:
    from torch import Tensor

DISPLAY_CONF = 0.25  # the threshold for looking at boxes; a model's own is for scoring them
SAME_OBJECT_IOU = 0.7  # boxes of two classes that overlap by less are often two objects, such as a rider and a horse


def postprocess(decoded: np.ndarray | Tensor, placement: Placement, settings: Postprocessing) -> Prediction:
    """Threshold, per-class NMS, and the letterbox undone. These are the boxes that the COCO and VOC protocols score.

    `decoded` is one image's [slots, 5 + classes] from `grid.decode`. A box may be kept under several labels.
    """
    rows = _likely_slots(decoded, settings.conf)
    slot_scores = rows[:, 4] * rows[:, 5:].max(axis=1)

    # Greedy NMS on the best k candidates yields the start of its result on all of them, so k grows only
    # until enough boxes survive. That is exact, and quick even when every slot passes the threshold.
    k = 2 * settings.max_detections
    while True:
        slots = rows[_best(slot_scores, k, settings.conf)]  # the best k candidates lie in the best k slots
        table = slots[:, 4:5] * slots[:, 5:]
        cells = _best(table.ravel(), k, settings.conf)
        slot, labels = np.unravel_index(cells[np.argsort(-table.ravel()[cells], kind="stable")], table.shape)
        candidates = Prediction(slots[slot, :4], table[slot, labels], labels)
        kept = nms(candidates.xyxy, labels, settings.iou, settings.max_detections, settings.diou_beta)
        if len(kept) == settings.max_detections or len(labels) < k:
            break
        k *= 4

    found = candidates.take(kept)
    xyxy = placement.to_image(found.xyxy)
    visible = np.flatnonzero((xyxy[:, 2:] > xyxy[:, :2]).all(axis=1))  # a box on the padding has no area left
    return found._replace(xyxy=xyxy).take(visible)


def as_predicted(prediction: Prediction, postprocessing: Postprocessing) -> Prediction:
    """What `predict` shows of one image's scored boxes: one box an object, unless objects have several classes.

    Only a better box removes another, so it makes no difference whether a threshold is applied before or after.
    """
    if postprocessing.multi_label:
        return prediction
    return prediction.take(nms(prediction.xyxy, None, same_object_iou(postprocessing)))


def same_object_iou(postprocessing: Postprocessing) -> float:
    """The overlap above which two boxes of different classes show one object."""
    return max(SAME_OBJECT_IOU, postprocessing.iou)


def _likely_slots(decoded: np.ndarray | Tensor, conf: float) -> np.ndarray:
    """The rows whose objectness passes, since a score never exceeds it. An accelerator sends only those."""
    if not isinstance(decoded, np.ndarray):
        decoded = (decoded if decoded.is_cpu else decoded[decoded[:, 4] > conf]).numpy(force=True)
    return decoded[decoded[:, 4] > conf]


def _best(scores: np.ndarray, k: int, threshold: float) -> np.ndarray:
    """The indices of the k highest scores over the threshold. They are in order, which settles equal scores."""
    passing = np.flatnonzero(scores > threshold)
    return passing if len(passing) <= k else np.sort(passing[scores[passing].argpartition(-k)[-k:]])
