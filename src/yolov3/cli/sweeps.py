"""Sweeps: Hydra's multirun, with any launcher and sweeper. Starting, resuming and extending one are all a multirun."""

import contextlib
import itertools
import logging
import os
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from yolov3 import stopping
from yolov3.cli import elastic, jobs
from yolov3.cli.sweep_jobs import Share, SweepJobs, SweepTask, checked_point, plain
from yolov3.config.compose import Composer
from yolov3.config.overrides import expand_shorthand, key_of, quoted, swept_values
from yolov3.config.run_folders import device_count, new_folder, resume_hint
from yolov3.console import say
from yolov3.errors import UserError
from yolov3.ranks import current_rank, usable_cores
from yolov3.runs import SweepFolder, SweepPlan

WHOLE_SWEEP = ("output_dir", "parallel_jobs", "checkpoint.monitor")


class Grid:
    """A sweep's arguments, sorted into those that are swept, those that are fixed, and Hydra's own."""

    def __init__(self, arguments: Sequence[str], composer: Composer) -> None:
        if launcher := current_rank().launcher:
            raise UserError(f"A sweep starts its own processes: run it without {launcher}.")
        self.for_hydra = [text for text in arguments if key_of(text).startswith("hydra")]
        choices = [text for text in arguments if key_of(text) in ("sweep", "experiment") and "," not in text]
        sweeper = composer.compose([*choices, *self.for_hydra], RunMode.MULTIRUN).hydra.sweeper
        self.searching = not sweeper._target_.endswith(".BasicSweeper")
        listed = [expand_shorthand(f"{key}={values}", True) for key, values in (sweeper.get("params") or {}).items()]
        latest = {key_of(text): text for text in [*listed, *arguments] if text not in self.for_hydra}
        self.values = swept_values(list(latest.values()), composer.loader, self.searching)
        self.swept = [latest[key_of(key)] for key in self.values]
        self.fixed = [*self.for_hydra, *(text for text in latest.values() if text not in self.swept)]
        for key in set(map(key_of, self.swept)) & set(WHOLE_SWEEP):
            raise UserError(f"{key} belongs to the whole sweep, so it cannot be swept.")

    def points(self) -> list[list[str]]:
        """The overrides of each job; for a search, of the corners of its space."""
        each = ([f"{key}={value}" for value in values] for key, values in self.values.items())
        return list(map(list, itertools.product(*each)))


def start(arguments: list[str], composer: Composer) -> int:
    grid = Grid(arguments, composer)
    with jobs.quick_imports():
        first, *_ = (checked_point(composer, tuple(grid.fixed), tuple(point)) for point in grid.points())
    multirun = _hydra_config(grid, composer, first)
    sweep, metric = SweepFolder(new_folder(first, "-sweep")), f"val/{first['checkpoint']['monitor']}"
    keys, here = list(map(key_of, grid.swept)), str(Path.cwd())
    sweep.write_plan(
        SweepPlan(arguments=arguments, keys=keys, metric=metric, jobs={}, search=grid.searching, started_in=here)
    )
    with jobs.locked(sweep.path):
        return _run(sweep, sweep.read_plan(), grid, composer, *multirun)


def resume(sweep: SweepFolder, more: list[str]) -> int:
    """Runs whatever is not finished. `more` adds values to the sweep's keys, or changes Hydra's settings."""
    plan, composer = sweep.read_plan(), Composer()
    started_in = plan.started_in if plan.started_in and Path(plan.started_in).is_dir() else Path.cwd()
    with jobs.locked(sweep.path), contextlib.chdir(started_in), jobs.quick_imports():  # where its relative paths hold
        for override in more:
            plan = _extended(plan, override, composer)
        grid = Grid(plan.arguments, composer)
        first = composer.values([*grid.fixed, *grid.points()[0]])
        multirun = _hydra_config(grid, composer, first)
    with jobs.locked(sweep.path), contextlib.chdir(started_in):
        return _run(sweep, plan, grid, composer, *multirun)


def _extended(plan: SweepPlan, override: str, composer: Composer) -> SweepPlan:
    """With this key's values added to those that the sweep has."""
    key, others = key_of(override), [text for text in plan.arguments if key_of(text) != key_of(override)]
    if key.startswith("hydra") or key == "parallel_jobs":
        return plan.model_copy(update={"arguments": [*others, override]})
    if plan.search or key in WHOLE_SWEEP:
        more = " For more trials, give hydra.sweeper.n_trials." if plan.search else ""
        raise UserError(f"{key} cannot be changed in this sweep.{more}")
    grid = Grid(plan.arguments, composer)
    had = next((values for name, values in grid.values.items() if key_of(name) == key), None)
    if had is None:  # every job so far has one value of it
        config = composer.compose([*grid.fixed, *grid.points()[0]])
        given = next((text.partition("=")[2] for text in grid.fixed if key_of(text) == key), None)
        value = config.hydra.runtime.choices.get(key) or OmegaConf.select(config, key, default=...)
        if value is ...:
            composer.compose([*grid.fixed, *grid.points()[0], override.partition(",")[0]])  # names a mistyped key
            raise UserError(f"The sweep's jobs have no value of {key}, so they cannot be ranked by it.")
        flow = yaml.safe_dump(
            [OmegaConf.to_container(value) if OmegaConf.is_config(value) else value], default_flow_style=True
        )
        had = [given or flow.strip()[1:-1].replace(" ", "")]
        jobs_so_far = {name: point | {key: had[0].strip("'")} for name, point in plan.jobs.items()}
        plan = plan.model_copy(update={"keys": [*plan.keys, key], "jobs": jobs_so_far})
    written, _, value = override.partition("=")
    new = next(iter(swept_values([override], composer.loader).values()), [value])
    values = [*had, *(value for value in new if plain(value) not in map(plain, had))]
    return plan.model_copy(update={"arguments": [*others, f"{written}=choice({','.join(values)})"]})


