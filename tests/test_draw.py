import numpy as np
import pytest
from PIL import Image, ImageFont

from yolov3.draw import class_colour, contact_sheet, draw_boxes, save_image
from yolov3.errors import UserError

ONE = np.array([0])


def grey(height, width):
    return np.full((height, width, 3), 90, np.uint8)


def ink(picture):
    """Where the text is: nothing else is darker than the background."""
    return picture.max(axis=2) < 80


def test_outlines_a_copy_in_the_colour_of_the_class():
    image = grey(200, 300)
    picture = draw_boxes(image, np.array([[50.0, 60, 150, 160]]), np.array([1]), ["a", "b"], np.array([0.5]))
    assert (image == 90).all()
    assert {tuple(picture[y, x]) for y, x in [(100, 50), (100, 150), (160, 100)]} == {class_colour(1)}
    assert (picture[62:159, 52:149] == 90).all()
    assert (draw_boxes(image, np.empty((0, 4)), np.empty(0, int), ["a"]) == image).all()


@pytest.mark.parametrize("xyxy", [[0, 0, 50, 50], [290, 100, 300, 150], [-40, -40, 400, 400], [295, 197, 300, 200]])
def test_a_label_at_the_edge_is_whole(xyxy):
    middle, edge = (draw_boxes(grey(200, 300), np.array([box]), ONE, ["giraffe"]) for box in ([99, 99, 150, 150], xyxy))
    assert ink(edge).sum() == ink(middle).sum() > 0


def test_text_grows_with_the_picture_and_a_tiny_one_still_works():
    for side, least in (100, 7), (4000, 50):
        picture = draw_boxes(grey(side, side), np.array([[20, 40, 60, 80]]), ONE, ["Hd"])
        assert ink(picture).any(axis=1).sum() >= least
    assert draw_boxes(grey(5, 7), np.array([[1, 1, 4, 4]]), ONE, ["a long\nname"]).shape == (5, 7, 3)


def test_chinese_names_are_written_and_not_replaced_by_boxes():
    try:
        ImageFont.truetype("NotoSansCJK-Regular.ttc")
    except OSError:
        pytest.skip("needs the font Noto Sans CJK")
    cat, dog = (draw_boxes(grey(600, 600), np.array([[50, 50, 150, 150]]), ONE, [name]) for name in "猫狗")
    assert (cat != dog).any()


def test_contact_sheet_keeps_order_and_shrinks_large_images():
    images = [np.full((*size, 3), 10 * n, np.uint8) for n, size in enumerate([(3000, 4000), (200, 100), (480, 640)])]
    sheet = contact_sheet(images, columns=2)
    assert sheet.shape == (2 * 484, 2 * 644, 3)
    assert sheet[242::484, 322::644, 0].tolist() == [[0, 10], [20, 255]]


def test_save_image_keeps_colours_and_refuses_an_unknown_format(tmp_path):
    image = np.random.default_rng(0).integers(0, 256, (8, 9, 3), np.uint8)
    save_image(tmp_path / "new" / "图 (1).png", image)
    assert (np.asarray(Image.open(tmp_path / "new" / "图 (1).png")) == image).all()
    with pytest.raises(UserError, match=r"\.jpg or \.png"):
        save_image(tmp_path / "picture.doc", image)
