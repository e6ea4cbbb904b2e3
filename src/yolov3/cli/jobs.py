"""Making a run's folder, and running one job in it."""

import contextlib
import fcntl
import os
import secrets
import shlex
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from yolov3.cli import worker
from yolov3.cli.supervisor import Supervisor
from yolov3.config.validate import checked, with_absolute_paths
from yolov3.console import say
from yolov3.data.augment.transforms import Transforms
from yolov3.data.source import DataSource
from yolov3.errors import UserError
from yolov3.ranks import current_rank
from yolov3.runs import RunFolder
from yolov3.settings import RunSettings
from yolov3.storage.files import numbered


def ready(settings: RunSettings) -> RunSettings:
    """The settings with absolute paths, after every check that is quick."""
    settings, rank, trainer = with_absolute_paths(settings), current_rank(), settings.trainer
    _find_data(DataSource.of(settings.data).model_dump_json())
    if rank.launcher is None and trainer.num_nodes > 1:
        raise UserError("trainer.num_nodes needs torchrun or srun to start the processes on each machine.")
    if rank.launcher and trainer.devices != "auto" and trainer.processes * trainer.num_nodes != rank.world_size:
        raise UserError(
            f"{rank.launcher} started {rank.world_size} processes, but trainer.devices x trainer.num_nodes is "
            f"{trainer.processes * trainer.num_nodes}."
        )
    if any(settings.augment.transforms.values()):
        Transforms(settings.augment)  # albumentations checks its own arguments
    return settings


@cache
def _find_data(source: str) -> None:
    DataSource.model_validate_json(source).layout()


def new_folder(settings: RunSettings, kind: str = "") -> Path:
    """A folder that nothing has used. Two runs started in one second get one each."""
    try:
        if settings.output_dir:
            path = Path(settings.output_dir).expanduser().resolve()
            path.mkdir(parents=True, exist_ok=True)
            if any(path.iterdir()):
                raise UserError(f"{path} is not empty. Choose another output_dir, or continue with {resume_hint(path)}")
            return path
        names = numbered(f"{settings.name}{kind}-{time.strftime('%Y%m%d-%H%M%S')}")
        while True:
            with contextlib.suppress(FileExistsError):
                (path := Path("outputs", next(names)).absolute()).mkdir(parents=True)
                return path
    except OSError as error:
        raise UserError(f"The folder {error.filename} cannot be made: {error.strerror}. Set output_dir.") from error


def create_job(settings: RunSettings, folder: RunFolder, group: str | None = None) -> None:
    values = settings.plain()
    values["output_dir"] = str(folder.path)
    if wandb := values["logger"]["wandb"]:
        wandb.update(id=wandb["id"] or secrets.token_hex(6), group=wandb["group"] or group)
    folder.write_config(values)


def resume_hint(path: Path) -> str:
    return f"yolov3 train {shlex.quote(f'resume={path}')}"


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Two commands in one folder would overwrite each other's files. The lock dies with its process."""
    handle = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"{path} is in use by a run that is still going.") from None
        except OSError:
            pass  # some network file systems have no locks
        yield
    finally:
        os.close(handle)


def start_single(settings: RunSettings) -> int:
    if settings.parallel_jobs > 1:
        raise UserError("parallel_jobs shares out the jobs of a sweep, and this is a single run. Add -m.")
    settings = ready(settings)
    if current_rank().number:  # only the first rank has a folder
        return worker.run(settings, RunFolder(Path(os.devnull)))
    folder = RunFolder(new_folder(settings))
    create_job(settings, folder)
    try:
        return run_single(folder)
    finally:
        if list(folder.path.iterdir()) == [folder.config]:  # it never began: leave the name free for the next try
            folder.config.unlink()
            folder.path.rmdir()


def run_single(folder: RunFolder) -> int:
    rank = current_rank()
    if folder.summary.exists():
        say(f"{folder.path} is finished already.")
        if not (rank.number or folder.report.exists()):  # it was killed in its last second
            worker.conclude(folder)
        return 0
    settings = ready(checked(folder.read_config()))
    if rank.number:
        return worker.run(settings, folder)
    with locked(folder.path):
        say(f"Run folder: {folder.path}")
        try:
            if rank.launcher:
                return worker.run(settings, folder)
            with Supervisor(settings) as supervisor:
                return supervisor.run([folder])[folder]
        finally:
            if folder.last.exists() and not folder.summary.exists():
                say(f"The run is not finished. Continue it with: {resume_hint(folder.path)}")
