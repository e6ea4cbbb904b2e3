"""The teaching pictures say what the model and the loss do."""

import numpy as np
import pytest
import torch
from matplotlib.colors import to_hex

from tests.support import HEADS, settings_for
from yolov3.analysis import step_pictures as pictures
from yolov3.analysis.walkthrough import tiled_scene, walk_through
from yolov3.data.shapes import write_shapes
from yolov3.data.source import DataSource, open_split
from yolov3.models.build import build_model
from yolov3.spec import ModelSpec, Preprocessing
from yolov3.structures import Truth


@pytest.fixture(scope="module")
def walk():
    """On the input, the box is 60x44 with its centre at (100, 204): most like the middle anchor at stride 16."""
    backbone = {"_target_": "yolov3.models.Darknet", "units": [0] * 5, "width": 0.06}
    architecture = {"_target_": "yolov3.models.YOLOv3", "backbone": backbone, "width": 0.06, "blocks": [1] * 3}
    spec = ModelSpec(
        architecture=architecture, class_names=["a"], heads=HEADS, preprocessing=Preprocessing(size=(64, 64))
    )
    torch.manual_seed(0)
    truth = Truth(np.array([[140, 156, 260, 244]], np.float32), np.array([0]), *np.zeros((3, 1)))
    return walk_through(build_model(spec), np.zeros((416, 832, 3), np.uint8), truth)


def strips(figure, colour):
    """For each panel, the xyxy of the slots drawn in that colour."""
    drawn = [
        [patch for patch in axes.patches if patch.get_fill() and to_hex(patch.get_fc()) == colour]
        for axes in figure.axes
    ]
    return [[patch.get_bbox().extents.round(1).tolist() for patch in panel] for panel in drawn]


def test_darknets_positive_is_drawn_in_its_cell_and_strip(walk):
    figure = pictures.assignment(walk, settings_for("loss=darknet")["loss"], [0.7], box=0)
    assert strips(figure, pictures.GREEN) == [[], [[101.3, 192, 106.7, 208]], []]


def test_classics_positives_become_negatives_too_as_the_threshold_rises(walk):
    figure = pictures.assignment(walk, settings_for("loss=classic")["loss"], [0.2, 0.5], box=0)
    counts = {
        colour: list(map(len, strips(figure, colour))) for colour in (pictures.GREEN, pictures.PINK, pictures.ORANGE)
    }
    # Shape IoUs: 0.25, 0.09, 0.02 at stride 32; 0.42, 0.95, 0.37 at 16; 0.05, 0.18, 0.29 at 8.
    assert list(counts.values()) == [[1, 0, 1, 1, 1, 0], [0, 1, 0, 0, 0, 1], [0, 0, 2, 0, 0, 0]]


def test_tiled_boxes_stay_on_their_objects(tmp_path):
    write_shapes(tmp_path, {"val": 6})
    labels = open_split(DataSource(root=str(tmp_path)))
    image, truth = tiled_scene(labels, rows=2, columns=3)
    for tiled, original, owner in zip(
        truth.xyxy.astype(int), labels.objects.xyxy.astype(int), labels.owners, strict=True
    ):
        crops = [whole[y0:y1, x0:x1] for whole, (x0, y0, x1, y1) in ((image, tiled), (labels.image(owner), original))]
        assert np.array_equal(*crops)
