"""From a checked configuration to a run folder that holds it."""

import contextlib
import copy
import os
import secrets
import shlex
import time
from functools import cache
from pathlib import Path
from typing import Any

from yolov3.config.compose import RUN_FOLDER
from yolov3.config.overrides import FILE_PATHS
from yolov3.data.source import PLACES, DataSource
from yolov3.errors import UserError
from yolov3.inference.model_files import SHIPPED, is_shipped
from yolov3.ranks import current_rank
from yolov3.runs import RunFolder
from yolov3.storage.files import numbered
from yolov3.storage.locks import LOCK_NAME


def ready(config: dict[str, Any]) -> dict[str, Any]:
    """With absolute paths, so that the run can be resumed from any folder. Its files must be there."""
    config, rank = copy.deepcopy(config), current_rank()
    for key in FILE_PATHS:
        *node, name = key.split(".")
        owner = (config[node[0]] or {}) if node else config
        if isinstance(given := owner.get(name), str) and not (node and given.startswith("timm/")):
            shipped = key == "weights" and is_shipped(Path(given))
            if not (path := Path(given).expanduser()).exists() and not shipped:
                raise UserError(f"{key}={given}: no such file.")
            owner[name] = SHIPPED if shipped else str(path.absolute())
    source = DataSource(**{key: value for key, value in config["data"].items() if key in DataSource.model_fields})
    _find_data(source.model_dump_json(), Path.cwd())
    config["data"] |= source.anchored().model_dump(include=set(PLACES))
    nodes, devices = config["trainer"].get("num_nodes", 1), config["trainer"].get("devices", 1)
    if rank.launcher is None and nodes > 1:
        raise UserError("trainer.num_nodes needs torchrun or srun to start the processes on each machine.")
    if rank.launcher and devices != "auto" and (asked := device_count(config) * nodes) != rank.world_size:
        raise UserError(
            f"{rank.launcher} started {rank.world_size} processes, but trainer.devices x trainer.num_nodes is {asked}."
        )
    return config


def device_count(config: dict[str, Any], gpus: int = 0) -> int:
    """On each machine, where `auto` may take this many GPUs."""
    devices = config["trainer"].get("devices", 1)
    return len(devices) if isinstance(devices, list) else max(1, gpus) if devices == "auto" else devices


@cache
def _find_data(source: str, working_directory: Path) -> None:
    DataSource.model_validate_json(source).catalogue()


def new_folder(config: dict[str, Any], kind: str = "") -> Path:
    """A folder that nothing has used. Two runs started in one second get one each."""
    try:
        if config["output_dir"]:
            path = Path(config["output_dir"]).expanduser().resolve()
            path.mkdir(parents=True, exist_ok=True)
            if any(entry.name != LOCK_NAME for entry in path.iterdir()):
                is_ours = (path / "config.yaml").exists() or (path / "sweep.json").exists()
                going_on = f", or continue with {resume_hint(path)}" if is_ours else "."
                raise UserError(f"{path} is not empty. Choose another output_dir{going_on}")
            return path
        names = numbered(f"{config['name']}{kind}-{time.strftime('%Y%m%d-%H%M%S')}")
        while True:
            with contextlib.suppress(FileExistsError):
                (path := Path("outputs", next(names)).absolute()).mkdir(parents=True)
                return path
    except OSError as error:
        raise UserError(f"The folder {error.filename} cannot be made: {error.strerror}. Set output_dir.") from error


def create_run(config: dict[str, Any], path: Path | None, sweep: str | None = None) -> tuple[dict[str, Any], RunFolder]:
    """Writes config.yaml. A rank other than the first has no `path`, and writes nothing."""
    folder = RunFolder(path or Path(os.devnull))
    config = _with_folder(config, str(folder.path)) | {"output_dir": str(folder.path)}
    for logger in filter(None, (config["logger"] or {}).values()):
        if logger["_target_"].endswith(".WandbLogger"):  # a resumed run continues its curves under the same id
            from_agent = None if sweep else os.environ.get("WANDB_RUN_ID")
            logger["id"] = logger.get("id") or from_agent or secrets.token_hex(6)
            logger["group"] = logger.get("group") or sweep
    if path:
        folder.write_config(config)
    return config, folder


def resume_hint(path: Path) -> str:
    return f"yolov3 train {shlex.quote(f'resume={path}')}"


def _with_folder(node: Any, folder: str) -> Any:
    if isinstance(node, dict):
        return {key: _with_folder(value, folder) for key, value in node.items()}
    if isinstance(node, list):
        return [_with_folder(item, folder) for item in node]
    return node.replace(RUN_FOLDER, folder) if isinstance(node, str) else node
