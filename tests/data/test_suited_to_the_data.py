"""The input size, the length and the sampling that follow from the labels."""

from collections import Counter

import cv2
import numpy as np
import pytest

from yolov3 import DetectionData


def yolo_set(folder, side, boxes):
    """One image for each list of (class, side as a share of the image's)."""
    rng = np.random.default_rng(0)
    for split in ("train", "val"):
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        for number, rows in enumerate(boxes):
            image = cv2.resize(rng.integers(0, 255, (8, 8, 3), np.uint8), (side, side))
            cv2.imwrite(str(folder / f"images/{split}/{number}.jpg"), image)
            lines = [f"{label} 0.5 0.5 {share} {share}\n" for label, share in rows]
            (folder / f"labels/{split}/{number}.txt").write_text("".join(lines))
    (folder / "classes.txt").write_text("common\nrare\n")
    return folder


@pytest.mark.parametrize(
    ("image_side", "box_share", "asked", "side", "epochs"),
    [
        (640, 0.2, {}, 320, 56),
        (640, 0.05, {}, 416, 48),
        (256, 0.05, {}, 320, 56),  # enlarging would show nothing more
        (640, 0.05, {"image_size": 448}, 448, 80),
        (640, 0.05, {"tile": 640}, 320, 56),
    ],
)
def test_a_small_class_gets_a_larger_input_for_fewer_epochs(tmp_path, image_side, box_share, asked, side, epochs):
    root = yolo_set(tmp_path, image_side, [[(0, 0.5), (0, 0.7), (1, box_share)]] * 27)
    data = DetectionData(root, **{"image_size": "auto"} | asked)
    assert (data.preprocessing.size, data.automatic_epochs) == ((side, side), epochs)


@pytest.mark.parametrize(("rare_below", "factor"), [(0, 1), (0.04, 1), (0.8, 4)])
def test_a_rare_class_is_drawn_more_often_in_epochs_of_the_same_length(tmp_path, rare_below, factor):
    root = yolo_set(tmp_path, 32, [[(0, 0.5), (1, 0.2)]] + [[(0, 0.5)]] * 18 + [[]])
    data = DetectionData(root, image_size=32, batch_size=20, augment={"rare_below": rare_below})
    batches = data.train_dataloader().dataset
    drawn = Counter(data.splits.train.path(index).stem for epoch in range(400) for index in batches.indices(epoch))
    assert drawn.total() == 8000 and len(drawn) == 20
    assert drawn["0"] / 400 == pytest.approx(20 * factor / (19 + factor), rel=0.03)
