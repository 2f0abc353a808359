"""The calls that go to the real model: making a request fit to send, and reading what was decided."""

from collections.abc import Iterator
from dataclasses import dataclass

from .._format import one_line, plural
from .._json import json_of, loads_foreign, maybe_json
from ..load.nodes import ChatNode, Run
from ..model.replays import RESPONSE_PREFIX
from ..steps.messages.parse import as_list
from ..steps.messages.responses import read_response
from . import wire
from .conversation import value_text
from .matching import Matcher, RecordedCall
from .recording import tool_calls_in, tool_calls_of
from .requests import ModelRequest, prompt_in, resolved
from .server import Response
from .shim.link import HEADER
from .tools import RecordedTools, Stop, cannot_stand_in
from .wire import Json, ToolCall

NEEDS_PYTHON = "--live-from needs a Python program, whose client uses httpx, requests, aiohttp or urllib"
_NO_SIGNATURE = {"thoughtSignature": "skip_thought_signature_validator"}  # For a call that Gemini never made.
_DECISION_CHARS = 300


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


class LiveTurns:
    """The turns from *first* on; with None, there are none. The shim makes the calls, and reports back."""

    def __init__(self, first: int | None, runs: list[Run], matcher: Matcher, tools: RecordedTools) -> None:
        if first is not None:
            if len(runs) > 1:
                raise ValueError("turns are numbered within a run, so give one run to go live from")
            last = max(runs[0].turn_numbers.values())
            if type(first) is not int or not 1 <= first <= last + 1:
                raise ValueError(
                    f"the run has {plural(last, 'turn')}, so go live from 1 to {last + 1}; got {first!r}"
                )
        self._first, self._masker, self._tools = first, matcher.masker, tools
        self._calls = [call for call in matcher.calls if self.includes(call.node)]
        self._under_way: dict[str, tuple[ModelRequest, RecordedCall | None]] = {}
        self._played_back: dict[str, Json] = {}  # The Responses API's requests, by the id of our response.
        self.attempts = 0
        self.decisions: list[Decision] = []

    def includes(self, node: ChatNode) -> bool:
        return self._first is not None and (node.turn or 0) >= self._first

    def note_played_back(self, request: ModelRequest, response_id: str) -> None:
        if self._first is not None and request.api is wire.response:
            self._played_back[response_id] = request.body

    def begin(
        self, request: ModelRequest, recorded: RecordedCall | None, outputs: dict[str, Json]
    ) -> Response:
        """Tell the shim to send the request for real: with this body, or if that is empty, with its own."""
        if not request.has_shim:
            raise Stop(f"{NEEDS_PYTHON}.")
        for name in _mcp_servers(request):
            if not self._tools.is_live(name):
                raise cannot_stand_in(name, "the provider would call that MCP server itself")
        self._tools.admit_unasked((call.node for call in self._calls), request)
        body = request.body
        if request.api is wire.response:
            body = self._without_our_ids(body, outputs)
        elif request.api is wire.gemini_content:
            body = body | {"contents": list(map(_signed, body["contents"]))}
        self.attempts += 1
        self._under_way[live_id := str(self.attempts)] = request, recorded
        return Response(b"" if body == request.body else json_of(body), {HEADER: live_id})

    def _without_our_ids(self, body: Json, outputs: dict[str, Json]) -> Json:
        """The provider knows none of the responses and items that were played back."""
        items, previous = prompt_in(body), body.get("previous_response_id")
        while previous in self._played_back:
            output = [item for key, item in outputs.items() if key.startswith(previous)]
            items = prompt_in(self._played_back[previous]) + output + items
            previous = self._played_back[previous].get("previous_response_id")
        items = list(map(_without_our_id, resolved(items, outputs)))
        if items == prompt_in(body):
            return body
        rest = {key: value for key, value in body.items() if key != "previous_response_id"}
        return rest | {"input": items} | ({"previous_response_id": previous} if previous else {})

    def take_reply(self, live_id: str, status: str, *, body: bytes) -> None:
        """Raises Stop if the program must not act on it."""
        request, recorded = self._under_way.pop(live_id)
        if status != "200":
            return
        try:
            parts = _parts_of_reply(request, body)
        except ValueError as error:
            raise Stop(f"The live reply cannot be read, so its tool calls are unknown: {error}.") from None
        if recorded is None or recorded.times_asked:
            later = (call for call in self._calls if not (call.times_asked or self._tools.around(call.node)))
            recorded = next(later, None)
        calls = list(tool_calls_in(parts).values())
        now = self._actions(calls)
        text = "".join(part.get("content", "") for part in parts if part["type"] == "text")
        said = now or self._masker.text("reply", text) or "(empty)"
        if recorded is None:
            turn = self.decisions[-1].turn + 1 if self.decisions else self._first
            self.decisions.append(Decision(turn or 1, None, said, is_same_action=False))
        else:
            recorded.times_asked += 1
            old = self._actions(tool_calls_of(node := recorded.node))
            old_said = old or "".join(message.text for message in node.reply) or node.error or "(empty)"
            self.decisions.append(Decision(node.turn or 1, old_said, said, old == now and node.error is None))
        self._tools.admit_live(calls, request)

    def _actions(self, calls: list[ToolCall]) -> str:
        return ", ".join(sorted(f"{call.name}({value_text(call.arguments, self._masker)})" for call in calls))

    def lines(self) -> Iterator[str]:
        """The first turn in which the model acted otherwise, or else the last."""
        for call in self._calls[:1]:
            if tool := self._tools.around(call.node):
                flag = f"--live-tools {one_line(tool.name, 60)}"
                yield f"Turn {call.node.turn} is inside a tool that did not run. To reach it: {flag}"
        if self.decisions:
            changed = next((each for each in self.decisions if not each.is_same_action), self.decisions[-1])
            if earlier := self.decisions.index(changed):
                yield f"In {plural(earlier, 'live turn')}, the model acted as recorded. Then:"
            yield str(changed)
        elif self.attempts:
            yield "The real model gave no reply."
        elif self._first is not None:
            yield f"Turn {self._first} was never reached, so nothing went live."


