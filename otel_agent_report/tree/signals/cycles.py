"""Tool calls that come back: whether the result was the same, and cycles of such calls."""

from collections.abc import Hashable

from ..._compare import NOISE, differ_only_in_noise, punctuation_of
from ...model.contents import Contents
from ..conversations import speaker_of
from ..node import TreeNode

_LONGEST_CYCLE = 6
_ROUNDS = 3


def mark_cycles(calls: list[TreeNode], contents: Contents) -> None:
    """*calls* are in start order, and the tools have their `repeatOf`."""
    if not any("repeatOf" in call.data for call in calls):
        return
    previous: dict[str, TreeNode] = {}  # By the first call with the input.
    for tool in (call for call in calls if call.kind == "tool"):
        first = tool.data.get("repeatOf", tool.id)
        if (before := previous.get(first)) is not None and None not in (_result(before), _result(tool)):
            tool.data["sameResult"] = _result(before) == _result(tool)
        previous[first] = tool
    for work in _by_caller(calls):
        tools = [call for call in work if call.kind == "tool"]
        inputs = [tool.data.get("repeatOf", tool.id) for tool in tools]
        start = 0
        while start <= len(tools) - _ROUNDS:
            recurs = inputs[start] in inputs[start + 1 : start + 1 + _LONGEST_CYCLE]
            start += _mark_cycle(tools, inputs, start, contents) if recurs else 1


def _by_caller(calls: list[TreeNode]) -> list[list[TreeNode]]:
    """An agent that is started anew for each turn is one caller, until it gives an answer."""
    sequences: list[list[TreeNode]] = []
    latest: dict[Hashable, list[TreeNode]] = {}
    for call in calls:
        # An agent with no model call has no lane, so it may be running beside the last one.
        key = speaker_of(call) if call.agent is None or "turns" in call.agent.data else call.agent
        work = latest.get(key)
        if work is None or (work[-1].agent is not call.agent and work[-1].kind != "tool"):
            work = latest[key] = []
            sequences.append(work)
        work.append(call)
    return sequences


def _mark_cycle(tools: list[TreeNode], inputs: list[str], start: int, contents: Contents) -> int:
    """Mark the shortest cycle that begins at *start*, and return how many calls to move on by."""
    first = tools[start]
    for length in range(1, min(_LONGEST_CYCLE, (len(tools) - start) // _ROUNDS) + 1):
        end = start + length
        while end < len(tools) and inputs[end] == inputs[end - length]:
            if not _alike(tools[end], tools[end - length], contents):
                break
            end += 1
        if (times := (end - start) // length) < _ROUNDS:
            continue
        repeats = tools[start + length : start + times * length]
        # Calls that one reply asked for are no cycle: the model had not seen their results.
        if "askedBy" not in first.data or first.data["askedBy"] != repeats[-1].data.get("askedBy"):
            first.data["cycle"] = {
                "tools": [tool.name for tool in tools[start : start + length]],
                "times": times,
            }
            for tool in repeats:
                tool.data["cycleOf"] = first.id
        return times * length
    return 1


def _result(tool: TreeNode) -> tuple[str, str | int] | None:
    """A value that is equal for equal results, or None if the result is unknown."""
    if tool.error is not None:
        return "error", tool.error
    if "output" in tool.facts:
        return "output", tool.facts["output"]
    return ("digest", tool.facts["output_digest"]) if "output_digest" in tool.facts else None


def _alike(one: TreeNode, other: TreeNode, contents: Contents) -> bool:
    """Whether the results are known to be the same, apart from timestamps and generated ids."""
    result = _result(one)
    if result is None or result == _result(other):
        return result is not None
    if one.error is not None and other.error is not None:
        return differ_only_in_noise(one.error, other.error)
    if one.error is not None or other.error is not None:
        return False
    if "output" in one.facts and "output" in other.facts:
        return _outputs_alike(one.facts["output"], other.facts["output"], contents)
    # Without the text, noise cannot be taken out. Two errors of one kind and size are taken to be the same.
    this, that = ((tool.data.get("errorResult"), tool.facts.get("output_bytes")) for tool in (one, other))
    return this == that and None not in this


def _outputs_alike(one: int, other: int, contents: Contents) -> bool:
    for position in (one, other):
        if position not in contents.punctuation:
            contents.punctuation[position] = punctuation_of(contents.encoded[position])
    if contents.punctuation[one] != contents.punctuation[other]:
        return False
    if (one, other) not in contents.alike:
        old, new = (
            value if isinstance(value := contents.values[each], str) else contents.encoded[each].decode()
            for each in (one, other)
        )
        # A result that is only a time or an id, as from a clock, is not noise.
        contents.alike[one, other] = not NOISE.fullmatch(old.strip()) and differ_only_in_noise(old, new)
    return contents.alike[one, other]
