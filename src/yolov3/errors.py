"""Mistakes that the user can fix. The command prints them as one message, with no traceback."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class UserError(Exception):
    """Its message names the cause and, where there is one, the fix."""


class Diverged(UserError):
    """The loss or the weights are no longer numbers. Resuming would only repeat that."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no choice is close."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f'Install it with: pip install "yolov3-lightning[{extra}]"'
        ) from error
