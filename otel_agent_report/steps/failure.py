"""Whether a span failed, paused or was cancelled, and with what message."""

import re
from typing import Any

from ..model.error_kinds import PERMANENT, TRANSIENT
from ..model.span import Event
from ..model.step import Step
from .dialects.base import ParsedSpan
from .masking.attributes import is_identifier
from .masking.masker import Masker
from .messages.parse import first
from .messages.payloads import read_payload
from .messages.usage import count

_CONTROL_FLOW = {
    "GraphInterrupt": "paused",
    "NodeInterrupt": "paused",
    "CallDeferred": "paused",
    "ApprovalRequired": "paused",
    "ParentCommand": "handoff",
    "GeneratorExit": "cancelled",
    "CancelledError": "cancelled",
    "KeyboardInterrupt": "cancelled",
    "AbortError": "cancelled",
    "CancellationException": "cancelled",
    "OperationCanceledException": "cancelled",
}
_CANCELLED_IN_GO = "context canceled"
_LEADING_TYPE = re.compile(r"([\w.]{1,200})(?:[:(]|$)")
_EXCEPTION_TYPE = re.compile(r"(?:[A-Za-z_]\w*\.)*[A-Z]\w*(?:Error|Exception)")
_TRACEBACK = "Traceback (most recent call last):"


def add_failure(
    parsed: ParsedSpan, step: Step, masker: Masker, content: bool, pauses: tuple[str, ...]
) -> Event | None:
    """Record how the span ended. Return its exception event if that need not be shown as well."""
    span, attributes, data = parsed.span, parsed.attributes, step.data
    if not (
        span.failed or parsed.failed or parsed.events or "error.type" in attributes or "success" in attributes
    ):
        return None
    event = next((event for event in reversed(parsed.events) if event.name == "exception"), None)
    thrown = event.attributes if event else {}
    stated_type = _text(attributes.get("error.type"))
    status = (_text(span.status_message) if span.failed else None) or ""
    leading = match[1] if (match := _LEADING_TYPE.match(status)) else ""
    kind = _text(thrown.get("exception.type")) or stated_type or _text(parsed.error_type)

    name = (kind or leading).rpartition(".")[2]
    flow = "cancelled" if status.endswith(_CANCELLED_IN_GO) else _CONTROL_FLOW.get(name)
    if flow := ("paused" if name in pauses or kind in pauses else flow):
        data.update({"handoff": True} if flow == "handoff" else {"state": flow})
        return None
    refused = parsed.kind != "step" and attributes.get("success") in ("false", False)
    if not (span.failed or parsed.failed or stated_type or refused):
        return None

    if kind is None and _EXCEPTION_TYPE.fullmatch(leading):
        kind = leading
    status, marker, trace = status.partition(_TRACEBACK)
    said = _text(thrown.get("exception.message"))
    is_only_type = kind is not None and status.rstrip(": ") in (kind, name)
    if said and (not status or is_only_type or marker or said in status):
        message: str | None = f"{name}: {said}" if name and not said.startswith(name) else said
    else:
        message = (None if is_only_type else status.strip()) or _text(parsed.error) or _error_in(parsed)

    if kind and (content or is_identifier(kind)):
        data["errorType"] = masker.name("errorType", kind)
    code = count(first(attributes, "http.response.status_code", "http.status_code")) or 0
    masked = masker.text("error", message) if message and content else None
    step.error = masked or (f"HTTP {code}" if code >= 400 else data.get("errorType", "error"))
    if content and (stack := _text(thrown.get("exception.stacktrace")) or marker + trace):
        data["stackTrace"] = masker.text("stackTrace", stack)
    if step.kind == "chat":
        text = f"{kind or ''} {(message or '')[:300]}"
        if (transient := text.isspace() or bool(TRANSIENT.search(text))) or PERMANENT.search(text):
            step.facts["transient"] = transient
    return event if not said or said in (message or "") else None


def _error_in(parsed: ParsedSpan) -> str | None:
    """The message in a failed tool's result."""
    result = read_payload(parsed.output) if parsed.kind == "tool" else None
    if isinstance(result, dict):
        result = first(result, "error", "message", "result")
    return result if isinstance(result, str) else None


def _text(value: Any) -> str | None:
    return None if value is None or value == "" else str(value)
