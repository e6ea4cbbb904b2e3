"""Scores under the COCO and VOC protocols, in pixels of the original images."""

from typing import TYPE_CHECKING, Any

from yolov3.metrics.evaluation import Evaluation
from yolov3.metrics.scores import Scores, score

if TYPE_CHECKING:
    from yolov3.metrics.detection_scores import DetectionScores

__all__ = ["DetectionScores", "Evaluation", "Scores", "score"]


def __getattr__(name: str) -> Any:
    """Only the torchmetrics wrapper needs torch, which reports do without."""
    if name != "DetectionScores":
        raise AttributeError(f"module 'yolov3.metrics' has no attribute {name!r}")
    from yolov3.metrics.detection_scores import DetectionScores

    return DetectionScores
