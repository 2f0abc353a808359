"""One message model, that of the GenAI conventions, read from any provider's or framework's shape.

A message is {role, parts}; the report schema lists the parts. Nothing here raises on a strange shape:
what is not understood is kept as it is. A call's arguments and a tool's result stay text if they were text.
"""

from collections.abc import Iterable
from typing import Any

from ..._json import maybe_json

Message = dict[str, Any]
Part = dict[str, Any]

_SEQUENCES = (list, tuple)
_ROLES = {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "aimessagechunk": "assistant",
    "developer": "system",
    "function": "tool",
}
_TEXT = frozenset(("text", "input_text", "output_text", "summary_text", "refusal"))
_REASONING = frozenset(("reasoning", "thinking", "redacted_thinking"))
_CALL = frozenset(
    (
        "tool_call",
        "tool-call",
        "tool_use",
        "function_call",
        "function",
        "custom_tool_call",
        "invalid_tool_call",
    )
)
_RESPONSE = frozenset(
    ("tool_call_response", "tool-result", "tool_result", "function_call_output", "custom_tool_call_output")
)
_MEDIA = frozenset(
    ("blob", "uri", "file", "image", "image_url", "input_image", "input_file", "input_audio", "document")
) | {"binary", "image-url", "document-url", "audio-url", "video-url"}
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")
# Bedrock, Gemini, Genkit and Haystack name a part by its only key.
_TYPE_BY_KEY = {
    "toolUse": "tool_call",
    "function_call": "tool_call",
    "functionCall": "tool_call",
    "toolRequest": "tool_call",
    "toolResponse": "tool_call_response",
    "media": "file",
    "toolResult": "tool_call_response",
    "function_response": "tool_call_response",
    "functionResponse": "tool_call_response",
    "inline_data": "blob",
    "inlineData": "blob",
    "file_data": "uri",
    "fileData": "uri",
    "image": "image",
    "tool_call": "tool_call",
    "tool_call_result": "tool_call_response",
    "reasoning": "reasoning",
}


def first(source: dict[str, Any], *keys: str) -> Any:
    """The value of the first of *keys* that has one."""
    for key in keys:
        if key in source and (value := source[key]) is not None:
            return value
    return None


def as_list(raw: Any) -> list[Any]:
    """*raw* as a list: JSON text is parsed, and a single item is wrapped."""
    if isinstance(raw, str):
        raw = maybe_json(raw)
    if isinstance(raw, list):
        return raw
    return [] if raw is None else list(raw) if isinstance(raw, tuple) else [raw]


def read_messages(raw: Any, role: str = "user") -> list[Message]:
    """Messages from a list, one message, JSON text of either, or bare text."""
    return [read_message(item, role) for item in as_list(raw)]


def read_message(raw: Any, role: str = "user") -> Message:
    """One message; *role* is used if it states none."""
    if not isinstance(raw, dict):
        if isinstance(raw, _SEQUENCES) and len(raw) == 2 and isinstance(raw[0], str):
            role, raw = raw  # LangChain's ("user", "text").
        return _message(role, read_parts(raw), {})
    if "parts" in raw:
        parts = read_parts(raw["parts"])
        if len(raw) > 2 and ("tool_calls" in raw or "tool_call_id" in raw):  # LiteLLM mixes the two shapes.
            content = [
                {"type": "text", "text": part["content"]} if part["type"] == "text" else part
                for part in parts
                if part["type"] != "text" or part.get("content")
            ]
            parts = _chat_completion_parts({**raw, "content": content}, raw.get("role"))
    else:
        raw = unwrap_langchain(raw)
        kind = raw.get("type")
        if isinstance(kind, str) and "role" not in raw:
            if kind in _CALL or kind in _REASONING:  # The Responses API lists these beside messages.
                return {"role": "assistant", "parts": [read_part(raw)]}
            if kind in _RESPONSE:
                return {"role": "tool", "parts": [read_part(raw)]}
            if kind in _ROLES or kind in ("system", "tool"):
                role = kind
        parts = _chat_completion_parts(raw, raw.get("role") or role)
    stated = raw.get("role")
    if isinstance(stated, str) and stated:
        role = stated.lower()
    if role == "user" and parts and all(part["type"] == "tool_call_response" for part in parts):
        role = "tool"
    return _message(role, parts, raw)


def _message(role: str, parts: list[Part], raw: dict[str, Any]) -> Message:
    message: Message = {"role": _ROLES.get(role, role), "parts": parts}
    if role == "developer" or raw.get("sentRole") == "developer":
        message["sentRole"] = "developer"
    if message["role"] != "tool" and isinstance(name := raw.get("name"), str) and name:
        message["name"] = name
    if parts and (marker := raw.get("cache_control")):  # LiteLLM takes it on the message too.
        parts[-1] = {**parts[-1], "cache_control": marker}
    return message


