"""Telling from a run's settings which file of a group it used, so that `loss=classic` is one column and not ten."""

from pathlib import Path

import yaml

from yolov3.analysis.settings import deciding_settings, left_to_weights

GROUPS = ("augment", "backbone", "neck", "head", "model", "loss", "optimizer", "schedule")
Settings = dict[str, str]


def with_presets_named(keys: list[str], runs: list[Settings], conf: Path) -> list[str]:
    """The keys to show. Where runs used different presets, each gains the group's name, which stands for its keys."""
    for group in GROUPS:
        members = [key for key in keys if key.startswith(f"{group}.")]
        if len(members) < 2 or group in keys:
            continue
        presets = _presets(conf / group)
        choosing = [run for run in runs if not left_to_weights(group, run)]
        names = [name for run in choosing if (name := _nearest(run, presets))]
        if len(names) < len(choosing) or len(set(names)) < 2:
            continue
        departing = {key for key in members for run in runs if run not in choosing and not left_to_weights(key, run)}
        for run, name in zip(choosing, names, strict=True):
            run[group] = name
            departing |= {key for key in members if run.get(key) != presets[name].get(key)}
        place = keys.index(members[0])
        keys = [key for key in (*keys[:place], group, *keys[place:]) if key not in members or key in departing]
    return keys


def _presets(folder: Path) -> dict[str, Settings]:
    files = {file.stem: yaml.safe_load(file.read_bytes()) for file in sorted(folder.glob("*.yaml"))}

    def settings(name: str) -> Settings:
        bases = [settings(base) for base in files[name].get("defaults", []) if isinstance(base, str) and base in files]
        given = {key: value for key, value in files[name].items() if key != "defaults"}
        return {
            key: value for part in (*bases, deciding_settings(given, f"{folder.name}.")) for key, value in part.items()
        }

    return {name: settings(name) for name in files}


def _nearest(run: Settings, presets: dict[str, Settings]) -> str | None:
    """The preset that names the run's classes and differs least. None if all are far, as from a user's own."""
    changes = {
        name: [key for key, value in preset.items() if run.get(key) != value] for name, preset in presets.items()
    }
    near = [
        name
        for name, keys in changes.items()
        if len(keys) <= max(1, len(presets[name]) / 4) and not any(key.endswith("_target_") for key in keys)
    ]
    # A preset that only varies another by interpolation gives way to it.
    return min(near, key=lambda name: (len(changes[name]), "${" in str(presets[name])), default=None)
