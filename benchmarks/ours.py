"""Running `yolov3 train` as a user does, for the benchmarks that time it."""

import subprocess
import sys
from pathlib import Path

from yolov3.runs import RunFolder


def train(folder: Path, *overrides: str) -> RunFolder:
    command = [sys.executable, "-m", "yolov3", "train", *overrides, f"output_dir={folder}"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return RunFolder(folder)
