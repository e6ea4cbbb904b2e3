"""A sweep's ranking, on screen and as CSV. Jobs that differ only in `seed` form one setting."""

import csv
import math
import re
import statistics
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Column, Table

from yolov3.runs import RunFolder, SweepFolder
from yolov3.storage.files import replacing, spreadsheet_text


class Job(NamedTuple):
    run: RunFolder
    status: str
    score: float | None


class Setting(NamedTuple):
    values: dict[str, str]  # by swept key
    jobs: list[Job]

    @property
    def name(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.values.items()) or "all seeds"

    @property
    def scores(self) -> list[float]:
        return [job.score for job in self.jobs if job.score is not None]

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.scores) if self.scores else None

    @property
    def spread(self) -> float | None:
        """The sample standard deviation over seeds."""
        return statistics.stdev(self.scores) if len(self.scores) > 1 else None

    @property
    def status(self) -> str:
        return ", ".join(f"{count} {status}" for status, count in Counter(job.status for job in self.jobs).items())


class Ranking(NamedTuple):
    keys: list[str]  # without `seed`
    metric: str
    settings: list[Setting]  # best first, and those without a score last


def read_ranking(sweep: SweepFolder) -> Ranking:
    plan = sweep.read_plan()
    keys = [key for key in plan.keys if key != "seed"]
    groups = defaultdict(list)
    for name, values in plan.jobs.items():
        groups[tuple(values[key] for key in keys)].append(_read_job(sweep.job(name), plan.metric))
    settings = [Setting(dict(zip(keys, values, strict=True)), jobs) for values, jobs in groups.items()]
    settings.sort(key=lambda setting: math.inf if setting.mean is None else -setting.mean)
    return Ranking(keys, plan.metric, settings)


def _read_job(run: RunFolder, metric: str) -> Job:
    if not run.summary.is_file():
        return Job(run, "failed or unfinished" if run.data.is_file() else "did not start", None)
    summary = run.read_summary()
    value = summary.get(metric)
    if isinstance(value, int | float) and math.isfinite(value):
        return Job(run, "finished", value)
    return Job(run, f"finished without {metric}", None)


def write_results(ranking: Ranking, path: Path) -> None:
    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(spreadsheet_text, ["rank", *ranking.keys, ranking.metric, "std", "status", "jobs"]))
        for rank, setting in enumerate(ranking.settings, 1):
            values = map(spreadsheet_text, setting.values.values())
            jobs = spreadsheet_text(" ".join(job.run.path.name for job in setting.jobs))
            writer.writerow(
                [rank if setting.scores else None, *values, setting.mean, setting.spread, setting.status, jobs]
            )


def print_sweep_table(folder: Path) -> None:
    ranking = read_ranking(SweepFolder(Path(folder)))
    headers = ["rank", *ranking.keys, ranking.metric, "jobs"]
    table = Table(*(Column(header, overflow="fold") for header in headers), box=box.SIMPLE_HEAD)
    for rank, setting in enumerate(ranking.settings, 1):
        result = " ± ".join(f"{number:.4f}" for number in (setting.mean, setting.spread) if number is not None)
        style = "red" if len(setting.scores) < len(setting.jobs) else "bold" if rank == 1 else None
        values = [re.sub(r"^(\d\.0*\d{4})\d+$", r"\1", value) for value in setting.values.values()]  # a search's floats
        table.add_row(str(rank) if result else "", *values, result, setting.status, style=style)
    Console(markup=False, emoji=False, highlight=False).print(table)