def is_same_reply(message: Message, following: Message) -> bool:
    """The Responses API lists one reply as several items: its reasoning, its text, and each tool call."""
    return message["role"] == following["role"] == "assistant" and (
        all(part["type"] == "tool_call" for part in following["parts"])
        or all(part["type"] == "reasoning" for part in message["parts"])
    )


def join_replies(messages: Iterable[Message]) -> list[Message]:
    joined: list[Message] = []
    for message in messages:
        if joined and is_same_reply(joined[-1], message):
            joined[-1]["parts"] += message["parts"]
        else:
            joined.append(message)
    return joined


def unwrap_langchain(raw: dict[str, Any]) -> dict[str, Any]:
    """The message inside either of LangChain's serialised forms, or *raw* if it is neither."""
    inner = raw.get("kwargs") if "lc" in raw else raw.get("data") if len(raw) == 2 and "type" in raw else None
    if not isinstance(inner, dict) or "content" not in inner:
        return raw
    if "type" not in inner and isinstance(path := raw.get("id"), list) and path:
        # Only its class tells the role.
        return {"type": str(path[-1]).partition("Message")[0].lower(), **inner}
    return inner


def _chat_completion_parts(raw: dict[str, Any], role: Any) -> list[Part]:
    content = first(raw, "content", "contents")
    if not content and raw.get("refusal"):
        content = {"type": "refusal", "refusal": raw["refusal"]}
    if role in ("tool", "function") or raw.get("tool_call_id"):
        parts = read_parts(content) if isinstance(content, _SEQUENCES) else []
        if parts and all(part["type"] == "tool_call_response" for part in parts):
            return parts
        response = {"id": first(raw, "tool_call_id", "id"), "name": raw.get("name"), "response": content}
        return [_tool_response({**response, "status": raw.get("status")})]
    parts = read_parts(content)
    if thought := first(raw, "reasoning_content", "reasoning", "thinking"):
        parts.insert(0, {"type": "reasoning", "content": text_of(thought)})
    if "images" in raw:
        parts += [_media({"data": image}, "image") for image in as_list(raw["images"])]
    if listed := _listed_calls(raw):
        known = {part["id"] for part in parts if part["type"] == "tool_call" and "id" in part}
        calls = [_tool_call(item) for item in listed if isinstance(item, dict)]
        parts += [call for call in calls if call.get("id") not in known]
    if not parts and raw.keys().isdisjoint(("role", "content", "tool_calls")) and raw:
        return [read_part(raw)]
    return parts


def _listed_calls(raw: dict[str, Any]) -> list[Any]:
    """LangChain lists apart the calls that it could not parse, and some releases have only the provider's."""
    calls = as_list(first(raw, "tool_calls", "function_call")) + as_list(raw.get("invalid_tool_calls"))
    if not calls and isinstance(extra := raw.get("additional_kwargs"), dict):
        return as_list(first(extra, "tool_calls", "function_call"))
    return calls


def read_parts(raw: Any) -> list[Part]:
    if isinstance(raw, _SEQUENCES):
        return list(map(read_part, raw))
    return [] if raw is None or raw == "" else [read_part(raw)]


def read_part(raw: Any) -> Part:
    if not isinstance(raw, dict):
        return {"type": "text", "content": raw if isinstance(raw, str) else str(raw)}
    part = _part(raw)
    return {**part, "cache_control": raw["cache_control"]} if raw.get("cache_control") else part


def _part(raw: dict[str, Any]) -> Part:
    kind = raw.get("type")
    if not isinstance(kind, str):
        return _untyped_part(raw)
    if kind in _TEXT:
        text = raw["content"] if "content" in raw else first(raw, "text", "refusal")
        if type(text) is str:
            if kind == "refusal" or raw.get("refusal") is True:
                return {"type": "text", "content": text, "refusal": True}
            return {"type": "text", "content": text}
        return {"type": "text"} if text is None else {"type": "text", "content": text_of(text)}
    if kind in _CALL:
        return _tool_call(raw)
    if kind in _RESPONSE:
        return _tool_response(raw)
    if kind in _REASONING:
        thought = first(raw, "content", "thinking", "text", "summary", "reasoning_text")
        return {"type": "reasoning", "content": text_of(thought)}
    return _media(raw, kind) if kind in _MEDIA else raw


def _untyped_part(raw: dict[str, Any]) -> Part:
    if isinstance(raw.get("text"), str):
        return {"type": "reasoning" if raw.get("thought") else "text", "content": raw["text"]}
    if isinstance(raw.get("reasoning"), str):
        return {"type": "reasoning", "content": raw["reasoning"]}
    if ("tool_name" in raw and "arguments" in raw) or ("toolName" in raw and "toolCallId" in raw):
        return _tool_call(raw)
    if "origin" in raw and "result" in raw:
        return _tool_response(raw)
    for key, inner in raw.items():
        if key in _TYPE_BY_KEY and isinstance(inner, dict):
            return read_part({**inner, "type": _TYPE_BY_KEY[key]})
        if key == "reasoningContent" and isinstance(inner, dict):
            return {"type": "reasoning", "content": text_of(inner.get("reasoningText"))}
    return {"type": "data", "content": raw}


