"""The three-scale loss: an assigner picks positives, an ignore rule spares slots, and one criterion scores them."""

from yolov3.loss.assigners import NO_SLOT, Assigner, BestAnchor, BestAnchorPerHead, BestPredictions
from yolov3.loss.criterion import COUNTS, TERMS, LossOutput, YoloLoss

__all__ = [
    "COUNTS",
    "NO_SLOT",
    "TERMS",
    "Assigner",
    "BestAnchor",
    "BestAnchorPerHead",
    "BestPredictions",
    "LossOutput",
    "YoloLoss",
]
