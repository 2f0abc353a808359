"""The options of the processor, the exporter and the commands: an argument, a variable, or the default."""

import os
import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from ._times import age_seconds
from .prices import PricesArgument, PriceTable, price_table

Redactor = Callable[[str, str], str]
VARIABLE_PREFIX = "OTEL_AGENT_REPORT_"

_CHOICES: dict[str, tuple[object, ...]] = {
    "format": ("html", "json", "both"),
    "content": (True, False),
    "records": (True, False, "content"),
    "log": (True, False, "verbose"),
    "redact": (True, False),
    "quiet": (True, False),
}
_SWITCHES = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(
    ("false", "0", "no", "off"), False
)


class OptionArguments(TypedDict, total=False):
    """The keyword options; docs/options.md explains each."""

    dir: str | os.PathLike[str] | None
    format: Literal["html", "json", "both"]
    content: bool
    records: bool | Literal["content"]
    log: bool | Literal["verbose"]
    prices: PricesArgument
    redact: bool | Redactor
    pauses: list[str] | tuple[str, ...] | str
    keep: int | str | None
    quiet: bool


class Options(NamedTuple):
    dir: str | None = "report"
    format: str = "both"
    content: bool = True
    records: bool | str = True
    log: bool | str = False
    prices: PriceTable | None = None
    redact: bool | Redactor = True
    pauses: tuple[str, ...] = ()
    keep: int | str | None = None  # A number of runs, or an age such as "30d".
    quiet: bool = False


def resolve_options(**arguments: Unpack[OptionArguments]) -> Options:
    """Validate the options; an error lists the allowed values. Switches may be given as text."""
    names = Options._fields
    if unknown := arguments.keys() - names:
        raise TypeError(f"unknown option {min(unknown)!r}; the options are {', '.join(names)}")
    given: dict[str, Any] = dict(arguments)
    checked: dict[str, Any] = {"dir": os.path.abspath("report")}
    for name in names:
        variable = VARIABLE_PREFIX + name.upper()
        if name in given:
            checked[name] = _check(name, given[name], name)
        elif text := os.environ.get(variable, "").strip():
            checked[name] = _check(name, None if name == "dir" and text.lower() == "none" else text, variable)
    return Options(**checked)


def _check(name: str, value: Any, source: str) -> object:
    if name == "dir":
        if value is None:
            return None
        if isinstance(value, str | os.PathLike) and os.fspath(value) and "\0" not in os.fspath(value):
            return os.path.abspath(os.path.expanduser(value))
        expected = "the path of a folder, or None"
    elif name == "prices":
        return price_table(value, source)
    elif name == "pauses":
        items = value.replace(",", " ").split() if isinstance(value, str) else value
        if isinstance(items, list | tuple) and all(isinstance(item, str) for item in items):
            return tuple(items)
        expected = "a list of exception names"
    elif name == "keep":
        text = str(value).strip().lower()
        if text in ("none", "all"):
            return None
        if re.fullmatch(r"[1-9]\d*|[1-9]\d{0,2}(?:[,_]\d{3})+", text):
            return int(text.replace(",", ""))
        if age_seconds(text):
            return text
        expected = 'a number of runs from 1, an age such as "30d" or "12h", or "all"'
    elif name == "redact" and callable(value):
        return value
    else:
        word = _SWITCHES.get(value.lower(), value.lower()) if isinstance(value, str) else value
        if isinstance(word, str | bool) and word in _CHOICES[name]:
            return word
        expected = "one of " + ", ".join(map(repr, _CHOICES[name]))
        if source == "redact":
            expected += ", or a function (field, text) -> text"
    raise ValueError(f"{source} must be {expected}; got {value!r}")


def default_dir() -> str:
    """The folder that the commands and `score` use if they are given none."""
    return os.environ.get(VARIABLE_PREFIX + "DIR", "").strip() or "report"
