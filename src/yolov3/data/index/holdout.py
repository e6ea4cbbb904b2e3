"""Choosing the images to hold out for validation."""

import os
import re

import numpy as np

from yolov3.data.labels import LabelSet
from yolov3.errors import UserError

HOLDOUT = "holdout"
SHARE, MOST = 0.2, 5000
LIKENESSES = (0.95, 0.99, 0.998, None)  # how alike siblings are: the first that leaves something to hold out
LARGEST_GROUP = 0.8  # of the images with boxes


def draw_holdout(labels: LabelSet) -> np.ndarray:
    """[images] bool: about a fifth of the images with boxes and a fifth of the rest, with siblings kept together.

    A hash of the pixels is the seeded draw. So it depends on neither the run's seed nor the files' order and metadata,
    and new images displace few of the old.
    """
    from yolov3.data.index.siblings import sibling_groups  # SciPy is slow to import

    has_boxes = _has_boxes(labels)
    attempts = [*((likeness, True) for likeness in LIKENESSES), (None, False)]
    for attempt in attempts:
        groups = sibling_groups(labels, *attempt)
        if np.bincount(groups[has_boxes]).max() <= LARGEST_GROUP * has_boxes.sum():
            break
    if len(np.unique(groups[has_boxes])) < 2:
        raise UserError(f"The labelled images of {labels.name} are all one picture. Add others, or set data.val.")
    if attempt == attempts[0]:
        order, strata = np.argsort(labels.facts["pixel_digest"], kind="stable"), has_boxes.astype(int)
    else:  # one long take, or a fixed camera: the last stretch of each class has the fewest neighbours in training
        order, strata = _by_name(labels)[::-1], _rarest_classes(labels)
    return _fill(groups, order, strata, min(SHARE, MOST / len(labels)))


def draw_by_file_digest(labels: LabelSet) -> np.ndarray:
    """The holdout of a checkpoint that does not list its images, which was drawn image by image."""
    order = np.argsort(labels.facts["file_digest"], kind="stable")
    has_boxes = _has_boxes(labels)[order]
    share, held = min(SHARE, MOST / len(labels)), np.zeros(len(labels), bool)
    for group, least in ((order[has_boxes], 1), (order[~has_boxes], 0)):
        held[group[: max(least, round(share * len(group)))]] = True
    return held


def _has_boxes(labels: LabelSet) -> np.ndarray:
    has_boxes = np.diff(labels.offsets) > 0
    if has_boxes.sum() < 2:
        raise UserError(f"{labels.name} has one labelled image, so none can be held out. Add more, or set data.val.")
    return has_boxes


def _fill(groups: np.ndarray, order: np.ndarray, strata: np.ndarray, share: float) -> np.ndarray:
    """Takes whole groups, as `order` meets them, while that brings their stratum closer to its share.

    Stratum 0 holds the images without boxes. Of the others, at least one group is taken.
    """
    sizes, stratum_of = np.bincount(groups), np.zeros(groups.max() + 1, int)
    np.maximum.at(stratum_of, groups, strata)
    wanted = (share * np.bincount(stratum_of, sizes)).tolist()
    held = np.zeros(len(sizes), bool)
    met = list(dict.fromkeys(groups[order].tolist()))
    for group in met:
        if sizes[group] < 2 * wanted[stratum_of[group]]:
            held[group] = True
            wanted[stratum_of[group]] -= sizes[group]
    if not (held & (stratum_of > 0)).any():
        held[min((group for group in met if stratum_of[group]), key=sizes.__getitem__)] = True
    return held[groups]


def _by_name(labels: LabelSet) -> np.ndarray:
    """The order in which frame_9 comes before frame_10."""
    names = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), os.fsdecode(path)) for path in labels.paths.tolist()]
    return np.array(sorted(range(len(names)), key=names.__getitem__))


def _rarest_classes(labels: LabelSet) -> np.ndarray:
    """[images] 0 without boxes, and otherwise a number for the rarest class on the image."""
    rarity = np.argsort(np.argsort(-np.bincount(labels.objects.labels), kind="stable")) + 1
    strata = np.zeros(len(labels), int)
    np.maximum.at(strata, labels.owners, rarity[labels.objects.labels])
    return strata
