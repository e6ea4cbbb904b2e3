import os
import re
import resource
import shutil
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
    faults = [text for step in (3, 8, 10) for text in callback("Pause", step=step)] + callback(
        "KillWhileSaving", step=18
    )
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
    runs = [r.run for file in wandb_files(folder) for r in wandb_records(file) if r.HasField("run")]
    assert len(runs) >= 3 and {run.run_id for run in runs} == {folder.read_config()["logger"]["wandb"]["id"]}
    assert all(run.resume for run in runs)  # or syncing one sitting would replace the others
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


def test_a_failed_start_leaves_the_user_s_empty_folder(small, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in (".", "new"):
        assert cli("train", *small, "data.val=missing", f"output_dir={folder}").status == 2
        assert tmp_path.is_dir() and not list(tmp_path.iterdir())


@pytest.mark.parametrize("step", [4, 6])  # in mid-epoch, and at its end
def test_a_run_that_runs_out_of_time_says_so_and_resumes_exactly(small, prepare, train, cli, step):
    overrides = [*small, "trainer.max_epochs=2", "data.val=three"]
    folder = train(prepare(*overrides, "trainer.max_time=00:01:00:00", *callback("OutOfTime", step=step)))
    summary = folder.read_summary()
    assert (summary["steps"], summary["planned_steps"], summary["stopped_by"]) == (step, 12, "max_time")
    assert folder.status == "cut short" and "val/ap" in summary
    assert cli("train", f"resume={folder.path}").status == 0 and folder.status == "finished"
    torch.testing.assert_close(
        *(torch.load(one.last)["weights"] for one in (folder, train(*overrides))), rtol=0, atol=0
    )


@pytest.fixture
def stopped(small, prepare, train, scenes, tmp_path):
    """A run on its own copy of the data, stopped after one epoch."""
    shutil.copytree(scenes, tmp_path / "data")
    folder = prepare(*small, f"data.root={tmp_path / 'data'}", "data.val=three", *callback("Terminate", step=6))
    with pytest.raises(Interrupted):
        train(folder)
    return folder


def test_a_damaged_checkpoint_is_refused_with_advice_that_works(stopped, cli):
    whole = stopped.last.read_bytes()
    for damaged, cause in (
        (whole[:100_000] + bytes(65_536) + whole[165_536:], "damaged"),
        (whole[:100_000], "cut short"),
    ):
        stopped.last.write_bytes(damaged)
        status, _, message = cli("train", f"resume={stopped.path}")
        assert status == 2 and cause in message and "Delete that file" in message and "Continue it" not in message
    stopped.last.unlink()
    assert cli("train", f"resume={stopped.path}").status == 0


def test_changed_data_is_refused_with_advice_that_works(stopped, cli, tmp_path):
    labels = tmp_path / "data/annotations/instances_train.json"
    original = labels.read_text()
    labels.write_text(re.sub(r'"category_id": (\d)', lambda id: f'"category_id": {5 - int(id[1])}', original))
    swapped = cli("train", f"resume={stopped.path}")
    labels.write_text(original)
    (tmp_path / "data/train/0003.jpg").rename(tmp_path / "0003.jpg")
    for status, _, message in (swapped, cli("train", f"resume={stopped.path}")):
        assert status == 2 and f"weights={stopped.last}" in message and "Continue it" not in message
    (tmp_path / "0003.jpg").rename(tmp_path / "data/train/0003.jpg")
    assert cli("train", f"resume={stopped.path}").status == 0


def test_closing_the_terminal_saves_the_run(small, tmp_path):
    folder, (terminal, screen) = RunFolder(tmp_path / "run"), os.openpty()
    arguments = [*small, "data.workers=1", *callback("Pause", step=2), f"output_dir={folder.path}"]
    process = start_training(*arguments, stdout=screen, start_new_session=True)
    wait_for(folder.path / "Pause2", process)
    children = psutil.Process(process.pid).children(recursive=True)
    os.close(terminal), os.close(screen), os.killpg(process.pid, signal.SIGHUP)  # W&B's helper is not in the group
    finish(process, 129)
    assert_gone(children)
    assert step_of(folder.last) == 2


def test_a_signal_that_also_ends_wandb_s_helper_costs_no_checkpoint(small, tmp_path):
    folder = RunFolder(tmp_path / "run")
    output = finish(start_training(*small, *callback("TerminateWandb", step=6), f"output_dir={folder.path}"), 143)
    assert step_of(folder.last) == 6 and "Traceback" not in output


def test_a_full_disk_on_two_ranks_is_one_clear_error(small, tmp_path):
    faults = [*callback("FillDisk", step=2), "checkpoint.every_minutes=1e-9", "logger=csv"]
    output = finish(start_training(*small, "trainer.devices=2", *faults, f"output_dir={tmp_path}"), 2)
    assert "Could not write" in output and "Traceback" not in output and step_of(RunFolder(tmp_path).last) == 1
