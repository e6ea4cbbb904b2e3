import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.data.writers import CAT, dataset, picture, refusal, source, write
from yolov3 import DetectionData
from yolov3.data.source import open_split
from yolov3.errors import UserError
from yolov3.images import array_to_rgb, pillow_to_rgb, read_image
from yolov3.spec import ModelSpec, Preprocessing, Tones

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
def test_full_sixteen_bits_are_divided_by_256(suffix, channels, tmp_path):
    cv2.imwrite(
        tmp_path / f"a{suffix}", np.array([[0, 0x1010, 0x8080, 0xFFFF]], np.uint16)[..., None].repeat(channels, 2)
    )
    assert read_image(tmp_path / f"a{suffix}").tolist() == [[[value] * 3 for value in (0, 16, 128, 255)]]


def halves(dark, bright, dtype=np.uint16):
    return np.repeat(np.array([[dark, bright]], dtype), 40, axis=1).repeat(40, axis=0)


def by_every_way(path, tones):
    """The pixels from the file, from a PIL image and from an array, which must agree."""
    with Image.open(path) as opened:
        array = np.atleast_3d(opened.convert("RGBA") if opened.has_transparency_data else opened)
        array = array.astype(np.uint16) if opened.mode == "I" else array
        found = [read_image(path, tones=tones), pillow_to_rgb(opened, tones), array_to_rgb(array, tones)]
    assert np.array_equal(found[0], found[1]) and np.array_equal(found[0], found[2])
    return found[0][20, [20, 60], 0].tolist()


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_a_16_bit_file_is_scaled_by_the_depth_that_it_uses(suffix, bits, tmp_path):
    pixels = halves(32 << bits - 8, 200 << bits - 8)
    pixels[5, 5] = 65535  # a hot pixel
    cv2.imwrite(tmp_path / f"a{suffix}", pixels)
    assert by_every_way(tmp_path / f"a{suffix}", Tones()) == [32, 200]


def test_a_data_set_has_one_white_level(tmp_path):
    dataset(tmp_path, "yolo", {"a": [CAT], "b": [CAT]})
    for name, pixels in {"a": halves(160, 4000), "b": halves(16, 240)}.items():  # b is a dark scene, not 8-bit data
        write(tmp_path / f"{name}.jpg", cv2.imencode(".png", pixels)[1].tobytes())
    labels = open_split(source(tmp_path))
    assert (labels.white_level, labels.image(1)[0, [0, -1], 0].tolist()) == (4095, [1, 15])
    assert by_every_way(tmp_path / "b.jpg", DetectionData(tmp_path).preprocessing.tones) == [1, 15]


@pytest.mark.parametrize(("mode", "suffix"), [("RGBA", ".png"), ("LA", ".png"), ("P", ".png"), ("RGBA", ".tif")])
@pytest.mark.parametrize(("ink", "expected"), [(0, [255, 0]), (255, [0, 255])])
def test_ink_on_a_transparent_ground_shows(mode, suffix, ink, expected, tmp_path):
    rgba = np.dstack([halves(ink, ink, np.uint8)] * 3 + [halves(0, 255, np.uint8)])
    Image.fromarray(rgba).convert(mode).save(tmp_path / f"a{suffix}")
    assert by_every_way(tmp_path / f"a{suffix}", Tones()) == expected


def test_a_model_that_states_no_tones_reads_images_as_it_learned_them(tmp_path):
    stored = {"architecture": {}, "class_names": ["a"], "heads": [{"stride": 32, "anchors": [[1, 1]]}]}
    old = ModelSpec.model_validate(stored | {"preprocessing": {"size": [32, 32]}})
    new = ModelSpec(**stored, preprocessing=Preprocessing(size=(32, 32)))
    assert [ModelSpec.model_validate_json(spec.model_dump_json()) for spec in (old, new)] == [old, new]
    cv2.imwrite(tmp_path / "deep.png", halves(32, 4000))
    cv2.imwrite(tmp_path / "ink.png", np.dstack([halves(9, 9, np.uint8)] * 3 + [halves(0, 255, np.uint8)]))
    assert by_every_way(tmp_path / "deep.png", old.preprocessing.tones) == [0, 15]
    assert by_every_way(tmp_path / "ink.png", old.preprocessing.tones) == [9, 9]
    assert by_every_way(tmp_path / "ink.png", new.preprocessing.tones) == [255, 9]


def test_a_jpeg_that_lacks_its_last_bytes_is_used_and_named(tmp_path, capfd):
    path = dataset(tmp_path, "yolo") / "a.jpg"
    whole = read_image(path)
    write(path, path.read_bytes()[:-12])
    assert np.abs(open_split(source(tmp_path)).image(0)[:30] - whole[:30].astype(int)).max() <= 2
    said = capfd.readouterr().err
    assert "last bytes" in said and "a.jpg" in said and "Corrupt" not in said


def test_heic_is_named_until_it_is_converted(tmp_path, capsys):
    heic = b"\0\0\0\x18ftypheic" + bytes(100)
    (dataset(tmp_path, "yolo") / "a.jpg").unlink()
    write(tmp_path / "a.HEIC", heic)
    assert "a.HEIC: a HEIC image" in refusal(tmp_path) and "Convert" in refusal(tmp_path)
    picture(tmp_path / "a.jpg")
    write(tmp_path / "unlabelled.heic", heic)
    assert len(open_split(source(tmp_path))) == 2
    said = capsys.readouterr().err
    assert "unlabelled.heic" in said and "a.HEIC" not in said
    with pytest.raises(UserError, match="a HEIC image"):
        read_image(write(tmp_path / "sent by phone.jpg", heic))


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
