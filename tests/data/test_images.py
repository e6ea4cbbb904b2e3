import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.data.writers import CAT, dataset, picture, source, write
from yolov3.data.source import open_split
from yolov3.errors import UserError
from yolov3.images import read_image

ORANGE, ORIENTATION = (255, 102, 0), 0x0112


def exif(orientation):
    tags = Image.Exif()
    tags[ORIENTATION] = orientation
    return tags


@pytest.mark.parametrize(
    ("mode", "file_format", "expected"),
    [
        ("L", "JPEG", (136,) * 3),
        ("LA", "PNG", (136,) * 3),
        ("RGBA", "PNG", ORANGE),
        ("P", "PNG", ORANGE),
        ("CMYK", "JPEG", ORANGE),
        *[("RGB", file_format, ORANGE) for file_format in ("PNG", "BMP", "TIFF", "WEBP")],
    ],
)
def test_every_kind_becomes_rgb_whatever_its_name(mode, file_format, expected, tmp_path):
    Image.new("RGB", (16, 8), ORANGE).convert(mode).save(tmp_path / "é 1.jpg", file_format, lossless=True)
    image = read_image(tmp_path / "é 1.jpg")
    assert (image.shape, image.dtype) == ((8, 16, 3), np.uint8)
    assert np.abs(image - np.array(expected)).max() <= 2


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_sixteen_bits_are_divided_by_256(suffix, channels, tmp_path):
    cv2.imwrite(
        tmp_path / f"a{suffix}", np.array([[0, 0x1010, 0x8080, 0xFFFF]], np.uint16)[..., None].repeat(channels, 2)
    )
    assert read_image(tmp_path / f"a{suffix}").tolist() == [[[value] * 3 for value in (0, 16, 128, 255)]]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_agrees_with_pillow(orientation, tmp_path):
    path = picture(tmp_path / "a.png", exif=exif(orientation))
    with Image.open(path) as stored:
        assert np.array_equal(read_image(path, orient=False), stored)
        assert np.array_equal(read_image(path), ImageOps.exif_transpose(stored))


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("tags", [exif(0), exif(9), exif(65535), b"Exif\0\0II*\0\x08\0\0\0\xff\xffbroken"])
def test_invalid_exif_is_ignored(tags, tmp_path):
    plain = read_image(picture(tmp_path / "a.jpg"))
    assert np.array_equal(read_image(picture(tmp_path / "a.jpg", exif=tags)), plain)


@pytest.mark.parametrize("data_format", ["voc", "coco"])
@pytest.mark.parametrize("labelled", [(80, 40), (40, 80)])
def test_the_labels_size_tells_the_frame(data_format, labelled, tmp_path):
    dataset(tmp_path, data_format, {"a": [CAT]}, size=labelled)
    with Image.open(picture(tmp_path / "a.jpg", (80, 40), exif=exif(6))) as stored:
        expected = np.asarray(stored if labelled == stored.size else ImageOps.exif_transpose(stored), int)
    labels = open_split(source(tmp_path))
    assert labels.size(0) == labelled[::-1]
    assert np.abs(labels.image(0) - expected).mean() < 5


def test_without_a_size_the_upright_frame_is_assumed_and_said(tmp_path, capsys):
    dataset(tmp_path, "yolo", {"a": [CAT]}, size=(40, 80))
    picture(tmp_path / "a.jpg", (80, 40), exif=exif(8))
    labels = open_split(source(tmp_path))
    assert labels.image(0).shape == (80, 40, 3)
    assert labels.objects.xyxy[0] == pytest.approx(CAT[1:], abs=0.01)
    assert "EXIF" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.7])
def test_a_cut_file_is_refused(suffix, kept, tmp_path):
    data = picture(tmp_path / f"a{suffix}").read_bytes()
    with pytest.raises(UserError, match=f"a{suffix}: "):
        read_image(write(tmp_path / f"a{suffix}", data[: int(kept * len(data))]))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_100, 30_000])
def test_too_many_pixels_are_refused_from_the_header(side, tmp_path):
    data = picture(tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    write(tmp_path / "a.png", data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(UserError, match="over the limit of 170,000,000 pixels"):
        read_image(tmp_path / "a.png")
