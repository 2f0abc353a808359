"""Figures and trace text as people read them.

The viewer's shared/format.js has the same for the browser; tests/pages/formats.json holds the two equal.
"""

import re
from math import floor

# Control characters, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Formatting a float for every step would be a third of the cost of a run's page.
_TENTHS = [f"{tenths // 10}.{tenths % 10}" for tenths in range(601)]


def escape_control_chars(text: str) -> str:
    """*text* with nothing left that a terminal would act on; newlines and tabs stay."""
    return _UNSAFE.sub(lambda match: match.group().encode("unicode_escape").decode(), text)


def one_line(text: str, width: int) -> str:
    line = escape_control_chars(" ".join(text[: width * 4].split()))
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 1] + "…"


def duration(ms: float) -> str:
    # Halves round up, as in JavaScript. Python's own rounding goes to the even digit.
    if 0 < ms < 9.95:
        return f"{_TENTHS[floor(ms * 10 + 0.5)]} ms"
    if ms < 999.5:
        return f"{floor(ms + 0.5)} ms"
    if ms < 59_950:
        return f"{_TENTHS[floor(ms / 100 + 0.5)]} s"
    minutes, seconds = divmod(floor(ms / 1000 + 0.5), 60)
    return f"{minutes}m {seconds:02}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"


def dollars(amount: float) -> str:
    if 0 < amount < 0.0001:
        return "<$0.0001"
    digits = 4 if amount < 0.99995 else 2
    return f"${(amount * 10**digits + 0.5) // 1 / 10**digits:,.{digits}f}"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def needs_extra(name: str) -> str:
    """The end of a message about an optional dependency that is missing."""
    return f'needs the {name} extra: in your clone of otel-agent-report, pip install ".[{name}]"'


def parse_share(text: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(%?)", text.strip())
    if match and (match[2] or float(match[1]) < 1):  # A bare 1 or 5 may be meant either way.
        return float(match[1]) / (100 if match[2] else 1)
    raise ValueError(f"expected a percentage such as 5%, or a fraction below 1; got {text!r}")
