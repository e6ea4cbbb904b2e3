"""Starting a job's ranks with torch's elastic launcher, so that they save when told to stop and none is left behind.

A stop is passed on as an empty file in the command's folder, which every rank watches for. Unlike a signal, it reaches
ranks under any of Hydra's launchers, on any machine, and those that have yet to start.
"""

import importlib
import logging
import multiprocessing
import os
import pickle
import re
import secrets
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from yolov3 import stopping
from yolov3.cli.main import exit_status
from yolov3.config.run_folders import device_count
from yolov3.runs import RunFolder

POLL_SECONDS = 0.2
# A fork shares this process's imports, which take seconds. It is unsafe on macOS, and in a program that was at work
# before it called the command, since the libraries' threads do not survive it.
CAN_FORK = sys.platform == "linux" and "torch" not in sys.modules
Work = Callable[[dict[str, Any], RunFolder], int]


def usable_gpus(config: dict[str, Any]) -> list[str]:
    """The visible GPUs, if the run may use them."""
    if config["trainer"].get("accelerator") in ("cpu", "mps"):
        return []
    import torch

    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return (visible.split(",") if visible else [str(number) for number in range(count)])[:count]


def launch(work: Work, config: dict[str, Any], folder: RunFolder, top: Path, gpus: Sequence[str], slots: int) -> int:
    """Calls `work` in each rank, and returns the exit status of the first that fails, or 0."""
    from torch.distributed.elastic.multiprocessing import DefaultLogsSpecs
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.launcher.api import LaunchConfig, elastic_launch

    environment = {"YOLOV3_PARALLEL_JOBS": str(slots)} | ({"CUDA_VISIBLE_DEVICES": ",".join(gpus)} if gpus else {})
    environment |= {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    arguments = [work, config, folder, top, environment, os.getpid(), slots > 1]
    for name in ("torch.distributed.elastic", "torch.distributed.launcher", "torch.multiprocessing.spawn"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # the rank has said why it failed
    with tempfile.TemporaryDirectory() as scratch:
        local: dict[str, Any] = {"rdzv_backend": "c10d", "rdzv_endpoint": "127.0.0.1:0", "local_addr": "127.0.0.1"}
        local |= {"run_id": secrets.token_hex(8), "max_restarts": 0, "start_method": "fork", "signals_to_handle": ""}
        launcher = LaunchConfig(1, 1, device_count(config, len(gpus)), DefaultLogsSpecs(scratch), **local)
        try:
            if CAN_FORK and not gpus:  # nor does CUDA survive a fork
                _preload(config)
                elastic_launch(launcher, _as_rank)(*arguments)
            else:
                (orders := Path(scratch, "orders")).write_bytes(pickle.dumps(arguments))
                elastic_launch(launcher, sys.executable)("-m", __name__, str(orders))
        except ChildFailedError as error:  # it cannot be pickled, so it must not reach Hydra's launcher
            _, failure = error.get_first_failure()
            with suppress(OSError):
                os.killpg(failure.pid, signal.SIGKILL)  # its helpers
            return failure.exitcode if failure.exitcode > 0 else 128 - failure.exitcode
    return 0


@contextmanager
def passing_signals_on(top: Path, announce: bool = True) -> Iterator[None]:
    """Inside, a stop signal asks every rank that watches this folder to save and stop."""

    def ask(number: int) -> None:
        with suppress(OSError):
            (top / f".stop-{number}").touch()

    for stale in top.glob(".stop-*"):
        stale.unlink()
    with stopping.noting_signals(announce, ask):
        yield
    for request in top.glob(".stop-*"):
        request.unlink()


def stop_request(*folders: Path) -> int:
    """The number of the signal, or 0."""
    asked = (int(n) for n in stopping.STOP_SIGNALS for folder in folders if (folder / f".stop-{int(n)}").exists())
    return next(asked, 0)


def end_with(parent: int, last_act: Callable[[], object], meanwhile: Callable[[], object] = bool) -> None:
    """A parent that is killed cannot stop this process, so a thread watches for that."""

    def watch() -> None:
        while os.getppid() == parent:
            meanwhile()
            time.sleep(POLL_SECONDS)
        last_act()

    threading.Thread(target=watch, daemon=True).start()


def lost_a_rank(error: BaseException) -> bool:
    """Whether this is only how gloo or NCCL reports that another rank has failed."""
    told = re.search(r"closed by peer|reset by peer|Broken pipe|remote process exit", str(error))
    return isinstance(error, RuntimeError) and bool(told)


def leave_on_failure(action: Callable[[], int]) -> int:
    """For a rank. Lightning's exit handler would wait for the other ranks, which under NCCL wait for this one."""
    try:
        status = exit_status(action)
    except Exception as error:
        status = 1
        if lost_a_rank(error):
            time.sleep(10)  # that rank has the cause and the exit status, so it must be seen to fail first
        traceback.print_exc()
    if status:
        for worker in multiprocessing.active_children():
            worker.kill()
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)
    return 0


def _as_rank(
    work: Work, config: Any, folder: RunFolder, top: Path, environment: dict[str, str], parent: int, to_log: bool
) -> None:
    for number in stopping.STOP_SIGNALS:  # until training starts there is nothing to save
        signal.signal(number, signal.SIG_DFL)
    with suppress(PermissionError):  # it may lead a session already
        os.setsid()
    os.environ.update(environment)
    stopping.received, main_thread = 0, threading.get_ident()

    def obey_a_stop() -> None:
        if not stopping.received and (number := stop_request(top, folder.path)):
            signal.pthread_kill(main_thread, number)

    end_with(parent, lambda: os.killpg(0, signal.SIGKILL), obey_a_stop)
    if to_log:  # jobs that run side by side cannot share the terminal
        with folder.log.open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
    leave_on_failure(lambda: work(config, folder))


def _preload(config: dict[str, Any]) -> None:
    """Import what the ranks need, without starting a thread, which would not survive the fork."""
    wanted = {"wandb": "WandbLogger" in str(config["logger"]), "albumentations": config["augment"].get("transforms")}
    for module in ("yolov3.train", "yolov3.analysis.run_report", *filter(wanted.get, wanted)):
        importlib.import_module(module)


if __name__ == "__main__":
    _as_rank(*pickle.loads(Path(sys.argv[1]).read_bytes()))
