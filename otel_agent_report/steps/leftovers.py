"""What no dialect consumed: a span's failure, its events and its other attributes."""

from typing import Any

from ..model.step import ENTRY, HTTP_CLIENT, LOG, Step
from .dialects.base import ParsedSpan
from .failure import HANDOFF, Failure, read_failure
from .masking.attributes import allowed_attributes, is_identifier
from .masking.masker import Masker
from .messages.parse import first
from .messages.usage import count


def add_leftovers(
    parsed: ParsedSpan, step: Step, masker: Masker, content: bool, pauses: tuple[str, ...]
) -> None:
    attributes, events = parsed.attributes.copy() if step.kind != LOG else {}, parsed.events
    if "session.id" in attributes:
        step.facts.setdefault("session", masker.name("sessionId", attributes.pop("session.id")))
    if "http.request.method" in attributes or "http.method" in attributes or "rpc.method" in attributes:
        _add_http(step, attributes)
    if parsed.span.failed or parsed.failed or events or "error.type" in attributes or "success" in attributes:
        failure = read_failure(parsed, attributes, pauses)
        if failure is not None:
            _add_failure(failure, step, attributes, masker, content)
            events = tuple(event for event in events if event is not failure.event)
    if events and content:
        step.data["events"] = [
            {
                "name": masker.name("name", event.name),
                "at": event.time_ns // 1000 / 1000,
                "attributes": masker.value(None, allowed_attributes(event.attributes, True)),
            }
            for event in events
        ]
    if attributes := allowed_attributes(attributes, content):
        step.attributes = masker.value(None, attributes)


def _add_failure(
    failure: Failure, step: Step, attributes: dict[str, Any], masker: Masker, content: bool
) -> None:
    data = step.data
    attributes.pop("error.type", None)
    if failure.flow == HANDOFF:
        data["handoff"] = True
    elif failure.flow:
        data["state"] = failure.flow
    else:
        if failure.type and (content or is_identifier(failure.type)):
            data["errorType"] = masker.name("errorType", failure.type)
        message = masker.text("error", failure.message) if failure.message and content else None
        status = count(first(attributes, "http.response.status_code", "http.status_code")) or 0
        step.error = message or (f"HTTP {status}" if status >= 400 else data.get("errorType", "error"))
        if failure.stack and content:
            data["stackTrace"] = masker.text("stackTrace", failure.stack)
        if step.kind == "chat" and failure.transient is not None:
            step.facts["transient"] = failure.transient


def _add_http(step: Step, attributes: dict[str, Any]) -> None:
    resent = count(attributes.get("http.request.resend_count"))
    if step.kind == "chat" and resent:
        step.data["attempts"] = max(resent + 1, step.data.get("attempts", 0))
    elif step.kind == "step":
        served = not attributes.keys().isdisjoint(("http.route", "http.target", "url.path", "rpc.method"))
        step.facts["role"] = ENTRY if served and "url.full" not in attributes else HTTP_CLIENT
