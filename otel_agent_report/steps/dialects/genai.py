"""The OpenTelemetry GenAI conventions, under current and older names."""

from typing import Any

from ..._json import maybe_json
from ...model.span import Log
from ...model.step import PROVIDER_CLIENT
from ..messages.parse import as_list, first, read_messages, unwrap_result
from ..messages.payloads import read_payload
from ..messages.usage import USAGE_NAMES, read_usage
from .base import Dialect, ParsedSpan

_KINDS = {
    "chat": "chat",
    "generate_content": "chat",
    "text_completion": "chat",
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "invoke_workflow": "workflow",
}
_PLUMBING = ("agent_step", "execute_event_loop_cycle", "create_agent")
_FIELDS = {
    "gen_ai.conversation.id": "session",
    "gen_ai.agent.name": "agent",
    "gen_ai.workflow.name": "workflow",
    "gen_ai.provider.name": "provider",
    "gen_ai.system": "provider",
    "gen_ai.input.messages": "prompt",
    "gen_ai.output.messages": "reply",
    "gen_ai.system_instructions": "system",
    "gen_ai.tool.definitions": "tools",
    "gen_ai.event.start_time": None,
    "gen_ai.event.end_time": None,
}
_MODEL_FIELDS = {
    "gen_ai.response.model": "model",
    "gen_ai.request.model": "request_model",
    "gen_ai.response.id": "response_id",
    "gen_ai.response.finish_reasons": "stop_reason",
    "gen_ai.response.finish_reason": "stop_reason",
    "gen_ai.response.time_to_first_chunk": "first_chunk_seconds",
    "gen_ai.usage.cost": "cost",
    "gen_ai.cost.total_cost": "cost",
    "operation.cost": "cost",
    "gen_ai.prompt": "prompt",
    "gen_ai.completion": "reply",
}
_TOOL_FIELDS = {
    "gen_ai.tool.name": "tool",
    "gen_ai.tool.call.id": "call_id",
    "gen_ai.tool.call.arguments": "input",
    "gen_ai.tool.call.result": "output",
    "gen_ai.tool.description": "description",
    "gen_ai.tool.json_schema": None,
}
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_CHOICE_EVENT = "gen_ai.choice"
_ATTRIBUTE_EVENTS = (
    "gen_ai.client.inference.operation.details",
    "gen_ai.content.prompt",
    "gen_ai.content.completion",
)
_TIER_KEYS = ("openai.response.service_tier", "gen_ai.openai.response.service_tier")
_HINT = (
    "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY (older packages take true, and may "
    "send content as log records, which need ReportLogProcessor)."
)


