"""Finds the subcommand and turns a user's mistake into one message.

Each subcommand is a module here with `run(argv) -> int`. It imports torch only after parsing, so help is instant.
"""

import importlib.util
import io
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from yolov3.errors import UserError, did_you_mean

COMMANDS = {
    "train": "Train a model, run a sweep, or resume either",
    "eval": "Score a model on a data set",
    "predict": "Find objects in images, videos or a camera",
    "export": "Write a model as ONNX, OpenVINO or Darknet files",
    "check": "Count a data set's contents and name its problems",
    "anchors": "Fit anchors to a data set's boxes",
    "download": "Fetch VOC or COCO",
    "report": "Rebuild the report of a run or a sweep",
    "compare": "Put runs and sweeps in one table",
    "profile": "Count a model's parameters and operations, and time it",
}
EXIT_USER_ERROR, EXIT_INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name must not crash a terminal that cannot show it
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = list(sys.argv[1:] if argv is None else argv)
    sys.exit(exit_status(lambda: _dispatch(arguments)))


def exit_status(action: Callable[[], int]) -> int:
    try:
        return action()
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return EXIT_USER_ERROR
    except ModuleNotFoundError as error:
        if importlib.util.find_spec("torch"):
            raise
        advice = "For everything, run `pip install .` in the project's folder."
        print(f"Error: This needs {error.name}, which the install without PyTorch lacks. {advice}", file=sys.stderr)
        return EXIT_USER_ERROR
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return EXIT_INTERRUPTED


def _dispatch(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        listing = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
        print(f"usage: yolov3 COMMAND ...\n\n{listing}\n\n`yolov3 COMMAND --help` lists a command's options.")
        return 0
    command, *rest = arguments
    if command == "--version":
        from importlib import metadata

        print(metadata.version("yolov3-lightning"))
        return 0
    if command not in COMMANDS:
        raise UserError(f"There is no command {command!r}.{did_you_mean(command, COMMANDS)} See yolov3 --help.")
    status: int = importlib.import_module(f"yolov3.cli.{command}").run(rest)
    return status
