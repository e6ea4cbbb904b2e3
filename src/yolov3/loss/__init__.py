"""The three-scale loss: an assigner picks positives, an ignore rule spares slots, and named terms score the match."""

from yolov3.loss.assigners import NO_SLOT, Assigner, BestAnchor, BestAnchorPerHead, BestPredictions
from yolov3.loss.criterion import LossOutput, YoloLoss
from yolov3.loss.match import Match
from yolov3.loss.terms import FocalObjectness

__all__ = [
    "NO_SLOT",
    "Assigner",
    "BestAnchor",
    "BestAnchorPerHead",
    "BestPredictions",
    "FocalObjectness",
    "LossOutput",
    "Match",
    "YoloLoss",
]
