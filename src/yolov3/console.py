"""Messages and progress for people. They go to stderr; stdout is kept for results."""

from contextlib import suppress

from rich.console import Console

# Markup is off so that a class or file named "[red]" prints as it is.
console = Console(stderr=True, markup=False, emoji=False, highlight=False)


def say(message: str, style: str | None = None) -> None:
    """Print without hard line breaks, so that paths and commands can be copied."""
    with suppress(OSError):  # a closed terminal must not keep a run from saving
        console.print(message, style=style, soft_wrap=True)
