"""Non-maximum suppression in NumPy, so that a model runs without torch.

OpenCV's and the runtimes' versions compare overlaps in float32, and so now and then keep other boxes than
torchvision's, which this one equals.
"""

import numpy as np

BLOCK = 1024  # boxes judged at once, or as many as were kept. It bounds the pairs where boxes are heaped.


def nms(
    xyxy: np.ndarray, labels: np.ndarray | None, iou: float, most: int | None = None, diou_beta: float | None = None
) -> np.ndarray:
    """The positions of the boxes, given best first, that no better kept box overlaps by more than `iou`.

    Only boxes with one label compete, or all of them if `labels` is None. With `diou_beta`, an overlap counts for
    less the further apart the two centres are (arXiv 1911.08287).
    """
    kept, judged = np.empty(0, np.int64), 0
    while judged < len(xyxy) and (most is None or len(kept) < most):
        start, judged = judged, min(len(xyxy), judged + max(BLOCK, len(kept)))
        rows = np.concatenate([kept, np.arange(start, judged)])
        corners = xyxy[rows].T.astype(np.float64, order="C")
        better, worse = touching_pairs(corners, None if labels is None else labels[rows], iou)
        first, second = corners.take(better, axis=1), corners.take(worse, axis=1)
        overlap = pair_iou(first, second)
        if diou_beta is not None:
            overlap -= _centre_distance(first, second) ** diou_beta
        rivals = overlap > iou
        kept = rows[_survivors(len(rows), better[rivals], worse[rivals])]
    return kept[:most]


def touching_pairs(corners: np.ndarray, labels: np.ndarray | None, iou: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of positions, the lower first, that include all pairs with one label and an IoU above `iou`.

    `corners` is [4, boxes] float64. A sweep from left to right finds them without comparing every pair.
    """
    left, top, right, bottom = np.nan_to_num(corners, posinf=0, neginf=0)
    reach = right - 0.999 * iou * (right - left)  # a box that starts beyond this covers too little of the other
    if labels is not None and len(labels):
        lanes = labels * (right.max() - left.min() + 1)
        left, reach = left + lanes, reach + lanes
    order = np.argsort(left)
    following = np.arange(1, len(order) + 1)
    counts = (np.searchsorted(left[order], reach[order], side="right") - following).clip(min=0)
    first = np.repeat(order, counts)
    second = order[np.arange(len(first)) + np.repeat(following - (counts.cumsum() - counts), counts)]
    level = (top[second] < bottom[first]) & (top[first] < bottom[second])
    first, second = first[level], second[level]
    return np.minimum(first, second), np.maximum(first, second)


def pair_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The IoU of each box in `a` with its counterpart in `b`, both [4, pairs]."""
    shared = _area((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(min=0))
    union = _area(a[2:] - a[:2]) + _area(b[2:] - b[:2]) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=shared > 0)


def _area(sides: np.ndarray) -> np.ndarray:
    return sides[0] * sides[1]


def _centre_distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Squared, as a share of the squared diagonal of the box around both."""
    between = (a[:2] + a[2:] - b[:2] - b[2:]) / 2
    diagonal = np.maximum(a[2:], b[2:]) - np.minimum(a[:2], b[:2])
    return np.square(between).sum(axis=0) / (np.square(diagonal).sum(axis=0) + 1e-9)


def _survivors(count: int, better: np.ndarray, worse: np.ndarray) -> np.ndarray:
    """[count] bool. In each round, the boxes that have no better rival left are safe, and remove their rivals."""
    alive = np.ones(count, bool)
    while len(better):
        safe = np.ones(count, bool)
        safe[worse] = False
        alive[worse[safe[better]]] = False
        undecided = alive[better] & alive[worse]
        better, worse = better[undecided], worse[undecided]
    return alive
