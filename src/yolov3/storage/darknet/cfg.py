"""The text of a .cfg file: sections of `key=value` lines."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NoReturn

from yolov3.errors import UserError

SHORT_NAMES = {"network": "net", "conv": "convolutional", "max": "maxpool"}


@dataclass
class Section:
    kind: str
    options: dict[str, str] = field(default_factory=dict)
    line: int = 0
    option_lines: dict[str, int] = field(default_factory=dict)

    def refuse(self, reason: str, key: str = "") -> NoReturn:
        raise UserError(f"line {self.option_lines.get(key, self.line)}, [{self.kind}]: {reason}")

    def numbers[Number: (int, float)](
        self, key: str, kind: Callable[[str], Number], default: list[Number] | None = None
    ) -> list[Number]:
        if key not in self.options:
            return default if default is not None else self.refuse(f"{key} is missing.")
        try:
            values = [kind(item) for item in self.options[key].rstrip(",").split(",")]
        except ValueError:
            values = []
        if not values or not all(map(math.isfinite, values)):
            self.refuse(f"{key}={self.options[key]} is not a valid number or list of numbers.", key)
        return values

    def number[Number: (int, float)](
        self, key: str, kind: Callable[[str], Number], default: Number | None = None, least: float = 1
    ) -> Number:
        value, *more = self.numbers(key, kind, None if default is None else [default])
        if more or value < least:
            self.refuse(f"{key} must be one number, at least {least}, not {self.options[key]}.", key)
        return value

    def flag(self, key: str, default: bool = False) -> bool:
        return self.number(key, int, int(default), least=0) > 0

    def set(self, **options: object) -> "Section":
        for key, value in options.items():
            self.options[key] = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        return self


def parse_cfg(text: str) -> tuple[Section, list[Section]]:
    """The [net] section and the layers."""
    sections: list[Section] = []
    for number, raw in enumerate(text.splitlines(), 1):
        line = "".join(raw.partition("#")[0].split())  # Darknet ignores all white space
        if not line or line.startswith(";"):
            continue
        if line.startswith("[") and line.endswith("]"):
            sections.append(Section(SHORT_NAMES.get(line[1:-1], line[1:-1]), line=number))
        elif "=" in line and sections:
            key, _, value = line.partition("=")
            sections[-1].options.setdefault(key, value)  # as in Darknet, the first of two wins
            sections[-1].option_lines.setdefault(key, number)
        else:
            raise UserError(f"line {number}: expected [section] or key=value inside one, not {raw.strip()[:40]!r}.")
    if not sections or sections[0].kind != "net":
        raise UserError("a cfg starts with a [net] section.")
    return sections[0], sections[1:]


def format_cfg(sections: Iterable[Section]) -> str:
    return "\n".join(
        f"[{section.kind}]\n" + "".join(f"{key}={value}\n" for key, value in section.options.items())
        for section in sections
    )
