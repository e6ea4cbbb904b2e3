"""Sweeps: a grid whose points are all checked before the first starts, or a search by a Hydra sweeper."""

import itertools
from collections.abc import Sequence

from yolov3.cli import jobs, search
from yolov3.cli.supervisor import Supervisor, usable_gpus
from yolov3.config.compose import Composer
from yolov3.config.overrides import expand_shorthand, key_of, swept_values
from yolov3.config.validate import checked
from yolov3.console import say
from yolov3.errors import UserError, import_extra
from yolov3.ranks import current_rank
from yolov3.runs import SweepFolder, SweepPlan
from yolov3.settings import RunSettings


def start(composer: Composer, overrides: list[str]) -> int:
    if launcher := current_rank().launcher:
        raise UserError(f"A sweep starts its own processes: run it without {launcher}.")
    if {"sweep=optuna", "hydra/sweeper=optuna"} & set(overrides):
        import_extra("optuna", "optuna")
    choices = [own for own in overrides if key_of(own) in ("sweep", "experiment") or key_of(own).startswith("hydra")]
    sweeper = composer.compose([own for own in choices if "," not in own or "." in key_of(own)], True).hydra.sweeper
    listed = [expand_shorthand(f"{key}={values}", sweeping=True) for key, values in (sweeper.params or {}).items()]
    searching = not sweeper._target_.endswith(".BasicSweeper")

    arguments = list({key_of(own): own for own in [*listed, *overrides]}.values())  # a key's last override counts
    swept = swept_values(list(map(search.at_its_ends, arguments)) if searching else arguments)
    fixed = [own for own in arguments if key_of(own) not in map(key_of, swept) and not key_of(own).startswith("hydra")]
    points = [dict(zip(swept, values, strict=True)) for values in itertools.product(*swept.values())]
    settings = [checked_point(composer, fixed, point) for point in points]
    for key in ("output_dir", "parallel_jobs", "checkpoint.monitor"):
        if key in swept:
            raise UserError(f"{key} belongs to the whole sweep, so it cannot be swept.")
    if searching and settings[0].parallel_jobs > 1:
        raise UserError("A search runs its trials one after another: parallel_jobs is for grids.")
    usable_gpus(settings[0])  # refuses more parallel jobs than there are GPUs

    sweep = SweepFolder(jobs.new_folder(settings[0], "-sweep"))
    plan = SweepPlan(
        arguments=[*composer.search_path, *overrides],
        keys=[key_of(key) for key in swept],
        metric=f"val/{settings[0].checkpoint.monitor}",
        jobs={},
        search=searching,
    )
    for number, (point, own) in enumerate([] if searching else zip(points, settings, strict=True)):
        jobs.create_job(own, sweep.job(str(number)), group=sweep.path.name)
        plan.jobs[str(number)] = {key_of(key): value.strip("'") for key, value in point.items()}
    sweep.write_plan(plan)
    return resume(sweep)


def checked_point(composer: Composer, fixed: Sequence[str], point: dict[str, str]) -> RunSettings:
    own = [f"{key}={value}" for key, value in point.items()]
    try:
        return jobs.ready(composer.settings([*fixed, *own]))
    except UserError as error:
        raise UserError(f"{error}\n(At the point {' '.join(own)}. No job was started.)") from error


def resume(sweep: SweepFolder) -> int:
    """Run whatever is not finished, then rank the jobs."""
    from yolov3.analysis import print_sweep_table, write_sweep_report

    if launcher := current_rank().launcher:
        raise UserError(f"A sweep starts its own processes: resume it without {launcher}.")
    with jobs.locked(sweep.path):
        say(f"Sweep folder: {sweep.path}")
        stopped_by = search.run(sweep) if sweep.read_plan().search else _run_grid(sweep)
        write_sweep_report(sweep.path)
    print_sweep_table(sweep.path)
    say(f"Report: {sweep.report}")
    unfinished = [name for name in sweep.read_plan().jobs if not sweep.job(name).summary.exists()]
    if unfinished:
        say(f"Not finished: job {', '.join(unfinished)}. Continue with: {jobs.resume_hint(sweep.path)}", "red")
    return 128 + stopped_by if stopped_by else int(bool(unfinished))


def _run_grid(sweep: SweepFolder) -> int:
    """The signal that stopped it, or 0."""
    plan = sweep.read_plan()
    todo = [name for name in plan.jobs if not sweep.job(name).summary.exists()]
    if not todo:
        return 0
    labels = [f"Job {name} of 0..{len(plan.jobs) - 1}: {plan.describe(name)}" for name in todo]
    with Supervisor(checked(sweep.job(todo[0]).read_config())) as supervisor:
        if supervisor.slots > 1:
            say(f"Each job's messages go to {sweep.job('JOB').log}.")
        supervisor.run([sweep.job(name) for name in todo], labels)
    return supervisor.signal
