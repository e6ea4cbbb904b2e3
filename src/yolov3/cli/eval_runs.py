"""What `yolov3 eval` does for run folders and sweeps: it keeps test scores with each run, and scores every job."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from yolov3.console import say
from yolov3.data.split_names import role
from yolov3.errors import UserError
from yolov3.runs import RunFolder, SweepFolder

if TYPE_CHECKING:
    from yolov3.data.labels import LabelSet
    from yolov3.data.scoring import ScoringData
    from yolov3.inference.backends import Backend
    from yolov3.inference.result_files import ResultFiles
    from yolov3.metrics import Evaluation, Scores

FILE_OPTIONS = ("report", "coco_results", "voc_results")
# With any other option, a score is not that of the run's model as it was validated.
NEUTRAL_OPTIONS = (
    *FILE_OPTIONS,
    "model",
    "data",
    "split",
    "json",
    "device",
    "trust",
    "images",
    "data_format",
    "encoding",
    "unlabelled",
)


class Scored(NamedTuple):
    """One model's pass over one split."""

    evaluation: "Evaluation"
    labels: "LabelSet"
    scores: "Scores"
    backend: "Backend"
    data: "ScoringData"
    files: "ResultFiles"

    def write_report(self, model: Path, path: Path) -> None:
        from yolov3.analysis.evaluation_report import Conditions, write_evaluation_report
        from yolov3.inference.model_files import SHIPPED_FILE, is_shipped

        dtype = str(getattr(self.backend, "dtype", ""))  # only a PyTorch network has one
        precision = {"torch.float32": "fp32", "torch.bfloat16": "bf16", "torch.float16": "fp16"}.get(dtype)
        model = (SHIPPED_FILE if is_shipped(model) else model).resolve()
        conditions = Conditions(
            model, self.backend.spec, self.data.given.anchored().roots, precision, self.data.trained_on(self.labels)
        )
        write_evaluation_report(self.evaluation, self.labels, path, conditions=conditions)


def keep_if_test(args: argparse.Namespace, defaults: argparse.Namespace, scored: Scored) -> bool:
    """Keeps a run folder's result on its test split under test/, and says why if it cannot. True if it was kept."""
    run, split = RunFolder(args.model), scored.labels.name
    if not (run.config.is_file() and args.split and _is_test(run, args.split)):
        return False
    if reason := _why_not_kept(args, defaults, scored):
        say(f"These scores are not kept in {run.test.path}: {reason}", "yellow")
        return False

    from yolov3 import analysis
    from yolov3.analysis.kept_test import keep_test_scores

    try:
        keep_test_scores(run, scored.evaluation, scored.scores, split)
        scored.write_report(run.path, run.test.report)
        analysis.write_run_report(run.path)
    except UserError as error:  # the folder may be somebody else's, and the scores are still worth having
        say(f"Not everything could be kept in {run.test.path}. {error}", "yellow")
        return False
    say(f"Kept in {run.test.path}")
    return True


def _is_test(run: RunFolder, split: str) -> bool:
    """The split that the run names in `data.test`, or any that is named as a test split."""
    named = run.read_config()["data"].get("test")
    return split == named or role(split.rpartition("/")[2]) == "test"


def _why_not_kept(args: argparse.Namespace, defaults: argparse.Namespace, scored: Scored) -> str | None:
    changed = [
        name for name, value in vars(args).items() if name not in NEUTRAL_OPTIONS and value != getattr(defaults, name)
    ]
    if changed:
        return f"tables compare runs as they were validated, and --{changed[0].replace('_', '-')} departs from that."
    if not scored.data.holds_runs_data():
        return "the run was trained on another data set."
    return None if scored.evaluation.required.any() else "the split has no labels."


def score_sweep(
    args: argparse.Namespace, defaults: argparse.Namespace, score_model: Callable[[argparse.Namespace], Scored]
) -> int:
    """Scores each job that has ended, and prints the mean over seeds. One job's failure does not stop the others."""
    from yolov3 import analysis
    from yolov3.analysis.sweep_table import ranked, read_job
    from yolov3.analysis.tables import as_json, print_table

    if asked := [name for name in FILE_OPTIONS if getattr(args, name)]:
        raise UserError(f"--{asked[0].replace('_', '-')} is for one model. Name one job's folder, not the sweep's.")
    sweep = SweepFolder(args.model)
    plan = sweep.read_plan()
    jobs, errors, kept, group = [], [], False, "val"
    for name, values in plan.jobs.items():
        job = read_job(sweep.job(name), name, values.get("seed"))._replace(figures={})
        if job.run.summary.is_file():
            say(f"Job {name}: {plan.describe(name)}", "bold")
            job_args = argparse.Namespace(**vars(args) | {"model": job.run.path})
            try:
                scored = score_model(job_args)
            except UserError as error:
                if str(error) in errors:  # the same again: the command is at fault, not the job
                    raise
                errors.append(str(error))
                say(f"Error: {error}", "red")
            else:
                kept |= keep_if_test(job_args, defaults, scored)
                group = "test" if args.split and _is_test(job.run, args.split) else "best"
                job.figures.update(
                    {f"{group}/{key}": value for key, value in scored.scores.summary.items() if value is not None}
                )
        jobs.append((values, job))
    if not any(job.figures for _, job in jobs):
        raise UserError(errors[0] if errors else f"No job of {sweep.path} has finished, so there is nothing to score.")

    ranking = ranked([key for key in plan.keys if key != "seed"], f"{group}/{plan.metric.partition('/')[2]}", jobs)
    if args.json:
        print(json.dumps(as_json(ranking, ranking.score_names)))
    else:
        print_table(ranking, list(dict.fromkeys([ranking.metric, f"{group}/ap", f"{group}/ap50"])), costs=False)
    for warning in ranking.warnings:
        say(warning, "yellow")
    if kept:
        say(f"Report: {analysis.write_sweep_report(sweep.path)}")
    return int(bool(errors))
