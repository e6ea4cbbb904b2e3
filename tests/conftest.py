import contextlib
import io
import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from yolov3.cli.main import main

os.environ["WANDB_MODE"] = "offline"
os.environ["OMP_NUM_THREADS"] = "1"  # runs repeat bit for bit only with the same number of threads
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's caches."""
    folder = tmp_path_factory.mktemp("cache")
    for name in ("YOLOV3_CACHE", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "WANDB_CONFIG_DIR"):
        os.environ[name] = str(folder / name.lower())


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and Darknet models, which is not part of the project."""
    folder = Path(os.environ.get("YOLOV3_TEST_DATA", Path(__file__).parents[2] / "shared")).resolve()
    if not (folder / "data").is_dir():
        pytest.skip("needs real data: set YOLOV3_TEST_DATA")
    return folder


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def cli():
    """Runs `yolov3 ...` in this process, which saves importing torch each time."""

    def run(*arguments):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, out.getvalue(), err.getvalue())

    return run
