"""The OpenTelemetry GenAI conventions, under current and older names."""

from typing import Any

from ..._json import maybe_json
from ...model.span import Log
from ...model.step import EMBEDDING, FETCH, PROVIDER_CLIENT, RETRIEVAL
from ..messages.parse import as_list, first, read_messages, unwrap_result
from ..messages.payloads import read_payload
from ..messages.usage import USAGE_NAMES, is_special_tier, read_counts
from .base import Dialect, ParsedSpan, is_object_list, kind_of

_KINDS = {
    "chat": "chat",
    "generate_content": "chat",
    "text_completion": "chat",
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "invoke_workflow": "workflow",
    "embeddings": EMBEDDING,
    "retrieval": RETRIEVAL,
    # Not in the conventions, but known even where a failed call states no usage.
    "chat.completions": "chat",
    "llm_call": "chat",
    "call_llm": "chat",
    "tool_call": "tool",
    "agent_call": "agent",
    "embedding": EMBEDDING,
    "vector_db_retrieve": RETRIEVAL,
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
    # The names of OpenLIT and of Sentry.
    "gen_ai.content.prompt": "prompt",
    "gen_ai.content.completion": "reply",
    "gen_ai.request.messages": "prompt",
    "gen_ai.response.text": "reply",
}
_TOOL_FIELDS = {
    "gen_ai.tool.name": "tool",
    "gen_ai.tool.call.id": "call_id",
    "gen_ai.tool.call.arguments": "input",
    "gen_ai.tool.call.result": "output",
    "gen_ai.tool.description": "description",
    "gen_ai.tool.json_schema": None,
    "gen_ai.tool.args": "input",
    "gen_ai.tool.input": "input",
    "gen_ai.tool.output": "output",
    "gen_ai.output": "output",
    "input.value": "input",
    "output.value": "output",
}
_RETRIEVAL_FIELDS = {
    "gen_ai.retrieval.query.text": "input",
    "gen_ai.retrieval.documents": "output",
    "retrieval.query": "input",
    "retrieval.document": "output",
    "input.value": "input",
    "output.value": "output",
}
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_CHOICE_EVENT = "gen_ai.choice"
_ATTRIBUTE_EVENTS = (
    "gen_ai.client.inference.operation.details",
    "gen_ai.content.prompt",
    "gen_ai.content.completion",
)
_TIER_KEYS = [
    f"{prefix}.{side}.service_tier"
    for side in ("response", "request")
    for prefix in ("openai", "gen_ai.openai", "gen_ai")
]
_INSTRUMENTATION = "opentelemetry.instrumentation."
# OpenTelemetry's own instrumentations. The others under its prefix are OpenLLMetry's.
_OWN_SCOPES = (
    *(_INSTRUMENTATION + name for name in ("genai.", "openai_v2", "botocore", "google_genai")),
    "opentelemetry.util.genai",
    "gcp.vertex.agent",
)
_BEDROCK_SCOPES = (_INSTRUMENTATION + "botocore", _INSTRUMENTATION + "bedrock")
OPENLLMETRY_HINT = "Set TRACELOOP_TRACE_CONTENT=true."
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
    elif operation == "fetch_response":
        parsed.role = FETCH
    elif operation is None and _is_named_as_model_call(parsed):
        parsed.kind = "chat"
    else:
        parsed.kind = kind_of(attributes.get("gen_ai.span.kind"))  # Alibaba's, which Dify sends.
        parsed.plumbing = operation in _PLUMBING
    parsed.take(_FIELDS)
    if parsed.events:
        _read_events(parsed)
    # OpenLIT names, on a model's span, the tools that the model asked for.
    names_tool = "gen_ai.tool.name" in attributes and "gen_ai.usage.input_tokens" not in attributes
    if parsed.kind == "tool" or (parsed.kind == "step" and names_tool):
        _read_tool_call(parsed)
    elif parsed.kind == RETRIEVAL:
        parsed.take(_RETRIEVAL_FIELDS)
    elif attributes:
        _read_model_call(parsed)
    if parsed.kind == "agent":
        parsed.name = parsed.agent or parsed.name
    elif parsed.kind == "workflow":
        parsed.name = parsed.workflow or parsed.name


def _read_tool_call(parsed: ParsedSpan) -> None:
    parsed.take(_TOOL_FIELDS)
    parsed.failed = parsed.attributes.get("gen_ai.tool.status") == "error"
    if parsed.input is None and isinstance(request := maybe_json(parsed.prompt), dict):
        parsed.input = request
    if parsed.reply is not None:
        parts = (part for message in read_messages(parsed.reply, "tool") for part in message["parts"])
        result = next((part["response"] for part in parts if "response" in part), parsed.output)
        parsed.output = parsed.reply if result is None else result


