"""Whether tiles lose accuracy: a model's score on real images singly, and on large pictures made by joining them.

    python benchmarks/tiling.py MODEL DATA [--split val] [--side 4]

Each image is scaled so that its longer side is the tile's, and laid in rows. A margin of random width puts the tiles'
seams through the images rather than between them.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

from yolov3.data.labels import LabelSet
from yolov3.data.source import DataSource, open_split
from yolov3.inference.backends import Settings, open_backend
from yolov3.inference.evaluate import evaluate
from yolov3.inference.limits import with_room_for
from yolov3.metrics import score
from yolov3.preprocess import GREY, resize


def write_joined(labels: LabelSet, folder: Path, side: int, tile: int) -> LabelSet:
    """Pictures of `side` x `side` images, as a YOLO data set."""
    folder.mkdir()
    (folder / "classes.txt").write_text("\n".join(labels.class_names), encoding="utf-8")
    random = np.random.default_rng(0)
    for first in range(0, len(labels), side * side):
        margin = random.integers(0, tile // 2, 2) if side > 1 else np.zeros(2, int)
        canvas, rows, bottom, right = np.full((side * tile + tile, side * tile + tile, 3), GREY, np.uint8), [], 0, 0
        for place, index in enumerate(range(first, min(first + side * side, len(labels)))):
            if place % side == 0:
                left, top = margin[0], max(margin[1], bottom)
            scale, truth = tile / max(labels.size(index)), labels.truth(index)
            height, width = (round(scale * length) for length in labels.size(index))
            canvas[top : top + height, left : left + width] = resize(labels.image(index), (height, width))
            rows.append(np.column_stack([truth.labels, truth.xyxy * scale + [left, top, left, top]]))
            left, bottom, right = left + width, max(bottom, top + height), max(right, left + width)
        label, corners = np.hsplit(np.vstack(rows), [1])
        corners = corners / [right, bottom, right, bottom]
        table = np.hstack([label, (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
        np.savetxt(folder / f"{first}.txt", table, "%d %.7f %.7f %.7f %.7f")
        cv2.imwrite(str(folder / f"{first}.bmp"), canvas[:bottom, :right, ::-1])
    return open_split(DataSource(root=str(folder)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("data")
    parser.add_argument("--split")
    parser.add_argument("--side", type=int, default=4, help="images along each side of a picture")
    args = parser.parse_args()
    labels = open_split(DataSource(root=args.data), args.split)
    tile = int(np.median(labels.sizes.max(axis=1)))
    with tempfile.TemporaryDirectory() as scratch:
        single, joined = (write_joined(labels, Path(scratch, str(side)), side, tile) for side in (1, args.side))
        rows = {"singly": (single, 0), "joined": (joined, 0), f"joined, --tile {tile}": (joined, tile)}
        for name, (images, tile_side) in rows.items():
            backend = open_backend(args.model, Settings(tile=tile_side), for_scoring=True)[0]
            backend.spec = with_room_for(images, backend.spec)
            summary = score(evaluate(backend, images)).summary
            print(f"{name:<22}{len(images):5} images   ap50 {summary['ap50']:.3f}   ap {summary['ap']:.3f}", flush=True)


if __name__ == "__main__":
    main()
