"""Running `yolov3 train` as a user does, for the benchmarks that time it."""

import os
import subprocess
import sys
from pathlib import Path

from yolov3.runs import RunFolder


def train(folder: Path, *overrides: str, package: Path | None = None) -> RunFolder:
    """`package` is the `src` folder of another version."""
    command = [sys.executable, "-m", "yolov3", "train", *overrides, f"output_dir={folder}"]
    environment = os.environ | ({"PYTHONPATH": str(package.absolute())} if package else {})
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return RunFolder(folder)
