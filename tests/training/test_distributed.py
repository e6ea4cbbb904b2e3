"""Real processes, joined by gloo on loopback."""

import json
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch

from tests.support import ROOT, finish, read_rows, start_training
from tests.training.faults import callback
from tests.training.records import assert_same_run
from yolov3 import DetectionData
from yolov3.data.formats.coco import CocoReader
from yolov3.metrics import Evaluation
from yolov3.ranks import cores_per_rank
from yolov3.runs import RunFolder

SPLITS = ["val", "five", "three", "blanks"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


@pytest.fixture(scope="module")
def data(scenes, tmp_path_factory):
    """The scenes, and a split "blanks": three scenes, and five blank strips that fill a batch of their own."""
    folder = shutil.copytree(scenes, tmp_path_factory.mktemp("data") / "scenes")
    shutil.copytree(folder / "three", folder / "blanks")
    document = json.loads((folder / "annotations/instances_three.json").read_text())
    for number in range(10, 15):
        cv2.imwrite(str(folder / "blanks" / f"{number}.png"), np.full((96, 192, 3), 40 + number, np.uint8))
        document["images"].append({"id": number, "file_name": f"{number}.png", "width": 192, "height": 96})
    (folder / "annotations/instances_blanks.json").write_text(json.dumps(document))
    return folder


@pytest.fixture(scope="module")
def runs(data, small, trained, prepare, train):
    """The same scenarios at 1, 2 and 4 processes: runs[processes][name]."""
    runs = {}
    for processes in (1, 2, 4):
        devices = f"trainer.devices={processes}"
        still = [
            f"weights={trained.best}",
            "refine=false",
            f"data.root={data}",
            "data.image_size=64",
            "trainer.accelerator=cpu",
            devices,
        ]
        still += ["trainer.max_steps=1", "optimizer=sgd", "optimizer.lr=1e-30", *callback("FreezeNorms")]
        folders = {split: prepare(*still, f"data.val={split}", "postprocess.conf=0.05") for split in SPLITS}
        for preset in ("darknet", "modern"):  # with a few images each, some rank has only blank ones
            split = ["data.train=blanks", "augment.mosaic=0", f"data.batch_size={8 // processes}"]
            exact = "trainer.precision=fp32"  # bf16 rounds each process's share of a gradient to three digits
            folders[preset] = prepare(*still, exact, f"loss={preset}", *split, *callback("KeepGradients"))
        if processes == 4:
            longer = [*small, devices, "data.batch_size=2", "freeze_backbone_epochs=1"]
            folders["unbroken"] = prepare(*longer)
            folders["resumed"] = prepare(*longer, *callback("Terminate", step=5, rank=2))
        if processes == 1:
            for folder in folders.values():
                train(folder)
        else:
            launch = ["-m", "torch.distributed.run", f"--nproc-per-node={processes}", f"--master-port={free_port()}"]
            command = [sys.executable, *launch, "-m", "tests.training.many_runs", *(f.path for f in folders.values())]
            done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=500)
            assert done.returncode == 0, done.stderr
        runs[processes] = folders
    return runs


@pytest.mark.parametrize("split", SPLITS)
def test_the_score_is_the_same_at_any_number_of_processes(runs, split):
    one, two, four = (
        {k: v for k, v in folders[split].read_summary().items() if "val/" in k} for folders in runs.values()
    )
    assert one == two == four
    assert one["val/ap50"] > 0
    assert [folders[split].read_summary()["hardware/processes"] for folders in runs.values()] == [1, 2, 4]


def test_one_rank_had_no_detections(runs):
    counts = Evaluation.load(runs[2]["blanks"].evaluation).prediction_counts
    assert len(counts) == 8 and counts[:3].all() and not counts[3:].any()


@pytest.mark.parametrize("preset", ["darknet", "modern"])
def test_a_batch_has_one_gradient_however_it_is_split(runs, preset):
    one, two, four = (torch.load(folders[preset].path / "gradients.pt") for folders in runs.values())
    assert (two - one).norm() < 1e-4 * one.norm() and (four - one).norm() < 1e-4 * one.norm()


def test_the_sgd_rate_grows_with_the_processes(runs):
    rates = [float(read_rows(folders["val"].metrics)[0]["optim/lr"]) * 1e30 for folders in runs.values()]
    assert rates == pytest.approx([1, 2, 4])


def test_four_ranks_resume_exactly_after_one_is_told_to_stop(runs):
    assert (runs[4]["resumed"].path / "Terminate5").exists()
    assert_same_run(runs[4]["resumed"], runs[4]["unbroken"])


def test_eval_repeats_the_score_of_a_distributed_run(runs, cli):
    folder = runs[4]["unbroken"]
    scores = json.loads(cli("eval", folder.last, "--json").out)
    assert scores == {name: folder.read_summary()[f"val/{name}"] for name in scores}


@pytest.mark.parametrize("launcher", ["torchrun", "slurm"])
def test_two_nodes_make_one_run(small, tmp_path, launcher):
    port, nodes = free_port(), []
    for node in range(2):
        launch, environment = [], {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
        if launcher == "torchrun":
            launch = ["-m", "torch.distributed.run", "--nnodes=2", f"--node-rank={node}"]
            launch += ["--master-addr=127.0.0.1", f"--master-port={port}"]
        else:  # what srun sets
            numbers = {"PROCID": node, "NODEID": node, "LOCALID": 0, "NTASKS": 2, "STEP_NUM_TASKS": 2, "JOB_ID": 7}
            environment |= {f"SLURM_{name}": str(value) for name, value in numbers.items()}
            environment["SLURM_NTASKS_PER_NODE"] = "1"
        arguments = [*small, "trainer.num_nodes=2", "logger=csv"]
        nodes.append(start_training(*arguments, launcher=launch, env=environment, cwd=tmp_path))
    for node in nodes:
        finish(node)
    (folder,) = map(RunFolder, (tmp_path / "outputs").iterdir())
    assert folder.read_summary()["hardware/processes"] == 2 and folder.report.exists()
    assert read_rows(folder.metrics)[-1]["step"] == "9"


@pytest.mark.parametrize(("per_task", "bound_to", "cores"), [("8", 8, 8), ("8", 32, 8), (None, 32, 8)])
def test_srun_s_cores_are_not_divided_twice(monkeypatch, per_task, bound_to, cores):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", per_task or "")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(bound_to))
    assert cores_per_rank(ranks_here=4) == cores


def test_a_rank_that_fails_skips_the_exit_handlers():
    """Lightning registers one that, under NCCL, waits for the other ranks."""
    code = "import atexit, time; from yolov3.cli.elastic import leave_on_failure\n"
    code += "atexit.register(time.sleep, 1000); leave_on_failure(lambda: 1 / 0)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=100)
    assert done.returncode == 1 and "ZeroDivisionError" in done.stderr


def test_of_ranks_that_open_the_data_at_once_only_one_reads_it(scenes, tmp_path, monkeypatch):
    root, reads, read = shutil.copytree(scenes, tmp_path / "data"), [], CocoReader.read
    monkeypatch.setattr(
        CocoReader, "read", lambda self, split, into: reads.append(split.name) or read(self, split, into)
    )
    with ThreadPoolExecutor(4) as ranks:
        assert len(set(ranks.map(lambda _: DetectionData(root).class_names, range(4)))) == 1
    assert sorted(reads) == ["train", "val"]
