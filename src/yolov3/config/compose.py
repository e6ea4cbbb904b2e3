"""Composing a configuration from conf/ and the user's own folder."""

import copy
import re
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobRuntime, setup_globals
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from yolov3.config.overrides import CONF, LOSS_KEYS, implied_by, key_of, quoted
from yolov3.errors import UserError, did_you_mean
from yolov3.inference.model_files import SHIPPED

RUN_FOLDER = "<run folder>"  # what ${output_dir} stands for until the folder is made
NETWORK = ("backbone", "neck", "head", "model")
_PARSED: dict[tuple[Path, str], ConfigResult] = {}


class ConfFolder(FileConfigSource):
    """Hydra's reader of a folder, which also has a file for each `backbone=timm/NAME`, and finds a `# @package` line
    after a byte order mark or `---`."""

    @staticmethod
    def scheme() -> str:
        return "user"

    def is_config(self, config_path: str) -> bool:
        return super().is_config(re.sub(r"^(backbone/timm)/.+", r"\1", config_path))

    def load_config(self, config_path: str) -> ConfigResult:
        if config_path.startswith("backbone/timm/"):
            result = self.load_config("backbone/timm")
            OmegaConf.update(result.config, "name", config_path.removeprefix("backbone/timm/"))
            return result
        file = Path(self.path, self._normalize_file_name(config_path))
        text = file.read_text("utf-8-sig")
        if (file, text) not in _PARSED:  # a sweep composes the same files for each of its points
            header = self._get_header_dict(text.removeprefix("---"))
            _PARSED[file, text] = replace(super().load_config(config_path), header=header)
        return copy.deepcopy(_PARSED[file, text])


def _if_pretrained(then: Any, otherwise: Any, *, _root_: DictConfig) -> Any:
    """`${if_pretrained:A,B}` is A for a run that starts from `weights` or from a pretrained backbone."""
    return then if _root_.weights or OmegaConf.select(_root_, "backbone.pretrained") else otherwise


SourcesRegistry.instance().register(ConfFolder)
OmegaConf.register_new_resolver("if_pretrained", _if_pretrained, replace=True)


