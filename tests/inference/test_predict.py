import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.inference.commands import BLUE, RED, classes, contents, files, write_video
from tests.inference.models import colour_model, save_scene, scene
from yolov3.inference import predict

pytestmark = pytest.mark.usefixtures("in_scratch")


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


def test_only_keeps_some_classes(cli, model):
    save_scene(Path("a.png"), RED | BLUE)
    assert cli("predict", model, "a.png", "--only", "Blue,green", "--max-detections", 1).out == "a.png: 1 blue\n"
    result = cli("predict", model, "a.png", "--only", "bleu")
    assert result.status == 2 and "Did you mean blue?" in result.err


def test_a_heic_photograph_in_a_folder_is_named(cli, model):
    save_scene(Path("in/a.png"), RED)
    Path("in/phone.HEIC").write_bytes(b"\0\0\0\x1cftypheic" + bytes(100))
    result = cli("predict", model, "in", "--json")
    assert (result.status, classes(result.out)) == (1, [("in/a.png", ["red"])])
    assert "phone.HEIC: a HEIC image" in result.err and "Convert" in result.err


def test_several_workers_write_what_one_does(cli, model, monkeypatch):
    for number in range(30):
        save_scene(Path(f"in/{number:02}.png"), [RED, BLUE, {}][number % 3], width=256 + 64 * (number % 2))
    Path("in/07.png").write_text("damaged")
    write_video("in/10.avi", [RED, BLUE, {}] * 5)
    results = []
    for workers in (1, 3):
        monkeypatch.setattr(predict, "thread_budget", lambda count=workers: count)
        result = cli("predict", model, "in", "--out", workers, "--save", "media,json,yolo,counts")
        assert result.status == 1 and "07.png" in result.err
        results.append((result.out, contents(str(workers))))
    assert results[0] == results[1] and len(results[0][0].splitlines()) == 29 + 15
