"""The calls that go to the real model: making a request fit to send, and reading what was decided."""

from dataclasses import dataclass
from typing import Any

from .._format import one_line
from .._json import json_of, loads_foreign, maybe_json
from ..load.nodes import ChatNode
from ..model.replays import RESPONSE_PREFIX
from ..steps.masking.masker import Masker
from ..steps.messages.responses import read_response
from . import wire
from .conversation import value_text
from .recording import tool_calls_in, tool_calls_of
from .requests import ModelRequest
from .wire import Json, ToolCall

_NO_SIGNATURE = "skip_thought_signature_validator"  # Gemini's word for a call that it did not make.
_DECISION_CHARS = 300


class History:
    """What the provider would have kept of the turns that were played back."""

    def __init__(self, output_items: dict[str, Json]) -> None:
        self._output_items = output_items
        self._requests: dict[str, Json] = {}  # By the id of the response.

    def add(self, request: ModelRequest, response_id: str) -> None:
        if request.api is wire.response:
            self._requests[response_id] = request.body

    def body_to_send(self, request: ModelRequest) -> bytes:
        """The body without the ids that we made up. Empty if the program's own will do."""
        body = request.body
        if request.api is wire.response:
            body = self._standing_alone(body)
        elif request.api is wire.gemini_content:
            body = body | {"contents": list(map(_signed, body["contents"]))}
        return b"" if body == request.body else json_of(body)

    def _standing_alone(self, body: Json) -> Json:
        items, previous = _input_of(body), body.get("previous_response_id")
        while previous in self._requests:
            output = [item for key, item in self._output_items.items() if key.startswith(previous)]
            items = _input_of(self._requests[previous]) + output + items
            previous = self._requests[previous].get("previous_response_id")
        items = [
            self._output_items.get(item.get("id", ""), item) if item.get("type") == "item_reference" else item
            for item in items
        ]
        items = [
            {
                key: value
                for key, value in item.items()
                if key != "id" or not str(value).startswith(RESPONSE_PREFIX)
            }
            for item in items
        ]
        if items == _input_of(body):
            return body
        rest = {key: value for key, value in body.items() if key != "previous_response_id"}
        return rest | {"input": items} | ({"previous_response_id": previous} if previous else {})


def _input_of(body: Json) -> list[Json]:
    given = body.get("input", [])
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def _signed(content: Json) -> Json:
    parts = content.get("parts") or []
    if any("thoughtSignature" in part for part in parts) or not any("functionCall" in part for part in parts):
        return content
    return content | {
        "parts": [
            part | {"thoughtSignature": _NO_SIGNATURE} if "functionCall" in part else part for part in parts
        ]
    }


def remote_tools(request: ModelRequest) -> list[str]:
    """The MCP servers that the provider would call itself, out of our reach."""
    servers = [tool for tool in request.tools if tool.get("type") == "mcp"] + (
        request.body.get("mcp_servers") or []
    )
    return [str(server.get("server_label") or server.get("name")) for server in servers]


def parts_of_reply(request: ModelRequest, body: bytes) -> list[Json]:
    """Raises ValueError if *body* is no reply."""
    chunks: list[Any]
    if body.lstrip().startswith((b"{", b"[")):
        chunks = whole if isinstance(whole := loads_foreign(body), list) else [whole]
    else:
        lines = (line[5:].strip().decode() for line in body.splitlines() if line.startswith(b"data:"))
        if not (chunks := [chunk for chunk in map(maybe_json, lines) if isinstance(chunk, dict)]):
            raise ValueError("it is neither JSON nor events")
        if request.api is not wire.gemini_content:  # Each of Gemini's chunks is a response.
            from ..helpers.accumulator import StreamAccumulator

            stream = StreamAccumulator()
            for chunk in chunks:
                stream.add(chunk)
            return [part for message in stream.response().messages for part in message["parts"]]
    return [
        part for chunk in chunks for message in read_response(chunk).messages for part in message["parts"]
    ]


@dataclass(frozen=True)
class Decision:
    """What the real model did in one turn, beside what the recorded one did. Both are masked."""

    turn: int
    recorded: str | None  # None past the end of the recording.
    now: str
    is_same_action: bool  # Whether both called the same tools with the same arguments, or both only answered.

    def __str__(self) -> str:
        sides = (one_line(side or "(absent)", _DECISION_CHARS) for side in (self.recorded, self.now))
        return "turn {}, live:\n  recorded: {}\n  now:      {}".format(self.turn, *sides)


def decision(turn: int, recorded: ChatNode | None, parts: list[Json], masker: Masker) -> Decision:
    def actions(calls: list[ToolCall]) -> str:
        return ", ".join(sorted(f"{call.name}({value_text(call.arguments, masker)})" for call in calls))

    now = actions(list(tool_calls_in(parts).values()))
    text = masker.text("reply", "".join(part.get("content", "") for part in parts if part["type"] == "text"))
    if recorded is None:
        return Decision(turn, None, now or text or "(empty)", is_same_action=False)
    old = actions(tool_calls_of(recorded))
    said = "".join(message.text for message in recorded.reply) or recorded.error or "(empty)"
    return Decision(turn, old or said, now or text or "(empty)", is_same_action=old == now)