class Composer:
    """`Composer().settings(["loss=classic"])` is what `yolov3 train loss=classic --cfg job` prints."""

    def __init__(self, config_dir: Path | None = None) -> None:
        version.setbase("1.3")
        setup_globals()
        JobRuntime().set("name", "yolov3")
        self.loader = ConfigLoaderImpl(create_config_search_path(f"user://{CONF}"))
        self.folders, self.search_path = [CONF], list[str]()
        if config_dir:
            if not config_dir.is_dir():
                raise UserError(f"--config-dir {config_dir}: no such folder.")
            for file in config_dir.rglob("*.yaml"):
                if (built_in := CONF / file.relative_to(config_dir)).exists() and not built_in.samefile(file):
                    raise UserError(f"{file} has the name of a built-in file, so Hydra would ignore it. Rename it.")
            self.folders.append(config_dir)
            self.search_path = [f"hydra.searchpath=[{quoted(f'user://{config_dir.resolve()}')}]"]

    def compose(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        """As Hydra has it: unresolved, and with its own `hydra` node."""
        with self._explained(overrides):
            return self.loader.load_configuration(
                "config", [*self.search_path, *implied_by(overrides), *overrides], mode
            )

    def values(self, overrides: Sequence[str], config: DictConfig | None = None) -> dict[str, Any]:
        """Resolved and checked, as plain data. `config` saves composing them again."""
        config = config or self.compose(overrides)
        if "experiment" in config:
            raise UserError("An experiment's file must begin with the line: # @package _global_")
        job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        referred_to = set(re.findall(r"\$\{(\w+)", OmegaConf.to_yaml(job)))
        overridden = {key_of(override) for override in overrides}
        if job.weights == "auto":
            job.weights = None if self._names_a_network(job, overridden) else SHIPPED
            overridden |= {"model.anchors"} if job.weights and job.model.anchors != "fit" else set()
        callers_config, output_dir = HydraConfig.instance().cfg, job.output_dir
        job.output_dir = config.hydra.runtime.output_dir = RUN_FOLDER
        HydraConfig.instance().set_config(config)  # for ${hydra:...}
        try:
            with self._explained(overrides):
                values: Any = OmegaConf.to_container(job, resolve=True, throw_on_missing=True)
        finally:
            HydraConfig.instance().cfg = callers_config
        values["output_dir"] = output_dir
        if values["weights"]:
            _yield_to_weights(values, overridden)
        from yolov3.config.check import checked  # it imports torch, which most typos are found without

        return checked(values, overridden, referred_to)

    def settings(self, overrides: Sequence[str]) -> DictConfig:
        return OmegaConf.create(self.values(overrides))

    def options(self) -> dict[str, list[str]]:
        """The names that each group offers."""
        groups: dict[str, list[str]] = {}
        for file in sorted(file for folder in self.folders for file in folder.glob("*/*.yaml")):
            groups.setdefault(file.parent.name, []).append(file.stem)
        return groups

    def _names_a_network(self, job: DictConfig, overridden: Set[str]) -> bool:
        """On the command line, or in a file that departs from `fast`'s. Any network can take other anchors."""
        parts: list[Any] = [
            OmegaConf.to_container(OmegaConf.masked_copy(config, list(NETWORK)))
            for config in (job, self.compose(["experiment=fast"]))
        ]
        for network in parts:
            (network.get("model") or {}).pop("anchors", None)
        return parts[0] != parts[1] or bool(_network_keys(overridden))

    @contextmanager
    def _explained(self, overrides: Sequence[str]) -> Iterator[None]:
        try:
            yield
        except MissingMandatoryValue as error:
            raise UserError(f"{error.full_key} is not set. Add {error.full_key}=... to the command.") from error
        except MissingConfigException as error:
            group, _, name = (error.missing_cfg_file or "").rpartition("/")
            if group.startswith("hydra/") and (extra := name.partition("_")[0]) in ("submitit", "optuna"):
                raise UserError(f'{group}={name} needs: pip install "yolov3-lightning[{extra}]"') from error
            if not (names := self.options().get(group)):
                raise UserError(str(error).splitlines()[0]) from error
            timm = ", or timm/NAME" if group == "backbone" else ""
            raise UserError(
                f"There is no {group} {name!r}.{did_you_mean(name, names)} The choices: {', '.join(names)}{timm}."
            ) from error
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, OSError, ValueError) as error:
            if not (unknown := re.match(r"Could not override '(.+?)'\.", str(error))):
                raise UserError(f"The configuration cannot be composed: {error}") from error
            raise UserError(self._no_such_key(unknown[1], overrides)) from error

    def _no_such_key(self, key: str, overrides: Sequence[str]) -> str:
        groups = self.options()
        chosen = [o for o in [*implied_by(overrides), *overrides] if key_of(o) in groups.keys() - {key}]
        values: Any = OmegaConf.to_container(self.compose(chosen))
        known = [name for name in (*dotted_keys(values), *groups, *LOSS_KEYS, "resume") if not name.startswith("hydra")]
        # A key may also have been given without its group, or under the wrong one.
        same_name = [name for name in known if name != key and name.split(".")[-1] == key.split(".")[-1]]
        hint = f" Did you mean {same_name[0]}?" if same_name else did_you_mean(key, known)
        adding = f" If its class takes that argument, add it with a plus: +{key}=..." if "." in key else ""
        if (group := key.partition(".")[0]) in groups and key.endswith((".name", *(f".{n}" for n in groups[group]))):
            hint, adding = f" To choose another, give {group}=NAME, one of: {', '.join(groups[group])}.", ""
        return f"There is no setting {key} in the chosen files.{hint}{adding}"


def dotted_keys(values: Any, prefix: str = "") -> Iterator[str]:
    for key, value in values.items() if isinstance(values, dict) else ():
        yield f"{prefix}{key}"
        yield from dotted_keys(value, f"{prefix}{key}.")


def _network_keys(overridden: Set[str]) -> list[str]:
    return sorted(key for key in overridden - {"model.anchors"} if key.split(".")[0] in NETWORK)


def _yield_to_weights(values: dict[str, Any], overridden: set[str]) -> None:
    """The loaded model supplies the network, so the saved configuration must not claim another."""
    if clashing := _network_keys(overridden):
        raise UserError(f"weights= supplies the network, so {', '.join(clashing)} would have no effect.")
    anchors = values["model"]["anchors"] if "model.anchors" in overridden else "keep"
    values.update(dict.fromkeys(NETWORK), model={"anchors": anchors})
