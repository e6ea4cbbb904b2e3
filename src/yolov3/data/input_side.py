"""The input size that suits a data set's objects, for `image_size="auto"`."""

import numpy as np

from yolov3.data.anchors import box_sizes
from yolov3.data.labels import LabelSet
from yolov3.spec import Preprocessing

USUAL_SIDE, LARGER_SIDE = 320, 416
SHARE_OF_EPOCHS = {USUAL_SIDE: 0.7, LARGER_SIDE: 0.6}  # which gives a pretrained network about the same time at each
SMALL_OBJECT = 32  # the mean side, in input pixels


def suitable_side(labels: LabelSet) -> int:
    """The larger one if some class's typical object is small at the usual one, and the images have more detail."""
    sides = np.sqrt(box_sizes(labels, Preprocessing(size=(USUAL_SIDE, USUAL_SIDE))).prod(axis=1))
    classes = labels.objects.labels[~labels.objects.crowd]
    small = np.bincount(classes, sides < SMALL_OBJECT) > np.bincount(classes) / 2
    return LARGER_SIDE if small.any() and np.median(labels.sizes.max(axis=1)) > USUAL_SIDE else USUAL_SIDE
