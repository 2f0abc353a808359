"""A model's reply in the forms of OpenAI's Chat Completions and Responses, and of Anthropic's Messages."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._json import maybe_json

Json = dict[str, Any]


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str  # As the model wrote them, which is not always valid JSON.


@dataclass(frozen=True)
class Reply:
    id: str
    model: str
    parts: list[str | ToolCall]
    stop_reason: str | None = None  # As in report.json.
    usage: Mapping[str, int] = field(default_factory=dict)  # Under the names of report.json.

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    def count(self, name: str) -> int:
        return self.usage.get(f"{name}Tokens", 0)


def chat_completion(request: Json, reply: Reply) -> tuple[Json, list[Json]]:
    """The reply whole, and as the events of a stream. The other two functions return the same pair."""
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in reply.calls
    ]
    message: Json = {"role": "assistant", "content": reply.text or (None if calls else "")}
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
    output = [_output_item(f"{reply.id}-{at}", part) for at, part in enumerate(reply.parts)]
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


def _output_item(item_id: str, part: str | ToolCall) -> Json:
    item = {"id": item_id, "status": "completed"}
    if isinstance(part, ToolCall):
        call = {"call_id": part.id, "name": part.name, "arguments": part.arguments}
        return {**item, "type": "function_call", **call}
    text = {"type": "output_text", "text": part, "annotations": []}
    return {**item, "type": "message", "role": "assistant", "content": [text]}


def _item_events(item: Json) -> Iterator[Json]:
    place: Json = {"item_id": item["id"]}
    empty: Json = {"content": []} if item["type"] == "message" else {"arguments": ""}
    yield {"type": "response.output_item.added", "item": {**item, **empty, "status": "in_progress"}}
    if item["type"] == "message":
        (part,) = item["content"]
        place |= {"content_index": 0, "logprobs": []}
        yield {"type": "response.content_part.added", **place, "part": {**part, "text": ""}}
        yield {"type": "response.output_text.delta", **place, "delta": part["text"]}
        yield {"type": "response.output_text.done", **place, "text": part["text"]}
        yield {"type": "response.content_part.done", **place, "part": part}
    else:
        yield {"type": "response.function_call_arguments.delta", **place, "delta": item["arguments"]}
        done = {"name": item["name"], "arguments": item["arguments"]}
        yield {"type": "response.function_call_arguments.done", **place, **done}
    yield {"type": "response.output_item.done", "item": item}


def anthropic_message(_request: Json, reply: Reply) -> tuple[Json, list[Json]]:
    reasons = {"length": "max_tokens", "content_filter": "refusal", "pause_turn": "pause_turn"}
    reason = reasons.get(reply.stop_reason or "", "tool_use" if reply.calls else "end_turn")
    ending = {"stop_reason": reason, "stop_sequence": None}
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
        if isinstance(part, ToolCall):
            empty: Json = {"type": "tool_use", "id": part.id, "name": part.name, "input": {}}
            blocks.append({**empty, "input": maybe_json(part.arguments)})
            delta = {"type": "input_json_delta", "partial_json": part.arguments}
        else:
            empty, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": part}
            blocks.append({**empty, "text": part})
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    return {**head, "content": blocks, **ending, "usage": usage}, events
