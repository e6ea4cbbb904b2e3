import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.inference.models import colour_model, save_scene, scene

RED, BLUE = {"red": (64, 0, 128, 64)}, {"blue": (192, 64, 256, 128)}


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return colour_model(tmp_path)


def write_video(path, scenes):
    video = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"MJPG"), 12, (256, 128))
    for squares in scenes:
        video.write(cv2.cvtColor(scene(squares), cv2.COLOR_RGB2BGR))
    video.release()


def classes(text):
    return [(row["source"], [box["class"] for box in row["detections"]]) for row in json.loads(text)]


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_every_output_holds_the_known_box(cli, tmp_path):
    model = colour_model(tmp_path, names=["=红/../..", "green", "blue"])
    save_scene(Path("img (1) [2].png"), RED)
    result = cli("predict", model, "img (1) [2].png", "--out", "o", "--save", "media,json,yolo,crops,counts,heatmaps")
    assert (result.status, result.out) == (0, "img (1) [2].png: 1 =红/../..\n")
    assert json.loads(Path("o/detections.json").read_text())[0]["detections"][0]["xyxy"] == [64, 0, 128, 64]
    assert Path("o/labels/img (1) [2].txt").read_text() == "0 0.375000 0.250000 0.250000 0.500000\n"
    assert list(csv.reader(Path("o/counts.csv").read_text("utf-8-sig").splitlines())) == [
        ["source", "frame", "'=红/../..", "green", "blue"],
        ["img (1) [2].png", "", "1", "0", "0"],
    ]
    (crop,) = Path("o/crops").glob("*/*.jpg")
    assert np.abs(np.asarray(Image.open(crop), int) - np.full((64, 64, 3), [255, 0, 0])).max() < 5
    for picture in ("o/img (1) [2].png", "o/heatmaps/img (1) [2].png"):
        assert (np.asarray(Image.open(picture)) != scene(RED)).any()


def test_json_alone_writes_no_files_and_patterns_expand(cli, model):
    save_scene(Path("in/a.png"), RED)
    save_scene(Path("in/deep/b.png"), BLUE)
    before = files(".")
    result = cli("predict", model, "--json", "in/**/*.png", "in/a.png", "--batch-size", 4)
    assert classes(result.out) == [("in/a.png", ["red"]), ("in/deep/b.png", ["blue"])]
    assert files(".") == before


def test_unreadable_files_are_reported_and_the_rest_go_on(cli, model):
    save_scene(Path("in/z.png"), RED)
    Path("in/cut.png").write_bytes(Path("in/z.png").read_bytes()[:100])
    Path("in/empty.mp4").touch()
    result = cli("predict", model, "in", "missing.jpg", "--json")
    assert (result.status, classes(result.out)) == (1, [("in/z.png", ["red"])])
    assert all(name in result.err for name in ("cut.png", "empty.mp4", "missing.jpg"))
    assert cli("predict", model, "missing.jpg").status == 2


def test_equal_names_do_not_collide(cli, model):
    for name, squares in {"a/x.png": RED, "b/x.png": BLUE, "b/x.bmp": {}}.items():
        save_scene(Path(name), squares)
    cli("predict", model, "a", "b", "--out", "o", "--save", "yolo,media")
    assert {name: Path("o/labels", name).read_text()[:1] for name in files("o/labels")} == {
        "a/x.txt": "0",
        "b/x.txt": "",
        "b/x-2.txt": "2",
    }
    assert {"a/x.png", "b/x.bmp", "b/x-2.png"} < set(files("o"))


def test_inputs_and_earlier_runs_are_never_overwritten(cli, model):
    original = save_scene(Path("in/a.png"), RED).read_bytes()
    Path("link").symlink_to("in")
    for out in ("in", "link"):
        result = cli("predict", model, "in", "--out", out)
        assert result.status == 2 and "overwrite" in result.err
    assert Path("in/a.png").read_bytes() == original
    for _ in range(2):
        cli("predict", model, "in")
    assert files("outputs") == ["predict-2/a.png", "predict/a.png"]
    for _ in range(2):  # the second run must not take the first one's results for inputs
        assert cli("predict", model, "in", "--out", "in/results").out == "in/a.png: 1 red\n"


def test_videos_come_out_frame_for_frame(cli, model):
    write_video("a.avi", [RED, {}, BLUE])
    write_video("b.avi", [BLUE] * 5)
    result = cli("predict", model, "a.avi", "b.avi", "--out", "o", "--json", "--max-frames", 4, "--batch-size", 2)
    assert [names for _, names in classes(result.out)] == [["red"], [], *[["blue"]] * 5]
    for name, length in {"o/a.mp4": 3, "o/b.mp4": 4}.items():
        video = cv2.VideoCapture(name)
        assert (video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)) == (length, 12)
    assert video.read()[1][110, 230].argmax() == 0  # still blue, which comes first in OpenCV


def test_a_video_that_is_cut_short_is_reported(cli, model):
    write_video("a.avi", [RED] * 40)
    data = Path("a.avi").read_bytes()
    Path("a.avi").write_bytes(data[: len(data) // 2])
    result = cli("predict", model, "a.avi", "--json")
    assert result.status == 1 and "of its 40 frames" in result.err and 0 < len(classes(result.out)) < 40


def test_stopping_a_camera_leaves_files_that_open(cli, model, monkeypatch):
    class Camera:
        def __init__(self, index):
            assert index == 0
            self.frames = [scene(RED)[..., ::-1].copy()] * 3

        def get(self, _):
            return -1

        def read(self):
            if not self.frames:
                raise KeyboardInterrupt
            return True, self.frames.pop()

        def release(self):
            pass

    with monkeypatch.context() as patch:
        patch.setattr(cv2, "VideoCapture", Camera)
        assert cli("predict", model, "0", "--out", "o", "--save", "media,json").status == 130
    assert classes(Path("o/detections.json").read_text()) == [("camera 0", ["red"])] * 3
    assert cv2.VideoCapture("o/camera0.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 3
