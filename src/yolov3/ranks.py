"""Which of a job's processes this is, according to whoever started it, and the cores it may use."""

import os
from typing import Literal, NamedTuple


class Rank(NamedTuple):
    number: int
    world_size: int
    launcher: Literal["torchrun", "slurm"] | None  # None: our own supervisor, or nobody


def current_rank() -> Rank:
    environment = os.environ
    if "TORCHELASTIC_RUN_ID" in environment:
        return Rank(int(environment["RANK"]), int(environment["WORLD_SIZE"]), "torchrun")
    if int(environment.get("SLURM_STEP_NUM_TASKS", 1)) > 1:  # set by srun, not by sbatch alone
        return Rank(int(environment["SLURM_PROCID"]), int(environment["SLURM_STEP_NUM_TASKS"]), "slurm")
    return Rank(int(environment.get("YOLOV3_RANK", 0)), int(environment.get("YOLOV3_WORLD_SIZE", 1)), None)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