def _without_our_id(item: Json) -> Json:
    is_ours = str(item.get("id")).startswith(RESPONSE_PREFIX)
    return {key: value for key, value in item.items() if key != "id"} if is_ours else item


def _signed(content: Json) -> Json:
    parts = content.get("parts") or []
    if any("thoughtSignature" in part for part in parts) or not any("functionCall" in part for part in parts):
        return content
    return content | {"parts": [part | _NO_SIGNATURE if "functionCall" in part else part for part in parts]}


def _mcp_servers(request: ModelRequest) -> list[str]:
    """The MCP servers that the provider would call itself, out of our reach."""
    servers = [tool for tool in request.tools if tool.get("type") == "mcp"]
    servers += request.body.get("mcp_servers") or []
    return [str(server.get("server_label") or server.get("name")) for server in servers]


def _parts_of_reply(request: ModelRequest, body: bytes) -> list[Json]:
    """Raises ValueError if *body* is no reply."""
    if body.lstrip().startswith((b"{", b"[")):
        responses = list(map(read_response, as_list(loads_foreign(body))))
    else:
        lines = (line[5:].strip().decode() for line in body.splitlines() if line.startswith(b"data:"))
        if not (chunks := [chunk for chunk in map(maybe_json, lines) if isinstance(chunk, dict)]):
            raise ValueError("it is neither JSON nor events")
        from ..helpers.accumulator import StreamAccumulator  # Here, since it loads OpenTelemetry.

        stream = StreamAccumulator()
        for chunk in chunks:
            stream.add(chunk)
        is_gemini = request.api is wire.gemini_content  # Each of its chunks is a response.
        responses = list(map(read_response, chunks)) if is_gemini else [stream.response()]
    return [part for response in responses for message in response.messages for part in message["parts"]]
