"""A run's configuration as flat text, for telling runs apart."""

import json
from typing import Any

# These say where a run is kept, how it is watched and how fast it is fed. They do not change the model.
INCIDENTAL = (
    *("name", "seed", "output_dir", "resume", "parallel_jobs", "trust", "logger", "hydra"),
    *("data.workers", "data.encoding", "data.test", "data.cache_gb", "checkpoint.every_minutes"),
    *("trainer.enable_progress_bar", "trainer.log_every_n_steps", "trainer.profiler"),
)
NETWORK = ("backbone", "neck", "head", "model")


def left_to_weights(key: str, settings: dict[str, str]) -> bool:
    """Whether a run has no value of its own for this key or group, because its `weights` bring their network."""
    has_weights = settings.get("weights", "null") != "null"
    return has_weights and key.partition(".")[0] in NETWORK and settings.get(key, "null") in ("null", "keep")


def deciding_settings(config: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """Every other setting by its dotted key, written as in an override."""
    flat: dict[str, str] = {}
    for name, value in config.items():
        if (key := f"{prefix}{name}") not in INCIDENTAL and name != "_recursive_":
            flat |= deciding_settings(value, f"{key}.") if isinstance(value, dict) else {key: _text(value)}
    return flat


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # 1 and 1.0 are one setting
    return value if isinstance(value, str) else json.dumps(value, default=str)
