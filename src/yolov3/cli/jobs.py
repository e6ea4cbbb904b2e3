"""Running a job in its folder: in this process on one device, and otherwise in ranks that `elastic` starts."""

import atexit
import gc
import os
import shutil
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from yolov3.cli import elastic
from yolov3.cli import eval as eval_command
from yolov3.cli.main import EXIT_USER_ERROR, exit_status
from yolov3.config.run_folders import create_run, device_count, new_folder, ready, resume_hint
from yolov3.console import say
from yolov3.errors import Diverged, UserError
from yolov3.ranks import cores_per_rank, current_rank
from yolov3.runs import RunFolder
from yolov3.stopping import Interrupted
from yolov3.storage.locks import LOCK_NAME, holding

EXIT_KILLED = 137


def start_single(config: dict[str, Any]) -> int:
    if config["parallel_jobs"] > 1:
        raise UserError("parallel_jobs shares out the jobs of a sweep, and this is a single run. Add -m.")
    config = ready(config)
    if current_rank().number:
        return elastic.leave_on_failure(lambda: train_here(*create_run(config, None)))
    was_there = bool(config["output_dir"]) and Path(config["output_dir"]).expanduser().exists()
    _, folder = create_run(config, new_folder(config))
    try:
        return run_single(folder)
    finally:
        ours = {folder.config, folder.failure, folder.path / LOCK_NAME, folder.path / "wandb"}
        if set(folder.path.iterdir()) <= ours:  # it never began: leave the name free for the next try
            shutil.rmtree(folder.path / "wandb", ignore_errors=True)
            for file in ours:
                file.unlink(missing_ok=True)
            if not was_there:
                folder.path.rmdir()


def run_single(folder: RunFolder) -> int:
    if folder.status == "finished":
        say(f"{folder.path} is finished already.")
        if not (current_rank().number or folder.report.exists()):  # it was killed in its last second
            conclude(folder)
        return 0
    config, saved_before, status = ready(folder.read_config()), _saved_at(folder), 1
    if current_rank().number:
        return elastic.leave_on_failure(lambda: train_here(config, folder))
    with locked(folder.path):
        say(f"Run folder: {folder.path}")
        try:
            if current_rank().world_size > 1:
                status = elastic.leave_on_failure(lambda: train_here(config, folder))
            elif current_rank().launcher or device_count(config, len(gpus := elastic.usable_gpus(config))) == 1:
                status = exit_status(lambda: train_here(config, folder))
            else:
                with elastic.passing_signals_on(folder.path):
                    status = run_in_ranks(config, folder, folder.path, gpus)
        finally:
            refused = status == EXIT_USER_ERROR and _saved_at(folder) == saved_before  # and would be again
            if folder.last.exists() and not refused and folder.outcome not in ("finished", "diverged"):
                say(f"The run is not finished. Continue it with: {resume_hint(folder.path)}")
    return status


def run_in_ranks(config: dict[str, Any], folder: RunFolder, top: Path, gpus: Sequence[str], slots: int = 1) -> int:
    """`top` is the folder of the whole command: the run's own, or its sweep's. `slots` jobs share the machine."""
    folder.failure.unlink(missing_ok=True)
    status = elastic.launch(train_here, config, folder, top, gpus, slots)
    if status == EXIT_KILLED:
        say("A training process was killed. If memory ran out, lower data.batch_size or data.cache_gb.", "red")
        _note_failure(folder, "killed", "")
    return status


def train_here(config: dict[str, Any], folder: RunFolder) -> int:
    """As one rank of the run, or as all of it."""
    with quick_imports():
        import torch

        from yolov3.train import train

    share = cores_per_rank(device_count(config, int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
    torch.set_num_threads(min(share, torch.get_num_threads()) if "OMP_NUM_THREADS" in os.environ else share)
    if first := current_rank().number == 0:
        folder.failure.unlink(missing_ok=True)
    try:
        train(config, folder)
    except Interrupted as interruption:
        return interruption.status
    except Exception as error:
        if not elastic.lost_a_rank(error):
            _note_failure(folder, "diverged" if isinstance(error, Diverged) else "crashed", traceback.format_exc())
        raise
    if first:
        conclude(folder)
    return 0


def conclude(folder: RunFolder) -> None:
    from yolov3.analysis import write_run_report

    write_run_report(folder.path)
    if split := folder.read_config()["data"].get("test"):
        eval_command.run([str(folder.path), "--split", split, "--trust"])  # the run's own classes are imported already
    summary = folder.read_summary()
    scores = [f"{name} {score:.3f}" for name in ("ap", "ap50") if (score := summary.get(f"val/{name}")) is not None]
    say(f"Trained in {summary['train_seconds']:.0f} s. {'Final ' + ', '.join(scores) + '.' if scores else ''}", "bold")
    model = folder.best if folder.best.exists() else folder.last
    for what, path in {"Model": model, "Detections": folder.detections, "Report": folder.report}.items():
        if path.exists():
            say(f"  {what + ':':<12}{path}")
    if (best := summary.get("best/ap")) is not None and best != summary.get("val/ap"):
        say(f"That model is an earlier epoch's, with ap {best:.3f}.")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Two commands in one folder would overwrite each other's files."""
    with holding(path / LOCK_NAME, patience=0.5) as had:
        if not had:
            raise UserError(f"{path} is in use by a run that is still going.")
        yield


@contextmanager
def quick_imports() -> Iterator[None]:
    """Importing torch and Lightning makes a million lasting objects, which the collector would keep revisiting."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.unfreeze)  # or Triton lists its frozen objects as leaks, below the run's last words


def _saved_at(folder: RunFolder) -> int:
    return folder.last.stat().st_mtime_ns if folder.last.exists() else 0


def _note_failure(folder: RunFolder, kind: str, details: str) -> None:
    with suppress(OSError):
        folder.failure.write_text(f"{kind}\n{details}", encoding="utf-8", errors="replace")
