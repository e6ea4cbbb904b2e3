"""What lies between Hydra's sweeper, which proposes points, and its launcher, which runs them somewhere."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn, JobStatus

from yolov3 import stopping
from yolov3.cli import elastic, jobs
from yolov3.cli.main import exit_status
from yolov3.config.compose import Composer
from yolov3.config.overrides import expand_shorthand, implied_by, key_of
from yolov3.config.run_folders import create_run, ready
from yolov3.console import say
from yolov3.errors import UserError
from yolov3.ranks import current_rank
from yolov3.runs import RunFolder, SweepFolder, SweepPlan
from yolov3.storage.locks import holding


@cache
def checked_point(composer: Composer, fixed: tuple[str, ...], point: tuple[str, ...]) -> dict[str, Any]:
    try:
        return ready(composer.values([*fixed, *point]))
    except UserError as error:
        raise UserError(f"{error}\n(At the point {' '.join(point)}. No job was started.)") from error


def plain(value: str) -> Any:
    """What a swept value means, so that 1 and 1.0 are one point."""
    try:
        return float(value)
    except ValueError:
        return value.strip("'").replace(" ", "")


class SweepJobs:
    """Stands in for the launcher. It gives each point a run folder, and launches only those that are not finished.

    So resuming a search replays it: a seeded sampler proposes the same trials again, and their folders answer.
    """

    def __init__(
        self, launcher: Any, sweep: SweepFolder, plan: SweepPlan, composer: Composer, fixed: list[str], slots: int
    ) -> None:
        self.launcher, self.sweep, self.plan, self.composer, self.slots = launcher, sweep, plan, composer, slots
        self.fixed = tuple(fixed)
        self.names = {_identity(point): name for name, point in plan.jobs.items()}
        self.model: tuple[RunFolder, tuple[str, ...]] | None = None  # a job of an earlier sitting, and its point
        self.earlier, self.tried = set(plan.jobs), set[str]()

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        points = [tuple(expand_shorthand(text, sweeping=False) for text in overrides) for overrides in job_overrides]
        names = self._jobs_for(points)
        todo = {
            name: [*implied_by([*self.fixed, *point]), *self.fixed, *point, f"hydra.sweep.subdir={name}"]
            for name, point in zip(names, points, strict=True)
            if name not in self.tried and self.sweep.job(name).status != "finished"
        }
        self.tried |= todo.keys()
        if hasattr(self.launcher, "joblib"):  # a worker without a job would not notice if this process were killed
            self.launcher.joblib["n_jobs"] = min(self.slots, len(todo))
        try:
            for result in self.launcher.launch(list(todo.values()), int(next(iter(todo)))) if todo else ():
                result.return_value  # noqa: B018 - it raises what the job raised
        except Exception as error:  # such as a job that SLURM refused or cancelled; the others' results still count
            say(f"The launcher failed: {type(error).__name__}: {error}", "red")
            raise stopping.Interrupted(0) from error
        if stopping.received:
            raise stopping.Interrupted(stopping.received)
        return [self._result(name) for name in names]

    def _jobs_for(self, points: list[tuple[str, ...]]) -> list[str]:
        """Every new point is checked before the first gets a folder."""
        values = {point: {key_of(text): text.partition("=")[2].strip("'") for text in point} for point in points}
        for point in points:
            if self.model is None and (name := self.names.get(_identity(values[point]), "")) in self.earlier:
                self.model = self.sweep.job(name), point
        new = [point for point in values if _identity(values[point]) not in self.names]
        for point, config in [(point, checked_point(self.composer, self.fixed, point)) for point in new]:
            name = self.names.setdefault(_identity(values[point]), str(len(self.plan.jobs)))
            if self.model:
                earlier, its_point = self.model
                config = _like(earlier.read_config(), checked_point(self.composer, self.fixed, its_point), config)
            create_run(config, self.sweep.job(name).path, self.sweep.path.name)
            self.plan.jobs[name] = values[point]
            self.plan.keys.extend(key for key in values[point] if key not in self.plan.keys)
        self.sweep.write_plan(self.plan)
        return [self.names[_identity(values[point])] for point in points]

    def _result(self, name: str) -> JobReturn:
        """A failed trial counts as the worst score, and still does in a replay, or later proposals would change."""
        folder = self.sweep.job(name)
        if self.plan.search and not folder.summary.exists() and name not in self.plan.failed:
            self.plan.failed.append(name)
            self.sweep.write_plan(self.plan)
        scored = folder.summary.exists() and name not in self.plan.failed
        score = (scored and folder.read_summary().get(self.plan.metric)) or 0.0
        return JobReturn(status=JobStatus.COMPLETED, _return_value=score)


def _identity(point: dict[str, str]) -> frozenset[tuple[str, Any]]:
    return frozenset((key, plain(value)) for key, value in point.items())


def _like(stored: Any, composed: Any, new: Any) -> Any:
    """A new job differs from an earlier one only where their points do, even if the files in conf/ have changed."""
    if not all(isinstance(node, dict) for node in (stored, composed, new)) or composed.get("_target_") != new.get(
        "_target_"
    ):
        return stored if composed == new else new
    shared = stored.keys() & composed.keys() - {"logger", "callbacks", "output_dir"}
    same = {key: stored[key] for key in shared if key in new and composed[key] == new[key]}
    return new | {key: _like(stored[key], composed[key], new[key]) for key in shared & new.keys()} | same


class Share(NamedTuple):
    """How many jobs run at once on this machine, and the GPUs that they divide among them."""

    slots: int = 1
    gpus: Sequence[str] = ()


@dataclass(frozen=True)
class SweepTask:
    """What the launcher calls for each job, perhaps in another process or on another machine."""

    sweep: SweepFolder
    share: Share
    command: int  # the id of the process that runs the sweep

    def __call__(self, composed: Any) -> int:
        """The job's exit status. Its settings are in its config.yaml, as they were when the job was first made."""
        folder = self.sweep.job(Path(HydraConfig.get().runtime.output_dir).name)
        if self.share.slots > 1 and os.getpid() != self.command:  # one of joblib's workers
            elastic.end_with(self.command, lambda: os._exit(1))
            for number in stopping.STOP_SIGNALS:  # the command passes them on, and a dead worker would end the others
                signal.signal(number, signal.SIG_IGN)
        if "SUBMITIT_EXECUTOR" not in os.environ:
            return exit_status(lambda: self._run(folder))
        requeue = signal.getsignal(signal.SIGUSR2)  # submitit's warning of preemption or of the time limit
        with elastic.passing_signals_on(folder.path, announce=False):
            status = exit_status(lambda: self._run(folder))
            stopped_by = stopping.received or status - 128
        if stopped_by == signal.SIGUSR2 and callable(requeue):
            requeue(signal.SIGUSR2, None)
        elif stopped_by == signal.SIGTERM and not elastic.stop_request(self.sweep.path):
            sys.exit(status)  # SLURM cancels or requeues this job, and a result would mark it as done
        return status

    def _run(self, folder: RunFolder) -> int:
        if folder.status == "finished" or elastic.stop_request(self.sweep.path):
            return 0
        config = folder.read_config()
        if current_rank().number:  # the launcher has started a task for each rank
            return jobs.train_here(config, folder)
        plan = self.sweep.read_plan()
        say(f"{'Trial' if plan.search else 'Job'} {folder.path.name}: {plan.describe(folder.path.name)}", "bold")
        with jobs.locked(folder.path), ExitStack() as held:
            if current_rank().launcher:
                return jobs.train_here(config, folder)
            slots, gpus = self.share
            if slots == 1:
                return jobs.run_in_ranks(config, folder, self.sweep.path, elastic.usable_gpus(config))
            slot = next((n for n in range(slots) if held.enter_context(holding(self.sweep.path / f".slot-{n}"))), 0)
            each = len(gpus) // slots
            return jobs.run_in_ranks(config, folder, self.sweep.path, gpus[slot * each :][:each], slots)
