"""Relations between calls: the chat that asked for a tool, and repeated inputs."""

from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

from ..model.step import Facts
from .exchanges import is_same_value, unwrapped
from .merging import NEIGHBOURS
from .node import TreeNode

_DIFFERENT, _ADDED_OR_DROPPED, _CONVERTED, _SAME = range(4)


@dataclass(slots=True, eq=False)
class _Ask:
    """A tool call in a model's reply."""

    chat: TreeNode
    at: int  # Its place among the reply's tool calls.
    call_id: str | None
    arguments: Any
    is_taken: bool = False


def describe_chats(chats: list[TreeNode]) -> None:
    """Count each agent's model calls, and say how each call asked for its tools."""
    for chat in chats:
        agent = chat.agent
        if agent is not None:
            agent.data["turns"] = agent.data.get("turns", 0) + 1
        if "asked" in chat.facts:
            chat.data.setdefault("toolCallSource", "native")
        if chat.data.get("stopReason") == "stop" and "toolCallSource" in chat.data:
            # Some providers say `stop` after a tool call. If the call was written as text, that is right.
            chat.data["stopReason"] = "tool_call" if chat.data["toolCallSource"] == "native" else "stop"


def link_tools(calls: list[TreeNode], values: list[Any]) -> None:
    """Link each tool to the chat that asked for it, and to its call there; *calls* are in start order."""
    asks = _Asks(values, {node.data["callId"] for node in calls if "callId" in node.data})
    for node in calls:
        if node.kind == "tool":
            node.data["isError"] = node.error is not None
            asks.answer(node)
        else:
            asks.add(node)


class _Asks:
    """What the models have asked for so far."""

    def __init__(self, values: list[Any], tool_ids: set[str]) -> None:
        self._values = values
        self._tool_ids = tool_ids
        self._by_id: dict[str | tuple[TreeNode | None, str], _Ask] = {}  # Also by (agent, call id).
        self._open: dict[str, list[_Ask]] = {}  # By tool name.
        self._followed: set[TreeNode | None] = set()  # Chats whose conversation has moved on.
        self._latest: dict[tuple[TreeNode, TreeNode | None], TreeNode] = {}  # By turn scope and agent.
        self._failed: dict[TreeNode | None, dict[str, tuple[TreeNode, _Ask]]] = {}  # Since an agent's chat.

    def add(self, node: TreeNode) -> None:
        if node.kind == "chat":
            self._failed.pop(node.agent, None)
            self._followed.add(node.follows)
            self._latest[node.turn_scope, node.agent] = node
        if "asked" not in node.facts:
            return
        parts = [part for position in node.facts.get("reply", ()) for part in self._values[position]["parts"]]
        arguments = iter([part.get("arguments") for part in parts if part["type"] == "tool_call"])
        for at, (call_id, name) in enumerate(node.facts["asked"]):
            ask = _Ask(node, at, call_id or None, next(arguments, None))
            self._open.setdefault(name, []).append(ask)
            if call_id:
                self._by_id[call_id] = self._by_id[node.agent, call_id] = ask

    def answer(self, tool: TreeNode) -> None:
        best = self._best(tool, self._candidates(tool))
        if not best:
            chat = self._latest.get((tool.turn_scope, tool.agent))
            if chat is not None and _asked_off_the_record(chat):
                tool.data["askedBy"] = chat.id
        elif len(best) == 1 or all(each.arguments == best[0].arguments for each in best):
            self._link(tool, max(best, key=lambda ask: ask.chat.start_ns))
        elif all(each.chat is best[0].chat for each in best):
            tool.data["askedBy"] = best[0].chat.id  # Which of its calls this is would be a guess.

    def _candidates(self, tool: TreeNode) -> list[_Ask]:
        asks, call_id = self._open.get(tool.name, []), tool.data.get("callId")
        del asks[:-NEIGHBOURS]
        if call_id in self._by_id:
            # Some models number their calls from zero in every reply, so an id may have several askers.
            latest = self._by_id.get((tool.agent, call_id)) or self._by_id[call_id]
            same_id = [each for each in asks if each.call_id == call_id]
            return same_id if latest.chat in [each.chat for each in same_id] else [*same_id, latest]
        # ADK makes up two ids for a call to which Gemini gave none: one for the reply, one for the tool.
        candidates = [each for each in asks if call_id is None or each.call_id not in self._tool_ids]
        if attempt := self._failed.get(tool.agent, {}).pop(tool.name, None):
            is_same = "digest" in tool.facts and tool.facts["digest"] == attempt[0].facts.get("digest")
            if is_same or all(each.chat.agent is not tool.agent for each in candidates):
                return [attempt[1]]  # The application is trying again.
        return candidates

    def _best(self, tool: TreeNode, asks: list[_Ask]) -> list[_Ask]:
        """Those of *asks* that fit equally well."""
        if len(asks) < 2:
            return asks
        given = tool.data.get("input")
        fits = [
            (
                ask.chat.agent is tool.agent,
                _likeness(ask.arguments, given),
                ask.chat.parent is tool.parent,
                ask.chat not in self._followed,
            )
            for ask in asks
        ]
        top = max(fits)
        return [ask for ask, fit in zip(asks, fits, strict=True) if fit == top]

    def _link(self, tool: TreeNode, ask: _Ask) -> None:
        data, arguments = tool.data, ask.arguments
        data["askedBy"] = ask.chat.id
        if ask.call_id is not None:
            data["callId"] = ask.call_id
        if tool.error is not None:
            self._failed.setdefault(tool.agent, {})[tool.name] = (tool, ask)
        # Some spans have no input, and LangChain gives a tool's only argument without its name.
        if arguments is not None and data.get("input") in (None, _only_value(arguments)):
            data["input"] = arguments
        if ask.is_taken:
            return
        ask.is_taken = True
        if ask in (asks := self._open.get(tool.name, [])):
            asks.remove(ask)
        if "reply" in ask.chat.facts:
            data["callAt"] = ask.at
        if arguments is not None and _likeness(arguments, data["input"]) < _CONVERTED:
            data["argumentsDiffer"] = True


