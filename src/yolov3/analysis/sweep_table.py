"""The ranking of a sweep's jobs, or of any runs. Those that differ only in `seed` form one setting."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from yolov3.analysis.kept_test import read_test_scores
from yolov3.runs import RunFolder, SweepFolder

SCORE_GROUPS = ("val/", "best/", "test/")


class Job(NamedTuple):
    run: RunFolder
    name: str
    seed: str | None
    state: str  # the run folder's `status`, or "stopped early" by a callback
    figures: dict[str, float]  # every number of its summary, and its test scores
    score: float | None  # the figure that ranks it

    @property
    def finished(self) -> bool:
        return self.state in ("finished", "stopped early")


class Figure(NamedTuple):
    """One score or cost of a setting, over its seeds."""

    mean: float
    spread: float | None  # the sample standard deviation
    seeds: int


class Setting(NamedTuple):
    values: dict[str, str]  # by the keys that differ
    jobs: list[Job]

    @property
    def name(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.values.items() if value) or "all seeds"

    @property
    def counted(self) -> list[Job]:
        """The jobs behind its figures. Those cut short count only if none finished, as when all had one time limit."""
        scored = [job for job in self.jobs if job.score is not None]
        return [job for job in scored if job.finished] or scored

    @property
    def cut_short(self) -> bool:
        return not all(job.finished for job in self.counted)

    @property
    def complete(self) -> bool:
        return all(job.finished and job.score is not None for job in self.jobs)

    @property
    def scores(self) -> list[float]:
        return [job.score for job in self.counted if job.score is not None]

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.scores) if self.scores else None

    @property
    def spread(self) -> float | None:
        return statistics.stdev(self.scores) if len(self.scores) > 1 else None

    @property
    def status(self) -> str:
        return _tally(self.jobs)

    def figure(self, name: str) -> Figure | None:
        values = [job.figures[name] for job in self.counted if name in job.figures]
        if not values:
            return None
        return Figure(statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None, len(values))


class Ranking(NamedTuple):
    keys: list[str]  # without `seed`
    metric: str
    settings: list[Setting]  # best first, and those without a score last

    @property
    def jobs(self) -> list[Job]:
        return [job for setting in self.settings for job in setting.jobs]

    @property
    def score_names(self) -> list[str]:
        """Every score that any job has."""
        names = dict.fromkeys(name for job in self.jobs for name in job.figures if name != "best/epoch")
        return [name for group in SCORE_GROUPS for name in names if name.startswith(group)]

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before trusting the order."""
        jobs, warnings = self.jobs, []
        if unfinished := [job for job in jobs if not job.finished or job.score is None]:
            warnings.append(
                f"The ranking may change: {len(unfinished)} of {len(jobs)} jobs have no final result "
                f"({_tally(unfinished)})."
            )
        if any(setting.cut_short for setting in self.settings):
            warnings.append("Scores marked † are from jobs that stopped before the end of their schedule.")
        seeds = [[job.seed for job in setting.counted if job.seed is not None] for setting in self.settings]
        if any(len(set(used)) < len(used) for used in seeds):
            warnings.append("Some runs repeat both a setting and its seed, which makes the deviation too small.")
        if shared := sum(job.figures.get("shared_images", 0) > 0 for job in jobs):
            warnings.append(f"{shared} of {len(jobs)} jobs were validated on images that they were trained on.")
        if differing := [key for key in ("data.root", "data.val", "data.classes") if key in self.keys]:
            warnings.append(f"The settings differ in {differing[0]}, so their scores may be of different objects.")
        return warnings


def read_ranking(sweep: SweepFolder) -> Ranking:
    plan = sweep.read_plan()
    jobs = [(values, read_job(sweep.job(name), name, values.get("seed"))) for name, values in plan.jobs.items()]
    return ranked([key for key in plan.keys if key != "seed"], plan.metric, jobs)


def ranked(keys: list[str], metric: str, jobs: Iterable[tuple[dict[str, str], Job]]) -> Ranking:
    """From each job and its values of the keys."""
    groups = defaultdict(list)
    for values, job in jobs:
        groups[tuple(values.get(key, "") for key in keys)].append(job._replace(score=job.figures.get(metric)))
    settings = [Setting(dict(zip(keys, values, strict=True)), group) for values, group in groups.items()]
    sign = 1 if metric.endswith("loss") else -1
    settings.sort(key=lambda setting: math.inf if setting.mean is None else sign * setting.mean)
    return Ranking(keys, metric, settings)


def read_job(run: RunFolder, name: str, seed: str | None) -> Job:
    """It gets its `score` when it is ranked."""
    known: dict[str, Any] = {}
    if run.summary.is_file():
        known = run.read_summary() | read_test_scores(run)
        known["shared_images"] = run.read_data().shared_images if run.data.is_file() else None
    figures = {key: value for key, value in known.items() if type(value) in (int, float) and math.isfinite(value)}
    state = run.status
    if state == "finished" and figures.get("steps", 0) < figures.get("planned_steps", 0):
        state = "stopped early" if known.get("stopped_by") == "callback" else "cut short"
    return Job(run, name, seed, state, figures, score=None)


def _tally(jobs: list[Job]) -> str:
    states = Counter("finished without the score" if job.finished and job.score is None else job.state for job in jobs)
    return ", ".join(f"{count} {state}" for state, count in states.items())
