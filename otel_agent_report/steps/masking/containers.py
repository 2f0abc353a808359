"""The secrets inside a list or an object that is the value of a secret name."""

import re
from dataclasses import dataclass

from .names import Hint, hint_inside, hint_of
from .quoting import OPENING, may_close_a_string, quoted_end
from .values import is_secret, read_header

_ITEM = re.compile(
    rb"""(?>(?:[\s,:=]++|\\++[nrt])*)
    (?: (?P<opens>[\[{(]) | (?P<closes>[\]})]) | [bu]?(?P<quote>%b) | (?P<word>[\w.+-]++)(?!\ \w|["']) )"""
    % OPENING,
    re.VERBOSE,
)
_IS_KEY = re.compile(rb" ?[:=]")


@dataclass(slots=True)
class _Level:
    name: str
    hint: Hint
    is_named: bool  # Whether the hint is from its own name. An inherited hint does not reach further objects.


def find_in_container(data: bytes, at: int, name: str, hint: Hint) -> tuple[int, list[tuple[int, int]]]:
    """Where the container that opens at *at* ends or stops making sense, and the secrets up to there."""
    found: list[tuple[int, int]] = []
    parents: list[_Level] = []
    current = _Level(name, hint, True)
    while (item := _ITEM.match(data, at)) and (parents or (item["opens"] and item.start("opens") == at)):
        at = item.end()
        if item["opens"]:
            is_code = (
                bool(parents) and data[at - 2 : at - 1].isalnum() and item.start("opens") == item.start()
            )
            parents.append(current)
            current = _Level("", Hint.NONE, False) if is_code else current
            continue
        if item["closes"]:
            current = parents.pop()
            if not parents:
                break
            continue
        start, end = item.span("word")
        if quote := item["quote"]:
            if may_close_a_string(data, at):
                break
            start, end = at, quoted_end(data, at, quote, len(data))
            at = end + len(quote) if data.startswith(quote, end) else end
        if _IS_KEY.match(data, at):
            current = _field(parents[-1], data[start:end][-100:].decode(errors="replace"))
        elif quote and current.hint and not data.startswith(b"-----", start):
            skipped, hint = read_header(current.name, current.hint, data[start:end])
            if is_secret(hint, data[start + skipped : end]):
                found.append((start + skipped, end))
        if quote and at == end:
            break
    return at, found


def _field(parent: _Level, name: str) -> _Level:
    if own := hint_of(name):
        return _Level(name, own, True)
    return _Level(name, hint_inside(parent.name, parent.hint, name) if parent.is_named else Hint.NONE, False)
