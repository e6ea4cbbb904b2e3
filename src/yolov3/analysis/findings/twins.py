"""Finding the run that this one made longer, which tells whether that paid."""

from contextlib import suppress
from typing import Any

import yaml

from yolov3.analysis.findings.facts import Twin
from yolov3.analysis.settings import deciding_settings
from yolov3.runs import RunFolder

LENGTH_KEYS = ("trainer.max_epochs", "trainer.max_steps", "trainer.max_time")


def shorter_twin(run: RunFolder, config: dict[str, Any], summary: dict[str, Any]) -> Twin | None:
    """The longest of the finished runs in the same folder that differ only in being shorter, and perhaps in seed."""
    shorter = []
    with suppress(OSError):
        for folder in run.path.resolve().parent.iterdir() if summary.get("steps") else []:
            with suppress(OSError, ValueError, KeyError, TypeError):  # any folder may lie beside a run
                scores = RunFolder(folder).read_summary()
                if scores["planned_steps"] == scores["steps"] <= summary["steps"] / 1.5:
                    shorter.append((scores["steps"], float(scores["val/ap"]), folder))
    for steps, ap, folder in sorted(shorter, reverse=True):
        with suppress(OSError, yaml.YAMLError):
            if _but_length(RunFolder(folder).read_config()) == _but_length(config):
                return Twin(steps, ap)
    return None


def _but_length(config: dict[str, Any]) -> dict[str, str]:
    return {key: value for key, value in deciding_settings(config).items() if key not in LENGTH_KEYS}
