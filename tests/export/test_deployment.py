"""What docs/deployment.md and the examples in docs/inference.md promise."""

import json
import re
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import cv2
import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.inference.commands import BLUE, RED, write_video
from tests.inference.datasets import colour_data
from tests.inference.models import colour_model, save_checkpoint, seeded_model
from tests.support import ROOT
from yolov3 import Detector
from yolov3.inference.loading import load_model

pytest.importorskip("onnxruntime")
LISTED = [line for line in (ROOT / "requirements-deploy.txt").read_text().splitlines() if not line.startswith("#")]
# Runs commands and a Detector in a Python from which the modules named first are missing.
LIGHT = """
import json, sys
sys.modules.update(dict.fromkeys(json.loads(sys.argv[1])))
from yolov3 import Detector
from yolov3.cli.main import main
print(Detector.load(sys.argv[2], tile=128)("data/val/val0.png", objectness=True).heatmap().shape)
for command in sys.argv[3:]:
    try:
        main(command.split())
    except SystemExit as end:
        print("status", end.code)
"""


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def example(page, holding):
    blocks = re.findall(r"^```python\n(.*?)^```$", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.M | re.S)
    (block,) = [block for block in blocks if holding in block]
    return block


def installed_by(requirements):
    """The distributions that pip would install for these."""
    wanted = [item for item in map(Requirement, requirements) if not item.marker or item.marker.evaluate({"extra": ""})]
    needed = (installed_by(metadata.requires(item.name) or []) for item in wanted)
    return {canonicalize_name(item.name) for item in wanted}.union(*needed)


def test_the_light_requirements_are_among_the_packages_own():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(LISTED) <= {*project["dependencies"], *project["optional-dependencies"]["onnx"]}
    assert "torch" in {Requirement(line).name for line in project["dependencies"]} - installed_by(LISTED)


@pytest.mark.parametrize(("kind", "name", "more"), [("onnx", "a.onnx", []), ("openvino", "a.xml", ["openvino"])])
def test_an_export_runs_with_the_light_requirements_alone(cli, kind, name, more):
    pytest.importorskip(kind)
    colour_data(Path("data"))
    assert cli("export", colour_model(Path()), "--format", kind, "--out", name).status == 0
    present = installed_by([*LISTED, *more]) | {"yolov3-lightning"}
    owners = metadata.packages_distributions().items()
    missing = [module for module, names in owners if not present & set(map(canonicalize_name, names))]
    commands = [
        f"predict {name} data/val --out o --save media,heatmaps,coco",
        f"eval {name} data --json --report r.html",
        "predict colours.weights data/val",
        "train",
    ]
    command = [sys.executable, "-c", LIGHT, json.dumps(missing), name, *commands]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "torch" in missing and re.findall(r"status (\d+)", done.stdout) == ["0", "0", "2", "2"], done.stderr
    assert done.stdout.startswith("(128, 256, 3)") and "val0.png: 1 red, 1 green, 1 blue" in done.stdout
    assert '"ap": 1.0' in done.stdout and "needs PyTorch" in done.stderr and "pip install ." in done.stderr


@pytest.mark.parametrize("resize", ["letterbox", "minimal", "stretch"])
def test_the_snippet_finds_what_a_detector_does(cli, resize):
    model = save_checkpoint(seeded_model(resize=resize), Path("a.ckpt"))
    options = ("--nms", "--conf", 0.4, "--multi-label")  # this model's boxes reach far outside the image
    assert cli("export", model, "--format", "onnx", *options, "--out", "model.onnx").status == 0
    snippet, detector = {}, Detector.load("model.onnx", conf=0.4)
    exec(example("deployment.md", "def detect"), snippet)
    for shape in [(701, 1003), (333, 90), (40, 51)]:
        grain = np.random.default_rng(0).integers(0, 256, (shape[0] // 3, shape[1] // 3, 3), np.uint8)
        cv2.imwrite("a.png", cv2.resize(grain, shape[::-1]))
        expected, (names, scores, boxes) = detector("a.png"), zip(*snippet["detect"]("a.png"), strict=True)
        assert len(expected) > 3 and list(names) == expected.names
        np.testing.assert_allclose(scores, expected.scores, atol=1e-6)
        np.testing.assert_allclose(boxes, expected.xyxy, atol=1e-3)


def counted_in_a_video():
    """The example's variables. The zone holds all of this small video."""
    pytest.importorskip("supervision")
    save_checkpoint(load_model(colour_model(Path())), Path("best.ckpt"))
    write_video("clip.mp4", [{}] * 2 + [RED] * 8 + [RED | BLUE] * 8, codec="mp4v")
    exec(example("inference.md", "to_supervision"), variables := {})
    return variables


def test_supervision_counts_the_objects_in_a_zone(capsys):
    boxes = counted_in_a_video()["boxes"]
    assert capsys.readouterr().out == "most in the zone at once: 2\n"
    assert (len(boxes[0]), boxes[2]["class_name"].tolist(), boxes[2].class_id.tolist()) == (0, ["red"], [0])


def test_a_tracker_counts_each_object_once(capsys):
    pytest.importorskip("trackers", reason="needs: pip install --no-deps trackers")
    exec(example("inference.md", "ByteTrackTracker"), counted_in_a_video())
    assert capsys.readouterr().out.endswith("different objects: 2\n")


def test_signals_are_still_handled_after_openvino_models_are_dropped(cli, tmp_path):
    pytest.importorskip("openvino")
    assert cli("export", colour_model(tmp_path), "--format", "openvino", "--out", "model.xml").status == 0
    program = """
import signal
from yolov3 import Detector
older, newer = Detector.load("model.xml"), Detector.load("model.xml")
del older, newer
signal.signal(signal.SIGTERM, lambda *_: print("handled"))
signal.raise_signal(signal.SIGTERM)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "handled\n")
