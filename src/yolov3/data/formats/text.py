"""Getting text and numbers out of label files, within limits."""

import codecs
import json
import math
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from yolov3.data.problems import Problem
from yolov3.errors import UserError

MIB = 2**20
MAX_LABEL_BYTES = 8 * MIB  # one image's labels, or a class list
MAX_LIST_BYTES = 256 * MIB
MAX_JSON_BYTES = 2048 * MIB
# Not an argument, so that data.encoding reaches every `read_text`, also those in a user's own reader.
ENCODING = ContextVar("encoding", default="utf-8")


class BadLabel(Exception):
    """Raised where a fault is seen. Whoever knows the file turns it into a `Problem`."""

    def __init__(self, detail: str, kind: str = "malformed", line: int = 0) -> None:
        super().__init__(detail)
        self.kind, self.line = kind, line

    def at(self, file: str, line: int = 0, prefix: str = "") -> Problem:
        return Problem(self.kind, file, self.line or line, f"{prefix}{self}")


def unreadable(detail: str, line: int = 0) -> BadLabel:
    return BadLabel(detail, "unreadable_labels", line)


def read_bytes(path: str, limit: int) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - called for each of 100,000 files
            if os.fstat(file.fileno()).st_size > limit:
                raise unreadable(f"over the limit of {limit // MIB:,} MiB for such a file")
            return file.readall()
    except OSError as error:
        raise unreadable(str(error.strerror)) from error


def checked_encoding(name: str) -> str:
    """Python's own name for it."""
    try:
        "a".encode(name)
    except (LookupError, ValueError) as error:
        raise UserError(f"data.encoding (--encoding) is {name!r}, not an encoding such as gbk or cp1252.") from error
    return codecs.lookup(name).name.removesuffix("-sig")


@contextmanager
def decoding(encoding: str | None) -> Iterator[None]:
    """Within this, text files are read in that encoding. None changes nothing."""
    token = ENCODING.set(checked_encoding(encoding or ENCODING.get()))
    try:
        yield
    finally:
        ENCODING.reset(token)


def read_text(path: str, limit: int) -> str:
    return decoded(read_bytes(path, limit))


def decoded(data: bytes) -> str:
    try:
        return data.decode(ENCODING.get()).removeprefix("\ufeff")
    except UnicodeError as error:
        raise not_decodable(data, 1 + data.count(b"\n", 0, getattr(error, "start", 0))) from error


def not_decodable(data: bytes, line: int) -> BadLabel:
    expected = ENCODING.get().upper()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return unreadable(f"UTF-16, not {expected} text; save it as UTF-8 (data.encoding=utf-16 if all are)", line)
    return unreadable(
        f"not {expected} text; save it as UTF-8, or name its encoding, as in data.encoding=gbk (--encoding gbk) "
        "for Chinese Windows or cp1252 for Western",
        line,
    )


def read_lines(path: str, limit: int) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers."""
    lines = enumerate(map(str.strip, read_text(path, limit).splitlines()), 1)
    return [(number, line) for number, line in lines if line]


def parse_json(source: str, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    try:
        return json.loads(source, object_hook=object_hook)
    except json.JSONDecodeError as error:
        raise unreadable(f"not valid JSON at column {error.colno}: {error.msg}", error.lineno) from error
    except (RecursionError, ValueError) as error:
        raise unreadable("over the limit on nesting, or on the digits of a number") from error


def peek(path: str, size: int = 1024, tail: bool = False) -> bytes:
    """A file's first or last bytes, to tell what kind of file it is. ASCII shows in them even if it is UTF-16."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            file.seek(max(0, os.fstat(file.fileno()).st_size - size) if tail else 0)
            return file.read(size).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    except OSError:
        return b""


def lines_of(marker: str, text: str, expected: int) -> list[int]:
    """The line of each of a file's `expected` entries, which the parsers do not tell. All 0 if they are unclear."""
    lines, line, start = [], 1, 0
    while (position := text.find(marker, start)) >= 0:
        line += text.count("\n", start, position)
        lines.append(line)
        start = position + 1
    return lines if len(lines) == expected else [0] * expected


def shown(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def number(value: Any, what: str) -> float:
    try:
        if math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError, OverflowError):
        if isinstance(value, str) and re.fullmatch(r"\s*-?\d*,\d+\s*", value):
            raise BadLabel(f"{what} is {shown(value)}", "decimal_comma") from None
    raise BadLabel(f"{what} is missing" if value in (None, "") else f"{what} is {shown(value)}, not a number")


def numbers(values: Sequence[Any], what: Sequence[str]) -> list[float]:
    """`number` of each, but quick when all are fine. The last of `what` names any further values."""
    try:
        if math.isfinite(sum(result := list(map(float, values)))):
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    return [number(value, what[min(index, len(what) - 1)]) for index, value in enumerate(values)]


def flag(value: Any, what: str) -> bool:
    """Missing and empty mean no."""
    word = str(value or 0).strip().lower()
    if word in ("0", "", "false", "no", "unspecified"):
        return False
    return word in ("true", "yes") or number(value, what) != 0


def side(value: Any, what: str) -> int:
    """An image's width or height, or 0 where the file leaves it open."""
    return min(max(0, round(number(value, what))), 2**31) if value and str(value).strip() else 0


def class_name(value: Any) -> str:
    if not isinstance(value, (str, int, float)) or not (name := _tidied(str(value))):
        raise BadLabel("the class name is missing")
    return name


@lru_cache(maxsize=4096)
def _tidied(name: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise BadLabel(f"the class name {shown(name)} holds a control character")
    return name
