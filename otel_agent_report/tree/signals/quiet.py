"""Running the passes that find quiet failures, and putting what they found into words."""

from ...model.contents import Contents
from ..node import TreeNode
from .cache_breaks import describe_cache_break, mark_cache_breaks
from .cycles import mark_cycles
from .replies import UNANSWERED, mark_replies

# The field of a call's `data` that raises each signal.
_SIGNALS = {
    "errorResult": "errorResults",
    "unanswered": "unanswered",
    "emptyReply": "emptyReplies",
    "cycle": "cycles",
    "cacheBreak": "cacheBreaks",
}
QUIET_SIGNALS = tuple(_SIGNALS.values())
_FIELDS = frozenset(_SIGNALS)


def mark_quiet_failures(
    nodes: list[TreeNode], calls: list[TreeNode], contents: Contents, *, has_root: bool
) -> None:
    """*calls* are in start order. An error in a result was found when its step was built."""
    chats, tools = [], []
    for call in calls:
        if call.kind == "chat":
            chats.append(call)
        elif call.kind == "tool":
            tools.append(call)
            if "errorResult" in call.data and (call.error is not None or "state" in call.data):
                del call.data["errorResult"]  # The failure is not quiet.
    has_ended = has_root and not any("state" in node.data for node in nodes)
    mark_replies(chats, tools, contents, has_ended=has_ended)
    mark_cycles(calls, contents)
    mark_cache_breaks(chats, contents)


def warnings_of(calls: list[TreeNode], contents: Contents) -> dict[TreeNode, dict[str, str]]:
    """The warnings of each call that has any: a sentence for each signal, by the signal's name."""
    marked = [call for call in calls if not _FIELDS.isdisjoint(call.data)]
    by_id = {call.id: call for call in calls} if marked else {}
    return {
        call: {
            signal: _sentence(field, call, by_id, contents)
            for field, signal in _SIGNALS.items()
            if field in call.data
        }
        for call in marked
    }


def _sentence(field: str, call: TreeNode, by_id: dict[str, TreeNode], contents: Contents) -> str:
    found = call.data[field]
    if field == "cacheBreak":
        return describe_cache_break(by_id[found["previous"]], call, contents)
    if field == "errorResult":
        name, _, error = found.partition(": ") if call.kind == "chat" else (call.name, "", found)
        return f"{name} returned an error and raised none: {error}"
    if field == "unanswered":
        return " ".join(dict.fromkeys(UNANSWERED[each["reason"]].format(**each) for each in found))
    if field == "cycle":
        return f"{', '.join(found['tools'])} ran {found['times']} times over, with the same input and result."
    return "The model replied with no text and no tool call."