def _read(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    operation = attributes.get("gen_ai.operation.name")
    if isinstance(operation, str) and operation in _KINDS:
        parsed.kind = _KINDS[attributes.pop("gen_ai.operation.name")]
        parsed.name = parsed.span.name.removeprefix(operation + " ")
    elif operation is None and _is_unlabelled_model_call(parsed):
        parsed.kind = "chat"
    else:
        parsed.plumbing = operation in _PLUMBING
    parsed.take(_FIELDS)
    if parsed.events:
        _read_events(parsed)
    # OpenLIT names, on a chat span, the tools that the model asked for.
    if parsed.kind == "tool" or (parsed.kind == "step" and "gen_ai.tool.name" in attributes):
        parsed.take(_TOOL_FIELDS)
        parsed.failed = attributes.get("gen_ai.tool.status") == "error"
        if parsed.reply is not None and (result := _result_in(parsed.reply)) is not None:
            parsed.output = result
    elif attributes:
        _read_model_call(parsed)
    if parsed.kind == "agent":
        parsed.name = parsed.agent or parsed.name
    elif parsed.kind == "workflow":
        parsed.name = parsed.workflow or parsed.name
    parsed.hint = _HINT


def _result_in(messages: Any) -> Any:
    parts = (part for message in read_messages(messages, "tool") for part in message["parts"])
    return next((part["response"] for part in parts if "response" in part), None)


def _is_unlabelled_model_call(parsed: ParsedSpan) -> bool:
    attributes = parsed.attributes
    return (
        ("gen_ai.request.model" in attributes or "gen_ai.response.model" in attributes)
        and "embed" not in parsed.span.name.lower()
        and (
            parsed.span.name.partition(" ")[0] in ("chat", "generate_content", "text_completion")
            or "gen_ai.usage.output_tokens" in attributes
            or "gen_ai.usage.completion_tokens" in attributes
        )
    )


def _read_model_call(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    parsed.take(_MODEL_FIELDS)
    counts = parsed.take_prefixed("gen_ai.usage.")
    if parsed.kind != "chat":
        counts = counts or parsed.take_prefixed("gen_ai.aggregated_usage.")
    if counts:
        parsed.usage = read_usage(counts)
        for name in counts:
            if name not in USAGE_NAMES:
                attributes[f"gen_ai.usage.{name}"] = counts[name]
    if parsed.span.scope.startswith("com.anthropic.sdk"):
        parsed.role = PROVIDER_CLIENT
        parsed.take({"anthropic.message.stop_reason": "stop_reason"})
    if attributes:
        parsed.special_rate = first(attributes, *_TIER_KEYS) not in (None, "default", "auto")


def _read_events(parsed: ParsedSpan) -> None:
    prompt, reply, others = [], [], []
    for event in parsed.events:
        fields = event.attributes
        if event.name in _ATTRIBUTE_EVENTS:
            parsed.attributes.update(fields)
            parsed.take(_FIELDS)
        elif event.name not in _MESSAGE_EVENTS and event.name != _CHOICE_EVENT:
            others.append(event)
        elif parsed.kind == "tool":
            if event.name == _CHOICE_EVENT:
                parsed.output = unwrap_result(read_payload(fields.get("message")))
            else:
                parsed.input = fields.get("content")
        elif parsed.kind != "step":  # On a framework's internal steps, these events only repeat the history.
            body = maybe_json(first(fields, "gen_ai.event.content", "event.body")) or fields
            if event.name == _CHOICE_EVENT:
                reply.append(_choice(body, parsed))
            else:
                prompt.append(_message(body, _MESSAGE_EVENTS[event.name]))
    parsed.events = tuple(others)
    parsed.prompt = parsed.prompt or prompt or None
    parsed.reply = parsed.reply or reply or None


def _message(body: Any, role: str) -> dict[str, Any]:
    if not isinstance(body, dict):
        return {"role": role, "content": body}
    content = body.get("content")
    if isinstance(blocks := maybe_json(content), list) and all(isinstance(block, dict) for block in blocks):
        content = blocks
    return {"role": role, **body, "content": content}


def _choice(body: Any, parsed: ParsedSpan) -> dict[str, Any]:
    if not isinstance(body, dict):
        return _message(body, "assistant")
    parsed.stop_reason = parsed.stop_reason or body.get("finish_reason")
    message = body.get("message")
    if isinstance(whole := maybe_json(message), dict) and not whole.keys().isdisjoint(
        ("role", "content", "tool_calls")
    ):
        return _message(whole, "assistant")
    return _message({"content": message or None, "tool_calls": as_list(body.get("tool_calls"))}, "assistant")


def _read_log(log: Log, parsed: ParsedSpan) -> bool:
    body = log.attributes if log.body is None else maybe_json(log.body)
    if log.name in _MESSAGE_EVENTS:
        parsed.message = _message(body, _MESSAGE_EVENTS[log.name])
    elif log.name == _CHOICE_EVENT:
        parsed.reply = [_choice(body, parsed)]
    elif log.name in _ATTRIBUTE_EVENTS:
        parsed.attributes.update(body if isinstance(body, dict) else {})
        parsed.take(_FIELDS)
        _read_model_call(parsed)
    else:
        return False
    parsed.target = "chat"
    return True


DIALECT = Dialect(0, _read, attribute_prefixes=("gen_ai.",), read_log=_read_log)
