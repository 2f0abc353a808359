"""OpenInference, the convention of Phoenix's instrumentations."""

import re
from typing import Any

from ..._json import maybe_json
from ...model.step import FETCH, LACKS_STATUS
from ..messages.parameters import OWN_PARAMETERS, body_of
from ..messages.parse import Message, as_list, first, join_replies, read_messages
from ..messages.payloads import call_arguments, read_payload
from ..messages.responses import read_response
from ..messages.usage import names_special_tier, read_counts
from . import langchain
from .base import Dialect, ParsedSpan, as_object, in_order, kind_of

_FIELDS = {
    "input.value": "input",
    "output.value": "output",
    "input.mime_type": None,
    "output.mime_type": None,
    "llm.model_name": "model",
    "embedding.model_name": "model",
    "llm.request.model_name": "request_model",
    "llm.provider": "provider",
    "llm.system": "provider",
    "llm.finish_reason": "stop_reason",
    "llm.cost.total": "cost",
    "llm.messages": "prompt",  # Its first releases.
    "agent.name": "agent",
}
_TOOL_FIELDS = {
    "tool.name": "tool",
    "tool.description": "description",
    "tool.id": "call_id",
    "tool_call.id": "call_id",
    "tool.parameters": None,
}
_CLIENT_SCOPES = ("openinference.instrumentation.openai", "openinference.instrumentation.anthropic")
# Keys of the metadata by which LangChain's spans are known in an export that has no scopes.
_OF_LANGCHAIN = re.compile(r'"(?:langgraph_node|ls_integration)"')
# The client refuses this itself and sends nothing. pydantic-ai then streams, so it is no failed attempt.
_MUST_STREAM = "Streaming is required"
_HIDDEN = "__REDACTED__"
_HINT = (
    "Unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS, and the TraceConfig options like them."
)
_RESENT_SETTINGS = ("tools", "functions", "messages", "instructions", "system", "input", "prompt")
# OpenInference marks every request of the OpenAI client as a model call, and names it for the type returned.
_GENERATED = re.compile(r"Completion|^(?:Parsed)?Response|Image|Transcri|Translat|Binary|Video")


