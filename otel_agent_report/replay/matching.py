"""Finding the recorded call that a request stands for, by its conversation and not by its order."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from .._compare import common_start
from .._format import one_line
from .._json import compact, json_of
from ..load import messages as loaded
from ..load.nodes import ChatNode
from ..steps.masking.masker import Masker
from ..steps.messages.parse import Message, read_tool_definitions
from .conversation import Difference, Entry, changes, entries_of, place_of, positions_of, tidied

_MAX_CACHED_MESSAGES = 50_000
_NEAREST_OF = 200  # How many calls to compare with a request that matches none.


@dataclass(eq=False)
class RecordedCall:
    node: ChatNode
    label: str
    entries: list[Entry]
    tools: list[Entry]  # Empty if they were not recorded.
    times_asked: int = 0


class Matcher:
    """Every prompt repeats the history, so each message is read and masked only once."""

    def __init__(self, nodes: list[ChatNode], masker: Masker) -> None:
        self._masker = masker
        self._entries: dict[bytes, list[Entry]] = {}
        self._by_position: dict[Hashable, list[RecordedCall]] = defaultdict(list)
        self._tool_names: dict[str, str] = {}
        self._failed_ids = {
            tool.call_id for run in {node.run for node in nodes} for tool in run.find("tool", status="error")
        }
        known: dict[int, tuple[loaded.Message, list[Entry]]] = {}  # Holding a message keeps its id unique.
        self.calls = []
        for number, node in enumerate(nodes, 1):
            for message in (*(prompt := node.prompt), *node.reply):
                if id(message) not in known:
                    known[id(message)] = message, self._read_recorded(message)
            entries = tidied(chain.from_iterable(known[id(message)][1] for message in prompt))
            agent = next((above.name for above in node.ancestors() if above.kind == "agent"), node.name)
            label = f"call {number} ({one_line(agent, 40)}, step {node.id[:8]})"
            self.calls.append(call := RecordedCall(node, label, entries, self._tools(node.tool_definitions)))
            for position in positions_of(entries):
                self._by_position[position].append(call)

    def _read_recorded(self, message: loaded.Message) -> list[Entry]:
        for part in message.parts:
            if part["type"] == "tool_call" and "id" in part:
                self._tool_names[part["id"]] = str(part.get("name"))
            elif part.get("is_error"):
                self._failed_ids.add(part.get("id"))
        return list(entries_of(message.role, message.parts, self._masker))

    def _read_sent(self, message: Message) -> list[Entry]:
        if (entries := self._entries.get(key := compact(json_of(message)))) is None:
            if len(self._entries) >= _MAX_CACHED_MESSAGES:
                self._entries.clear()
            entries = self._entries[key] = list(entries_of(message["role"], message["parts"], self._masker))
        return entries

    def _tools(self, definitions: list[dict[str, Any]]) -> list[Entry]:
        return tidied(
            Entry("tool", str(tool.get("name")), self._masker.name("toolDefinitions", description).strip())
            for tool in definitions
            for description in [tool.get("description", "")]
        )

    def find(self, messages: list[Message], tools: Any) -> tuple[RecordedCall, list[Difference], bool]:
        """The best call, how the request differs from it, and whether it matches or is only the nearest."""
        entries = tidied(chain.from_iterable(map(self._read_sent, messages)))
        offered = self._tools(read_tool_definitions(tools))
        candidates = next(filter(None, map(self._by_position.get, positions_of(entries))), None)
        by_length = (
            sorted(self.calls, key=lambda c: abs(len(c.entries) - len(entries))) if not candidates else []
        )
        compared = []
        # Of equal calls, such as repeated samples of one prompt, each is served in turn.
        for call in sorted(candidates or by_length[:_NEAREST_OF], key=lambda call: call.times_asked):
            compared.append((call, differences := self._differences(call, entries, offered)))
            if not differences:
                break
        call, differences = min(compared, key=lambda pair: (len(pair[1]), sum(map(_distance, pair[1]))))
        return call, differences, candidates is not None

    def _differences(
        self, call: RecordedCall, entries: list[Entry], offered: list[Entry]
    ) -> list[Difference]:
        found = []
        for old, new in changes(call.entries, entries) + changes(call.tools, offered if call.tools else []):
            if not (old and new and self._is_same_in_effect(old, new)) and (entry := new or old):
                place = place_of(entry, self._tool_names)
                found.append(
                    Difference(call.label, place, old.text if old else None, new.text if new else None)
                )
        return found

    def _is_same_in_effect(self, old: Entry, new: Entry) -> bool:
        if old.kind == "tool":  # Some instrumentations keep only the names.
            return not old.text
        # A framework may wrap a tool's error for the model, and record it bare, or the other way round.
        shorter, longer = sorted((old.text, new.text), key=len)
        return old.kind == "result" and old.id in self._failed_ids and shorter != "" and shorter in longer


def _distance(difference: Difference) -> int:
    """About how many characters were edited."""
    old, new = difference.recorded or "", difference.sent or ""
    same = common_start(old, new) + common_start(old[::-1], new[::-1])
    return max(len(old), len(new)) - same
