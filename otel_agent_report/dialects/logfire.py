"""Logfire's spans, and those of pydantic-ai, which writes the same marks."""

from ..content.messages import as_list
from ..content.responses import read_request, read_response
from ..model.jsonio import parsed
from ..model.step import STREAM_REQUEST, STREAM_RESULT
from .reading import Dialect, Reading

_FIELDS: dict[str, str | None] = {
    "logfire.msg_template": None,
    "logfire.json_schema": None,
    "gen_ai.usage.raw": None,
}
_PYDANTIC_AI_FIELDS: dict[str, str | None] = {
    "agent_name": "agent",
    "final_result": "output",
    "tool_arguments": "input",
    "tool_response": "output",
    "model_name": "request_model",
    # The chat spans hold the same history and tools.
    "pydantic_ai.all_messages": None,
    "all_messages_events": None,
    "model_request_parameters": None,
}
_ERROR_LEVEL = 17


def _read(reading: Reading) -> None:
    attributes, span = reading.attributes, reading.span
    reading.take(_FIELDS)
    message = attributes.pop("logfire.msg", None)
    span_type = attributes.pop("logfire.span_type", None)
    if span_type == "pending_span":  # Announces a span that will arrive whole, under another id.
        reading.ignored = True
        return
    if span.scope == "pydantic-ai":
        _read_pydantic_ai(reading)
        return
    if reading.name in (None, span.name) or "{" in str(reading.name):
        reading.title = message
    level = attributes.get("logfire.level_num")
    if span_type == "log" and isinstance(level, int) and level >= _ERROR_LEVEL:
        reading.failed, reading.error = True, message
    if "request_data" in attributes and "mbedding" not in span.name:
        reading.kind = "chat" if reading.kind == "step" else reading.kind
        request = parsed(attributes.pop("request_data"))
        if isinstance(request, dict) and request.keys().isdisjoint(("messages", "input", "prompt")):
            reading.request_model = reading.request_model or request.get("model")
        else:
            reading.fill_request(read_request(request))
        reading.fill_response(read_response(attributes.pop("response_data", None)))
        if span_type == "log":
            reading.role, reading.stream_seconds = STREAM_RESULT, attributes.pop("duration", None)
        elif not (reading.usage or reading.reply or span.failed):
            reading.role = STREAM_REQUEST


def _read_pydantic_ai(reading: Reading) -> None:
    name = reading.span.name
    reading.take(_PYDANTIC_AI_FIELDS)
    reading.hint = "Pass include_content=True in pydantic-ai's InstrumentationSettings."
    # Older releases state no operation, and keep the messages in one attribute.
    if reading.kind == "step":
        reading.kind = "tool" if reading.tool else "agent" if name == "agent run" else "step"
        reading.name = reading.agent if reading.kind == "agent" else None
        reading.plumbing = name == "running tools"
    events = [event for event in as_list(reading.attributes.pop("events", None)) if isinstance(event, dict)]
    if events:
        reading.prompt = [event for event in events if "message" not in event]
        reading.reply = [event["message"] for event in events if "message" in event]


DIALECT = Dialect(20, _read, attribute_prefixes=("logfire.",))
