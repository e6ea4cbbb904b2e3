"""Telling whether labels give one object several classes, such as "car" and "damaged"."""

import numpy as np

from yolov3.structures import Truth

SAME_OBJECT_IOU = 0.9
SHARE_OF_ALL, SHARE_OF_A_CLASS = 0.05, 0.25  # fewer boxes than this on one another are slips, or chance
MOST_IMAGES, MOST_BOXES = 3000, 500  # looked at, and on each image


def gives_several_classes(objects: Truth, offsets: np.ndarray) -> bool:
    """Image i has the objects from `offsets[i]` to `offsets[i + 1]`."""
    images = np.flatnonzero(np.diff(offsets))
    seen, doubled = [], []
    for image in np.random.default_rng(0).permutation(images)[:MOST_IMAGES]:
        span = slice(offsets[image], min(offsets[image + 1], offsets[image] + MOST_BOXES))
        xyxy, labels = objects.xyxy[span], objects.labels[span]
        sides = np.minimum(xyxy[:, None, 2:], xyxy[:, 2:]) - np.maximum(xyxy[:, None, :2], xyxy[:, :2])
        shared = sides.clip(0).prod(axis=2)
        union = shared.diagonal()[:, None] + shared.diagonal() - shared
        seen.append(labels)
        doubled.append(labels[((shared >= SAME_OBJECT_IOU * union) & (labels[:, None] != labels)).any(axis=1)])
    if not seen:
        return False
    boxes = np.bincount(np.concatenate(seen))
    twins = np.bincount(np.concatenate(doubled), minlength=len(boxes))
    of_a_class = (twins >= 3) & (twins >= SHARE_OF_A_CLASS * boxes)
    return bool(of_a_class.any() or twins.sum() >= max(4, SHARE_OF_ALL * boxes.sum()))
