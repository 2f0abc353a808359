"""A client's requests and responses as attributes in the GenAI conventions."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from .._json import json_of, valid_text
from ..steps.messages.parameters import OWN_PARAMETERS, PROMPT_FIELDS, body_of, is_content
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
_CONTENT = (*PROMPT_FIELDS, "tools")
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


def request_attributes(arguments: dict[str, Any], *, is_whole: bool) -> dict[str, Any]:
    """From the keyword arguments of a client's call, or else from those that are known of them."""
    attributes: dict[str, Any] = {
        _SETTINGS[name]: value
        for name, value in arguments.items()
        if name in _SETTINGS and isinstance(value, int | float)
    }
    if names_special_tier(arguments):
        attributes["agent_report.chat.special_rate"] = True
    if body := _body(arguments, is_whole):
        attributes[OWN_PARAMETERS] = _json(client_json(body))
    # The clients' "not given" markers are false. An iterator is left for the client to read.
    given = {
        name: v
        for name in _CONTENT
        if (v := arguments.get(name)) and is_content(name, v) and not isinstance(v, Iterator)
    }
    request = read_request({"prompt": [], **client_json(given)})
    if request.messages:
        attributes["gen_ai.input.messages"] = _json(_messages(request.messages))
    if request.system:
        attributes["gen_ai.system_instructions"] = _json(_with_required_fields(read_parts(request.system)))
    if request.tools:
        tools = [{"type": "function", **each} for each in read_tool_definitions(request.tools)]
        attributes["gen_ai.tool.definitions"] = _json(tools)
    return attributes


def _body(arguments: dict[str, Any], is_whole: bool) -> dict[str, Any]:
    """The request's parameters and, to show that they are all as sent, the empty fields of its prompt."""
    body, prompt = {}, {}
    for name, value in body_of(arguments).items():
        if isinstance(value, type) and hasattr(value, "model_json_schema"):
            # The client makes its own schema of a pydantic model, which may differ from this one.
            body["response_format"], is_whole = _response_format(value), False
        elif isinstance(value, Iterator):
            is_whole = False
        elif not is_content(name, value):
            body[name] = value
        elif name in PROMPT_FIELDS:
            prompt[name] = "" if isinstance(value, str) else ()
    return body | prompt if is_whole else body


@lru_cache(maxsize=64)
def _response_format(model: Any) -> dict[str, Any]:
    try:
        schema = model.model_json_schema()
    except Exception:  # The client will say what is wrong with it.
        schema = None
    return {"type": "json_schema", "json_schema": {"name": model.__name__, "schema": schema}}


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


def response_attributes(response: Response, billed: list[Response], stated_usage: Counts) -> dict[str, Any]:
    """The reply is *response*'s. The usage and the cost are those of all the *billed* responses."""
    usage = Counter[str]()
    for each in billed:
        usage.update(reconcile(each.counts, each.model))
    if len(billed) > 1 and any("completionTokens" not in each.counts for each in billed):
        usage.pop("completionTokens", None)  # One was a stream that broke off, so the sum is unknown.
    costs = [each.cost for each in billed]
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
        "gen_ai.usage.cost": None if None in costs else sum(costs),
        "agent_report.chat.special_rate": True if usage.pop(SPECIAL, 0) else None,
        **{_ALL_USAGE_KEYS[field]: tokens for field, tokens in (dict(usage) | stated_usage).items()},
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
