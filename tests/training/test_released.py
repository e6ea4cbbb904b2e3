"""Files of format 1, written by 9f26316 on generated scenes, still open, resume and score as they did.

`finished` has a holdout, and `model.onnx` is its export. `interrupted` refines it, and was stopped in mid-epoch.
In `sweep`, job 0 finished, job 1 was stopped and job 2 never began. `resumed` and `resumed_job` are where that commit
itself took `interrupted` and job 1.
"""

import json
import tarfile

import pytest
import torch
import yaml

from tests.support import ROOT, finish, read_rows, settings_for, start_training
from yolov3 import Detector, YoloModule
from yolov3.cli.sweep_jobs import _like
from yolov3.runs import RunFolder
from yolov3.storage.checkpoint import load_checkpoint


@pytest.fixture
def released(tmp_path):
    """The folders were written under /tmp/released, which their text files are made to forget."""
    with tarfile.open(ROOT / "tests/reference/format1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for file in [*tmp_path.rglob("config.yaml"), *tmp_path.rglob("data.json")]:
        file.write_text(file.read_text().replace("/tmp/released", str(tmp_path)))
    return tmp_path


def assert_ends_as(ours, theirs, start):
    """On the processor that wrote them the weights are equal. Others round differently, and Muon may use bf16."""
    now, then, before = (
        torch.cat([tensor.flatten().float() for name, tensor in weights.items() if name.endswith(("weight", "bias"))])
        for weights in (torch.load(ours.last)["weights"], torch.load(theirs.path / "weights.pt"), start)
    )
    assert (now - then).norm() < 0.25 * (then - before).norm()
    rows = [[row for row in read_rows(folder.metrics) if row["optim/lr"]] for folder in (ours, theirs)]
    for column, tolerance in (("step", 0), ("optim/lr", 1e-6), ("assignment/boxes", 1e-6), ("train/loss", 0.05)):
        assert [float(row[column]) for row in rows[0]] == pytest.approx([float(r[column]) for r in rows[1]], tolerance)


def test_a_finished_run_and_its_export_score_as_they_did(released, cli):
    run = RunFolder(released / "finished")
    scores = json.loads(cli("eval", run.path, released / "scenes", "--json").out)
    assert scores["ap"] > 0.05
    assert scores == pytest.approx({name: run.read_summary()[f"best/{name}"] for name in scores}, abs=1e-6)
    exported = json.loads(cli("eval", released / "model.onnx", released / "scenes", "--json").out)
    assert exported == pytest.approx(json.loads((released / "onnx.json").read_text()), abs=1e-3)
    assert cli("report", run.path).status == 0 and "finished already" in cli("train", f"resume={run.path}").err
    module = YoloModule.load_from_checkpoint(run.best)
    torch.testing.assert_close(module.network.state_dict(), torch.load(run.best)["weights"], rtol=0, atol=0)
    assert Detector.load(run.path).class_names == module.spec.class_names


def test_an_interrupted_run_resumes(released, train):
    run = RunFolder(released / "interrupted")
    start = torch.load(run.last)["weights"]
    assert_ends_as(train(run), RunFolder(released / "resumed"), start)


def test_an_interrupted_sweep_resumes_and_grows_on_its_own_split(released):
    jobs = [RunFolder(released / "sweep" / name) for name in "0123"]
    start, held_out = torch.load(jobs[1].last)["weights"], jobs[0].read_data().val_paths
    jobs[3].path.mkdir()
    (jobs[3].path / "Terminate5").touch()  # so that the callback which stopped the others leaves it alone
    finish(start_training("-m", f"resume={released / 'sweep'}", "seed=3", cwd=released))
    assert_ends_as(jobs[1], RunFolder(released / "resumed_job"), start)
    assert [job.read_data().val_paths for job in jobs] == [held_out] * 4
    assert jobs[3].read_config()["augment"]["flip"] == 0.5  # as its siblings have it, though the default has changed


def test_a_model_from_a_cfg_opens_under_its_old_name(released):
    contents = torch.load(released / "finished/checkpoints/best.ckpt")
    layers = "[net]\nwidth=32\nheight=32\n[convolutional]\nfilters=27\nsize=1\nstride=32\nactivation=linear\n[yolo]\n"
    contents["spec"] |= {"architecture": {"_target_": "yolov3.darknet.CfgNetwork", "cfg": layers}}
    contents["spec"]["heads"][1:] = []
    contents["weights"] = {"layers.0.conv.weight": torch.ones(27, 3, 1, 1), "layers.0.conv.bias": torch.ones(27)}
    torch.save(contents, released / "cfg.ckpt")
    assert load_checkpoint(released / "cfg.ckpt").model.network(torch.ones(1, 3, 32, 32))[0].unique() == 4


def test_a_fine_tuning_run_keeps_its_automatic_length(released):
    run = RunFolder(released / "interrupted")
    config = yaml.safe_load(run.config.read_text())
    run.write_config(config | {"trainer": config["trainer"] | {"max_epochs": "auto", "max_steps": -1}})
    run.write_data(run.read_data().model_copy(update={"train_images": 27}))
    assert run.read_config()["trainer"]["max_epochs"] == 40  # as the documented rule of format 1 has it


def test_a_sweep_from_scratch_grows_from_scratch(released):
    """Its arguments would now fine-tune the model that comes with the package."""
    stored = RunFolder(released / "sweep/0").read_config()
    new = _like(stored, *(settings_for("data.root=x", f"seed={seed}") for seed in (0, 3)))
    assert new["seed"] == 3 and new["weights"] is None
    for key in ("backbone", "model", "optimizer", "augment", "freeze_to_stride"):
        assert new[key] == stored[key]
