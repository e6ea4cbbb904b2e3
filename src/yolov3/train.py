"""One run, from its configuration to its summary. Every rank of the run calls `train`."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import hydra
import pytorch_lightning as pl
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from yolov3.components import accepted, target_of
from yolov3.config.compose import Composer
from yolov3.config.overrides import expand_shorthand
from yolov3.config.run_folders import create_run, new_folder, ready
from yolov3.console import console, say
from yolov3.errors import UserError
from yolov3.ranks import current_rank
from yolov3.runs import RunFolder
from yolov3.stopping import noting_signals
from yolov3.training import DetectionData, YoloModule
from yolov3.training.callbacks.of_a_run import run_callbacks
from yolov3.training.loggers import MetricsCsv, close_wandb, harness
from yolov3.training.start import starting_point
from yolov3.training.trainer import quieten_lightning


def train(config: dict[str, Any], folder: RunFolder) -> None:
    """Continues from the folder's last.ckpt if it has one. Only the first rank writes to the folder."""
    module, data, trainer = assemble(config, folder)
    # Lightning's own handlers would exit with status 0, and talk to the other ranks from inside the handler.
    vars(trainer._signal_connector)["register_signal_handlers"] = lambda: None
    with noting_signals(announce=not current_rank().launcher):
        try:
            trainer.fit(module, datamodule=data, ckpt_path=folder.last if folder.last.exists() else None)
        except MisconfigurationException as error:
            raise UserError(str(error)) from error
        finally:
            close_wandb(trainer, succeeded=trainer.state.finished)


def assemble(config: dict[str, Any], folder: RunFolder) -> tuple[YoloModule, DetectionData, pl.Trainer]:
    first = current_rank().number == 0
    console.quiet = not first
    quieten_lightning()

    data = construct(config["data"], augment=config["augment"], seed=config["seed"])
    start = starting_point(config, data, folder)
    if data.test_split:  # a missing split should stop the run now, and not after it
        say(f"Test split: {len(data.test_labels):,} images of {data.test_split}.")
    module = construct(config["module"], **start.module_arguments(config))

    place = {"save_dir": str(folder.path), "resumed_step": start.step, "config": config}
    loggers = [MetricsCsv(folder.metrics, start.step), *construct_each(config["logger"], **place)] if first else []
    callbacks = construct_each(config["callbacks"])
    callbacks += run_callbacks(config, folder, data, loggers, callbacks)
    trainer = construct(
        config["trainer"],
        callbacks=callbacks,
        logger=loggers or False,
        default_root_dir=folder.path,
        automatic_epochs=data.automatic_epochs,
        freezing=bool(module.held_layers.frozen_epochs or module.held_layers.stride(module)),
    )
    for logger in trainer.loggers:
        harness(logger, trainer)
        logger.log_hyperparams(config)
    # Lightning would try again to start a logger that could not start, and let that error end the run.
    trainer.loggers = [logger for logger in trainer.loggers if not getattr(logger, "failed", False)]
    return module, data, trainer


def build(
    *overrides: str, config_dir: str | PathLike[str] | None = None
) -> tuple[YoloModule, DetectionData, pl.Trainer]:
    """What `yolov3 train` would use for these overrides. It makes the run's folder, which `fit` then fills.

    >>> model, data, trainer = build("experiment=fast", "data.root=BCCD", "data.test=test")
    >>> trainer.fit(model, data)
    """
    composer = Composer(Path(config_dir) if config_dir else None)
    config = ready(composer.values([expand_shorthand(override, sweeping=False) for override in overrides]))
    if config["trainer"]["devices"] not in (1, "auto") and not current_rank().launcher:
        raise UserError("`build` starts no processes. For several devices, run your script under torchrun.")
    return assemble(*create_run(config, None if current_rank().number else new_folder(config)))


def construct(recipe: Mapping[str, Any], **supplied: Any) -> Any:
    """Hydra's `instantiate`, with those of `supplied` that the class has a name for and the recipe leaves open."""
    arguments = {key: value for key, value in accepted(target_of(recipe), supplied).items() if key not in recipe}
    # The call is made here and not by Hydra, so that an error in a constructor arrives as itself.
    return hydra.utils.instantiate(recipe, _partial_=True, _convert_="all")(**arguments)


def construct_each(recipes: Mapping[str, Any] | None, **supplied: Any) -> list[Any]:
    return [construct(recipe, **supplied) for recipe in (recipes or {}).values() if recipe]
