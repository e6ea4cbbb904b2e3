"""Finding small objects in a large image: overlapping tiles, the whole image for large objects, and one box each."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from yolov3.inference.backends import Backend, Decoded, decode_images
from yolov3.nms import nms, pair_iou, touching_pairs
from yolov3.postprocess import postprocess
from yolov3.structures import Prediction, Size

TILE_BATCH = 8
OVERLAP = 0.25  # of a tile's side, at least. An object no larger than that lies whole in some tile.
LARGE = 0.75  # of a tile's side. The whole image's smaller boxes are mostly shrunken objects taken for other classes.
SLACK = 1 / 32  # of a tile's side: how far past the middle of an overlap a tile still answers for a box's centre
MATCH_IOU = 0.4  # two views show one object if their boxes agree by this within the region that both see
PIECE_SCORE = 0.25  # a piece of an object extends the best piece's box if it has this share of its score


class View(NamedTuple):
    """A part of an image that the network looks at. Both fields are xyxy in the image's pixels."""

    window: np.ndarray  # [4] int64
    core: np.ndarray | None  # [4]: where the centres lie that a tile answers for; None for the whole image


def needs_tiles(image_size: Size, tile: int | None) -> bool:
    return tile is not None and max(image_size) > tile


def views_of(image_size: Size, tile: int) -> list[View]:
    """Evenly spaced tiles, row by row, and then the whole image."""
    rows, columns = (_spans(side, tile) for side in image_size)
    tiles = [
        View(np.array([left, top, right, bottom], np.int64), np.array([core_left, core_top, core_right, core_bottom]))
        for top, bottom, core_top, core_bottom in rows
        for left, right, core_left, core_right in columns
    ]
    return [*tiles, View(np.array([0, 0, *image_size[::-1]]), None)]


def tiled_prediction(
    backend: Backend,
    image: np.ndarray,
    batch_size: int = TILE_BATCH,
    watch: Callable[[View, Decoded, Prediction], None] | None = None,
) -> Prediction:
    """What `postprocess` gives for one image, but from its tiles. The limit on boxes holds for each tile.

    `watch` is shown each view with its slots and its own boxes, which are not kept.
    """
    tile, settings = backend.spec.preprocessing.tile, backend.spec.postprocessing
    assert tile is not None
    views, parts = views_of(image.shape[:2], tile), []
    # With every piece that could extend a box at hand, a higher threshold only ever removes boxes.
    lenient = settings.model_copy(update={"conf": settings.conf * PIECE_SCORE})
    crops = (image[top:bottom, left:right] for (left, top, right, bottom), _ in views)
    for view, decoded in zip(views, decode_images(backend, crops, batch_size), strict=True):
        found = postprocess(decoded.slots, decoded.placement, lenient)
        if watch:
            watch(view, decoded, found)
        found = found._replace(xyxy=found.xyxy + np.tile(view.window[:2], 2).astype(np.float32))
        parts.append(found.take(_answers_for(view, found.xyxy, tile)))
    whole = merged(parts, np.stack([view.window for view in views]))
    whole = whole.take(whole.scores > settings.conf)
    return whole.take(nms(whole.xyxy, whole.labels, settings.iou, diou_beta=settings.diou_beta))  # boxes have grown


def merged(parts: Sequence[Prediction], windows: np.ndarray) -> Prediction:
    """One box an object, from the boxes that each of the [views, 4] `windows` holds.

    The best of an object's boxes stands for it. Where its window cut the object, the other pieces extend it.
    """
    found = Prediction(*map(np.concatenate, zip(*parts, strict=True)))
    view_of = np.repeat(np.arange(len(parts)), [len(part.scores) for part in parts])
    twins = _twins(parts, windows)
    scores, views = found.scores.tolist(), view_of.tolist()
    xyxy, order, dropped, settled = found.xyxy.copy(), np.argsort(-found.scores, kind="stable"), [], set[int]()
    for best in order.tolist():
        if best in settled or best not in twins:
            continue
        settled.add(best)
        pieces, seen = [best], {views[best]}
        for piece in pieces:  # grows as it is read, since a large object runs on through several tiles
            for twin in twins[piece]:
                if twin not in settled and (piece == best or views[twin] not in seen):
                    settled.add(twin)
                    dropped.append(twin)
                    if views[twin] not in seen and scores[twin] >= PIECE_SCORE * scores[best]:
                        pieces.append(twin)
                        seen.add(views[twin])
        if len(pieces) > 1:
            xyxy[best] = _extended(found.xyxy[pieces], windows[views[best]])
    return found._replace(xyxy=xyxy).take(order[~np.isin(order, dropped)])


def _spans(side: int, tile: int) -> list[tuple[int, int, float, float]]:
    """Along one axis: where each tile starts and stops, and where its core does."""
    count = 1 + max(0, math.ceil((side - tile) / (tile * (1 - OVERLAP))))
    starts = np.linspace(0, max(0, side - tile), count).round().astype(int)
    seams = [-math.inf, *((starts[1:] + starts[:-1] + tile) / 2), math.inf]
    return [
        (start, min(start + tile, side), seams[number] - SLACK * tile, seams[number + 1] + SLACK * tile)
        for number, start in enumerate(starts.tolist())
    ]


def _answers_for(view: View, xyxy: np.ndarray, tile: int) -> np.ndarray:
    """[boxes] bool. A tile leaves the boxes near its edges to a neighbour, and the whole image leaves small ones."""
    if view.core is None:
        return (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1) > LARGE * tile
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    return ((centres >= view.core[:2]) & (centres <= view.core[2:])).all(axis=1)


def _twins(parts: Sequence[Prediction], windows: np.ndarray) -> dict[int, list[int]]:
    """For each box, the boxes of its class in other views that show the same object, each view's best first."""
    starts = np.cumsum([0, *(len(part.scores) for part in parts)])
    twins = defaultdict(list)
    for one, window in enumerate(windows):
        shared = np.hstack([np.maximum(windows[:one, :2], window[:2]), np.minimum(windows[:one, 2:], window[2:])])
        for other in np.flatnonzero((shared[:, 2:] > shared[:, :2]).all(axis=1)).tolist():
            rows = np.r_[starts[other] : starts[other + 1], starts[one] : starts[one + 1]]
            labels = np.concatenate([parts[other].labels, parts[one].labels])
            corners = np.vstack([parts[other].xyxy, parts[one].xyxy]).T.astype(np.float64)
            corners = corners.clip(np.tile(shared[other, :2], 2)[:, None], np.tile(shared[other, 2:], 2)[:, None])
            inside = (corners[2:] > corners[:2]).all(axis=0)
            rows, corners = rows[inside], corners[:, inside]
            first, second = touching_pairs(corners, labels[inside], MATCH_IOU)
            across = (rows[first] < starts[one]) & (rows[second] >= starts[one])
            agree = across & (pair_iou(corners[:, first], corners[:, second]) > MATCH_IOU)
            for a, b in sorted(zip(rows[first[agree]].tolist(), rows[second[agree]].tolist(), strict=True)):
                twins[a].append(b)
                twins[b].append(a)
    return twins


def _extended(pieces: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The first of the [n, 4] `pieces`, joined with those that reach outside its window."""
    outside = (pieces[:, :2] < window[:2]).any(axis=1) | (pieces[:, 2:] > window[2:]).any(axis=1)
    joined = np.vstack([pieces[0], pieces[outside]])
    return np.concatenate([joined[:, :2].min(axis=0), joined[:, 2:].max(axis=0)])
