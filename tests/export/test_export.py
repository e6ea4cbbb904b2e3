import json
import re

import numpy as np
import pytest
import torch

from tests.inference.commands import full_disk
from tests.inference.datasets import colour_data
from tests.inference.models import COLOUR_CFG, colour_model, save_checkpoint, scene, seeded_model
from yolov3 import Detector
from yolov3.errors import UserError
from yolov3.export import exporter
from yolov3.export.onnx_graph import Decoding
from yolov3.export.verify import probe_batches, reopen
from yolov3.inference.loading import load_model
from yolov3.models.network import to_input

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
pytest.importorskip("nncf")


@pytest.fixture(scope="module")
def seeded(tmp_path_factory):
    model = seeded_model(names=("猫", '<a & "b">', "=c"), resize="minimal")
    return model, save_checkpoint(model, tmp_path_factory.mktemp("model") / "seeded.ckpt")


@pytest.mark.parametrize("kind", ["onnx", "openvino", "darknet"])
def test_an_export_detects_what_the_checkpoint_does(cli, tmp_path, seeded, kind):
    result = cli("export", seeded[1], "--format", kind, "--out", tmp_path / "out")
    assert result.status == 0, result.err
    assert float(re.search(r"difference from PyTorch: (\S+) px", result.out)[1]) < 0.01
    original, exported = (Detector.load(path, precision="fp32", batch_size=2) for path in (seeded[1], tmp_path / "out"))
    assert exported.class_names == original.class_names
    images = [*probe_batches((64, 160))[1], probe_batches((200, 64))[0][0]]
    for expected, found in zip(original(images), exported(images), strict=True):
        assert len(expected) > 5
        np.testing.assert_allclose(found.scores, expected.scores, atol=1e-4)
        np.testing.assert_allclose(found.xyxy[:5], expected.xyxy[:5], atol=0.05)


def test_openvino_agrees_on_one_image_of_the_model_s_size_and_on_other_shapes(cli, tmp_path, seeded):
    assert cli("export", seeded[1], "--format", "openvino", "--out", tmp_path / "a.xml").status == 0
    original, exported = (
        Detector.load(path, precision="fp32", size=(64, 96)).backend for path in (seeded[1], tmp_path / "a.xml")
    )
    for shape in [(1, 64, 96), (2, 64, 96), (1, 96, 64), (1, 64, 96)]:
        images = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
        np.testing.assert_allclose(exported(images), np.asarray(original(images)), rtol=1e-3, atol=1e-2)


def test_onnx_runtime_alone_gets_boxes_from_an_export_with_nms(cli, tmp_path):
    model, path = colour_model(tmp_path, COLOUR_CFG.replace("32,32", "128,128")), tmp_path / "a.onnx"
    assert cli("export", model, "--format", "onnx", "--nms", "--out", path).status == 0
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    assert json.loads(session.get_modelmeta().custom_metadata_map["yolov3"])["class_names"] == ["red", "green", "blue"]
    images = np.stack([scene({}), scene({"blue": (64, 32, 128, 64)})])  # two cells, whose boxes have an IoU of 0.6
    (rows,) = session.run(["detections"], {"images": images.transpose(0, 3, 1, 2) / np.float32(255)})
    np.testing.assert_allclose(rows, [[1, 16, -16, 144, 112, 1, 2]], atol=1e-3)


def test_openvino_holds_nms_too(cli, tmp_path):
    assert (
        cli("export", colour_model(tmp_path), "--format", "openvino", "--nms", "--out", tmp_path / "a.xml").status == 0
    )
    rows = reopen(tmp_path / "a.xml").output("detections", scene({"green": (32, 0, 64, 32)})[None])
    np.testing.assert_allclose(rows, [[0, 32, 0, 64, 32, 1, 1]], atol=1e-3)


@pytest.mark.parametrize(("kind", "suffix"), [("onnx", ".onnx"), ("openvino", ".bin")])
def test_int8_is_small_and_close_and_reports_its_ap(cli, tmp_path, kind, suffix):
    model = seeded_model()
    path, data = save_checkpoint(model, tmp_path / "a.ckpt"), colour_data(tmp_path / "data")
    result = cli("export", path, "--format", kind, "--int8", "--data", data, "--out", tmp_path / "out")
    assert result.status == 0, result.err
    assert "Calibrating on 3 images of train" in result.err and re.search(r"AP: .* in INT8", result.out)
    assert (tmp_path / f"out/a-int8{suffix}").stat().st_size < path.stat().st_size / 2
    image = scene({"red": (0, 0, 24, 24), "blue": (24, 24, 48, 48)}, height=64, width=96)[None]
    with torch.no_grad():
        error = reopen(tmp_path / "out")(image) - Decoding(model)(to_input(torch.from_numpy(image))).numpy()
    assert np.abs(error[..., 4:]).mean() < 0.02


