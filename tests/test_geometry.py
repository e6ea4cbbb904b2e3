"""Letterboxing and the coding of boxes, each against its inverse and against the pixels."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import batched_nms

from tests.support import HEADS
from yolov3.grid import decode, flatten, grid_for
from yolov3.postprocess import postprocess
from yolov3.preprocess import preprocess
from yolov3.spec import Postprocessing, Preprocessing
from yolov3.structures import Placement

input_sides = st.integers(1, 8).map(lambda cells: 32 * cells)
resizes = st.sampled_from(["letterbox", "minimal", "stretch"])


@given(st.integers(40, 900), st.integers(40, 900), input_sides, input_sides, resizes)
def test_a_box_follows_its_pixels_in_and_comes_back_unchanged(height, width, input_height, input_width, resize):
    box = np.array([[width // 4, height // 5, width * 3 // 4, height * 4 // 5]], np.float32)
    image = np.zeros((height, width, 3), np.uint8)
    x0, y0, x1, y1 = box[0].astype(int)
    image[y0:y1, x0:x1, 0] = 255
    canvas, placement = preprocess(image, Preprocessing(size=(input_height, input_width), resize=resize))

    if resize == "minimal":
        assert max(canvas.shape) == max(input_height, input_width) and not any(np.remainder(canvas.shape[:2], 32))
    else:
        assert canvas.shape == (input_height, input_width, 3)
    np.testing.assert_allclose(placement.to_image(placement.to_input(box)), box, atol=1e-3)
    rows, columns = np.nonzero((canvas[..., 0] > 100) & (canvas[..., 1] == 0))
    painted = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    np.testing.assert_allclose(placement.to_input(box)[0], painted, atol=1.01)


def test_letterboxing_keeps_the_aspect_ratio_and_centres_on_grey():
    canvas, placement = preprocess(np.zeros((375, 500, 3), np.uint8), Preprocessing(size=(416, 416)))
    assert placement == (0.832, 0.832, 0, 52, (375, 500))
    assert (canvas[:52] == 128).all() and (canvas[52:364] == 0).all() and (canvas[364:] == 128).all()


def test_shrinking_a_fine_pattern_gives_its_mean_and_not_an_alias():
    stripes = np.tile(np.array([255, 0, 0], np.uint8), (960, 320))[..., None].repeat(3, 2)
    canvas, _ = preprocess(stripes, Preprocessing(size=(64, 64)))
    assert np.abs(canvas.astype(int) - 85).max() < 20


@given(input_sides, input_sides, st.sampled_from([1.0, 1.1, 2.0]), st.integers(0, 2**31))
def test_a_box_encoded_in_any_slot_of_its_cell_decodes_to_itself(height, width, scale_x_y, seed):
    heads = [head.model_copy(update={"scale_x_y": scale_x_y}) for head in HEADS]
    grid = grid_for([torch.empty(1, 18, height // h.stride, width // h.stride) for h in heads], heads)
    points = torch.rand(20, 2, 2, generator=torch.Generator().manual_seed(seed)) * torch.tensor([width, height])
    xyxy = points.sort(1).values.flatten(1)
    slots = grid.slots.at(grid.slots_in(grid.cells_holding(points.mean(1))))
    xy, wh = slots.encode(xyxy[:, None])
    assert ((xy >= 0) & (xy <= 1)).all()
    decoded = slots.decode(torch.cat([xy.logit(1e-7), wh], -1))
    torch.testing.assert_close(decoded, xyxy[:, None].expand(-1, 9, -1), atol=1e-3, rtol=1e-5)


def test_decoding_a_worked_example_on_a_map_that_is_not_square():
    maps = [torch.full((1, 21, 64 // head.stride, 96 // head.stride), -20.0) for head in HEADS]
    maps[1][0, 7:14, 3, 5] = torch.tensor([0, np.log(3), np.log(0.5), 0, 20, -20, 0])  # the 62x45 anchor
    decoded = decode(flatten(maps, HEADS), grid_for(maps, HEADS).slots)[0]
    expected = [5.5 * 16 - 15.5, 3.75 * 16 - 22.5, 5.5 * 16 + 15.5, 3.75 * 16 + 22.5, 1, 0, 0.5]
    torch.testing.assert_close(decoded[decoded[:, 4].argmax()], torch.tensor(expected))


@pytest.mark.parametrize("most", [3, 40, 5000])
def test_postprocessing_equals_nms_over_every_candidate(most):
    generator = torch.Generator().manual_seed(0)
    corner = torch.rand(600, 2, generator=generator) * 30
    decoded = torch.cat([corner, corner + 40, torch.rand(600, 4, generator=generator)], 1)
    found = postprocess(decoded, Placement(1, 1, 0, 0, (99, 99)), Postprocessing(conf=0.05, max_detections=most))

    scores = decoded[:, 4:5] * decoded[:, 5:]
    slots, labels = (scores > 0.05).nonzero().T
    kept = batched_nms(decoded[slots, :4].double(), scores[slots, labels].double(), labels, 0.5)[:most]
    np.testing.assert_array_equal(found.labels, labels[kept])
    np.testing.assert_array_equal(found.xyxy, decoded[slots[kept], :4])