def _hydra_config(grid: Grid, composer: Composer, first: dict[str, Any]) -> tuple[DictConfig, Share]:
    """Hydra's settings for the multirun, and how its jobs share this machine."""
    quiet = ["hydra.output_subdir=null", "hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.job.chdir=false"]
    overrides, slots = [*grid.fixed, *grid.points()[0], *quiet], first["parallel_jobs"]
    config = composer.compose(overrides, RunMode.MULTIRUN)
    if slots > 1 and config.hydra.launcher._target_.endswith(".BasicLauncher"):
        config = composer.compose([*overrides, "hydra/launcher=joblib"], RunMode.MULTIRUN)
    if not config.hydra.launcher._target_.endswith(".JoblibLauncher"):
        if slots > 1:
            raise UserError("parallel_jobs shares out this machine through joblib, so it takes no other launcher.")
        return config, Share()
    visible, asked = elastic.usable_gpus(first), config.hydra.launcher.n_jobs
    gpus = len(visible)
    if slots == 1:  # joblib's -1 is as many as there is room for
        slots = asked if asked > 0 else max(1, (gpus or usable_cores()) // device_count(first))
    elif grid.searching and config.hydra.sweeper.get("n_jobs", slots) < slots:
        raise UserError(f"A search proposes its trials in batches: add hydra.sweeper.n_jobs={slots}.")
    if gpus and slots > 1 and isinstance(first["trainer"]["devices"], list):
        raise UserError("With parallel jobs, give trainer.devices as a count and pick GPUs by CUDA_VISIBLE_DEVICES.")
    if gpus and slots * device_count(first) > gpus:
        raise UserError(f"parallel_jobs x trainer.devices is more than the {gpus} visible GPUs.")
    return config, Share(slots, visible)


def _run(sweep: SweepFolder, plan: SweepPlan, grid: Grid, composer: Composer, config: DictConfig, share: Share) -> int:
    from yolov3.analysis import print_sweep_table, write_sweep_report

    say(
        f"Sweep folder: {sweep.path}"
        + (f"\nEach job's messages go to {sweep.job('JOB').log}." if share.slots > 1 else "")
    )
    with open_dict(config):
        config.hydra.sweep.dir = str(sweep.path)
        config.hydra.overrides.hydra.append(f"hydra.sweep.dir={quoted(sweep.path)}")  # each job is composed from these
        if "params" in config.hydra.sweeper:
            config.hydra.sweeper.params = None  # they are in `grid.swept`
    if config.hydra.launcher._target_.endswith(".SlurmLauncher"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # closing the terminal is no reason to stop a cluster's jobs
        say(f"The jobs go to SLURM, and their messages to {sweep.path / '.submitit'}.")
    context = HydraContext(config_loader=composer.loader, callbacks=Callbacks(config))
    task = SweepTask(sweep, share, os.getpid())
    sweeper = Plugins.instance().instantiate_sweeper(hydra_context=context, task_function=task, config=config)
    logging.getLogger("optuna").setLevel(logging.WARNING)
    engine: Any = getattr(sweeper, "sweeper", sweeper)  # most plugins hand their work to an inner one
    engine.launcher = SweepJobs(engine.launcher, sweep, plan, composer, grid.fixed, share.slots)
    engine.validate_batch_is_legal = bool  # `SweepJobs` checks each point in full
    with elastic.passing_signals_on(sweep.path):
        with contextlib.suppress(stopping.Interrupted):
            context.callbacks.on_multirun_start(config=config, config_name="config")
            sweeper.sweep(arguments=grid.swept)
            context.callbacks.on_multirun_end(config=config, config_name="config")
        stopped_by = stopping.received
    write_sweep_report(sweep.path)
    with contextlib.suppress(OSError):  # the terminal may be gone
        print_sweep_table(sweep.path)
    say(f"Report: {sweep.report}")
    unfinished = [name for name in sweep.read_plan().jobs if not sweep.job(name).summary.exists()]
    if unfinished:
        say(f"Not finished: job {', '.join(unfinished)}. Continue with: {resume_hint(sweep.path)}", "red")
    return 128 + stopped_by if stopped_by else int(bool(unfinished))
