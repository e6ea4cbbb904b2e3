"""Where numbers go: metrics.csv always, and W&B or TensorBoard as configured."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.loggers import Logger, TensorBoardLogger, WandbLogger

from yolov3.errors import UserError, import_extra
from yolov3.runs import RunFolder
from yolov3.settings import RunSettings
from yolov3.storage.files import replacing


def log_row(trainer: pl.Trainer, row: Mapping[str, float]) -> None:
    for logger in trainer.loggers:
        logger.log_metrics({"epoch": trainer.current_epoch, **row}, step=trainer.global_step)


def build_loggers(settings: RunSettings, folder: RunFolder, resumed_step: int) -> list[Logger]:
    """For the first rank only."""
    loggers: list[Logger] = [MetricsCsv(folder.metrics, resumed_step)]
    if settings.logger.tensorboard:
        import_extra("tensorboard", "tensorboard")
        # purge_step hides what a killed run logged after its last checkpoint.
        options = {"default_hp_metric": False, "purge_step": resumed_step + 1}
        loggers.append(TensorBoardLogger(folder.path, name="tensorboard", version="", **options))  # type: ignore[arg-type]
    if settings.logger.wandb:
        loggers.append(SteppedWandb(settings, folder))
    return loggers


class MetricsCsv(Logger):
    """Lightning's CSVLogger starts the file afresh on resuming; this one keeps the rows up to the checkpoint."""

    name = version = ""

    def __init__(self, path: Path, resumed_step: int) -> None:
        super().__init__()
        self.path, self.columns = path, ["step", "epoch"]
        self._rewrite(up_to=resumed_step)

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """They are in config.yaml."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if new := [name for name in metrics if name not in self.columns]:
            self.columns += new
            self._rewrite(up_to=float("inf"))
        try:
            with self.path.open("a", newline="", encoding="utf-8") as file:
                csv.DictWriter(file, self.columns).writerow({"step": step, **metrics})
        except OSError as error:
            raise UserError(f"Could not write {self.path}: {error.strerror}.") from error

    def _rewrite(self, up_to: float) -> None:
        lines = self.path.read_text(encoding="utf-8").splitlines() if self.path.exists() else []
        old = csv.DictReader(lines)
        self.columns = list(dict.fromkeys([*(old.fieldnames or []), *self.columns]))
        with replacing(self.path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, self.columns)
            writer.writeheader()
            # A row that a full disk cut short has missing fields, which read as None.
            writer.writerows(row for row in old if None not in row.values() and int(row["step"]) <= up_to)


class SteppedWandb(WandbLogger):
    """Logs at the optimiser's step, so a resumed run continues its curves, and W&B drops the steps that it repeats."""

    def __init__(self, settings: RunSettings, folder: RunFolder) -> None:
        import wandb

        own = settings.logger.wandb
        assert own
        offline = own.mode == "offline"
        try:
            run = wandb.init(
                dir=folder.path,
                id=own.id,
                name=f"{own.group}/{folder.path.name}" if own.group else folder.path.name,
                project=own.project,
                entity=own.entity,
                group=own.group,
                tags=own.tags,
                config=settings.plain(),
                mode="offline" if offline else None,  # None leaves it to WANDB_MODE
                resume=None if offline else "allow",
                settings=wandb.Settings(console="off", silent=offline),
            )
        except wandb.Error as error:
            raise UserError(f"W&B could not start: {error} Run `wandb login`, or use logger=offline.") from error
        super().__init__(experiment=run, save_dir=folder.path)

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        self.experiment.log(dict(metrics), step=step)
