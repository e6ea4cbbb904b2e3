"""Starting each job's ranks as fresh processes, passing signals on, and leaving none behind.

Lightning would start ranks by repeating the command line, so that each would run a whole sweep by itself.
"""

import contextlib
import multiprocessing
import os
import signal
import socket
import sys
import time
from collections.abc import Sequence
from typing import Any, Self

from yolov3.cli import worker
from yolov3.config.validate import checked
from yolov3.console import say
from yolov3.errors import UserError
from yolov3.ranks import usable_cores
from yolov3.runs import RunFolder
from yolov3.settings import RunSettings

# A fork shares this process's imports, which take seconds. It is unsafe on macOS, and once torch has computed anything.
CAN_FORK = sys.platform == "linux" and "torch" not in sys.modules
POLL_SECONDS = 0.05
GRACE_SECONDS = 2  # for the other ranks to say why they fail too, or to finish saving, before they are killed


class Job:
    """The ranks of one run. Each leads a process group, which also holds its loader workers."""

    def __init__(self, folder: RunFolder, slot: int, slots: int, gpus: list[str]) -> None:
        self.folder, self.status, self.failed_at = folder, 0, float("inf")
        settings = checked(folder.read_config())
        share = gpus[slot * (len(gpus) // slots) :][: len(gpus) // slots]
        count = settings.trainer.processes if settings.trainer.devices != "auto" else max(1, len(share))
        environment = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": _free_port(), "NODE_RANK": "0"}
        environment |= {"YOLOV3_WORLD_SIZE": str(count), "YOLOV3_CORES": str(max(1, usable_cores() // (count * slots)))}
        if sys.platform == "linux":
            environment["GLOO_SOCKET_IFNAME"] = "lo"
        if gpus and slots > 1:
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(share)
        forking = CAN_FORK and not gpus  # CUDA does not survive a fork
        context: Any = multiprocessing.get_context("fork" if forking else "spawn")
        if forking:
            worker.preload(settings)
        self.ranks = []
        for rank in range(count):
            own = environment | dict.fromkeys(("RANK", "LOCAL_RANK", "YOLOV3_RANK"), str(rank))
            self.ranks.append(context.Process(target=worker.supervised, args=(settings, folder, own, os.getpid())))
            self.ranks[-1].start()

    def poll(self) -> bool:
        """Whether the job is over. One failed rank ends it, since the others would wait for that rank for ever."""
        codes = [rank.exitcode for rank in self.ranks]
        if not self.status and (failed := [code for code in codes if code]):
            self.status, self.failed_at = failed[0] if failed[0] > 0 else 128 - failed[0], time.monotonic()
            if failed[0] == -signal.SIGKILL:
                say("A training process was killed. If memory ran out, lower data.batch_size or data.cache_gb.", "red")
        if None in codes and time.monotonic() - self.failed_at < GRACE_SECONDS:
            return False
        self.kill()
        return True

    def kill(self) -> None:
        for rank in self.ranks:
            rank.kill()
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(rank.pid, signal.SIGKILL)
            rank.join()


class Supervisor:
    """While it is entered, SIGINT and SIGTERM ask the jobs to save and stop. A second Ctrl-C kills them."""

    def __init__(self, settings: RunSettings) -> None:
        self.slots, self.signal = settings.parallel_jobs, 0
        self.running: dict[int, Job] = {}
        self.gpus = usable_gpus(settings)

    def __enter__(self) -> Self:
        self._handlers = {number: signal.signal(number, self._on_signal) for number in worker.STOP_SIGNALS}
        return self

    def __exit__(self, *exception: Any) -> None:
        for job in self.running.values():
            job.kill()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def run(self, folders: Sequence[RunFolder], labels: Sequence[str] = ()) -> dict[RunFolder, int]:
        """The exit status of each job. One that a signal kept from starting has the signal's."""
        waiting, statuses = list(folders), {}
        while self.running or (waiting and not self.signal):
            for slot in range(self.slots):
                if slot not in self.running and waiting and not self.signal:
                    if labels:
                        say(labels[-len(waiting)], "bold")
                    self.running[slot] = Job(waiting.pop(0), slot, self.slots, self.gpus)
                    if self.signal:  # it came while the job was starting
                        self.running[slot].status = 128 + self.signal
                        self.running[slot].kill()
                if (job := self.running.get(slot)) and job.poll():
                    statuses[job.folder] = self.running.pop(slot).status
            time.sleep(POLL_SECONDS)
        return statuses | dict.fromkeys(waiting, 128 + self.signal)

    def _on_signal(self, number: int, frame: Any) -> None:
        if self.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = number
        os.write(2, b"\nSaving and stopping. Ctrl-C again stops at once.\n")
        for rank in (rank for job in self.running.values() for rank in job.ranks):
            with contextlib.suppress(ProcessLookupError):
                os.kill(rank.pid, number)


def usable_gpus(settings: RunSettings) -> list[str]:
    """The visible GPUs, if the run may use them."""
    trainer = settings.trainer
    if trainer.accelerator in ("cpu", "mps"):
        return []
    import torch

    count = torch.cuda.device_count()
    if count and settings.parallel_jobs > 1:
        if isinstance(trainer.devices, list):
            raise UserError(
                "With parallel_jobs, give trainer.devices as a count and pick GPUs by CUDA_VISIBLE_DEVICES."
            )
        if settings.parallel_jobs * trainer.processes > count:
            raise UserError(f"parallel_jobs x trainer.devices is more than the {count} visible GPUs.")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return (visible.split(",") if visible else [str(number) for number in range(count)])[:count]


def _free_port() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])
