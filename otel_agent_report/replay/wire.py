"""A model's reply in the form of each API: Chat Completions, Responses, Messages and generateContent."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._json import maybe_json
from ..model.replays import RESPONSE_PREFIX

Json = dict[str, Any]
_GEMINI_REASONS = {"length": "MAX_TOKENS", "content_filter": "SAFETY", "stop": "STOP", "tool_call": "STOP"}
_ANTHROPIC_REASONS = {"length": "max_tokens", "content_filter": "refusal"}
_ANTHROPIC_WORDS = ("stop_sequence", "pause_turn", "model_context_window_exceeded", "compaction")


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str  # As the model wrote them, which is not always valid JSON.


@dataclass(frozen=True)
class Reply:
    id: str
    model: str
    parts: list[str | ToolCall | Json]  # An object is in the API's own form, as a web search is.
    stop_reason: str | None = None  # As in report.json.
    usage: Mapping[str, int] = field(default_factory=dict)  # Under the names of report.json.
    stop_word: str | None = None  # The provider's, where `stop_reason` does not tell it.
    is_refusal: bool = False

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    def count(self, name: str) -> int:
        return self.usage.get(f"{name}Tokens", 0)


def _is_custom(request: Json, call: ToolCall) -> bool:
    """Whether the request offers this tool as one of OpenAI's that take free text."""
    custom = (tool.get("custom", tool) for tool in request.get("tools") or () if tool.get("type") == "custom")
    return any(tool.get("name") == call.name for tool in custom)


