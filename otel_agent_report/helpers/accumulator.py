"""A stream's chunks, put together as the response that the provider would have sent whole."""

from collections import defaultdict
from typing import Any

from ..steps.messages.responses import Response, read_response
from .chat_attributes import client_json, read_reply

_ANTHROPIC_EVENTS = ("message_start", "content_block_start", "content_block_delta", "message_delta")
_RESPONSES_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_RESPONSES_EVENTS = ("response.created", "response.output_item.done", "response.output_text.delta")
_ANTHROPIC_DELTAS = {"text": "text", "thinking": "thinking", "partial_json": "input"}
_TEXT_FIELDS = ("content", "refusal", "reasoning_content", "reasoning", "thinking")


class _Pieces:
    """An object whose text fields arrive a piece at a time."""

    def __init__(self, fields: dict[str, Any] | None = None) -> None:
        self.fields = fields or {}
        self.texts: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, field: str, piece: Any) -> None:
        if piece and isinstance(piece, str):
            self.texts[field].append(piece)

    def joined(self) -> dict[str, Any]:
        return self.fields | {field: "".join(pieces) for field, pieces in self.texts.items()}


class _Choice(_Pieces):
    """A Chat Completions or Ollama message."""

    def __init__(self) -> None:
        super().__init__({"role": "assistant"})
        self.calls: list[_Pieces] = []
        self.by_index: dict[Any, _Pieces] = {}
        self.finish_reason: Any = None

    def add_delta(self, delta: dict[str, Any]) -> None:
        for field in _TEXT_FIELDS:
            self.add(field, delta.get(field))
        for piece in delta.get("tool_calls") or ():
            function, call_id = piece.get("function") or piece.get("custom") or {}, piece.get("id")
            arguments = function.get("arguments", function.get("input"))
            call = self.by_index.get(piece.get("index"))
            # Ollama sends each call whole, and some servers give every call the same index.
            if call is None or isinstance(arguments, dict) or (call_id and call_id != call.fields["id"]):
                call = self.by_index[piece.get("index")] = _Pieces({"id": call_id, "arguments": arguments})
                self.calls.append(call)
            if function.get("name"):
                call.fields["name"] = function["name"]
            call.add("arguments", arguments)

    def joined(self) -> dict[str, Any]:
        return super().joined() | {"tool_calls": [call.joined() for call in self.calls]}


class StreamAccumulator:
    """Takes the chunks of OpenAI (either API), Anthropic or Ollama, or plain text."""

    def __init__(self) -> None:
        self.chunks = 0
        self.error: str | Exception | None = None
        self._fields: dict[str, Any] = {}
        self._choices: defaultdict[int, _Choice] = defaultdict(_Choice)
        self._blocks: dict[int, _Pieces] = {}
        self._final: Any = None

    def add(self, chunk: Any) -> None:
        self.chunks += 1
        if isinstance(chunk, str):
            self._choices[0].add("content", chunk)
            return
        # Check the type before copying: the clients' stream helpers add events that repeat all text so far.
        kind = _field(chunk, "type")
        if kind is None or kind == "chunk":
            self._add_chunk(client_json(_field(chunk, "chunk") if kind else chunk))
        elif kind in _ANTHROPIC_EVENTS:
            self._add_anthropic(kind, client_json(chunk))
        elif kind in _RESPONSES_ENDINGS:
            self._final = client_json(_field(chunk, "response"))
            self.error = _field(self._final.get("error"), "message")
        elif kind in _RESPONSES_EVENTS:
            self._add_responses(kind, chunk)
        elif kind == "error":
            self.error = str(_field(_field(chunk, "error") or chunk, "message"))

    def _add_chunk(self, chunk: Any) -> None:
        if not isinstance(chunk, dict):
            return
        if "choices" in chunk:
            for item in chunk.pop("choices") or ():
                choice = self._choices[item.get("index") or 0]
                choice.add_delta(item.get("delta") or item.get("message") or {"content": item.get("text")})
                choice.finish_reason = item.get("finish_reason") or choice.finish_reason
        elif "message" in chunk or "response" in chunk:
            choice = self._choices[0]
            choice.add_delta(chunk.get("message") or {**chunk, "content": chunk.get("response")})
            choice.finish_reason = chunk.get("done_reason") or ("stop" if chunk.get("done") else None)
        self._fields |= {key: value for key, value in chunk.items() if value}

    def _add_anthropic(self, kind: str, event: dict[str, Any]) -> None:
        if kind == "message_start":
            self._fields = event["message"]
            # Only the count at the end of the stream is true.
            self._fields.setdefault("usage", {}).pop("output_tokens", None)
        elif kind == "content_block_start":
            self._blocks[event["index"]] = _Pieces(event["content_block"])
        elif kind == "content_block_delta":
            block = self._blocks.setdefault(event["index"], _Pieces({"type": "text"}))
            for name, field in _ANTHROPIC_DELTAS.items():
                block.add(field, event["delta"].get(name))
        else:
            counts = {name: value for name, value in (event.get("usage") or {}).items() if value is not None}
            self._fields |= {**event["delta"], "usage": self._fields.get("usage", {}) | counts}

    def _add_responses(self, kind: str, event: Any) -> None:
        """The last event holds the whole response; these serve a stream that is left before then."""
        if kind == "response.created":
            self._fields = {name: _field(_field(event, "response"), name) for name in ("id", "model")}
        elif kind == "response.output_text.delta":
            block = self._blocks.setdefault(_field(event, "output_index"), _Pieces({"type": "text"}))
            block.add("text", _field(event, "delta"))
        elif _field(item := _field(event, "item"), "type") != "message":
            self._blocks[_field(event, "output_index")] = _Pieces(client_json(item))

    def response(self) -> Response:
        if self._final is not None:
            return read_reply(self._final)
        choices = [
            {"message": choice.joined(), "finish_reason": choice.finish_reason}
            for _, choice in sorted(self._choices.items())
        ]
        content = [block.joined() for block in self._blocks.values()]
        known = {name: value for name, value in self._fields.items() if name not in ("message", "response")}
        return read_response(known | {"role": "assistant", "content": content, "choices": choices})


def _field(source: Any, name: str) -> Any:
    return source.get(name) if isinstance(source, dict) else getattr(source, name, None)
