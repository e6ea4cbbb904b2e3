"""Progress of a long job: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import Progress

from yolov3.console import console, say

LOG_SECONDS = 5


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields the function to call with each amount done."""
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task, logged = bar.add_task(title, total=total), time.monotonic()

        def advance(amount: int) -> None:
            nonlocal logged
            bar.advance(task, amount)
            if bar.disable and time.monotonic() - logged > LOG_SECONDS:
                logged = time.monotonic()
                say(f"{title}: {bar.tasks[0].percentage:.0f}%")

        yield advance
