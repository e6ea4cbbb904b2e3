"""`%load_ext yolov3.cli.notebook` gives a notebook `%yolov3 COMMAND ...` and `%report FOLDER`.

Unlike `!yolov3`, the first uses the kernel's own Python and stops the notebook when the command fails.
"""

import html
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError
from IPython.display import display_html

from yolov3.runs import RunFolder


def yolov3(line: str) -> None:
    """Run a command. It gets its own process because training forks, which a kernel's threads do not survive."""
    command = [sys.executable, "-m", "yolov3", *shlex.split(line)]
    # The kernel sets FORCE_COLOR, which would animate progress bars: a cell shows each frame as a new line.
    environment = {name: value for name, value in os.environ.items() if name != "FORCE_COLOR"} | {"COLUMNS": "120"}
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment, text=True, errors="replace", **pipes) as process:
        for text in process.stdout or ():
            print(text, end="", flush=True)
    if process.returncode:
        raise UsageError(f"yolov3 {line} ended with status {process.returncode}.")


def report(line: str) -> None:
    """Show the report of a run or a sweep, in a frame that keeps its styles apart from the notebook's."""
    path = RunFolder(Path(*shlex.split(line))).report
    if not path.is_file():
        raise UsageError(f"{path}: no such file.")
    page = html.escape(path.read_text(encoding="utf-8"))
    style = "width: 100%; height: 720px; border: 1px solid #ccc"
    display_html(f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>', raw=True)


def load_ipython_extension(shell: Any) -> None:
    for magic in (yolov3, report):
        shell.register_magic_function(magic)
