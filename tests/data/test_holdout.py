"""Images of one scene stay on one side of the holdout."""

import cv2
import numpy as np
import pytest

from tests.data.writers import CAT, dataset, source
from yolov3.data.source import open_splits


def photograph(number, width=80):
    blotches = np.random.default_rng(number).integers(0, 200, (4, width // 16, 3), np.uint8)
    return cv2.resize(blotches, (width, 40), interpolation=cv2.INTER_CUBIC)


def sides(root, pictures):
    """The stems of the training and the held-out images."""
    dataset(root, "yolo", {stem: [CAT] for stem in pictures})
    for stem, pixels in pictures.items():
        cv2.imwrite(root / f"{stem}.jpg", pixels)
    return [[labels.path(index).stem for index in range(len(labels))] for labels in open_splits(source(root))]


@pytest.mark.parametrize("name", ["{}_jpg.rf.{:032x}", "{}_aug{}", "aug_{1}_{0}"])
def test_images_named_as_copies_stay_together(name, tmp_path):
    stems = {name.format(f"IMG_{number}", copy): number for number in range(10) for copy in range(3)}
    train, val = sides(tmp_path, {stem: photograph(seed) for seed, stem in enumerate(stems)})
    assert len(val) == 6 and not {stems[stem] for stem in train} & {stems[stem] for stem in val}


def test_copies_are_known_by_their_looks_whatever_their_names(tmp_path):
    pictures = {}
    for number in range(10):
        wide = photograph(number, 96)
        first, panned = wide[:, :80], wide[:, 1:81]
        for copy, pixels in enumerate([first, panned, first[:, ::-1], first // 2 + 60, np.rot90(first)]):
            pictures[f"{copy}{number}"] = pixels
    train, val = sides(tmp_path, pictures)
    assert len(val) == 10 and not {stem[1] for stem in train} & {stem[1] for stem in val}


def test_of_one_long_take_the_last_stretch_is_held_out(tmp_path):
    panorama = photograph(0, 160)
    _, val = sides(tmp_path, {f"frame{number}": panorama[:, number : number + 80] for number in range(30)})
    assert sorted(val) == [f"frame{number}" for number in range(24, 30)]
