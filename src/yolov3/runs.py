"""The layout of run folders and sweep folders."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field

from yolov3.spec import Postprocessing, Record
from yolov3.storage.files import replacing
from yolov3.storage.locks import in_use
from yolov3.storage.migrations import upgraded_config


class RunData(Record):
    """What a report needs to know of the data, so that it need not read the data set again."""

    train_split: str
    val_split: str
    train_images: int
    train_boxes: dict[str, int]  # by class name
    input_size: tuple[int, int]  # height and width in training
    anchors: list[tuple[float, float]]  # width and height, small to large
    anchor_iou: float  # mean over training boxes of the best anchor's shape IoU
    fitted_anchor_iou: float  # the same with anchors fitted to those boxes
    small_box_share: float  # of training boxes, those with a side under 8 pixels at the input size
    val_paths: list[str]  # in the order of the evaluation's image indices; also the record of a held-out split
    val_orient: list[bool]  # `read_image`'s second argument for each
    # Version 0.1 did not record the rest.
    val_sizes: list[tuple[int, int]] | None = None  # height and width of each, which tells a report if it is resized
    white_level: int | None = None  # of the data set's 16-bit images
    shared_images: int | None = None  # validation images that are training images too
    background_images: int | None = None  # training images without objects
    small_box_shares: dict[str, float] | None = None  # `small_box_share` by class name
    suggested_tile: int | None = None  # the `data.tile` that would make many small boxes large enough
    postprocessing: Postprocessing | None = None


class SweepPlan(Record):
    arguments: list[str]  # the overrides, with shorthands written out
    keys: list[str]  # the swept settings, as they are overridden: "loss.lambda_xy", "optimizer", "seed"
    metric: str  # the key of summary.json that ranks the jobs, such as "val/ap"
    jobs: dict[str, dict[str, str]]  # each job's folder name and its value of every swept key
    search: bool = False  # whether a sweeper proposes the jobs one by one
    failed: list[str] = Field(default_factory=list)  # the trials of a search that were counted as a score of 0
    started_in: str | None = None  # the working directory, from which the arguments' paths count

    def describe(self, job: str) -> str:
        return " ".join(f"{key}={value}" for key, value in self.jobs[job].items())


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.csv"

    @property
    def summary(self) -> Path:
        """Written last: a run that has it is finished."""
        return self.path / "summary.json"

    @property
    def data(self) -> Path:
        return self.path / "data.json"

    @property
    def evaluation(self) -> Path:
        """Every prediction and truth of the latest validation."""
        return self.path / "evaluation.npz"

    @property
    def best_evaluation(self) -> Path:
        """The same for the epoch of best.ckpt."""
        return self.path / "best_evaluation.npz"

    @property
    def best(self) -> Path:
        return self.path / "checkpoints" / "best.ckpt"

    @property
    def last(self) -> Path:
        return self.path / "checkpoints" / "last.ckpt"

    @property
    def detections(self) -> Path:
        return self.path / "detections.jpg"

    @property
    def log(self) -> Path:
        """The messages of a job that ran beside others."""
        return self.path / "train.log"

    @property
    def augmented(self) -> Path:
        return self.path / "augmented.jpg"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def test(self) -> "RunFolder":
        """What `yolov3 eval RUN --split test` keeps: a summary, an evaluation and a report."""
        return RunFolder(self.path / "test")

    @property
    def failure(self) -> Path:
        """Why the run died: "diverged", "crashed" or "killed" on the first line, then any traceback."""
        return self.path / "failure.txt"

    @property
    def outcome(self) -> str:
        """How its latest sitting ended: finished, cut short, interrupted, a kind of `failure`, or still waiting."""
        if self.summary.is_file():
            return "cut short" if self.read_summary().get("stopped_by") == "max_time" else "finished"
        if self.failure.is_file():
            return self.failure.read_text(encoding="utf-8").partition("\n")[0] or "crashed"
        return "interrupted" if self.data.is_file() else "waiting"

    @property
    def status(self) -> str:
        """The `outcome`, or "running"."""
        return "running" if not self.summary.is_file() and in_use(self.path) else self.outcome

    def read_config(self) -> dict[str, Any]:
        return upgraded_config(yaml.safe_load(self.config.read_bytes()), self._train_images)

    def _train_images(self) -> int | None:
        """A sweep's job that has not begun takes the count from one that has."""
        siblings = self.path.parent.glob("*/data.json") if SweepFolder(self.path.parent).plan.is_file() else ()
        file = next(filter(Path.is_file, (self.data, *siblings)), None)
        return json.loads(file.read_bytes())["train_images"] if file else None

    def write_config(self, config: dict[str, Any]) -> None:
        _write(self.config, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))

    def read_summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = json.loads(self.summary.read_bytes())
        return summary

    def write_summary(self, summary: dict[str, Any]) -> None:
        _write(self.summary, json.dumps(summary, indent=2))

    def read_data(self) -> RunData:
        return RunData.model_validate(json.loads(self.data.read_bytes()))

    def write_data(self, data: RunData) -> None:
        _write(self.data, json.dumps(data.model_dump()))


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @property
    def plan(self) -> Path:
        return self.path / "sweep.json"

    @property
    def results(self) -> Path:
        return self.path / "results.csv"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    def job(self, name: str) -> RunFolder:
        return RunFolder(self.path / name)

    def read_plan(self) -> SweepPlan:
        return SweepPlan.model_validate_json(self.plan.read_bytes())

    def write_plan(self, plan: SweepPlan) -> None:
        _write(self.plan, plan.model_dump_json(indent=2))


def _write(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")