def _asked_off_the_record(chat: TreeNode) -> bool:
    """Whether the chat stopped to call tools, and its reply, which would name them, was not recorded."""
    return chat.data.get("stopReason") == "tool_call" and chat.facts.keys().isdisjoint(("asked", "blank"))


def _likeness(asked: Any, given: Any) -> int:
    """How well the arguments that a tool was *given* match those that a model *asked* for."""
    if asked is None or given is None:
        return _DIFFERENT
    if is_same_value(asked, given) or _only_value(asked) == given:
        return _SAME
    if untyped(unwrapped(asked)) == untyped(unwrapped(given)):
        return _CONVERTED
    if isinstance(asked, dict) and isinstance(given, dict):
        shared = asked.keys() & given.keys()
        if not shared and asked and all(f"{name!r}: {asked[name]!r}" in str(given) for name in asked):
            return _CONVERTED  # LangChain's callback has them as Python text, inside an envelope.
        if shared and all(untyped(asked[name]) == untyped(given[name]) for name in shared):
            return _ADDED_OR_DROPPED
    return _DIFFERENT


def untyped(value: Any) -> Any:
    """A form of *value* in which "1", 1 and 1.0 are equal, and so are "true" and True."""
    if isinstance(value, dict):
        return {name: untyped(each) for name, each in value.items()}
    if isinstance(value, list):
        return [*map(untyped, value)]
    text = str(value)
    with suppress(InvalidOperation):
        if (number := Decimal(text)).is_finite():
            return number
    return text.lower() if text in ("True", "False") else text


def mark_repeats(calls: list[TreeNode]) -> None:
    """Compare each tool's input with its earlier calls; *calls* are in start order."""
    first_with_input: dict[tuple[str, int], str] = {}
    previous: dict[str, Facts] = {}
    for call in calls:
        facts = call.facts
        if call.kind != "tool" or "digest" not in facts:
            continue
        if (first := first_with_input.setdefault((call.name, facts["digest"]), call.id)) != call.id:
            call.data["repeatOf"] = first
        call.previous, previous[call.name] = previous.get(call.name), facts


def changed_arguments(tool: TreeNode) -> list[str] | None:
    """The names of the arguments that differ from the tool's previous call; None if that is unknown."""
    # Digests made with two different keys cannot be compared; 0 means no key.
    if tool.previous is None or len({0, tool.previous["digest_key"], tool.facts["digest_key"]}) > 2:
        return None
    now, then = tool.facts["arguments"], tool.previous["arguments"]
    return [name for name in sorted(now | then) if now.get(name) != then.get(name)]


def _only_value(arguments: Any) -> Any:
    return next(iter(arguments.values())) if isinstance(arguments, dict) and len(arguments) == 1 else None
