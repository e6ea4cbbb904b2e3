"""The model that comes with the package, and `experiment=fast`'s start from it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.support import PYTHONPATH, settings_for
from yolov3 import Detector
from yolov3.config.compose import Composer
from yolov3.data.shapes import write_shapes
from yolov3.inference.model_files import SHIPPED_FILE, model_file
from yolov3.models.build import build_model
from yolov3.models.cost import measure
from yolov3.runs import RunFolder
from yolov3.storage.checkpoint import checkpoint_contents, load_checkpoint, write_contents


def test_it_is_small_and_is_the_recipe_s_network():
    model, recipe = load_checkpoint(SHIPPED_FILE).model, settings_for("experiment=voc07")
    assert SHIPPED_FILE.stat().st_size < 8e6 and measure(model).gflops < 2.5
    assert len(model.spec.class_names) == 20 and max(model.spec.preprocessing.size) == recipe["data"]["image_size"]
    for part in ("backbone", "neck", "head"):
        assert model.spec.architecture[part]["_target_"] == recipe[part]["_target_"]


def test_it_finds_objects_in_photographs_of_another_year(shared, cli):
    scores = json.loads(cli("eval", "voc07", shared / "data/voc100/VOCdevkit", "--json").out)
    assert scores["voc_map"] > 0.6


def test_its_name_gives_way_to_a_model_but_not_to_a_data_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "voc07/images").mkdir(parents=True)
    assert "horse" in Detector.load("voc07").spec.class_names
    spec = load_checkpoint(SHIPPED_FILE).model.spec.model_copy(update={"class_names": ("mine",)})
    write_contents(checkpoint_contents(build_model(spec), {}), tmp_path / "voc07/mine.ckpt")
    assert Detector.load("voc07").spec.class_names == ("mine",)
    assert model_file(Path(settings_for("data.root=x")["weights"])) == SHIPPED_FILE


def test_fast_fine_tunes_it_with_no_download_and_leaves_it_as_it_is(tmp_path):
    write_shapes(tmp_path / "data", {"train": 8, "val": 4})
    before, offline = SHIPPED_FILE.read_bytes(), {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    settings = ["data.root=data", "data.image_size=64", "trainer.max_steps=2", "logger=csv", "output_dir=run"]
    command, environment = [sys.executable, "-m", "yolov3", "train"], os.environ | offline | {"PYTHONPATH": PYTHONPATH}
    subprocess.run([*command, *settings], cwd=tmp_path, env=environment, check=True)
    start, end = (load_checkpoint(path).model for path in (SHIPPED_FILE, RunFolder(tmp_path / "run").best))
    stems = [model.network.backbone.features.conv_stem.weight for model in (start, end)]
    assert torch.allclose(*stems, atol=2 * 0.012 * 0.1 * 0.25)  # two of AdamW's steps, at the backbone's rate
    assert len(end.spec.class_names) < 20 and SHIPPED_FILE.read_bytes() == before


@pytest.mark.parametrize("override", ["backbone=narrow", "neck=fpn", "head=decoupled", "model=tiny", "model.spp=true"])
def test_naming_a_part_builds_that_network(override):
    config = settings_for("data.root=x", override)
    assert config["weights"] is None and config["backbone"]["_target_"].endswith("Darknet")


@pytest.mark.parametrize(
    ("lines", "weights", "anchors"),
    [
        ("defaults: [fast]\nloss: {lambda_xy: 2}", "@voc07", "keep"),
        ("defaults: [fast]\nmodel: {anchors: [[1, 1], [2, 2], [3, 3]]}", "@voc07", [[1, 1], [2, 2], [3, 3]]),
        ("defaults: [fast]\nbackbone: {width: 0.5}", None, "fit"),
        ("defaults: [fast, {override /neck: pan}]", None, "fit"),
        ("defaults: [demo]", None, "fit"),
    ],
)
def test_a_user_s_experiment_keeps_its_network(tmp_path, lines, weights, anchors):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/mine.yaml").write_text(f"# @package _global_\n{lines}\n")
    config = Composer(tmp_path).values(["experiment=mine", "data.root=x"])
    assert (config["weights"], config["model"]["anchors"]) == (weights, anchors)


def test_weights_null_is_the_recipe_from_scratch():
    fast, demo = settings_for("data.root=x", "weights=null"), settings_for()
    for key in ("backbone", "neck", "head", "model", "loss", "optimizer", "schedule", "augment", "freeze_to_stride"):
        assert fast[key] == demo[key]
    assert (fast["optimizer"]["lr"], fast["augment"]["mosaic"], fast["data"]["image_size"]) == (0.04, 1, 320)
