"""Stopping a run by a signal. The handler only takes note, and training saves and stops at its next safe point."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# Ctrl-C, `kill`, a closed terminal, and the two that schedulers send as a warning.
STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)
]
received = 0  # the number of the signal that asked this process to stop


class Interrupted(BaseException):
    """The run saved its state and stopped because of a signal."""

    def __init__(self, signal_number: int) -> None:
        self.status = 128 + signal_number


@contextmanager
def noting_signals(announce: bool, pass_on: Callable[[int], object] | None = None) -> Iterator[None]:
    """Inside, a stop signal sets `received`. A second Ctrl-C ends the process at once."""
    global received

    def note(number: int, frame: Any) -> None:
        global received
        if received == number == signal.SIGINT:
            os._exit(128 + number)
        received = number
        if pass_on:
            pass_on(number)
        try:
            os.write(2, b"\nSaving and stopping. Ctrl-C again stops at once.\n" * announce)
        except OSError:  # the terminal is gone, and later writes to it would fail too
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)

    received = 0
    # Under nohup a closed terminal is meant to go unnoticed.
    caught = [n for n in STOP_SIGNALS if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    previous = {number: signal.signal(number, note) for number in caught}
    try:
        yield
    finally:
        received = 0
        for number, handler in previous.items():
            signal.signal(number, handler)
