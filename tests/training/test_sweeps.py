import signal

import psutil
import pytest

from tests.support import finish, read_rows, start_training
from tests.training.faults import callback
from tests.training.records import assert_gone, wait_for, wandb_files, wandb_records
from yolov3.runs import SweepFolder


def finished(sweep):
    return {name: sweep.job(name).summary.exists() for name in sweep.read_plan().jobs}


def test_a_distributed_sweep_outlives_a_crash_and_resumes(small, tmp_path):
    sweep = SweepFolder(tmp_path / "sweep")
    crash = callback("Crash", step=2, rank=1, lambda_xy=1.0, ignore_threshold=0.7)
    grid = ["lambda_xy=1,2.5", "ignore_threshold=0.5,0.7", "trainer.devices=2", "trainer.max_epochs=1"]
    grid += ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    grid.append("loss=classic")  # under which the threshold matters from the first step
    output = finish(start_training(*small, *grid, *crash, f"output_dir={sweep.path}", "-m"), status=1)
    assert "a planned crash" in sweep.job("1").log.read_text() and "resume=" in output
    assert sweep.job("1").status == "crashed"
    assert finished(sweep) == {"0": True, "1": False, "2": True, "3": True}

    untouched = sweep.job("0").last.stat().st_mtime_ns
    finish(start_training(f"resume={sweep.path}"))
    assert all(finished(sweep).values()) and sweep.job("0").last.stat().st_mtime_ns == untouched
    jobs = [sweep.job(name) for name in "0123"]
    losses = [job.read_config()["loss"] for job in jobs]
    assert [(loss["lambda_xy"], loss["ignore_threshold"]) for loss in losses] == [
        (1, 0.5),
        (1, 0.7),
        (2.5, 0.5),
        (2.5, 0.7),
    ]
    assert len({job.read_summary()["train/loss"] for job in jobs}) == 4
    assert {job.read_summary()["hardware/processes"] for job in jobs} == {2}
    runs = [next(r.run for r in wandb_records(wandb_files(job)[-1]) if r.HasField("run")) for job in jobs]
    assert len({run.run_id for run in runs}) == 4 and {run.run_group for run in runs} == {"sweep"}
    assert len(read_rows(sweep.results)) == 4 and sweep.report.exists()


def test_parallel_jobs_run_at_once_and_a_signal_stops_the_whole_sweep(small, tmp_path, cli):
    sweep = SweepFolder(tmp_path / "sweep")
    arguments = ["seed=0,1,2", "parallel_jobs=2", "logger=csv", *callback("Pause", step=2), f"output_dir={sweep.path}"]
    process = start_training("-m", *small, *arguments)
    for name in "01":
        wait_for(sweep.job(name).path / "Pause2", process)
    assert "still going" in cli("train", f"resume={sweep.job('0').path}").err
    assert [sweep.job(name).status for name in "012"] == ["running", "running", "waiting"]
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGTERM)
    finish(process, 143)
    assert_gone(children)
    assert [sweep.job(name).last.exists() for name in "012"] == [True, True, False]
    assert "Epochs: 3" in sweep.job("1").log.read_text()


def test_an_optuna_search_outlives_killed_trials_and_resumes_from_another_folder(small, scenes, tmp_path):
    pytest.importorskip("optuna")
    sweep, relative = SweepFolder(tmp_path / "search"), f"data.root={scenes.name}"
    search = ["sweep=optuna", "hydra.sweeper.n_trials=3", "hydra.sweeper.sampler.n_startup_trials=2", "logger=csv"]
    search += ["trainer.max_steps=2", "data.val=three", *callback("Kill", step=2, only_in="0")]
    finish(start_training(*small, relative, *search, f"output_dir={sweep.path}", cwd=scenes.parent), status=1)
    plan, untouched = sweep.read_plan(), sweep.job("1").summary.stat().st_mtime_ns
    assert (sweep.job("0").status, plan.failed) == ("killed", ["0"])

    finish(start_training("-m", f"resume={sweep.path}", "hydra.sweeper.n_trials=4", cwd=tmp_path))
    assert list(sweep.read_plan().jobs.items())[:3] == list(plan.jobs.items())
    assert finished(sweep) == dict.fromkeys("0123", True) and sweep.job("1").summary.stat().st_mtime_ns == untouched
    weights = [sweep.job(name).read_config()["loss"]["lambda_xy"] for name in "0123"]
    assert [float(point["loss.lambda_xy"]) for point in sweep.read_plan().jobs.values()] == weights
    assert len(set(weights)) == 4 and all(0.25 <= weight <= 8 for weight in weights)


