"""Finding the recorded call that a request stands for, by its conversation and not by its order."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import Any, NamedTuple

from .._compare import common_start
from .._format import one_line
from .._json import compact, json_of
from ..load import messages as loaded
from ..load.nodes import ChatNode
from ..options import Redactor
from ..steps.masking.masker import Masker
from ..steps.messages.parse import Message, read_tool_definitions
from .conversation import (
    Difference,
    Item,
    changes,
    is_made_of,
    items_of,
    place_of,
    position_of,
    tidied,
    tool_items,
)
from .recording import tool_calls_of

_MAX_CACHED_MESSAGES = 50_000
_ANYWHERE = "anywhere"  # The position of a failed call whose prompt was not recorded.
_NEAREST_OF = 50  # How many calls to compare with a request that matches none.


class SentPrompt(NamedTuple):
    items: list[Item]
    tools: list[Item]


@dataclass(eq=False)
class RecordedCall:
    node: ChatNode
    label: str
    size: int  # Of its prompt, in items.
    times_asked: int = 0


Match = tuple[RecordedCall, list[Difference]]


class Matcher:
    """Every prompt repeats the history, so each message is read and masked only once."""

    def __init__(self, nodes: list[ChatNode], redact: Redactor | None) -> None:
        # The recording may have been made with redact=False, so it gets the built-in masking too.
        self._built_in, self._masker = Masker(True), Masker(redact or True)
        self._built_in.read_environment()
        self._masker.read_environment()
        self._sent: dict[bytes, list[Item]] = {}
        self._recorded: dict[int, tuple[loaded.Message, list[Item]]] = {}  # Holding one keeps its id unique.
        self._by_position: dict[Hashable, list[RecordedCall]] = defaultdict(list)
        self._tool_names: dict[str, str] = {}
        runs = {node.run for node in nodes}
        self._failed_ids = {tool.call_id for run in runs for tool in run.find("tool", status="error")}
        self._asked_in: dict[str, RecordedCall] = {}  # By the id of a tool call whose result no prompt has.
        self.calls: list[RecordedCall] = []
        for number, node in enumerate(nodes, 1):
            items = self._prompt_of(node)
            agent = next((above.name for above in node.ancestors() if above.kind == "agent"), node.name)
            label = f"call {number} ({one_line(agent, 40)}, step {node.id[:8]})"
            self.calls.append(call := RecordedCall(node, label, len(items)))
            for item in takewhile(lambda item: item.kind != "call", reversed(items)):
                self._asked_in.pop(item.id, None)
            self._asked_in |= dict.fromkeys((each.id for each in tool_calls_of(node)), call)
            if items:
                for key in (position := position_of(items), *position):
                    self._by_position[key].append(call)
            elif node.error is not None:
                self._by_position[_ANYWHERE].append(call)

    def _prompt_of(self, node: ChatNode) -> list[Item]:
        """Built anew each time, since all the prompts together are quadratic in the number of turns."""
        for message in (prompt := node.prompt):
            if id(message) not in self._recorded:
                items = list(items_of(message.role, message.parts, self._built_in))
                self._recorded[id(message)] = message, items
                self._note_tool_calls(message)
        return tidied(chain.from_iterable([self._recorded[id(message)][1] for message in prompt]))

    def _note_tool_calls(self, message: loaded.Message) -> None:
        for part in message.parts:
            if part["type"] == "tool_call" and "id" in part:
                self._tool_names[part["id"]] = str(part.get("name"))
            elif part.get("is_error"):
                self._failed_ids.add(part.get("id"))

    def read(self, messages: list[Message], tools: Any) -> SentPrompt:
        items = tidied(chain.from_iterable(map(self._read_message, messages)))
        return SentPrompt(items, tool_items(read_tool_definitions(tools), self._masker))

    def _read_message(self, message: Message) -> list[Item]:
        if (items := self._sent.get(key := json_of(message))) is None:
            if len(self._sent) >= _MAX_CACHED_MESSAGES:
                self._sent.clear()
            items = list(items_of(message["role"], message["parts"], self._masker))
            self._sent[compact(key)] = items
        return items

    def find(self, sent: SentPrompt) -> Match | None:
        """The call at the same position in its conversation, which now counts as asked for."""
        position = position_of(sent.items)
        if not (candidates := self._by_position.get(position)):
            # One key alone could fit an earlier turn, if the model reuses call ids. So skip served calls.
            looser = (self._by_position.get(key, ()) for key in (*position, _ANYWHERE))
            unasked = ([call for call in calls if not call.times_asked] for calls in looser)
            if not (candidates := next(filter(None, unasked), None)):
                return None
        call, _ = match = self._best(candidates, sent)
        call.times_asked += 1
        if call not in self._by_position[position]:
            self._by_position[position].append(call)
        return match

    def continued_by(self, sent: SentPrompt) -> RecordedCall | None:
        """For a request that matches nothing: the call whose tools it answers, if the run never did."""
        is_result = sent.items and sent.items[-1].kind == "result"
        asker = self._asked_in.get(sent.items[-1].id) if is_result else None
        return asker if asker is not None and asker.times_asked else None

    def nearest(self, sent: SentPrompt) -> Match:
        by_size = sorted(self.calls, key=lambda call: (not call.size, abs(call.size - len(sent.items))))
        return self._best([call for call in by_size[:_NEAREST_OF] if call.size] or by_size[:1], sent)

    def _best(self, calls: Iterable[RecordedCall], sent: SentPrompt) -> Match:
        compared = []
        # Of equal calls, such as repeated samples of one prompt, each is served in turn.
        for call in sorted(calls, key=lambda call: call.times_asked):
            if not (differences := self._differences(call, sent)):
                return call, []
            compared.append((call, differences))
        return min(compared, key=lambda match: (len(match[1]), sum(map(_distance, match[1]))))

    def _differences(self, call: RecordedCall, sent: SentPrompt) -> list[Difference]:
        pairs = changes(self._prompt_of(call.node), sent.items) if call.size else []
        if tools := tool_items(call.node.tool_definitions, self._built_in):  # Not all record them.
            pairs += changes(tools, sent.tools)
        found = []
        for old, new in pairs:
            if not (old and new and self._is_same_in_effect(old, new)) and (item := new or old):
                texts = old.text if old else None, new.text if new else None
                found.append(Difference(call.label, place_of(item, self._tool_names), *texts))
        return found

    def _is_same_in_effect(self, old: Item, new: Item) -> bool:
        if old.kind == "tool":  # Some instrumentations keep only the names, or leave the parameters out.
            return new.text.startswith(f"{old.text}\nParameters: ".lstrip()) or not old.text
        if old.kind == "system":
            return is_made_of(new.text, old.pieces) or is_made_of(old.text, new.pieces)
        # A framework may wrap a tool's error for the model, and record it bare, or the other way round.
        shorter, longer = sorted((old.text, new.text), key=len)
        return old.kind == "result" and old.id in self._failed_ids and shorter != "" and shorter in longer


def _distance(difference: Difference) -> int:
    """About how many characters were edited."""
    old, new = difference.recorded or "", difference.sent or ""
    return max(len(old), len(new)) - common_start(old, new) - common_start(old[::-1], new[::-1])
