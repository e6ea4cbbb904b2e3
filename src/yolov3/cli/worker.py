"""One rank of one job. It knows nothing of Hydra: the run folder's config.yaml says everything."""

import gc
import importlib
import os
import signal
import sys
import threading
import time

from yolov3.cli.main import exit_status
from yolov3.console import say
from yolov3.ranks import current_rank
from yolov3.runs import RunFolder
from yolov3.settings import RunSettings

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def preload(settings: RunSettings) -> None:
    """Import what the job needs, without starting a thread, which would not survive a fork."""
    wanted = {"wandb": settings.logger.wandb, "albumentations": any(settings.augment.transforms.values())}
    gc.disable()  # the imports make a million lasting objects, which the collector would keep revisiting
    for module in ("yolov3.training.fit", "yolov3.analysis.run_report", *filter(wanted.get, wanted)):
        importlib.import_module(module)
    gc.freeze()
    gc.enable()


def supervised(settings: RunSettings, folder: RunFolder, environment: dict[str, str], supervisor: int) -> None:
    """The whole life of a process that the supervisor started."""
    for number in STOP_SIGNALS:  # until training starts there is nothing to save
        signal.signal(number, signal.SIG_DFL)
    os.setsid()
    threading.Thread(target=_die_with, args=(supervisor,), daemon=True).start()
    os.environ.update(environment)
    if "OMP_NUM_THREADS" not in os.environ:
        import torch

        torch.set_num_threads(int(environment["YOLOV3_CORES"]))
    if settings.parallel_jobs > 1:  # jobs that run side by side cannot share the terminal
        with folder.log.open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
    elif os.isatty(0):  # multiprocessing closed it, but breakpoint() needs it
        sys.stdin = os.fdopen(0, closefd=False)
    sys.exit(exit_status(lambda: run(settings, folder)))


def run(settings: RunSettings, folder: RunFolder) -> int:
    preload(settings)
    from yolov3.training.fit import fit
    from yolov3.training.saving import Interrupted

    try:
        fit(settings, folder)
    except Interrupted as interruption:
        return interruption.status
    if current_rank().number == 0:
        conclude(folder)
    return 0


def conclude(folder: RunFolder) -> None:
    from yolov3.analysis import write_run_report

    write_run_report(folder.path)
    summary = folder.read_summary()
    scores = [
        f"{name} {summary[f'val/{name}']:.3f}" for name in ("ap", "ap50") if summary.get(f"val/{name}") is not None
    ]
    say(f"Trained in {summary['train_seconds']:.0f} s. {'Final ' + ', '.join(scores) + '.' if scores else ''}", "bold")
    model = folder.best if folder.best.exists() else folder.last
    for what, path in {"Model": model, "Detections": folder.detections, "Report": folder.report}.items():
        if path.exists():
            say(f"  {what + ':':<12}{path}")


def _die_with(supervisor: int) -> None:
    """A supervisor that is killed cannot stop its ranks, so each watches for that and ends its own group."""
    while os.getppid() == supervisor:
        time.sleep(0.1)
    os.killpg(0, signal.SIGKILL)
