"""Composing a configuration from conf/ and the user's own folder."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from yolov3.config.overrides import key_of, with_implied
from yolov3.config.validate import checked, dotted_keys
from yolov3.errors import UserError, did_you_mean
from yolov3.settings import LossSettings, RunSettings

_PACKAGED = Path(__file__).parents[1] / "conf"
CONF = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "conf"  # a wheel, or a checkout


class UserFolder(FileConfigSource):
    """Reads `--config-dir`. Hydra's own reader misses a `# @package` line after a byte order mark or `---`."""

    @staticmethod
    def scheme() -> str:
        return "user"

    def load_config(self, config_path: str) -> ConfigResult:
        result = super().load_config(config_path)
        text = Path(self.path, self._normalize_file_name(config_path)).read_text("utf-8-sig").removeprefix("---")
        return replace(result, header=self._get_header_dict(text))


SourcesRegistry.instance().register(UserFolder)


class Composer:
    def __init__(self, config_dir: Path | None = None) -> None:
        self.folders = [CONF]
        self.search_path: list[str] = []
        if config_dir:
            if not config_dir.is_dir():
                raise UserError(f"--config-dir {config_dir}: no such folder.")
            for file in config_dir.rglob("*.yaml"):
                if (built_in := CONF / file.relative_to(config_dir)).exists() and not built_in.samefile(file):
                    raise UserError(f"{file} has the name of a built-in file, so Hydra would ignore it. Rename it.")
            self.folders.append(config_dir)
            location = QuotedString(f"user://{config_dir.resolve()}", Quote.single).with_quotes()
            self.search_path = [f"hydra.searchpath=[{location}]"]

    def compose(self, overrides: Sequence[str], with_hydra: bool = False) -> DictConfig:
        with self._explained(overrides), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            return hydra.compose("config", [*self.search_path, *with_implied(overrides)], with_hydra)

    def settings(self, overrides: Sequence[str]) -> RunSettings:
        config = self.compose(overrides)
        with self._explained(overrides):
            return settings_from(config, overrides)

    def options(self) -> dict[str, list[str]]:
        """The names that each group offers."""
        groups: dict[str, list[str]] = {}
        for file in sorted(file for folder in self.folders for file in folder.glob("*/*.yaml")):
            groups.setdefault(file.parent.name, []).append(file.stem)
        return groups

    @contextmanager
    def _explained(self, overrides: Sequence[str]) -> Iterator[None]:
        try:
            yield
        except MissingMandatoryValue as error:
            raise UserError(f"{error.full_key} is not set. Add {error.full_key}=... to the command.") from error
        except MissingConfigException as error:
            group, _, name = (error.missing_cfg_file or "").partition("/")
            if not (names := self.options().get(group)):
                raise UserError(str(error).splitlines()[0]) from error
            timm = ", or timm/NAME" if group == "backbone" else ""
            raise UserError(
                f"There is no {group} {name!r}.{did_you_mean(name, names)} The choices: {', '.join(names)}{timm}."
            ) from error
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, OSError, ValueError) as error:
            if not (unknown := re.match(r"Could not override '(.+?)'\.", str(error))):
                raise UserError(f"The configuration cannot be composed: {error}") from error
            groups = self.options()
            chosen = [
                override for override in with_implied(overrides) if key_of(override) in groups.keys() - {unknown[1]}
            ]
            known = [
                *dotted_keys(OmegaConf.to_container(self.compose(chosen))),
                *groups,
                *LossSettings.model_fields,
                "resume",
            ]
            raise UserError(f"There is no setting {unknown[1]}.{_nearest(unknown[1], known)}") from error


def settings_from(config: DictConfig, overrides: Sequence[str]) -> RunSettings:
    values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    if values.get("weights"):
        _yield_to_weights(values, {key_of(override) for override in overrides})
    return checked(values)


def _nearest(key: str, known: list[str]) -> str:
    """Also finds a key that was given without its group, or under the wrong one."""
    same_name = [own for own in known if own.split(".")[-1] == key.split(".")[-1]]
    return f" Did you mean {same_name[0]}?" if same_name else did_you_mean(key, known)


def _yield_to_weights(values: dict[str, Any], overridden: set[str]) -> None:
    """The loaded model supplies the network, so the saved configuration must not claim another."""
    if clashing := sorted(key for key in overridden - {"model.anchors"} if key.split(".")[0] in ("backbone", "model")):
        raise UserError(f"weights= supplies the network, so {', '.join(clashing)} would have no effect.")
    values["backbone"] = None
    values["model"] = {"anchors": values["model"]["anchors"] if "model.anchors" in overridden else "keep"}
