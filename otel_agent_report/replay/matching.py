"""Finding the recorded call that a request stands for, by its conversation and not by its order."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from .._compare import common_start
from .._format import one_line
from .._json import compact, json_of, maybe_json
from ..load import messages as loaded
from ..load.nodes import ChatNode
from ..model_names import split_model_id, without_release
from ..options import Redactor
from ..steps.masking.masker import Masker
from ..steps.messages.parse import Message, read_tool_definitions
from .conversation import (
    Difference,
    Item,
    changes,
    is_made_of,
    is_same_question,
    items_of,
    place_of,
    position_of,
    question_of,
    tidied,
    tool_items,
    without_clocks,
)
from .recording import error_message, tool_calls_of
from .requests import ModelRequest, schema_in
from .schemas import parameter_changes
from .wire import Json

_MAX_CACHED_MESSAGES = 50_000
_ANYWHERE = "anywhere"  # The position of a failed call whose prompt was not recorded.
_NEAREST_OF = 50  # How many calls to compare with a request that matches none.


class SentPrompt(NamedTuple):
    items: list[Item]
    tools: list[Item]
    definitions: list[Json]
    request: ModelRequest


@dataclass(eq=False)
class RecordedCall:
    node: ChatNode
    label: str
    size: int  # Of its prompt, in items.
    question: tuple[str, int]
    times_asked: int = 0


Match = tuple[RecordedCall, list[Difference]]


class Matcher:
    """Every prompt repeats the history, so each message is read and masked only once."""

    def __init__(self, nodes: list[ChatNode], redact: Redactor | None) -> None:
        # The recording may have been made with redact=False, so it gets the built-in masking too.
        self._built_in, self.masker = Masker(True), Masker(redact or True)
        self._built_in.read_environment()
        self.masker.read_environment()
        self._sent: dict[bytes, list[Item]] = {}
        # By a message's id(). They keep the message alive, so that its id() is not reused.
        self._last_sent: dict[int, tuple[Message, list[Item]]] = {}
        self._recorded: dict[int, tuple[loaded.Message, list[Item]]] = {}
        self._by_position: dict[Hashable, list[RecordedCall]] = defaultdict(list)
        self._tool_names: dict[str, str] = {}
        runs = {node.run for node in nodes}
        failed = (tool for run in runs for tool in run.find("tool", status="error"))
        self._errors = {tool.call_id: error_message(tool) for tool in failed}
        continued = {(node.run, node.data.get("continues")) for node in nodes}
        self._last_askers: dict[str, RecordedCall] = {}  # By the id and name of a tool call that ends a run.
        self.calls: list[RecordedCall] = []
        for node in nodes:
            items = self._prompt_of(node)
            agent = next((above.name for above in node.ancestors() if above.kind == "agent"), node.name)
            run = f" of {node.run.run_id[:8]}" * (len(runs) > 1)
            label = f"turn {node.turn}{run} ({one_line(agent, 40)}, step {node.id[:8]})"
            self.calls.append(call := RecordedCall(node, label, len(items), question_of(items)))
            if (node.run, node.id) not in continued:
                self._last_askers |= {key: call for each in tool_calls_of(node) for key in each[:2]}
            if items:
                for key in (position := position_of(items), *position):
                    self._by_position[key].append(call)
            elif node.error is not None:
                self._by_position[_ANYWHERE].append(call)

    def _prompt_of(self, node: ChatNode) -> list[Item]:
        """Built anew each time, since all the prompts together are quadratic in the number of turns."""
        for message in (prompt := node.prompt):
            if id(message) not in self._recorded:
                items = list(items_of(message.role, message.parts, self._built_in, is_masked=True))
                self._recorded[id(message)] = message, items
                self._note_tool_calls(message)
        return tidied(chain.from_iterable([self._recorded[id(message)][1] for message in prompt]))

    def _note_tool_calls(self, message: loaded.Message) -> None:
        for part in message.parts:
            if part["type"] == "tool_call" and "id" in part:
                self._tool_names[part["id"]] = str(part.get("name"))
            elif part.get("is_error"):
                self._errors.setdefault(part.get("id"), "")

    def read(self, request: ModelRequest) -> SentPrompt:
        known = self._last_sent
        read = [known.get(id(each)) or (each, self._read_message(each)) for each in request.messages]
        self._last_sent = {id(pair[0]): pair for pair in read}
        items = tidied(chain.from_iterable([pair[1] for pair in read]))
        tools = read_tool_definitions(request.tools)
        return SentPrompt(items, tool_items(tools, self.masker), tools, request)

    def _read_message(self, message: Message) -> list[Item]:
        if (items := self._sent.get(key := json_of(message))) is None:
            if len(self._sent) >= _MAX_CACHED_MESSAGES:
                self._sent.clear()
            items = list(items_of(message["role"], message["parts"], self.masker))
            self._sent[compact(key)] = items
        return items

    def find(self, sent: SentPrompt, *, any_question: bool = False) -> Match | None:
        """The call at the same position in its conversation."""
        position = position_of(sent.items)
        if candidates := self._by_position.get(position):
            return self._best(candidates, sent)
        text, answers = question_of(sent.items)
        reworded = (
            call
            for call in self.calls
            if call.size and not call.times_asked and call.question[1] == answers
            if any_question or is_same_question(call.question[0], text)
        )
        by_one_key = (self._by_position.get(key, ()) for key in position)
        for calls in (*by_one_key, reworded, self._by_position.get(_ANYWHERE, ())):
            # These could fit an earlier turn, as when the model reuses call ids. So skip served calls.
            if candidates := [call for call in calls if not call.times_asked]:
                self._by_position[position] = candidates  # For a retry, or a further sample.
                return self._best(candidates, sent)
        return None

    def continued_by(self, sent: SentPrompt) -> RecordedCall | None:
        """For a request that matches nothing: the call whose tools it answers, if the run never did."""
        if not sent.items or sent.items[-1].kind != "result":
            return None
        result = sent.request.messages[-1]["parts"][-1:]
        name = result[0].get("name", "") if result else ""
        asker = self._last_askers.get(sent.items[-1].id) or self._last_askers.get(name)
        return asker if asker is not None and asker.times_asked else None

    def nearest(self, sent: SentPrompt) -> Match:
        by_size = sorted(self.calls, key=lambda call: (not call.size, abs(call.size - len(sent.items))))
        return self._best([call for call in by_size[:_NEAREST_OF] if call.size] or by_size[:1], sent)

    def _best(self, calls: Iterable[RecordedCall], sent: SentPrompt) -> Match:
        if len(calls := list(calls)) == 1:
            return calls[0], self._differences(calls[0], sent)
        # Of equal calls, such as repeated samples of one prompt, each is served in turn.
        order = {call: (_unlike_settings(call.node, sent.request), call.times_asked) for call in calls}
        ranks, found = {}, {}
        for call in sorted(calls, key=order.__getitem__):
            found[call] = self._differences(call, sent)
            if not found[call]:
                ranks[call] = (0, *order[call], 0, 0)
                break
            distances = list(map(_distance, found[call]))
            ranks[call] = (sum(map(bool, distances)), *order[call], sum(distances), len(distances))
        best = min(ranks, key=ranks.__getitem__)
        return best, found[best]

    def _differences(self, call: RecordedCall, sent: SentPrompt) -> list[Difference]:
        pairs = changes(self._prompt_of(call.node), sent.items) if call.size else []
        # With either of these, the provider has the history.
        if sent.request.body.get("previous_response_id") or sent.request.body.get("conversation"):
            pairs = [(old, new) for old, new in pairs if not (old and old.kind == "history")]
        maskers = self._built_in, self.masker
        if tools := tool_items(call.node.tool_definitions, self._built_in):  # Not all record them.
            pairs += changes(tools, sent.tools)
            schemas = {tool.get("name"): tool.get("parameters") for tool in sent.definitions}
            for tool in call.node.tool_definitions:
                name = tool.get("name")
                pairs += parameter_changes(str(name), tool.get("parameters"), schemas.get(name), maskers)
        settings = call.node.data.get("parameters", {}).values()
        if recorded := next(filter(None, map(schema_in, settings)), None):
            pairs += changes(_schema_items(recorded), _schema_items(sent.request.schema))
            pairs += parameter_changes("response", recorded, sent.request.schema, maskers)
        found = []
        for old, new in pairs:
            if not (old and new and self._is_same_in_effect(old, new)) and (item := new or old):
                texts = old.text if old else None, new.text if new else None
                found.append(Difference(call.label, place_of(item, self._tool_names), *texts))
        return found

    def _is_same_in_effect(self, old: Item, new: Item) -> bool:
        if old.kind == "tool":  # Some instrumentations keep only the names, or leave the parameters out.
            return new.text.startswith(f"{old.text}\nParameters: ".lstrip()) or not old.text
        if old.kind == "attachment":  # Earlier releases kept only the size.
            return old.text.endswith(" bytes") and new.text.startswith(old.text)
        if old.kind == "system":
            return is_made_of(new.text, old.pieces) or is_made_of(old.text, new.pieces)
        # A framework may wrap a tool's error for the model, and record it bare, or the other way round.
        if old.kind != "result" or old.id not in self._errors or not (old.text and new.text):
            return False
        message = self._errors[old.id] or old.text
        return old.text in new.text or (new.text in old.text and message in new.text)


def _schema_items(schema: Json | None) -> list[Item]:
    return [Item("schema", "", ", ".join(sorted(schema["properties"])))] if schema else []


def _unlike_settings(node: ChatNode, request: ModelRequest) -> int:
    """How many signs there are that the request is not this call, though its prompt may be."""
    signs = [is_other_model(node, request)]
    reply = maybe_json("".join(message.text for message in node.reply).strip())
    if schema := request.schema:
        fields = set(reply) if isinstance(reply, dict) else set()
        signs += [not fields, not set(schema.get("required") or ()) <= fields <= set(schema["properties"])]
    settings = node.data.get("parameters", {})
    signs += [request.body[name] != value for name, value in settings.items() if name in request.body]
    return sum(signs)


def is_other_model(node: ChatNode, request: ModelRequest) -> bool:
    return _bare(request.model) not in (
        _bare(name) for name in (node.data.get("requestModel"), node.model) if name
    )


def _bare(model: str) -> str:
    return without_release(split_model_id(model).name)


def _distance(difference: Difference) -> int:
    """About how many characters were edited, apart from clocks."""
    old, new = (without_clocks(text or "") for text in (difference.recorded, difference.sent))
    start = common_start(old, new)
    return max(len(old), len(new)) - start - common_start(old[start:][::-1], new[start:][::-1])
