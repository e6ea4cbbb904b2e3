"""Callbacks that make things happen to a run, added to it as a user would add a callback."""

import multiprocessing
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytorch_lightning as pl
import torch

from tests.support import eventually
from yolov3 import stopping


def callback(name, **arguments):
    """Overrides that add one of the classes below."""
    key = "_".join([name, *(str(value) for value in arguments.values() if isinstance(value, int))]).lower()
    settings = {"_target_": f"tests.training.faults.{name}", **arguments}
    return [f"+callbacks.{key}.{setting}={value}" for setting, value in settings.items()]


class Once(pl.Callback):
    """Acts before the given step, on one rank, and not again when the run is resumed."""

    def __init__(self, step, rank=0, only_in=None):
        self.step, self.rank, self.only_in = step, rank, only_in

    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        marker = Path(trainer.default_root_dir, f"{type(self).__name__}{self.step}")
        if self.only_in is not None and str(self.only_in) != marker.parent.name:  # another job of the sweep
            return
        if (trainer.global_step + 1, trainer.global_rank) == (self.step, self.rank) and not marker.exists():
            marker.touch()
            self.act(module)


class Terminate(Once):
    """As a scheduler does it: from another process, and to the loader's workers too."""

    def act(self, module):
        pids = [os.getpid(), *(worker.pid for worker in multiprocessing.active_children())]
        subprocess.run(f"kill -TERM {' '.join(map(str, pids))}", shell=True, check=True)


class TerminateWandb(Once):
    """The signal also reaches W&B's helper process, as it does under SLURM."""

    def act(self, module):
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        assert any("wandb" in process.name() for process in family)
        for process in family:
            process.terminate()
        time.sleep(0.3)


class Kill(Once):
    def act(self, module):
        os.kill(os.getpid(), signal.SIGKILL)


class OutOfTime(Once):
    def act(self, module):
        module.trainer.callbacks[0]._offset = 1e9


class Pause(Once):
    """Holds the run until a signal comes; the test waits for the marker file and then sends one."""

    def act(self, module):
        while not stopping.received:
            time.sleep(0.02)


class Crash(Once):
    def __init__(self, step, rank=0, lambda_xy=None, ignore_threshold=None):
        super().__init__(step, rank)
        self.point = lambda_xy, ignore_threshold

    def act(self, module):
        if self.point in ((None, None), (module.loss.terms["xy"][0], module.loss.ignore_threshold)):
            raise RuntimeError("a planned crash")


class PoisonClasses(Once):
    def act(self, module):
        module.network.heads[0][1].bias.data.view(3, -1)[:, 5:] = torch.nan


class FillDisk(Once):
    def act(self, module):
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


class KillWhileSaving(Once):
    def act(self, module):
        os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)


class FreezeNorms(pl.Callback):
    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        for layer in module.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.eval()


class KeepGradients(pl.Callback):
    def on_before_optimizer_step(self, trainer, module, optimizer):
        if trainer.is_global_zero:
            gradients = torch.cat([parameter.grad.flatten() for parameter in module.parameters()])
            torch.save(gradients, Path(trainer.default_root_dir, "gradients.pt"))


class NameGpus(pl.Callback):
    """Keeps its GPUs until two jobs have named theirs, since a job that ended could rightly pass them on."""

    def on_train_start(self, trainer, module):
        job = Path(trainer.default_root_dir)
        (job / "gpus").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
        assert eventually(lambda: len(list(job.parent.glob("*/gpus"))) >= 2, 300), "no other job ran beside this one"


class LogEachEpoch(pl.Callback):
    def on_train_epoch_end(self, trainer, module):
        module.log("mine/epoch", float(trainer.current_epoch))
        module.log("mine/process", float(os.getpid()))


class BrokenLogger(pl.loggers.CSVLogger):
    def log_metrics(self, metrics, step=None):
        raise ConnectionError("the server is gone")


class UnstartableLogger(pl.loggers.CSVLogger):
    @property
    def experiment(self):
        raise ConnectionError("the server is gone")


class BuggyNeck(torch.nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.channels = inputs + 1
