"""Showing the images of rare classes more often, by LVIS's repeat factors (arXiv 1908.03195)."""

import numpy as np

from yolov3.data.labels import LabelSet


def repeat_factors(labels: LabelSet, rare_below: float) -> np.ndarray:
    """[images] sqrt(rare_below / share), and at least 1. `share` is that of the images that have its rarest class."""
    if not rare_below:
        return np.ones(len(labels))
    real = ~labels.objects.crowd
    images, classes = np.unique([labels.owners[real], labels.objects.labels[real]], axis=1)
    factors = np.ones(len(labels))
    np.maximum.at(factors, images, np.sqrt(rare_below * len(labels) / np.bincount(classes)[classes]))
    return factors


def resampled(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As many indices as there are weights, ascending. Each comes within one of its fair number of times."""
    marks = (np.arange(len(weights)) + rng.random()) * weights.mean()
    return np.searchsorted(weights.cumsum(), marks, side="right").clip(max=len(weights) - 1)
