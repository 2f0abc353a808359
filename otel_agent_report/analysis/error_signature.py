"""Grouping the errors that report the same problem, for `stats` and `findings`."""

import re
from functools import lru_cache

from ..store.index_rows import Row

_PARAMETER = re.compile(
    r"""\b(?:param(?:eter)?|arg(?:ument)?|field|property)s?(?:\s*[:=]\s*['"`]?|\s+['"`]|\s+(?=[a-z]+_))"""
    r"""([A-Za-z_][\w.]*\w|[A-Za-z])|['"`]([A-Za-z_]\w*)['"`] is a required property""",
    re.IGNORECASE,
)
_STATUS_OR_VALUE = re.compile(
    r"""(\b(?:http|status|code|error)\W{0,3}[45]\d\d\b)"""
    r"""|(?<!\w)'[^']*'|"[^"]*"|\S*[/\\@]\S+|[\w.:-]*\d[\w.:-]*""",
    re.IGNORECASE,
)
_MAX_CHARS = 300


def error_outside_calls(row: Row) -> str | None:
    """The error that failed a run, if it began in no model call or tool call, and so has no record."""
    is_outside = row["outcome"] == "failed" and row.get("focus", {}).get("kind") not in ("chat", "tool")
    return (row.get("error") or "error") if is_outside else None


def parameter_in(message: str) -> str | None:
    """The parameter that *message* is about, if it names one."""
    match = _PARAMETER.search(message[:_MAX_CHARS])
    return match and (match[1] or match[2])


@lru_cache(maxsize=4096)
def error_signature(message: str) -> str:
    """What messages share that name one parameter, or that differ only in ids, numbers, paths and quotes."""
    if parameter := parameter_in(message):
        return f"parameter {parameter}"
    return " ".join(_STATUS_OR_VALUE.sub(lambda match: match[1] or "…", message[:_MAX_CHARS]).lower().split())
