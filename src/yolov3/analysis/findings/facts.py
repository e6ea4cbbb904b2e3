"""What the rules are given, and what they give back."""

from typing import Any, NamedTuple

from yolov3.analysis.diagnosis import Diagnosis
from yolov3.analysis.history import Curve
from yolov3.runs import RunData


class Finding(NamedTuple):
    title: str
    evidence: str
    overrides: list[str]  # alternatives to add to the run's command as they stand, the most promising first
    stake: float = 0.0  # a rough guess at the `ap` that it costs, which only puts the findings in order


class Twin(NamedTuple):
    """A run with the same settings that was at most two thirds as long."""

    steps: int
    ap: float


class Facts(NamedTuple):
    config: dict[str, Any]
    data: RunData
    history: dict[str, Curve]
    finished: bool  # it ran to the end of its schedule
    diagnosis: Diagnosis | None = None
    twin: Twin | None = None

    def setting(self, key: str) -> Any:
        """The value of a dotted key, or None. Users' own groups need not have the keys of ours."""
        value: Any = self.config
        for name in key.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        return value

    @property
    def steps(self) -> int:
        return int(max((curve.steps[-1] for curve in self.history.values()), default=0))

    @property
    def epochs(self) -> int:
        return int(max((curve.epochs[-1] for curve in self.history.values()), default=0))
