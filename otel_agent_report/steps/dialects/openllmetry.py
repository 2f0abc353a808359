"""OpenLLMetry (Traceloop): its decorators' spans, and model spans from before it took up GenAI."""

from typing import Any

from ..._json import maybe_json
from ...model.step import EMBEDDING, LAYER
from ..messages.parse import Part, join_replies, read_messages, read_part
from ..messages.payloads import call_arguments, read_payload
from ..messages.usage import read_counts
from . import langchain
from .base import Dialect, ParsedSpan, in_order, is_object_list, objects_in

_KINDS = {"workflow": "workflow", "agent": "agent", "tool": "tool"}
_REQUEST_KINDS = {"chat": "chat", "completion": "chat", "embedding": EMBEDDING}
_FIELDS = {
    "traceloop.entity.input": "input",
    "traceloop.entity.output": "output",
    "gen_ai.task.input": "input",
    "gen_ai.task.output": "output",
    "traceloop.entity.path": None,
    "traceloop.workflow.name": None,
    "llm.response.model": "model",
    "llm.request.model": "request_model",
    "llm.model": "request_model",
    "llm.response.finish_reason": "stop_reason",
    "llm.response.stop_reason": "stop_reason",
}
_PROPERTIES = "traceloop.association.properties."
_AGENTS_SDK = "opentelemetry.instrumentation.openai_agents"


def _read(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    stated = attributes.pop("traceloop.span.kind", None)
    name = attributes.pop("traceloop.entity.name", None)
    request_type = attributes.pop("llm.request.type", None)
    parsed.take(_FIELDS)
    properties = parsed.take_prefixed(_PROPERTIES)
    parsed.session = parsed.session or properties.pop("session_id", None) or properties.pop("thread_id", None)
    parsed.put_back(_PROPERTIES, langchain.without_bookkeeping(properties))
    if request_type is not None:
        parsed.kind = _REQUEST_KINDS.get(str(request_type), "step")
    parsed.add_counts(read_counts(parsed.take_prefixed("llm.usage.")))
    if parsed.kind in ("chat", EMBEDDING) or stated is None:
        _read_flattened_chat(parsed)
        if parsed.span.scope == _AGENTS_SDK and parsed.reply:
            parsed.reply = join_replies(read_messages(parsed.reply, "assistant"))
        elif parsed.span.scope.endswith(".langchain"):
            parsed.prompt, parsed.reply = _repaired(parsed.prompt), _repaired(parsed.reply)
    else:
        _read_entity(parsed, str(stated), name, properties)


def _read_entity(parsed: ParsedSpan, stated: str, name: Any, properties: dict[str, Any]) -> None:
    from_langchain = parsed.span.scope.endswith(".langchain")
    if parsed.kind == "agent" and stated == "workflow":
        parsed.role = LAYER  # A graph has this span inside an invoke_agent of the same name.
    elif parsed.kind == "step":
        parsed.kind = _KINDS.get(stated, "step")
        if from_langchain and stated == "task":
            langchain.read_chain(parsed, str(name), properties)
            parsed.role = LAYER if parsed.kind == "agent" else None
    parsed.name = name or parsed.name
    if not from_langchain:
        parsed.input = call_arguments(parsed.input)
        return
    given, result = read_payload(parsed.input), read_payload(parsed.output)
    if isinstance(given, dict):
        parsed.input = given.get("inputs") or given.get("input_str", given.get("inputs", given))
    if isinstance(result, dict):
        parsed.output = result.get("outputs", result.get("output", result))
    if parsed.kind == "tool":
        langchain.read_tool(parsed, properties)


def _repaired(raw: Any) -> Any:
    """From LangChain, a block of another type comes as JSON in a text part, and a call may come twice."""
    if not isinstance(raw, str) or ('"content": "{\\"' not in raw and '"id": ""' not in raw):
        return raw
    messages = read_messages(raw)
    for message in messages:
        parts = list(map(_block_in, message["parts"])) if message["role"] == "assistant" else message["parts"]
        if calls := [part for part in message["parts"] if part["type"] == "tool_call" and part.get("id")]:
            parts = [part for part in parts if part["type"] != "tool_call"] + calls
        message["parts"] = parts
    return messages


def _block_in(part: Part) -> Part:
    block = maybe_json(part.get("content"))
    inner = read_part(block) if isinstance(block, dict) and "type" in block else part
    return inner if inner["type"] in ("tool_call", "reasoning") else part


def _read_flattened_chat(parsed: ParsedSpan) -> None:
    if prompt := parsed.take_flattened("gen_ai.prompt."):
        parsed.prompt = parsed.prompt or [_message(item) for item in prompt]
    if reply := parsed.take_flattened("gen_ai.completion."):
        parsed.reply = parsed.reply or [_message(item) for item in reply]
        parsed.stop_reason = parsed.stop_reason or [item.get("finish_reason") for item in objects_in(reply)]
    parsed.tools = parsed.take_flattened("llm.request.functions.") or parsed.tools


def _message(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    if is_object_list(blocks := maybe_json(item.get("content")), "type"):
        item["content"] = blocks
    item["tool_calls"] = in_order(item.get("tool_calls"))
    return item


DIALECT = Dialect(
    10,
    _read,
    attribute_prefixes=(
        "traceloop.",
        "llm.request.type",
        "llm.usage.",
        "gen_ai.prompt.0.",
        "gen_ai.completion.0.",
    ),
    scopes=(_AGENTS_SDK,),
)
