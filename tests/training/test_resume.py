import os
import resource
import signal

import psutil
import pytest
import torch

from tests.support import finish, start_training
from tests.training.faults import callback
from tests.training.records import assert_gone, assert_same_run, wait_for, wandb_files, wandb_records
from yolov3.errors import UserError
from yolov3.runs import RunFolder
from yolov3.stopping import Interrupted


def step_of(checkpoint):
    return torch.load(checkpoint, weights_only=True)["global_step"]


def test_a_run_survives_sigterm_ctrl_c_and_kills(small, train, tmp_path, cli):
    folder, unbroken = RunFolder(tmp_path / "a run (1)"), train(*small)
    faults = [own for step in (3, 8, 10) for own in callback("Pause", step=step)] + callback("KillWhileSaving", step=18)
    arguments = [*small, *faults, "data.workers=1", f"output_dir={folder.path}"]
    for step, number, status, saved in [(3, signal.SIGTERM, 143, 3), (8, signal.SIGINT, 130, 8), (10, 9, -9, 8)]:
        process = start_training(*arguments, start_new_session=True)
        wait_for(folder.path / f"Pause{step}", process)
        children = psutil.Process(process.pid).children(recursive=True)
        assert "still going" in cli("train", f"resume={folder.path}").err
        os.killpg(process.pid, number)  # as a terminal does
        output = finish(process, status)
        assert_gone(children)
        assert "Traceback" not in output and (number == 9 or "resume=" in output)
        assert step_of(folder.last) == saved and not folder.summary.exists()
        arguments = [f"resume={folder.path}"]

    finish(start_training(*arguments), -9)
    assert step_of(folder.last) == 12
    finish(start_training(*arguments, cwd=tmp_path))
    assert_same_run(folder, unbroken)
    assert sorted(path.name for path in folder.last.parent.iterdir()) == ["best.ckpt", "last.ckpt"]
    ids = [r.run.run_id for file in wandb_files(folder) for r in wandb_records(file) if r.HasField("run")]
    assert len(ids) >= 3 and set(ids) == {folder.read_config()["logger"]["wandb"]["id"]}
    assert "finished already" in cli("train", *arguments).err


@pytest.mark.parametrize(
    ("step", "overrides"),
    [
        (6, ["optimizer=sgd", "augment=freebies", "augment.random_sizes=[1,1.5]"]),  # an epoch's last step
        (4, ["optimizer=adamw", "trainer.accumulate_grad_batches=4", "freeze_backbone_epochs=2"]),
        (2, ["freeze_backbone_epochs=1", "trainer.check_val_every_n_epoch=2", "trainer.num_sanity_val_steps=1"]),
        (9, ["trainer.max_steps=9"]),  # the run's last step, in mid-epoch
        (7, ["trainer.limit_train_batches=4", "trainer.max_steps=10", "data.workers=2"]),
    ],
)
def test_resuming_is_exact_under_other_settings(small, prepare, train, step, overrides):
    folder = prepare(*small, *overrides, *callback("Terminate", step=step))
    with pytest.raises(Interrupted):
        train(folder)
    assert_same_run(train(folder), train(*small, *overrides))


def test_a_refining_run_resumes_as_one(trained, scenes, prepare, train):
    overrides = [f"weights={trained.best}", f"data.root={scenes}", "data.image_size=64", "trainer.max_steps=5"]
    folder = prepare(*overrides, "trainer.accelerator=cpu", *callback("Terminate", step=2))
    with pytest.raises(Interrupted):
        train(folder)
    assert_same_run(train(folder), train(*overrides, "trainer.accelerator=cpu"))


def test_a_full_disk_is_reported_and_leaves_the_previous_checkpoint(small, prepare, train, monkeypatch):
    monkeypatch.setattr(
        "yolov3.training.callbacks.checkpoints.BRIEF_SECONDS", 0
    )  # so that last.ckpt is the next large file
    overrides = [*small, "trainer.check_val_every_n_epoch=3"]
    folder, limits = prepare(*overrides, *callback("FillDisk", step=8)), resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with pytest.raises(UserError, match=r"Could not write .*last\.ckpt.* previous file is unchanged"):
            train(folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert step_of(folder.last) == 6 and list(folder.last.parent.iterdir()) == [folder.last]
    assert_same_run(train(folder), train(*overrides))


def test_a_loss_that_is_not_finite_names_the_term_and_the_images(small, prepare, train, scenes):
    folder = prepare(*small, "loss=darknet", *callback("PoisonClasses", step=9))
    with pytest.raises(UserError, match="not finite at step 9, in: cls") as failure:
        train(folder)
    assert str(failure.value).count(str(scenes / "train")) == 4
    saved = torch.load(folder.last, weights_only=True)
    assert saved["global_step"] == 6 and all(tensor.isfinite().all() for tensor in saved["state_dict"].values())


def test_a_long_epoch_is_saved_along_the_way(small, prepare, train):
    folder = prepare(*small, "checkpoint.every_minutes=1e-9", *callback("Crash", step=5))
    with pytest.raises(RuntimeError, match="planned"):
        train(folder)
    assert step_of(folder.last) == 4


def test_epochs_of_one_step_are_saved_as_often_as_asked(small, prepare, train):
    length = ["trainer.limit_train_batches=1", "trainer.max_epochs=5", "trainer.check_val_every_n_epoch=5"]
    folder = prepare(*small, *length, "checkpoint.every_minutes=1e-9", *callback("Crash", step=4))
    with pytest.raises(RuntimeError, match="planned"):
        train(folder)
    assert step_of(folder.last) == 3


@pytest.mark.parametrize(("brief", "validate_every", "saved"), [(1e6, 5, 6), (1e6, 2, 12), (0, 5, 18)])
def test_brief_epochs_are_saved_if_first_or_validated(small, prepare, train, monkeypatch, brief, validate_every, saved):
    monkeypatch.setattr("yolov3.training.callbacks.checkpoints.BRIEF_SECONDS", brief)
    length = ["trainer.max_epochs=5", f"trainer.check_val_every_n_epoch={validate_every}"]
    folder = prepare(*small, *length, *callback("Crash", step=20))
    with pytest.raises(RuntimeError, match="planned"):
        train(folder)
    assert step_of(folder.last) == saved
    assert step_of(train(folder).last) == 30


def test_a_new_run_leaves_an_existing_folder_alone(small, trained, cli):
    before = {path: path.stat().st_mtime_ns for path in trained.path.rglob("*")}
    status, _, message = cli("train", *small, f"output_dir={trained.path}")
    assert status == 2 and "resume=" in message
    assert {path: path.stat().st_mtime_ns for path in trained.path.rglob("*")} == before
