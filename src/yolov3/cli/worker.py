"""One rank of one job, fed by the run folder's config.yaml. It never imports Hydra."""

import gc
import os
import signal
import sys
import threading
import time
from pathlib import Path

from yolov3.cli.main import exit_status
from yolov3.config.validate import checked
from yolov3.console import say
from yolov3.ranks import current_rank
from yolov3.runs import RunFolder
from yolov3.settings import RunSettings


def run(settings: RunSettings, folder: RunFolder) -> int:
    sys.path.append(str(Path.cwd()))  # so that a `_target_` can name a module in the user's folder
    gc.disable()  # the imports make a million lasting objects, which the collector would keep revisiting
    from yolov3.training.fit import fit
    from yolov3.training.saving import Interrupted

    gc.freeze()
    gc.enable()
    try:
        fit(settings, folder)
    except Interrupted as interruption:
        return interruption.status
    if current_rank().number == 0:
        _conclude(folder)
    return 0


def _conclude(folder: RunFolder) -> None:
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


if __name__ == "__main__":
    threading.Thread(target=_die_with, args=(int(sys.argv[2]),), daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # until training starts there is nothing to save
    job = RunFolder(Path(sys.argv[1]))
    sys.exit(exit_status(lambda: run(checked(job.read_config()), job)))