def test_a_sweep_grows_by_the_points_that_it_lacks(small, tmp_path, cli):
    sweep, brief = SweepFolder(tmp_path / "sweep"), ["trainer.max_steps=1", "data.val=three", "logger=csv"]
    finish(start_training("-m", *small, *brief, "lambda_xy=1", "neck=fpn,pan", f"output_dir={sweep.path}"))
    untouched, plan = sweep.job("0").last.stat().st_mtime_ns, sweep.read_plan()
    for wrong, message in {"sed=1": "Did you mean seed?", "seed=-1": "seed=-1", "output_dir=x": "cannot"}.items():
        assert message in cli("train", "-m", f"resume={sweep.path}", wrong).err and sweep.read_plan() == plan
    finish(start_training("-m", f"resume={sweep.path}", "seed=0,1", "lambda_xy=1.0"))
    configs = [sweep.job(name).read_config() for name in sweep.read_plan().jobs]
    points = [(config["neck"]["_target_"][-3:], config["seed"]) for config in configs]
    assert points == [("FPN", 0), ("PAN", 0), ("FPN", 1), ("PAN", 1)] and all(finished(sweep).values())
    assert sweep.job("0").last.stat().st_mtime_ns == untouched and len(read_rows(sweep.results)) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ignore_threshold=0.5,7", "-m"], "loss.ignore_threshold=7"),
        (["-m", "optimizer=sgd,muon", "optimizer.nesterov=true"], "optimizer=muon"),
        (["-m", "data.root=@shapes,/no/such/folder"], "/no/such/folder"),
        (["sweep=grid", "seed=0,-1"], "seed=-1"),
        (["sweep=grid", "seed=0", "lambda_xy=-1"], "loss.lambda_xy=-1: it should be greater"),
        (["sweep=optuna", "lambda_xy=-1"], "loss.lambda_xy=-1: it should be greater"),
        (["sweep=optuna", "ignore_threshold=interval(0.5,1.5)"], "loss.ignore_threshold=1.5"),
        (["-m", "seed=range(100000000)"], "at most"),
        (["lambda_xy=1,2"], "Add -m"),
    ],
)
def test_a_bad_point_stops_the_sweep_before_any_job(small, tmp_path, cli, arguments, message):
    status, _, error = cli("train", *small, *arguments, f"output_dir={tmp_path / 'sweep'}")
    assert status == 2 and message in error
    assert not (tmp_path / "sweep").exists()


def test_parallel_jobs_get_gpus_of_their_own(small, tmp_path, cli, monkeypatch):
    """The command is told of two GPUs. Its ranks are started afresh, not forked; finding none, they use the CPU."""
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "70,71")
    sweep = SweepFolder(tmp_path / "sweep")
    arguments = [*small, "trainer.accelerator=auto", "trainer.fast_dev_run=true", "logger=csv", "-m", "seed=0,1"]
    assert "2 visible GPUs" in cli("train", *arguments, "parallel_jobs=3", f"output_dir={tmp_path / 'no'}").err
    assert cli("train", *arguments, "parallel_jobs=2", *callback("NameGpus"), f"output_dir={sweep.path}").status == 0
    assert {(sweep.job(name).path / "gpus").read_text() for name in "01"} == {"70", "71"}  # either job may start first
