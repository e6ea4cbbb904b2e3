"""Ranking any runs and sweeps by the settings in which they differ."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from yolov3.analysis.presets import with_presets_named
from yolov3.analysis.privacy import short_paths
from yolov3.analysis.settings import deciding_settings, left_to_weights
from yolov3.analysis.sweep_table import Ranking, ranked, read_job
from yolov3.errors import UserError
from yolov3.runs import RunFolder, SweepFolder


class _Entry(NamedTuple):
    run: RunFolder
    seed: str | None
    settings: dict[str, str]
    swept: dict[str, str]  # its values in its sweep's plan, which names groups as the user did: optimizer=muon


def read_comparison(folders: Sequence[Path], conf: Path, metric: str | None = None) -> Ranking:
    """Ranked by `metric`, or by the `checkpoint.monitor` that all share, or by val/ap. `conf` holds the presets."""
    found = {run.path.resolve(): (run, swept) for folder in folders for run, swept in _runs_in(folder)}
    entries = [_entry(run, swept) for run, swept in found.values()]
    started = [entry for entry in entries if entry.settings]
    monitors = {entry.settings.get("checkpoint.monitor", "ap") for entry in started}
    metric = metric or f"val/{monitors.pop() if len(monitors) == 1 else 'ap'}"

    # A job that has not started has no configuration. It is known by its swept values and by a job of its sweep.
    examples = {entry.run.path.resolve().parent: entry for entry in started if entry.swept}
    for entry in entries:
        if not entry.settings and (example := examples.get(entry.run.path.resolve().parent)):
            alike = [other for other in started if other.swept | {"seed": ""} == entry.swept | {"seed": ""}]
            known = {key: value for key, value in entry.swept.items() if key in example.settings}
            entry.settings.update(alike[0].settings if alike else example.settings | known)
    values = [entry.swept | entry.settings for entry in entries]
    keys = with_presets_named(_telling_keys(entries, values), values, conf)
    names = short_paths(map(str, found), least=2 if any(entry.swept for entry in entries) else 1)
    jobs = [
        read_job(entry.run, names[str(path)].removeprefix("…/"), entry.seed)
        for path, entry in zip(found, entries, strict=True)
    ]
    return ranked(keys, metric, zip(values, jobs, strict=True))


def _runs_in(folder: Path) -> list[tuple[RunFolder, dict[str, str]]]:
    sweep, run = SweepFolder(folder), RunFolder(folder)
    if sweep.plan.is_file():
        return [(sweep.job(name), values) for name, values in sweep.read_plan().jobs.items()]
    if not run.config.is_file():
        raise neither_run_nor_sweep(folder)
    parent = SweepFolder(folder.resolve().parent)
    return [(run, parent.read_plan().jobs.get(folder.resolve().name, {}) if parent.plan.is_file() else {})]


def neither_run_nor_sweep(folder: Path) -> UserError:
    names = RunFolder(folder).config.name, SweepFolder(folder).plan.name
    problem = f"holds neither {' nor '.join(names)}" if folder.is_dir() else "is not a folder"
    return UserError(f"{folder} {problem}. Give the folder that `yolov3 train` wrote, by default under outputs/.")


def _entry(run: RunFolder, swept: dict[str, str]) -> _Entry:
    config = run.read_config() if run.config.is_file() else {}
    seed = swept.get("seed", config.get("seed"))
    return _Entry(run, None if seed is None else str(seed), deciding_settings(config), swept)


def _telling_keys(entries: list[_Entry], values: list[dict[str, str]]) -> list[str]:
    """The keys that differ. A group that every run has swept stands for those of its keys that follow from it."""

    def kinds(*keys: str) -> int:
        return len({tuple(known.get(key, "") for key in keys) for known in values})

    swept = (
        [key for key in entries[0].swept if key != "seed" and all(key in entry.swept for entry in entries)]
        if entries
        else []
    )
    others = [key for key in dict.fromkeys(key for entry in entries for key in entry.settings) if key not in swept]
    groups = [key for key in swept if not any(key in entry.settings for entry in entries)]
    implied = {key for key in others for group in groups if kinds(group, key) == kinds(group)}
    # A setting that only some runs have, and leave unset, came with a later version.
    unset = {key for key in others if {known[key] for known in values if key in known} in ({"null"}, {"auto"})}
    # Beside a fine-tuned run, the network's keys tell nothing that `weights` does not, unless the other runs differ.
    scratch = [known for known in values if known.get("weights", "null") == "null"]
    for key in others if scratch else []:
        alike = len({known.get(key) for known in scratch}) == 1
        if alike and all(known in scratch or left_to_weights(key, known) for known in values):
            implied.add(key)
    return [key for key in (*swept, *others) if kinds(key) > 1 and key not in implied | unset]
