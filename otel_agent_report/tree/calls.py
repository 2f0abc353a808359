"""Relations between calls: the chat that asked for a tool, and repeated inputs."""

from typing import Any

from ..model.step import Facts
from .merging import NEIGHBOURS
from .node import TreeNode

_Ask = tuple[TreeNode, str | None]  # A chat, and the call id that it gave.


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
    """Give each tool its call id and the chat that asked for it; *calls* are in start order."""
    by_id: dict[
        str | tuple[TreeNode | None, str], TreeNode
    ] = {}  # Askers by call id, and by (agent, call id).
    unanswered: dict[str, list[_Ask]] = {}
    failed: dict[TreeNode | None, dict[str, tuple[TreeNode, _Ask]]] = {}  # By agent, since its last chat.
    tool_ids = {node.data["callId"] for node in calls if "callId" in node.data}
    for node in calls:
        if node.kind != "tool":
            if failed and node.kind == "chat":
                failed.pop(node.agent, None)
            for call_id, name in node.facts.get("asked", ()):
                unanswered.setdefault(name, []).append((node, call_id or None))
                if call_id:
                    by_id[call_id] = by_id[node.agent, call_id] = node
            continue
        data = node.data
        data["isError"] = node.error is not None
        asks = unanswered.get(node.name, [])
        del asks[:-NEIGHBOURS]
        call_id = data.get("callId")
        if call_id in by_id:
            # Some models number their calls from zero in every reply, so an id may have several askers.
            latest = (by_id.get((node.agent, call_id)) or by_id[call_id], call_id)
            candidates = [each for each in asks if each[1] == call_id and each != latest] + [latest]
        else:
            # ADK makes up two ids for a call to which Gemini gave none: one for the reply, one for the tool.
            candidates = [each for each in asks if call_id is None or each[1] not in tool_ids]
            if failed and (attempt := failed.get(node.agent, {}).pop(node.name, None)):
                is_same = "digest" in node.facts and node.facts["digest"] == attempt[0].facts.get("digest")
                if is_same or all(each[0].agent is not node.agent for each in candidates):
                    candidates = [attempt[1]]  # The application is trying again.
        if (ask := _best_ask(node, candidates, values)) is None:
            continue
        if ask in asks:
            asks.remove(ask)
        if node.error is not None:
            failed.setdefault(node.agent, {})[node.name] = (node, ask)
        data["askedBy"] = ask[0].id
        if ask[1] is not None:
            data["callId"] = ask[1]
        if not isinstance(data.get("input"), dict) and (arguments := _arguments(ask, values)) is not None:
            _complete_input(data, arguments)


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


def _best_ask(tool: TreeNode, asks: list[_Ask], values: list[Any]) -> _Ask | None:
    if len(asks) < 2:
        return asks[0] if asks else None
    given = tool.data.get("input")

    def fit(ask: _Ask) -> tuple[bool, bool, bool, int]:
        arguments = _arguments(ask, values)
        same = given is not None and (arguments == given or _only_value(arguments) == given)
        return ask[0].agent is tool.agent, same, ask[0].parent is tool.parent, ask[0].start_ns

    return max(asks, key=fit)


def _arguments(ask: _Ask, values: list[Any]) -> Any:
    for position in ask[0].facts.get("reply", ()):
        for part in values[position]["parts"]:
            if part["type"] == "tool_call" and ask[1] is not None and part.get("id") == ask[1]:
                return part.get("arguments")
    return None


def _only_value(arguments: Any) -> Any:
    return next(iter(arguments.values())) if isinstance(arguments, dict) and len(arguments) == 1 else None


def _complete_input(data: dict[str, Any], arguments: Any) -> None:
    """Some spans have no input, and LangChain gives a tool's only argument without its name."""
    if "input" not in data or data["input"] == _only_value(arguments):
        data["input"] = arguments
