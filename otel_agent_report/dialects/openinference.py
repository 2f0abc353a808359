"""OpenInference, the convention of Phoenix's instrumentations."""

from typing import Any

from ..content.messages import first, join_replies, read_message
from ..content.payloads import call_arguments, read_payload
from ..content.responses import read_request, read_response
from ..content.usage import read_usage
from ..model.jsonio import parsed
from . import langchain
from .reading import Dialect, Reading, in_order

_KINDS = {"LLM": "chat", "TOOL": "tool", "AGENT": "agent"}
_FIELDS: dict[str, str | None] = {
    "input.value": "input",
    "output.value": "output",
    "input.mime_type": None,
    "output.mime_type": None,
    "llm.model_name": "model",
    "llm.provider": "provider",
    "llm.system": "provider",
    "llm.finish_reason": "stop_reason",
    "llm.cost.total": "cost",
    "tool.name": "tool",
    "tool.description": "description",
    "tool.id": "call_id",
    "tool_call.id": "call_id",
    "tool.parameters": None,
    "agent.name": "agent",
}
_HIDDEN = "__REDACTED__"
_HINT = (
    "Unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS, and the TraceConfig options like them."
)
_RESENT_SETTINGS = ("tools", "functions", "messages", "instructions", "system", "input", "prompt")


def _read(reading: Reading) -> None:
    attributes = reading.attributes
    stated = attributes.pop("openinference.span.kind", None)
    reading.take(_FIELDS)
    prompt = reading.take_flattened("llm.input_messages.")
    reply = reading.take_flattened("llm.output_messages.")
    usage = read_usage(reading.take_prefixed("llm.token_count."))
    reading.usage = usage | (reading.usage or {})
    if stated is not None:
        reading.kind = _KINDS.get(str(stated).upper(), "step")
    elif reading.kind == "step" and (reply or "completionTokens" in usage or (prompt and len(prompt) > 1)):
        reading.kind = "chat"  # The attribute limit evicted the kind.
    if reading.input == _HIDDEN:
        reading.input = None
    if reading.output == _HIDDEN:
        reading.output = None
    _correct_kind(reading, stated, answered=bool(reply or usage))
    if reading.kind == "chat":
        _read_chat(reading, prompt, reply)
    elif reading.kind == "tool":
        reading.input = call_arguments(reading.input)
    else:
        if reading.kind == "agent":
            reading.name = reading.name or reading.agent
        reading.take_prefixed("llm.tools.")
        if documents := reading.take_flattened("retrieval.documents."):
            reading.output = [item.get("document", item) for item in documents if isinstance(item, dict)]
        for key in [key for key in attributes if key.endswith(".embedding.vector")]:
            del attributes[key]
    reading.hint = _HINT


def _correct_kind(reading: Reading, stated: Any, *, answered: bool) -> None:
    """Instrumentations guess kinds from names; each framework's own marks say more."""
    scope, name = reading.span.scope, reading.span.name
    if scope.endswith(".langchain"):
        metadata = parsed(reading.attributes.get("metadata"))
        metadata = metadata if isinstance(metadata, dict) else {}
        reading.session = reading.session or metadata.get("thread_id")
        if stated in ("CHAIN", "AGENT"):
            langchain.read_chain(reading, name, metadata)
        elif reading.kind == "tool":
            langchain.read_tool(reading, metadata)
        if metadata:
            reading.attributes["metadata"] = metadata
    elif scope.endswith(".llama_index"):
        _correct_llama_index(reading, stated, answered)
    elif scope.endswith(".openai_agents"):
        if reading.kind == "tool" and reading.tool is None and name.startswith("handoff"):
            reading.kind = "step"
            reading.set("handoff", True)
        elif reading.kind == "agent" and reading.agent is None and "graph.node.id" not in reading.attributes:
            reading.kind = "workflow"
        reading.plumbing = stated == "CHAIN"


def _correct_llama_index(reading: Reading, stated: Any, answered: bool) -> None:
    owner, _, method = reading.span.name.partition(".")
    if stated == "CHAIN" and method in ("run", "chat", "achat") and ("Agent" in owner or "Workflow" in owner):
        reading.kind, reading.name = "workflow" if "Workflow" in owner else "agent", owner
    elif reading.kind == "chat" and method.startswith("_prepare") and not answered:
        reading.kind, reading.plumbing = "step", True
    elif reading.kind == "tool":
        if isinstance(result := read_payload(reading.output), dict) and "raw_output" in result:
            reading.output, reading.failed = result["raw_output"], result.get("is_error") is True
    elif reading.kind == "step":
        reading.plumbing = method.startswith("_") or owner.endswith(("Agent", "AgentWorkflow"))


def _read_chat(reading: Reading, prompt: list[Any] | None, reply: list[Any] | None) -> None:
    attributes = reading.attributes
    if prompt and not (reading.span.dropped_attributes and reading.input):
        reading.prompt = reading.prompt or [_message(item) for item in prompt]
    else:
        reading.fill_request(read_request(reading.input or attributes.pop("llm.prompts", None)))
        reading.prompt = reading.prompt or [_message(item) for item in prompt or ()] or None
    if reply:
        reading.reply = reading.reply or join_replies(
            read_message(_message(item), "assistant") for item in reply
        )
    # The raw response has the id, and often counts that the attributes leave out.
    reading.fill_response(read_response(reading.output))
    reading.input = reading.output = None
    if tools := reading.take_flattened("llm.tools."):
        reading.tools = [_inside(item, "tool").get("json_schema") for item in tools]
    if isinstance(settings := parsed(attributes.get("llm.invocation_parameters")), dict):
        reading.request_model = reading.request_model or first(settings, "model", "model_name")
        reading.tools = reading.tools or settings.get("tools")
        kept = {
            key: value for key, value in settings.items() if key not in _RESENT_SETTINGS and value is not None
        }
        attributes["llm.invocation_parameters"] = kept


def _inside(item: Any, key: str) -> dict[str, Any]:
    inner = item.get(key) if isinstance(item, dict) else None
    return inner if isinstance(inner, dict) else {}


def _message(item: Any) -> dict[str, Any]:
    message = _inside(item, "message")
    if "contents" in message:
        message["content"] = [
            _part(_inside(part, "message_content")) for part in in_order(message.pop("contents"))
        ]
    if "tool_calls" in message:
        message["tool_calls"] = [_inside(call, "tool_call") for call in in_order(message["tool_calls"])]
    elif "function_call_name" in message:
        call = {
            "name": message["function_call_name"],
            "arguments": message.get("function_call_arguments_json"),
        }
        message["tool_calls"] = [call]
    return message


def _part(part: dict[str, Any]) -> dict[str, Any]:
    if "image" in part:
        return {"type": "image", "url": _inside(part["image"], "image").get("url")}
    return part


DIALECT = Dialect(
    10,
    _read,
    attribute_prefixes=("openinference.", "llm.token_count.", "llm.input_messages.", "llm.output_messages."),
)
