"""OpenLLMetry (Traceloop): its decorators' spans, and model spans from before it took up GenAI."""

from typing import Any

from ..content.messages import join_replies, read_messages
from ..content.payloads import call_arguments, read_payload
from ..model.jsonio import parsed
from ..model.step import LAYER
from . import langchain
from .reading import Dialect, Reading, in_order

_KINDS = {"workflow": "workflow", "agent": "agent", "tool": "tool"}
_FIELDS: dict[str, str | None] = {
    "traceloop.entity.input": "input",
    "traceloop.entity.output": "output",
    "gen_ai.task.input": "input",
    "gen_ai.task.output": "output",
    "traceloop.entity.path": None,
    "traceloop.workflow.name": None,
    "llm.usage.total_tokens": None,
    "llm.response.finish_reason": "stop_reason",
    "llm.response.stop_reason": "stop_reason",
}
_PROPERTIES = "traceloop.association.properties."
_AGENTS_SDK = "opentelemetry.instrumentation.openai_agents"


def _read(reading: Reading) -> None:
    attributes = reading.attributes
    stated = attributes.pop("traceloop.span.kind", None)
    name = attributes.pop("traceloop.entity.name", None)
    request_type = attributes.pop("llm.request.type", None)
    reading.take(_FIELDS)
    properties = reading.take_prefixed(_PROPERTIES)
    reading.session = (
        reading.session or properties.pop("session_id", None) or properties.pop("thread_id", None)
    )
    reading.keep(_PROPERTIES, langchain.without_bookkeeping(properties))
    if request_type is not None:
        reading.kind = "chat" if request_type in ("chat", "completion") else "step"
    if reading.kind == "chat":
        _read_flattened_chat(reading)
        if reading.span.scope == _AGENTS_SDK and reading.reply:
            reading.reply = join_replies(read_messages(reading.reply, "assistant"))
    elif stated is not None:
        _read_entity(reading, str(stated), name, properties)
    reading.hint = "Set TRACELOOP_TRACE_CONTENT=true."


def _read_entity(reading: Reading, stated: str, name: Any, properties: dict[str, Any]) -> None:
    from_langchain = reading.span.scope.endswith(".langchain")
    if reading.kind == "agent" and stated == "workflow":
        reading.role = LAYER  # A graph has this span inside an invoke_agent of the same name.
    elif reading.kind == "step":
        reading.kind = _KINDS.get(stated, "step")
        if from_langchain and stated == "task":
            langchain.read_chain(reading, str(name), properties)
            reading.role = LAYER if reading.kind == "agent" else None
    reading.name = name or reading.name
    if not from_langchain:
        reading.input = call_arguments(reading.input)
        return
    given, result = read_payload(reading.input), read_payload(reading.output)
    if isinstance(given, dict):
        reading.input = given.get("inputs") or given.get("input_str", given.get("inputs", given))
    if isinstance(result, dict):
        reading.output = result.get("outputs", result.get("output", result))
    if reading.kind == "tool":
        langchain.read_tool(reading, properties)


def _read_flattened_chat(reading: Reading) -> None:
    if prompt := reading.take_flattened("gen_ai.prompt."):
        reading.prompt = reading.prompt or [_message(item) for item in prompt]
    if reply := reading.take_flattened("gen_ai.completion."):
        reading.reply = reading.reply or [_message(item) for item in reply]
        reasons = [item.get("finish_reason") for item in reply if isinstance(item, dict)]
        reading.stop_reason = reading.stop_reason or reasons
    reading.tools = reading.take_flattened("llm.request.functions.") or reading.tools


def _message(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    blocks = parsed(item.get("content"))
    if isinstance(blocks, list) and all(isinstance(block, dict) and "type" in block for block in blocks):
        item["content"] = blocks
    item["tool_calls"] = in_order(item.get("tool_calls"))
    return item


DIALECT = Dialect(
    10,
    _read,
    attribute_prefixes=("traceloop.", "llm.request.type", "gen_ai.prompt.0.", "gen_ai.completion.0."),
    scopes=(_AGENTS_SDK,),
)
