"""A run's scores on the test split, which `yolov3 eval RUN --split test` keeps under test/."""

from typing import Any

from yolov3.metrics import Evaluation, Scores
from yolov3.runs import RunFolder


def keep_test_scores(run: RunFolder, evaluation: Evaluation, scores: Scores, split: str) -> None:
    evaluation.save(run.test.evaluation)
    named = {f"test/{name}": value for name, value in scores.summary.items()}
    facts = {"split": split, "images": len(evaluation.indices), "per_class": scores.per_class, "run": _progress(run)}
    run.test.write_summary(named | facts)


def read_test_scores(run: RunFolder) -> dict[str, float | None]:
    """By names such as "test/ap". There are none once the run has been trained further, since its model is another."""
    kept = run.test.read_summary() if run.test.summary.is_file() else {}
    if kept.get("run") != _progress(run):
        return {}
    return {name: value for name, value in kept.items() if name.startswith("test/")}


def _progress(run: RunFolder) -> dict[str, Any]:
    summary = run.read_summary() if run.summary.is_file() else {}
    return {key: summary.get(key) for key in ("steps", "best/epoch", "best/ap")}