def _tool_part(kind: str, raw: dict[str, Any], named: dict[str, Any]) -> Part:
    """The start of a call's or a result's part: the id from *raw*, and the tool's name from *named*."""
    part = {"type": kind}
    if (call_id := first(raw, "call_id", "tool_use_id", "id", "toolCallId", "toolUseId", "ref")) is not None:
        part["id"] = str(call_id)
    if (name := first(named, "name", "toolName", "tool_name")) is not None:
        part["name"] = str(name)
    return part


def _tool_call(raw: dict[str, Any]) -> Part:
    function = raw.get("function") or raw.get("custom")
    if not isinstance(function, dict):
        function = raw
    part = _tool_part("tool_call", raw, function)
    if (arguments := first(function, "arguments", "input", "args")) is not None:
        part["arguments"] = arguments
    return part


def _tool_response(raw: dict[str, Any]) -> Part:
    call = raw["origin"] if isinstance(raw.get("origin"), dict) else raw  # Haystack repeats the call.
    part = _tool_part("tool_call_response", call, call)
    if (response := first(raw, "response", "result", "content", "output")) is not None:
        part["response"] = unwrap_result(response)
    if raw.get("is_error") is True or raw.get("status") == "error":
        part["is_error"] = True
    return part


def unwrap_result(result: Any) -> Any:
    """A tool's result without the envelope of one text block that APIs put around it."""
    block = result[0] if isinstance(result, _SEQUENCES) and len(result) == 1 else None
    if isinstance(block, dict) and "text" in block and block.keys() <= {"type", "text"}:
        return block["text"]
    if isinstance(result, dict) and result.keys() == {"type", "value"} and result["type"] in ("text", "json"):
        return result["value"]
    return result


def _media(raw: dict[str, Any], kind: str) -> Part:
    inner = first(raw, "source", "image_url", "input_audio", "file", "image")
    source = {**raw, **inner} if isinstance(inner, dict) else raw
    mime_type = first(source, "mime_type", "media_type", "mediaType", "mimeType", "contentType")
    data = first(source, "content", "data", "file_data", "bytes", "base64")
    address = first(source, "uri", "url", "file_uri", "fileUri", "file_url")
    if isinstance(inner, str):
        address, data = (inner, data) if ":" in inner[:12] else (address, inner)
    if isinstance(uri := address or data, str) and uri.startswith("data:"):
        head, _, data = uri.partition(",")
        mime_type, address = head[5:].partition(";")[0], None
    if address is not None:
        part: Part = {"type": "uri", "uri": str(address)}
    elif isinstance(data, str):
        part = {"type": "blob", "bytes": len(data.rstrip("=")) * 3 // 4, "content": data}
    elif isinstance(data, bytes):
        part = {"type": "blob", "bytes": len(data)}
    elif (file_id := source.get("file_id")) is not None:
        part = {"type": "file", "file_id": str(file_id)}
    else:
        return raw
    if mime_type:
        part["mime_type"] = str(mime_type)
    if modality := raw.get("modality") or ("image" if "image" in kind else None):
        part["modality"] = str(modality)
    return part | {
        name: source[name] for name in ("detail", "filename", "title") if type(source.get(name)) is str
    }


def text_of(raw: Any) -> str:
    """The text in a string, a text block or a list of them."""
    if isinstance(raw, _SEQUENCES):
        return "\n".join(map(_block_text, raw))
    return _block_text(raw)


def _block_text(block: Any) -> str:
    if isinstance(block, dict):
        block = first(block, "text", "content") or block or None
    return "" if block is None else block if isinstance(block, str) else str(block)


def read_tool_definitions(raw: Any) -> list[Any]:
    """Tool definitions as {name, description?, parameters?}, with all else that they have.

    Only one that is not a function has a `type`, which is also its name if it has no other.
    """
    definitions = []
    for item in map(maybe_json, as_list(raw)):
        if not isinstance(item, dict):
            definitions.append({"name": str(item)})
            continue
        holders = ("function", "data", str(item.get("type")))
        inner = next((item[key] for key in holders if isinstance(item.get(key), dict)), item)
        for tool in as_list(first(item, "function_declarations", "functionDeclarations")) or [inner]:
            if isinstance(tool, dict):
                found = {
                    "name": str(first(tool, "name", "type") or next(iter(tool), None)),
                    "description": tool.get("description"),
                    "parameters": maybe_json(first(tool, *_SCHEMA_KEYS)),
                    "strict": tool.get("strict"),
                    "cache_control": item.get("cache_control"),
                    "type": None if item.get("type") == "function" else item.get("type"),
                }
                others = {key: value for key, value in tool.items() if key not in (*found, *_SCHEMA_KEYS)}
                definitions.append(
                    {key: value for key, value in (found | others).items() if value is not None}
                )
    return definitions
