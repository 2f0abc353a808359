"""A client's requests and responses as attributes in the GenAI conventions."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from typing import Any

from .._json import json_of, valid_text
from ..steps.messages.parameters import OWN_PARAMETERS
from ..steps.messages.parse import (
    Message,
    Part,
    as_list,
    join_replies,
    read_message,
    read_parts,
    read_tool_definitions,
)
from ..steps.messages.responses import Response, read_request, read_response
from ..steps.messages.usage import SPECIAL, Counts, names_special_tier, reconcile
from .values import Copier, simplify

USAGE_KEYS = {
    "promptTokens": "gen_ai.usage.input_tokens",
    "completionTokens": "gen_ai.usage.output_tokens",
    "cachedTokens": "gen_ai.usage.cache_read.input_tokens",
    "cacheWriteTokens": "gen_ai.usage.cache_write.input_tokens",
    "reasoningTokens": "gen_ai.usage.reasoning.output_tokens",
}
_ALL_USAGE_KEYS = USAGE_KEYS | {
    "cacheWrite1hTokens": "gen_ai.usage.cache_write_1h_tokens",
    "webSearches": "gen_ai.usage.web_searches",
}
_SETTINGS = {
    name: f"gen_ai.request.{name}"
    for name in ("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty", "stream")
} | dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens"), "gen_ai.request.max_tokens")
# The conventions have no attribute for most of these, and a request cannot be sent again without them.
_OTHER_SETTINGS = """max_completion_tokens stop stop_sequences tool_choice parallel_tool_calls response_format
    reasoning_effort thinking""".split()  # noqa: SIM905
_CONTENT = ("messages", "input", "contents", "prompt", "system", "instructions", "tools")
_REQUIRED: dict[str, dict[str, Any]] = {
    "text": {"content": ""},
    "tool_call": {"name": ""},
    "tool_call_response": {"response": None},
    "blob": {"content": ""},
}


def _from_client(value: Any) -> Any:
    if isinstance(value, bytes | bytearray):
        return b64encode(value).decode()
    if hasattr(type(value), "model_dump"):
        return value.model_dump(exclude_none=True, warnings=False)
    if isinstance(value, Mapping):  # The client reads it too.
        return dict(value)
    if callable(value) and hasattr(value, "__name__"):  # Ollama takes functions as tools.
        return {"name": value.__name__, "description": value.__doc__}
    return simplify(value)


def client_json(value: Any) -> Any:
    """A client's object, or a structure that holds some, as the JSON that it stands for."""
    return Copier(_from_client, scale=50).copy(value)  # A prompt is worth having whole.


def request_attributes(arguments: dict[str, Any]) -> dict[str, Any]:
    """From the keyword arguments of a client's call."""
    attributes: dict[str, Any] = {
        _SETTINGS[name]: value
        for name, value in arguments.items()
        if name in _SETTINGS and isinstance(value, int | float)
    }
    if names_special_tier(arguments):
        attributes["agent_report.chat.special_rate"] = True
    others = {
        name: v for name in _OTHER_SETTINGS if isinstance(v := arguments.get(name), str | int | list | dict)
    }
    if others:
        attributes[OWN_PARAMETERS] = _json(client_json(others))
    # The clients' "not given" markers are false. An iterator is left for the client to read.
    given = {name: v for name in _CONTENT if (v := arguments.get(name)) and not isinstance(v, Iterator)}
    request = read_request({"prompt": [], **client_json(given)})
    if request.messages:
        attributes["gen_ai.input.messages"] = _json(_messages(request.messages))
    if request.system:
        attributes["gen_ai.system_instructions"] = _json(_with_required_fields(read_parts(request.system)))
    if request.tools:
        tools = [{"type": "function", **each} for each in read_tool_definitions(request.tools)]
        attributes["gen_ai.tool.definitions"] = _json(tools)
    return attributes


def _messages(raw: Any) -> list[Message]:
    items = [raw] if isinstance(raw, str) else as_list(raw)  # A prompt may itself be JSON text.
    messages = join_replies(map(read_message, items))
    for message in messages:
        _with_required_fields(message["parts"])
    return messages


def read_reply(raw: Any) -> Response:
    """From a client's response, or from the reply's text."""
    if isinstance(raw, str):
        return Response([read_message(valid_text(raw), "assistant")])
    return read_response(client_json(raw))


def response_attributes(response: Response, stated_usage: Counts) -> dict[str, Any]:
    usage = reconcile(response.counts, response.model) | stated_usage
    reason = response.stop_reason
    if reason in (None, "stop") and asks_for_tool(response):
        reason = "tool_call"  # Ollama and the Responses API say only that they finished.
    ending = {} if reason is None else {"finish_reason": reason}
    messages = [
        {**message, "parts": _with_required_fields(message["parts"]), **ending}
        for message in response.messages
    ]
    attributes = {
        "gen_ai.response.model": response.model,
        "gen_ai.response.id": response.id,
        "gen_ai.response.finish_reasons": reason and (reason,),
        "gen_ai.output.messages": _json(messages) if messages else None,
        "gen_ai.usage.cost": response.cost,
        "agent_report.chat.special_rate": True if usage.pop(SPECIAL, 0) else None,
        **{_ALL_USAGE_KEYS[field]: tokens for field, tokens in usage.items()},
    }
    return {key: value for key, value in attributes.items() if value is not None}


def asks_for_tool(response: Response) -> bool:
    return any(part["type"] == "tool_call" for message in response.messages for part in message["parts"])


def _with_required_fields(parts: list[Part]) -> list[Part]:
    """Add the fields that the conventions require and a provider may leave out."""
    for part in parts:
        kind = part["type"]
        if kind in _REQUIRED:
            for field, default in _REQUIRED[kind].items():
                part.setdefault(field, default)
        if kind in ("blob", "uri", "file") and "modality" not in part:
            family = part.get("mime_type", "").partition("/")[0]
            part["modality"] = family if family in ("image", "audio", "video") else "document"
    return parts


def _json(value: Any) -> str:
    # Compact and in a fixed order, so that each prompt's text starts with the previous prompt's.
    return json_of(value).decode()