def _is_named_as_model_call(parsed: ParsedSpan) -> bool:
    has_model = "gen_ai.request.model" in parsed.attributes or "gen_ai.response.model" in parsed.attributes
    return has_model and _KINDS.get(parsed.span.name.partition(" ")[0]) == "chat"


def _read_model_call(parsed: ParsedSpan) -> None:
    attributes, scope = parsed.attributes, parsed.span.scope
    parsed.take(_MODEL_FIELDS)
    named = parsed.take_prefixed("gen_ai.usage.")
    if parsed.kind in ("agent", "workflow"):
        named = named or parsed.take_prefixed("gen_ai.aggregated_usage.")
    elif "gen_ai.response.prompt_tokens" in attributes:  # Early releases of Semantic Kernel.
        named |= parsed.take_prefixed("gen_ai.response.")
    if named:
        # Both instrumentations of Bedrock pass on its input count, which leaves the cache out.
        from_bedrock = scope.startswith(_BEDROCK_SCOPES) or attributes.get("rpc.system") == "aws-api"
        parsed.add_counts(read_counts(named, cache_apart=from_bedrock))
        if others := {name: value for name, value in named.items() if name not in USAGE_NAMES}:
            parsed.add_cost_parts(others.get("input_cost"), others.get("output_cost"))
            parsed.put_back("gen_ai.usage.", others)
    if scope.startswith("com.anthropic.sdk"):
        parsed.role = parsed.role or PROVIDER_CLIENT
        parsed.take({"anthropic.message.stop_reason": "stop_reason"})
        parsed.add_counts(read_counts(parsed.take_prefixed("anthropic.usage.")))
    elif scope.startswith(_OWN_SCOPES):
        parsed.hint, parsed.omits_cache = _HINT, scope.endswith(".openai_v2")
    elif scope.startswith(_INSTRUMENTATION):
        parsed.hint = OPENLLMETRY_HINT
        if parsed.span.name == "openai.response" and parsed.request_model is None and parsed.span.end_ns:
            # A fetch. OpenLLMetry traces a background response only here, with the prompt that it kept.
            parsed.role = FETCH
            if parsed.span.failed or parsed.prompt == "[]":
                parsed.kind = "step"
    if attributes:
        parsed.special_rate = is_special_tier(first(attributes, *_TIER_KEYS))


def _read_events(parsed: ParsedSpan) -> None:
    prompt, reply, others = [], [], []
    for event in parsed.events:
        fields = event.attributes
        if event.name in _ATTRIBUTE_EVENTS:
            parsed.attributes.update(fields)
            parsed.take(_FIELDS)
        elif event.name not in _MESSAGE_EVENTS and event.name != _CHOICE_EVENT:
            others.append(event)
        elif parsed.kind == "tool" or (parsed.kind == "step" and "gen_ai.tool.name" in parsed.attributes):
            if event.name == _CHOICE_EVENT:
                parsed.output = unwrap_result(read_payload(first(fields, "message", "content")))
            else:
                parsed.input = fields.get("content")
        elif not parsed.plumbing:  # On a framework's internal steps, these events only repeat the history.
            body = maybe_json(first(fields, "gen_ai.event.content", "event.body")) or fields
            if event.name == _CHOICE_EVENT:
                reply.append(_choice(body, parsed))
            else:
                prompt.append(_message(body, _MESSAGE_EVENTS[event.name]))
    if prompt and not (reply or parsed.reply or parsed.span.failed) and prompt[-1]["role"] == "assistant":
        reply.append(prompt.pop())  # Koog has no choice event for a reply in text.
    parsed.events = tuple(others)
    parsed.prompt = parsed.prompt or prompt or None
    parsed.reply = parsed.reply or reply or None


def _message(body: Any, role: str) -> dict[str, Any]:
    if not isinstance(body, dict):
        return {"role": role, "content": body}
    content = body.get("content")
    if is_object_list(blocks := maybe_json(content)):
        content = blocks
    calls = list(map(maybe_json, as_list(body.get("tool_calls"))))  # An event's list holds only strings.
    return {"role": role, **body, "content": content, "tool_calls": calls}


def _choice(body: Any, parsed: ParsedSpan) -> dict[str, Any]:
    if not isinstance(body, dict):
        return _message(body, "assistant")
    parsed.stop_reason = parsed.stop_reason or body.get("finish_reason")
    message = first(body, "message", "content")
    whole = maybe_json(message)
    if isinstance(whole, dict) and not whole.keys().isdisjoint(("role", "content", "tool_calls")):
        return _message(whole, "assistant")
    return _message({"content": message or None, "tool_calls": body.get("tool_calls")}, "assistant")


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
