"""Where numbers go: metrics.csv always, and the configured loggers, all at the optimiser's step."""

import csv
import importlib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import pytorch_lightning as pl
from pydantic import Field
from pytorch_lightning import loggers

from yolov3.console import say
from yolov3.errors import UserError, import_extra
from yolov3.storage.files import replacing

# W&B stages files under the home folder, which may be read-only, unless these name another place.
UNSET_WANDB_FOLDERS = [name for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR") if name not in os.environ]


class MetricsCsv(loggers.Logger):
    """Lightning's CSVLogger starts the file afresh on resuming; this one keeps the rows up to the checkpoint."""

    name = version = ""

    def __init__(self, path: Path, resumed_step: int) -> None:
        super().__init__()
        self.path, self.columns, self._kept_until = path, ["step", "epoch"], float(resumed_step)

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """They are in config.yaml."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if new := [name for name in metrics if name not in self.columns]:  # always so for the first row
            self._rewrite(new)
        try:
            with self.path.open("a", newline="", encoding="utf-8") as file:
                csv.DictWriter(file, self.columns).writerow({"step": step, **metrics})
        except OSError as error:
            raise UserError(f"Could not write {self.path}: {error.strerror}.") from error

    def _rewrite(self, new_columns: list[str]) -> None:
        old = csv.DictReader(self.path.read_text(encoding="utf-8").splitlines() if self.path.exists() else [])
        self.columns = list(dict.fromkeys([*(old.fieldnames or []), *self.columns, *new_columns]))
        with replacing(self.path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, self.columns)
            writer.writeheader()
            # A row that a full disk cut short has missing fields, which read as None.
            writer.writerows(row for row in old if None not in row.values() and int(row["step"]) <= self._kept_until)
        self._kept_until = float("inf")


class TensorBoardLogger(loggers.TensorBoardLogger):
    """Writes to RUN/tensorboard, and hides what a killed run logged after its last checkpoint."""

    def __init__(self, save_dir: str, resumed_step: int = 0) -> None:
        import_extra("tensorboard", "tensorboard")
        super().__init__(save_dir, "tensorboard", "", default_hp_metric=False, purge_step=resumed_step + 1)


class WandbLogger(loggers.WandbLogger):
    """A W&B run in RUN/wandb that a resumed run continues. `log_model` stores best.ckpt at the end."""

    def __init__(
        self,
        save_dir: str,
        mode: Literal["offline", "online"] = "offline",
        project: Annotated[str, Field(pattern=r"^[^/\\#?%:]{1,128}$")] = "yolov3",
        entity: str | None = None,
        group: str | None = None,
        tags: list[Annotated[str, Field(min_length=1, max_length=64)]] | None = None,
        log_model: bool = False,
        id: str | None = None,
        name: str | None = None,
        config: dict[str, Any] | None = None,
    ) -> None:
        import wandb

        os.environ.update(dict.fromkeys(UNSET_WANDB_FOLDERS, str(Path(save_dir, "wandb", "staging"))))
        name = name or "/".join(filter(None, (group, Path(save_dir).name)))
        # Offline too the run is marked as resumed. Otherwise syncing a later sitting replaces the earlier ones.
        options: dict[str, Any] = {"entity": entity, "group": group, "tags": tags, "resume": "allow"}
        options["mode"] = "offline" if mode == "offline" else None  # None leaves it to WANDB_MODE
        options["settings"] = wandb.Settings(console="off", silent=mode == "offline")
        super().__init__(name, save_dir, id=id, project=project, config=config, **options)
        self._wandb_init.pop("anonymous", None)  # W&B warns of it
        self.stores_model = log_model
        wandb.finish()  # Lightning would log into a run that an earlier `build` left open
        if mode == "online":  # better to learn of a missing login now than to train without a dashboard
            try:
                self.experiment  # noqa: B018 - it starts the run
            except wandb.Error as error:
                raise UserError(f"W&B could not start: {error} Run `wandb login`, or use logger=offline.") from error

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        """W&B drops a row whose step is behind its own, which a direct call of `wandb.log` may have moved on."""
        run = self.experiment
        run.log({**metrics, "trainer/global_step": step}, step=max(step or 0, run.step))


def harness(logger: loggers.Logger, trainer: pl.Trainer) -> None:
    """Give a logger the optimiser's step, which Lightning's own count trails, and keep its failures from the run."""
    log_metrics = logger.log_metrics
    vars(logger)["log_metrics"] = lambda metrics, step=None: log_metrics(metrics, trainer.global_step)
    if not isinstance(logger, MetricsCsv):  # it is the run's record: the disk that refuses it refuses checkpoints too
        for name in ("log_metrics", "log_hyperparams", "log_graph", "save", "finalize", "after_save_checkpoint"):
            vars(logger)[name] = partial(attempt, logger, getattr(logger, name))


def attempt(logger: Any, action: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
    """Do something with a logger, unless it has failed before."""
    if not getattr(logger, "failed", False):
        try:
            action(*args, **kwargs)
        except Exception as error:  # such as a lost connection, or W&B's helper process being killed
            logger.failed = True
            message = f"{type(logger).__name__} failed, and the run goes on without it. metrics.csv has every number."
            say(f"{message} ({type(error).__name__}: {error})", "yellow")


def close_wandb(trainer: pl.Trainer, succeeded: bool) -> None:
    """Lightning leaves a W&B run open."""
    for logger in trainer.loggers:
        if isinstance(logger, loggers.WandbLogger):
            attempt(logger, lambda logger=logger: logger.experiment.finish(int(not succeeded)))
            if getattr(logger, "failed", False):
                with suppress(Exception):  # otherwise it tries at exit, and fails there with a traceback
                    importlib.import_module("wandb").teardown()
