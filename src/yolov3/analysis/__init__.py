"""Why a model scores what it does: checks of the data, and reports of runs and sweeps."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from yolov3.analysis.evaluation_report import write_evaluation_report
    from yolov3.analysis.run_report import write_run_report
    from yolov3.analysis.sweep_report import write_sweep_report
    from yolov3.analysis.tables import print_sweep_table

__all__ = ["print_sweep_table", "write_evaluation_report", "write_run_report", "write_sweep_report"]

_MODULES = dict(zip(__all__, ("tables", "evaluation_report", "run_report", "sweep_report"), strict=True))


def __getattr__(name: str) -> Any:
    """Import a report's libraries only when that report is wanted."""
    if name not in _MODULES:
        raise AttributeError(f"module 'yolov3.analysis' has no attribute {name!r}")
    return getattr(importlib.import_module(f"yolov3.analysis.{_MODULES[name]}"), name)