def test_a_faulty_export_is_caught_and_the_old_file_kept(cli, tmp_path, seeded, monkeypatch):
    write, other = exporter.write_onnx, seeded_model(seed=1)
    monkeypatch.setattr(exporter, "write_onnx", lambda _, *rest: write(other, *rest))
    (tmp_path / "a.onnx").write_text("old")
    result = cli("export", seeded[1], "--format", "onnx", "--out", tmp_path / "a.onnx")
    assert result.status == 2 and "differs from PyTorch" in result.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--format darknet --out colours.weights", "overwrite its own input"),
        ("--format darknet --out . ", "overwrite its own input"),
        ("--format darknet --out o --int8", "neither --int8"),
        ("--format onnx --out a.xml", "written as .onnx"),
        ("--format onnx --out o --int8", "add --data"),
        ("--format onnx --out o --conf 0.3", "--nms, which is off"),
        ("--format onnx --out o --nms", "--plain-nms"),
        ("--format onnx --out colours.cfg/a.onnx", "Could not write"),
    ],
)
def test_mistakes_get_one_message(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = cli("export", colour_model(tmp_path, COLOUR_CFG + "nms_kind=greedynms"), *arguments.split())
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize("name", ["a.onnx", "a.xml"])
def test_damaged_exports_are_refused(tmp_path, name):
    (tmp_path / name).write_text("<html>")
    with pytest.raises(UserError, match="is not an O"):
        Detector.load(tmp_path / name)


@pytest.mark.parametrize("name", ["a.onnx", "a.xml"])
def test_an_exports_nms_gives_an_object_one_box_unless_asked(cli, tmp_path, name):
    images, kind = np.stack([scene({})] * 2), {"a.onnx": "onnx", "a.xml": "openvino"}[name]
    images[1, :32, 32:64] = (140, 148, 0)  # green, and nearly as surely red
    for options, labels in [((), [1]), (("--multi-label",), [0, 1])]:
        result = cli("export", colour_model(tmp_path), "--format", kind, "--nms", *options, "--out", tmp_path / name)
        assert result.status == 0, result.err
        exported = reopen(tmp_path / name)
        assert sorted(exported.output("detections", images)[:, [0, 1, 6]].tolist()) == [[1, 32, n] for n in labels]
        assert exported.output("detections", images[:1]).shape == (0, 7)


@pytest.mark.parametrize(("kind", "room"), [("onnx", 5000), ("openvino", 5000), ("openvino", 90_000)])
def test_a_full_disk_is_one_message(cli, tmp_path, kind, room):
    model = colour_model(tmp_path)
    with full_disk(room):
        result = cli("export", model, "--format", kind, "--out", tmp_path / "out")
    assert result.status == 2 and "Could not write" in result.err and not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("name", ["a.onnx", "a.xml"])
def test_an_export_keeps_its_runs_split_and_no_path(cli, tmp_path, name):
    data = colour_data(tmp_path / "data")
    record = {"source": {"root": str(data), "format": "auto"}, "train": "val", "val": "train"}
    model = save_checkpoint(load_model(colour_model(tmp_path)), tmp_path / "a.ckpt", record)
    cli("export", model, "--format", "onnx" if name == "a.onnx" else "openvino", "--out", tmp_path / name)
    assert "3 images of train" in cli("eval", tmp_path / name).err
    assert str(tmp_path).encode() not in (tmp_path / name).read_bytes()


def test_an_export_that_holds_no_record_opens(cli, tmp_path):
    cli("export", colour_model(tmp_path), "--format", "onnx", "--out", tmp_path / "a.onnx")
    graph = onnx.load(tmp_path / "a.onnx")
    del graph.metadata_props[1:]
    onnx.save(graph, tmp_path / "a.onnx")
    assert "3 images of val" in cli("eval", tmp_path / "a.onnx", colour_data(tmp_path / "data")).err
