"""Logfire's spans, and those of pydantic-ai, which writes the same attributes."""

from ..._json import maybe_json
from ...model.step import EMBEDDING, STREAM_REQUEST, STREAM_RESULT
from ..messages.responses import read_response
from .base import Dialect, ParsedSpan, as_object, objects_in

_FIELDS = {
    "logfire.msg_template": None,
    "logfire.json_schema": None,
    "gen_ai.usage.raw": None,
}
_PYDANTIC_AI_FIELDS = {
    "agent_name": "agent",
    "final_result": "output",
    "inputs": "input",  # Of an embedding.
    "embeddings": None,
    "tool_arguments": "input",
    "tool_response": "output",
    "model_name": "request_model",
    # The chat spans hold the same history and tools.
    "pydantic_ai.all_messages": None,
    "all_messages_events": None,
    "model_request_parameters": None,
}
_ERROR_LEVEL = 17


def _read(parsed: ParsedSpan) -> None:
    attributes, span = parsed.attributes, parsed.span
    parsed.take(_FIELDS)
    message = attributes.pop("logfire.msg", None)
    span_type = attributes.pop("logfire.span_type", None)
    if span_type == "pending_span":  # Announces a span that will arrive whole, under another id.
        parsed.ignored = True
        return
    if span.scope == "pydantic-ai" or "pydantic_ai.all_messages" in attributes:
        _read_pydantic_ai(parsed)
        return
    if parsed.name in (None, span.name) or "{" in str(parsed.name):
        parsed.title = message
    level = attributes.get("logfire.level_num")
    if span_type == "log" and isinstance(level, int) and level >= _ERROR_LEVEL:
        parsed.failed, parsed.error = True, message
    if "request_data" in attributes and "mbedding" in span.name:
        parsed.kind, parsed.output = EMBEDDING, attributes.pop("response_data", None)
        parsed.add_request(attributes.pop("request_data"))
    elif "request_data" in attributes:
        parsed.kind = "chat" if parsed.kind == "step" else parsed.kind
        request = maybe_json(attributes.pop("request_data"))
        if isinstance(request, dict) and request.keys().isdisjoint(("messages", "input", "prompt")):
            parsed.request_model = parsed.request_model or request.get("model")
        else:
            parsed.add_request(request)
        parsed.add_response(read_response(attributes.pop("response_data", None)))
        if span_type == "log":
            parsed.role, parsed.stream_seconds = STREAM_RESULT, attributes.pop("duration", None)
        elif not (parsed.counts or parsed.reply or span.failed):
            parsed.role = STREAM_REQUEST


def _read_pydantic_ai(parsed: ParsedSpan) -> None:
    name = parsed.span.name
    if parsed.span.failed and "gen_ai.aggregated_usage.output_tokens" not in parsed.span.attributes:
        # A call that fails records no prompt. If that was the first, only the agent has the question.
        parsed.take({"pydantic_ai.all_messages": "prompt"})
    parsed.take(_PYDANTIC_AI_FIELDS)
    parsed.hint = "Pass include_content=True in pydantic-ai's InstrumentationSettings."
    parsed.omits_zero = True
    # A DeferredToolRequests has the tools to approve, or to run elsewhere.
    result = as_object(parsed.output) if str(parsed.output).startswith('{"calls":') else {}
    if "approvals" in result and (result["approvals"] or result["calls"]):
        parsed.set_data("state", "paused")
    # Older releases state no operation, and keep the messages in one attribute.
    if parsed.kind == "step":
        parsed.kind = "tool" if parsed.tool else "agent" if name == "agent run" or parsed.output else "step"
        parsed.name = parsed.agent if parsed.kind == "agent" else None
        parsed.plumbing = name.startswith("running ")
    if events := objects_in(parsed.attributes.pop("events", None)):
        parsed.prompt = [event for event in events if "message" not in event]
        parsed.reply = [event["message"] for event in events if "message" in event]


DIALECT = Dialect(20, _read, attribute_prefixes=("logfire.", "pydantic_ai.all_messages"))
