"""On a real SLURM. These skip unless `sinfo` shows a node with two CPUs that shares this file system."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support import PYTHONPATH, ROOT, eventually, finish, read_rows, start_training
from tests.training.faults import callback
from tests.training.records import assert_same_run
from yolov3.runs import RunFolder, SweepFolder

pytestmark = pytest.mark.skipif(not (shutil.which("sinfo") and os.environ.get("SLURM_CONF")), reason="needs SLURM_CONF")
SUBMITIT = ["-m", "hydra/launcher=submitit_slurm", "hydra.launcher.cpus_per_task=2", "trainer.devices=2", "logger=csv"]


def slurm(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout.strip()


def release_requeued_jobs():
    """SLURM holds a requeued job back for a while. It is let go at once here."""
    for job in slurm("squeue", "--me", "--noheader", "--states=PENDING", "--format=%i %r").splitlines():
        if job.endswith("BeginTime"):
            subprocess.run(["scontrol", "update", f"JobId={job.split()[0]}", "StartTime=now"], check=False)


def wait_until(condition):
    assert eventually(lambda: condition() or release_requeued_jobs(), 400, pause=1)


def test_a_sweep_through_submitit_outlives_preemption(small, tmp_path):
    sweep, grid = SweepFolder(tmp_path / "sweep"), ["lambda_xy=1,2.5", "ignore_threshold=0.5,0.7"]
    pause = callback("Pause", step=2, only_in="0")
    process = start_training(*SUBMITIT, *small, *grid, *pause, f"output_dir={sweep.path}")
    wait_until((sweep.job("0").path / "Pause2").exists)
    (running,) = slurm("squeue", "--me", "--noheader", "--states=RUNNING", "--format=%i").split()
    slurm("scancel", "--signal=USR2", running)  # the warning that SLURM gives before it preempts
    wait_until(lambda: process.poll() is not None)
    finish(process)
    assert [sweep.job(name).read_summary()["hardware/processes"] for name in "0123"] == [2] * 4
    assert len(read_rows(sweep.results)) == 4 and sweep.report.exists()
    assert any("resuming after step 2" in log.read_text() for log in sweep.path.glob(".submitit/*/*.err"))


def test_the_documented_script_requeues_and_ends_as_an_unbroken_run(small, tmp_path):
    (script,) = re.findall(r"```bash\n(#!/bin/bash\n.*?)```", (ROOT / "docs/distributed.md").read_text(), re.S)
    for theirs, ours in {
        "--nodes=2 --ntasks-per-node=4 --gpus-per-node=4 --cpus-per-task=8": "--nodes=1 --ntasks-per-node=2 -c 1",
        "experiment=voc416 trainer.num_nodes=2 trainer.devices=4": '"$@" trainer.devices=2',
        "python src/train.py": f"{sys.executable} {ROOT / 'src/train.py'}",
    }.items():
        assert theirs in script
        script = script.replace(theirs, ours)
    (tmp_path / "train.sh").write_text(script)
    arguments, environment = [*small, "logger=csv", "data.workers=1"], os.environ | {"PYTHONPATH": PYTHONPATH}
    job = slurm(
        "sbatch", "--parsable", "train.sh", *arguments, *callback("Pause", step=5), cwd=tmp_path, env=environment
    )
    run, unbroken = RunFolder(tmp_path / "outputs/voc416"), RunFolder(tmp_path / "unbroken")
    wait_until((run.path / "Pause5").exists)
    slurm("scancel", "--signal=TERM", job)  # what --signal does before the time limit
    wait_until(lambda: not slurm("squeue", "--me", "--noheader"))
    assert "resuming after step 5" in (tmp_path / f"slurm-{job}.out").read_text()
    finish(start_training(*arguments, "trainer.devices=2", f"output_dir={unbroken.path}"))
    assert_same_run(run, unbroken)
