"""Which of a job's processes this is, according to whoever started it, and the cores it may use."""

import os
from typing import Literal, NamedTuple


class Rank(NamedTuple):
    number: int = 0
    local: int = 0  # on its machine
    world_size: int = 1
    launcher: Literal["torchrun", "slurm"] | None = None  # "torchrun" is any use of torch's elastic launcher


def current_rank() -> Rank:
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return Rank(_number("RANK"), _number("LOCAL_RANK"), _number("WORLD_SIZE"), "torchrun")
    if _number("SLURM_STEP_NUM_TASKS") > 1:  # set by srun, not by sbatch alone
        return Rank(_number("SLURM_PROCID"), _number("SLURM_LOCALID"), _number("SLURM_STEP_NUM_TASKS"), "slurm")
    return Rank()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cores_per_rank(ranks_here: int) -> int:
    """srun may already have bound this task to its own cores, which must not be divided again."""
    if current_rank().launcher == "slurm" and (allotted := _number("SLURM_CPUS_PER_TASK")):
        return min(allotted, usable_cores())
    return max(1, usable_cores() // (ranks_here * (_number("YOLOV3_PARALLEL_JOBS") or 1)))


def _number(variable: str) -> int:
    return int(os.environ.get(variable) or 0)
