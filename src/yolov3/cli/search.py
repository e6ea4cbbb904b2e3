"""A search driven by a Hydra sweeper such as Optuna's.

Resuming replays it: a seeded sampler proposes the same trials again, and finished ones answer from their folders.
"""

import sys
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig

from yolov3.cli import jobs
from yolov3.cli.supervisor import Supervisor
from yolov3.config.compose import CONF, settings_from
from yolov3.config.overrides import key_of, parse, with_implied
from yolov3.config.validate import checked
from yolov3.errors import UserError
from yolov3.runs import SweepFolder


class _Stopped(BaseException):
    """Passes through Hydra, which catches only `Exception`."""


def at_its_ends(override: str) -> str:
    """An interval as its two ends, so that they can be checked before the search starts."""
    parsed = parse(override)
    if not parsed.is_interval_sweep():
        return override
    return f"{parsed.get_key_element()}={parsed.value().start},{parsed.value().end}"  # type: ignore[union-attr]


def run(sweep: SweepFolder) -> int:
    """The signal that stopped the search, or 0."""
    plan = sweep.read_plan()

    @hydra.main(str(CONF), "config", version_base="1.3")
    def trial(config: DictConfig) -> float:
        overrides, name = HydraConfig.get().overrides.task, str(HydraConfig.get().job.num)
        point = {key_of(own): own.partition("=")[2] for own in overrides if key_of(own) in plan.keys}
        folder = sweep.job(name)
        try:
            if plan.jobs.setdefault(name, point) != point:
                raise UserError(
                    f"Trial {name} is not the one first proposed. Resuming needs hydra.sweeper.sampler.seed."
                )
            if not folder.config.exists():
                jobs.create_job(jobs.ready(settings_from(config, overrides)), folder, sweep.path.name)
            sweep.write_plan(plan)
            if not folder.summary.exists():
                with Supervisor(checked(folder.read_config())) as supervisor:
                    supervisor.run([folder], [f"Trial {name}: {plan.describe(name)}"])
                if supervisor.signal:
                    raise _Stopped(supervisor.signal)
        except UserError as error:
            raise _Stopped(error) from error
        # A trial that crashed, as when its loss diverges, counts as the worst score and the search goes on.
        return (folder.summary.exists() and folder.read_summary().get(plan.metric)) or 0.0

    location = QuotedString(str(sweep.path), Quote.single).with_quotes()
    quiet = [
        f"hydra.sweep.dir={location}",
        "hydra.output_subdir=null",
        "hydra/job_logging=none",
        "hydra/hydra_logging=none",
    ]
    with patch.object(sys, "argv", ["train", "--multirun", *with_implied(plan.arguments), *quiet]):
        try:
            trial()
        except _Stopped as stop:
            if isinstance(stop.args[0], UserError):
                raise stop.args[0] from None
            return int(stop.args[0])
    return 0
