"""Exceptions that are sent as log records, in place of span events."""

from ...model.span import Event, Log
from .base import Dialect, ParsedSpan


def _read_log(log: Log, parsed: ParsedSpan) -> bool:
    thrown = parsed.take_prefixed("exception.")
    if "type" not in thrown and "message" not in thrown:
        return False
    attributes = {f"exception.{key}": value for key, value in thrown.items()}
    parsed.events = (Event("exception", log.time_ns, attributes),)
    parsed.name = log.name if log.name.endswith(".exception") else "exception"
    parsed.failed = parsed.incidental = True
    return True


DIALECT = Dialect(90, read_log=_read_log)