def chat_completion(request: Json, reply: Reply) -> tuple[Json, list[Json]]:
    """The reply whole, and as the events of a stream. The other APIs' functions return the same pair."""
    calls = [
        {"id": call.id, "type": "custom", "custom": {"name": call.name, "input": call.arguments}}
        if _is_custom(request, call)
        else {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in reply.calls
    ]
    message: Json = {"role": "assistant", "content": reply.text or (None if calls else "")}
    if reply.is_refusal:
        message |= {"content": None, "refusal": reply.text}
    deltas = [message.copy(), *({"tool_calls": [{"index": at, **call}]} for at, call in enumerate(calls))]
    if calls:
        message["tool_calls"] = calls
    is_cut_short = reply.stop_reason in ("length", "content_filter")
    reason = reply.stop_reason if is_cut_short else "tool_calls" if calls else "stop"
    ending = {"index": 0, "finish_reason": reason}
    usage = {
        "prompt_tokens": reply.count("prompt"),
        "completion_tokens": reply.count("completion"),
        "total_tokens": reply.count("prompt") + reply.count("completion"),
        "prompt_tokens_details": {"cached_tokens": reply.count("cached")},
        "completion_tokens_details": {"reasoning_tokens": reply.count("reasoning")},
    }
    chunks: list[Json] = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{**ending, "delta": {}}]})
    if reply.usage and (request.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    head = {"id": reply.id, "created": int(time.time()), "model": reply.model}
    whole = {**head, "object": "chat.completion", "choices": [{**ending, "message": message}]}
    if reply.usage:
        whole["usage"] = usage
    return whole, [{**head, "object": "chat.completion.chunk", **chunk} for chunk in chunks]


def response(request: Json, reply: Reply) -> tuple[Json, list[Json]]:
    output = [_output_item(request, reply, at) for at in range(len(reply.parts))]
    cut_by = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(reply.stop_reason or "")
    usage = {
        "input_tokens": reply.count("prompt"),
        "output_tokens": reply.count("completion"),
        "total_tokens": reply.count("prompt") + reply.count("completion"),
        "input_tokens_details": {
            "cached_tokens": reply.count("cached"),
            "cache_write_tokens": reply.count("cacheWrite"),
        },
        "output_tokens_details": {"reasoning_tokens": reply.count("reasoning")},
    }
    echoed: Json = {"instructions": None, "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    started = {"id": reply.id, "object": "response", "created_at": int(time.time()), "model": reply.model}
    started |= {name: request.get(name, default) for name, default in echoed.items()}
    started |= {"status": "in_progress", "output": []}
    whole = started | {"status": "incomplete" if cut_by else "completed", "output": output}
    if cut_by:
        whole["incomplete_details"] = {"reason": cut_by}
    if reply.usage:
        whole["usage"] = usage
    events = [
        {"type": "response.created", "response": started},
        *({**event, "output_index": at} for at, item in enumerate(output) for event in _item_events(item)),
        {"type": f"response.{whole['status']}", "response": whole},
    ]
    return whole, [{**event, "sequence_number": number} for number, event in enumerate(events)]


def _output_item(request: Json, reply: Reply, at: int) -> Json:
    item, part = {"id": f"{reply.id}-{at}", "status": "completed"}, reply.parts[at]
    if isinstance(part, dict):
        return item | part
    if isinstance(part, ToolCall):
        item |= {"call_id": part.id, "name": part.name}
        if _is_custom(request, part):
            return {**item, "type": "custom_tool_call", "input": part.arguments}
        return {**item, "type": "function_call", "arguments": part.arguments}
    text = {"type": "output_text", "text": part, "annotations": []}
    content = {"type": "refusal", "refusal": part} if reply.is_refusal else text
    return {**item, "type": "message", "role": "assistant", "content": [content]}


def _item_events(item: Json) -> Iterator[Json]:
    place: Json = {"item_id": item["id"]}
    field = {"message": "content", "function_call": "arguments", "custom_tool_call": "input"}.get(
        item["type"]
    )
    empty: Json = {field: type(item[field])()} if field else {}
    yield {"type": "response.output_item.added", "item": {**item, **empty, "status": "in_progress"}}
    if field == "content":
        (part,) = item["content"]
        kind, key = part["type"], "refusal" if "refusal" in part else "text"
        place |= {"content_index": 0, "logprobs": []}
        yield {"type": "response.content_part.added", **place, "part": {**part, key: ""}}
        yield {"type": f"response.{kind}.delta", **place, "delta": part[key]}
        yield {"type": f"response.{kind}.done", **place, key: part[key]}
        yield {"type": "response.content_part.done", **place, "part": part}
    elif field:
        event = f"response.{item['type']}_{field}"
        yield {"type": f"{event}.delta", **place, "delta": item[field]}
        yield {"type": f"{event}.done", **place, "name": item["name"], field: item[field]}
    yield {"type": "response.output_item.done", "item": item}


def anthropic_message(request: Json, reply: Reply) -> tuple[Json, list[Json]]:
    reason = reply.stop_word or reply.stop_reason or ""
    if reason not in _ANTHROPIC_WORDS:
        reason = _ANTHROPIC_REASONS.get(reply.stop_reason or "", "tool_use" if reply.calls else "end_turn")
    sequences = list(request.get("stop_sequences") or ())  # Which of several it was is not recorded.
    sequence = sequences[0] if reason == "stop_sequence" and len(sequences) == 1 else None
    ending = {"stop_reason": reason, "stop_sequence": sequence}
    usage = {  # Here the input leaves the cache out.
        "input_tokens": max(reply.count("prompt") - reply.count("cached") - reply.count("cacheWrite"), 0),
        "cache_read_input_tokens": reply.count("cached"),
        "cache_creation_input_tokens": reply.count("cacheWrite"),
        "output_tokens": reply.count("completion"),
    }
    head = {"id": reply.id, "type": "message", "role": "assistant", "model": reply.model}
    started: Json = {**head, "content": [], **dict.fromkeys(ending), "usage": {**usage, "output_tokens": 0}}
    blocks: list[Json] = []
    events: list[Json] = [{"type": "message_start", "message": started}]
    for index, part in enumerate(reply.parts):
        deltas: list[Json] = []
        if isinstance(part, ToolCall):
            empty: Json = {"type": "tool_use", "id": part.id, "name": part.name, "input": {}}
            blocks.append({**empty, "input": maybe_json(part.arguments)})
            deltas = [{"type": "input_json_delta", "partial_json": part.arguments}]
        elif isinstance(part, str):
            empty, deltas = {"type": "text", "text": ""}, [{"type": "text_delta", "text": part}]
            blocks.append({**empty, "text": part})
        else:
            blocks.append(empty := part)
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    return {**head, "content": blocks, **ending, "usage": usage}, events


def gemini_content(_request: Json, reply: Reply) -> tuple[Json, list[Json]]:
    parts: list[Json] = []
    for part in reply.parts:
        if isinstance(part, ToolCall):
            call = {"name": part.name, "args": maybe_json(part.arguments)}
            parts.append(
                {"functionCall": call if part.id.startswith(RESPONSE_PREFIX) else {**call, "id": part.id}}
            )
        else:
            parts.append({"text": part} if isinstance(part, str) else part)
    word = reply.stop_word or reply.stop_reason or "stop"
    candidate = {
        "index": 0,
        "content": {"role": "model", "parts": parts},
        "finishReason": _GEMINI_REASONS.get(word, word.upper()),
    }
    whole: Json = {"candidates": [candidate], "modelVersion": reply.model, "responseId": reply.id}
    if reply.usage:
        whole["usageMetadata"] = {  # Here the output leaves the reasoning out.
            "promptTokenCount": reply.count("prompt"),
            "cachedContentTokenCount": reply.count("cached"),
            "candidatesTokenCount": reply.count("completion") - reply.count("reasoning"),
            "thoughtsTokenCount": reply.count("reasoning"),
            "totalTokenCount": reply.count("prompt") + reply.count("completion"),
        }
    return whole, [whole]