def _read(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    stated = attributes.pop("openinference.span.kind", None)
    parsed.hint = _HINT if _HIDDEN in attributes.values() else None
    parsed.take(_FIELDS)
    if stated is None or str(stated).upper() == "TOOL":
        parsed.take(_TOOL_FIELDS)
    prompt = _messages(parsed.take_flattened("llm.input_messages."))
    reply = _messages(parsed.take_flattened("llm.output_messages."))
    parsed.add_counts(counts := read_counts(parsed.take_prefixed("llm.token_count.")))
    if "llm.cost.prompt" in attributes or "llm.cost.completion" in attributes:
        parsed.add_cost_parts(attributes.get("llm.cost.prompt"), attributes.get("llm.cost.completion"))
    if stated is not None:
        parsed.kind = kind_of(stated)
    elif parsed.kind == "step" and (reply or (prompt and len(prompt) > 1)):
        parsed.kind = "chat"  # The SDK's attribute limit dropped the kind.
    if parsed.input == _HIDDEN:
        parsed.input = None
    if parsed.output == _HIDDEN:
        parsed.output = None
    _correct_kind(parsed, stated, answered=bool(reply or any(counts.values())))
    if parsed.kind == "chat":
        _read_chat(parsed, prompt, reply)
        if parsed.span.scope.endswith(".openai") and parsed.span.end_ns is not None:
            _check_request(parsed)
    elif parsed.kind == "tool":
        parsed.input = call_arguments(parsed.input)
    else:
        if parsed.kind == "agent":
            parsed.name = parsed.name or parsed.agent
        parsed.take_prefixed("llm.tools.")
        parsed.output = parsed.take_flattened("retrieval.documents.") or parsed.output
        parsed.input = _take_texts(parsed, "embedding.embeddings.", "embedding") or parsed.input
        parsed.prompt, parsed.reply = parsed.prompt or prompt, parsed.reply or reply


def _correct_kind(parsed: ParsedSpan, stated: Any, *, answered: bool) -> None:
    """The instrumentations guess a kind from the span's name; a framework's metadata is more reliable."""
    scope, name = parsed.span.scope, parsed.span.name
    is_langchain = not scope and _OF_LANGCHAIN.search(str(parsed.attributes.get("metadata")))
    if is_langchain or scope.endswith(".langchain"):
        metadata = as_object(parsed.attributes.get("metadata"))
        parsed.session = parsed.session or metadata.get("thread_id")
        if stated in ("CHAIN", "AGENT"):
            langchain.read_chain(parsed, name, metadata)
        elif parsed.kind == "tool":
            langchain.read_tool(parsed, metadata)
        if metadata:
            parsed.attributes["metadata"] = metadata
    elif scope.endswith(".anthropic") and _MUST_STREAM in (parsed.span.status_message or ""):
        parsed.kind, parsed.plumbing, parsed.events, parsed.span.failed = "step", True, (), False
    elif scope.endswith(".llama_index"):
        _correct_llama_index(parsed, stated, answered)
    elif scope.endswith(".openai_agents"):
        if parsed.kind == "tool" and parsed.tool is None and name.startswith("handoff"):
            parsed.kind = "step"
            parsed.set_data("handoff", True)
        elif parsed.kind == "agent" and parsed.agent is None and "graph.node.id" not in parsed.attributes:
            parsed.kind = "workflow"
        if parsed.kind in ("workflow", "agent") or stated == "CHAIN":
            parsed.role = LACKS_STATUS
        parsed.plumbing, parsed.omits_cache = stated == "CHAIN", name == "generation"


def _correct_llama_index(parsed: ParsedSpan, stated: Any, answered: bool) -> None:
    owner, _, method = parsed.span.name.partition(".")
    if stated == "CHAIN" and method in ("run", "chat", "achat") and ("Agent" in owner or "Workflow" in owner):
        parsed.kind, parsed.name = "workflow" if "Workflow" in owner else "agent", owner
    elif parsed.kind == "chat" and method.startswith("_prepare") and not answered:
        parsed.kind, parsed.plumbing = "step", True
    elif parsed.kind == "tool":
        if isinstance(result := read_payload(parsed.output), dict) and "raw_output" in result:
            parsed.output, parsed.failed = result["raw_output"], result.get("is_error") is True
    elif parsed.kind == "step":
        parsed.plumbing = method.startswith("_") or owner.endswith(("Agent", "AgentWorkflow"))


def _read_chat(parsed: ParsedSpan, prompt: list[Any] | None, reply: list[Any] | None) -> None:
    attributes = parsed.attributes
    parsed.is_cached |= attributes.get("litellm.cache_hit") is True
    if parsed.span.scope in _CLIENT_SCOPES:
        # These record the request's body, which has what the flattened messages leave out.
        body = as_object(parsed.input)
        if body.get("messages") or body.get("input"):
            attributes[OWN_PARAMETERS] = body_of(body)
            if parsed.hint is None:  # What the user hides in the messages may still be in the body.
                parsed.add_request(body)
    if not (prompt or parsed.prompt):
        texts = _take_texts(parsed, "llm.prompts.", "prompt") or as_list(attributes.pop("llm.prompts", None))
        parsed.prompt = texts or None
    if not prompt or parsed.span.dropped_attributes:  # The attribute limit may have taken messages.
        parsed.add_request(parsed.input)
    parsed.prompt = parsed.prompt or prompt
    # The raw response has the id, and often counts and malformed tool calls that the attributes leave out.
    response = read_response(parsed.output)
    if reply and not parsed.reply:
        calls = _count_calls(response.messages)
        if not calls or _count_calls(read_messages(reply, "assistant")) >= calls:
            # One message is left as it came, so that it is recognised when the next prompt resends it.
            parsed.reply = reply if len(reply) == 1 else join_replies(read_messages(reply, "assistant"))
    parsed.reply = parsed.reply or _take_texts(parsed, "llm.choices.", "completion") or None
    parsed.add_response(response)
    if tools := parsed.take_flattened("llm.tools."):
        parsed.tools = [_inside(item, "tool").get("json_schema") for item in tools]
    if isinstance(settings := maybe_json(attributes.get("llm.invocation_parameters")), dict):
        parsed.request_model = parsed.request_model or first(settings, "model", "model_name")
        parsed.tools = parsed.tools or settings.get("tools")
        parsed.special_rate = parsed.special_rate or names_special_tier(settings)
        kept = {
            key: value for key, value in settings.items() if key not in _RESENT_SETTINGS and value is not None
        }
        attributes["llm.invocation_parameters"] = kept


def _check_request(parsed: ParsedSpan) -> None:
    """Tell the OpenAI client's model calls from its other requests. One that fetches has no arguments."""
    settings = parsed.attributes.get("llm.invocation_parameters")
    if parsed.input == "{}" or (parsed.input is None and settings == {} and parsed.request_model is None):
        response = as_object(parsed.output)
        ran_apart = response.get("background") or "thread_id" in response
        parsed.kind, parsed.role = "chat" if ran_apart and parsed.counts else "step", FETCH
    elif not parsed.counts and not _GENERATED.search(parsed.span.name):
        parsed.kind = "step"
        parsed.prompt = parsed.reply = parsed.response_id = parsed.stop_reason = None  # Signs of a call.


def _take_texts(parsed: ParsedSpan, prefix: str, key: str) -> list[Any]:
    texts = (_inside(item, key).get("text") for item in parsed.take_flattened(prefix) or ())
    return [text for text in texts if text is not None]


def _count_calls(messages: list[Message]) -> int:
    return sum(part["type"] == "tool_call" for message in messages for part in message["parts"])


def _inside(item: Any, key: str) -> dict[str, Any]:
    inner = item.get(key) if isinstance(item, dict) else None
    return inner if isinstance(inner, dict) else {}


def _messages(items: list[Any] | None) -> list[Any] | None:
    return items and list(map(_message, items))


def _message(item: Any) -> dict[str, Any]:
    message = _inside(item, "message")
    if "contents" in message:
        message["content"] = [_part(part) for part in in_order(message.pop("contents"))]
    if "tool_calls" in message:
        calls = in_order(message["tool_calls"])
        message["tool_calls"] = [_inside(call, "tool_call") or call for call in calls]
    elif "function_call_name" in message:
        name, arguments = message["function_call_name"], message.get("function_call_arguments_json")
        message["tool_calls"] = [{"name": name, "arguments": arguments}]
    return message


def _part(item: Any) -> dict[str, Any]:
    if call := _inside(item, "tool_call"):
        return {"type": "tool_call", **call}
    part = _inside(item, "message_content")
    if "image" in part:
        return {"type": "image", "url": _inside(part["image"], "image").get("url")}
    return part


DIALECT = Dialect(
    10,
    _read,
    attribute_prefixes=(
        "openinference.",
        "llm.token_count.",
        "llm.input_messages.",
        "llm.output_messages.",
        "llm.choices.",
        "tool.name",
    ),
)
