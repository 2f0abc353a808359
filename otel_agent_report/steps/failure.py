"""Whether a span failed, paused or was cancelled, and in what words."""

import re
from typing import Any, NamedTuple

from ..model.span import Event
from .dialects.base import ParsedSpan
from .messages.parse import first
from .messages.payloads import read_payload

HANDOFF = "handoff"
_CONTROL_FLOW = {
    "GraphInterrupt": "paused",
    "NodeInterrupt": "paused",
    "CallDeferred": "paused",
    "ApprovalRequired": "paused",
    "ParentCommand": HANDOFF,
    "GeneratorExit": "cancelled",
    "CancelledError": "cancelled",
    "KeyboardInterrupt": "cancelled",
    "AbortError": "cancelled",
}
_LEADING_TYPE = re.compile(r"([\w.]{1,200})(?:[:(]|$)")
_EXCEPTION_TYPE = re.compile(r"(?:[A-Za-z_]\w*\.)*[A-Z]\w*(?:Error|Exception)")
_TRACEBACK = "Traceback (most recent call last):"
_PERMANENT = re.compile(
    r"\b(?:40[0-4]|413|422)\b|bad.?request|invalid|authenticat|permission|not.?found|rejected|context.?length",
    re.IGNORECASE,
)
_TRANSIENT = re.compile(
    r"\b(?:408|429|5\d\d)\b|rate.?limit|overload|time.?out|timed out|connect|unavailable", re.IGNORECASE
)


class Failure(NamedTuple):
    """Unmasked. With a *flow*, the exception was control flow and no error."""

    flow: str | None = None
    type: str | None = None
    message: str | None = None
    stack: str | None = None
    event: Event | None = None  # The exception event that all of this came from.

    @property
    def transient(self) -> bool | None:
        text = f"{self.type or ''} {(self.message or '')[:300]}"
        if text.isspace() or _TRANSIENT.search(text):
            return True
        return False if _PERMANENT.search(text) else None


def read_failure(parsed: ParsedSpan, attributes: dict[str, Any], pauses: tuple[str, ...]) -> Failure | None:
    span = parsed.span
    event = next((event for event in reversed(parsed.events) if event.name == "exception"), None)
    thrown = event.attributes if event else {}
    stated_type = _text(attributes.get("error.type"))
    status = _text(span.status_message) if span.failed else None
    leading = match.group(1) if status and (match := _LEADING_TYPE.match(status)) else None
    kind = _text(thrown.get("exception.type")) or stated_type or _text(parsed.error_type)

    name = (kind or leading or "").rpartition(".")[2]
    if flow := ("paused" if name in pauses or kind in pauses else _CONTROL_FLOW.get(name)):
        return Failure(flow, kind or leading)
    refused = parsed.kind != "step" and attributes.get("success") in ("false", False)
    if not (span.failed or parsed.failed or stated_type or refused):
        return None

    if kind is None and leading and _EXCEPTION_TYPE.fullmatch(leading):
        kind = leading
    status, marker, trace = (status or "").partition(_TRACEBACK)
    said = _text(thrown.get("exception.message"))
    stack = _text(thrown.get("exception.stacktrace")) or marker + trace or None
    is_bare = kind is not None and status.rstrip(": ") in (kind, name)
    if said and (not status or is_bare or marker or said in status):
        message: str | None = f"{name}: {said}" if name and not said.startswith(name) else said
    else:
        message = (None if is_bare else status.strip()) or _text(parsed.error) or _told_by_result(parsed)
    return Failure(None, kind, message, stack, event if not said or said in (message or "") else None)


def _told_by_result(parsed: ParsedSpan) -> str | None:
    result = read_payload(parsed.output) if parsed.kind == "tool" else None
    if isinstance(result, dict):
        result = first(result, "error", "message", "result")
    return result if isinstance(result, str) else None


def _text(value: Any) -> str | None:
    return None if value is None or value == "" else str(value)
