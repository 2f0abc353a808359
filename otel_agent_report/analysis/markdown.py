"""Markdown that fits a size. Trace text is always code, so that it cannot become a link or a heading."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from .._format import escape_control_chars, one_line
from .wording import as_text

SMALLEST_LIMIT = 500


class Size(NamedTuple):
    chars: int  # Of a block of text.
    width: int  # Of each text in a line.
    lines: int

    @property
    def is_whole(self) -> bool:
        return self == _WHOLE


_WHOLE = Size(10**9, 200, 10**9)
# Tried in this order. Lines get narrow before any is left out.
_SIZES = (
    _WHOLE,
    Size(20_000, 200, 2_000),
    Size(6_000, 120, 600),
    Size(2_500, 80, 300),
    Size(1_200, 60, 150),
    Size(800, 48, 100),
    Size(700, 36, 70),
    Size(600, 36, 45),
    Size(400, 36, 30),
    Size(240, 30, 16),
    Size(120, 24, 8),
    Size(60, 20, 3),
)


class Markdown(str):
    """Text that a notebook displays as Markdown."""

    def _repr_markdown_(self) -> str:
        return str(self)


def fitted(write: Callable[[Size], Iterable[str]], limit: int | None) -> str:
    """The blocks that *write* gives at the largest size that fits *limit* bytes of UTF-8."""
    if limit is not None and limit < SMALLEST_LIMIT:
        raise ValueError(f"the limit must be at least {SMALLEST_LIMIT} bytes")
    for size in _SIZES:
        blocks = list(map(escape_control_chars, write(size)))
        if limit is None or len(_joined(blocks).encode()) <= limit:
            return _joined(blocks)
    while len(_joined(blocks).encode()) > (limit or 0):  # Whole blocks go, so that no fence is left open.
        blocks[-2:] = [f"(Cut to {limit:,} bytes.)"]
    return _joined(blocks)


def _joined(blocks: list[str]) -> str:
    return Markdown("\n\n".join(blocks) + "\n")


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def code(text: str, width: int = 80) -> str:
    text = one_line(text, width) or " "
    ticks, space = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}"


def fenced(text: str) -> str:
    return f"{_ticks(text, 3)}\n{text}\n{_ticks(text, 3)}"


def titled(title: str, value: Any, chars: int, *, start_share: float = 0.75) -> Iterator[str]:
    """*value* under *title*, if there is one. A long one keeps its start and its end."""
    if value is not None and (text := as_text(value)):
        if (extra := len(text) - chars) > 40:
            start = int(chars * start_share)
            text = f"{text[:start]}\n[{extra:,} characters left out]\n{text[start - chars :]}".lstrip("\n")
        yield f"{title}\n{fenced(text)}"
