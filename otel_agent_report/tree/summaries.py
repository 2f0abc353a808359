"""Spans that state the sum of model calls beside them, rather than beneath them."""

from bisect import bisect_left
from collections import Counter
from itertools import islice
from typing import Any

from ..model.step import STREAM_RESULT, UNLABELLED
from .merging import CLOCK_SLACK_NS, NEIGHBOURS, contains, drop_facts, enclosing, same_model
from .node import TreeNode, start_of
from .wrappers import demote, share_cost

_MAX_CALLS = 1024  # Before a summary.
_MAX_LAYERS = 4  # Of instrumentation around one call.
_MAX_SUBSETS = 256  # With many more, one of them might match by chance.
_Tokens = tuple[int, int]  # Input and output.


def demote_summaries(by_id: dict[str, TreeNode], values: list[Any]) -> None:
    """Leave out of the totals each agent's usage, and each model span, that only repeats other calls."""
    chats = [node for node in by_id.values() if node.kind == "chat"]
    stating = [node for node in by_id.values() if node.kind == "agent" and "usage" in node.facts]
    if len(chats) > 1 and len(set(map(_form, chats))) > 1:
        ids = Counter(chat.data.get("responseId") for chat in chats)
        _demote_by_name(chats, values)
        # A span with a response id of its own, or that asks for a tool, is a call.
        stating += [
            chat
            for chat in chats
            if chat.kind == "chat"
            and "asked" not in chat.facts
            and chat.facts.get("role") != STREAM_RESULT
            and ("responseId" not in chat.data or ids[chat.data["responseId"]] > 1)
        ]
    if not stating:
        return
    beneath: dict[TreeNode | None, list[TreeNode]] = {}
    for chat in chats:
        for above in islice(chat.ancestors(), NEIGHBOURS):
            beneath.setdefault(above, []).append(chat)
    # The shortest first, so that a turn's summary is not taken for one of the run's calls.
    for node in sorted(stating, key=_duration):
        if node in beneath or node.end_ns is None or not _tokens(node)[0]:
            continue
        if node.kind == "chat" and (outer := enclosing(node)) and outer.kind == "chat":
            continue  # Nested model spans are merged later.
        calls = _summed(node, beneath.get(node.parent, [])) or _summed(node, chats)
        if len(calls) == 1 and not _repeats(node, calls[0], values):
            continue
        share_cost(node, calls)
        if calls and node.kind == "chat":
            demote(node, values)
        elif calls:
            drop_facts(node, "usage")


def _summed(node: TreeNode, chats: list[TreeNode]) -> list[TreeNode]:
    """The calls, among *chats* in start order, whose counts *node* states; empty if it has its own."""
    within = _within(node, chats)
    response = node.data.get("responseId") or node.facts.get("response_id")
    named = [chat for chat in within if chat.data.get("responseId") == response] if response else within
    if response and named and node.kind == "agent":
        return within
    calls = _adding_up(within, _tokens(node)) if named else []
    if not calls and named and node.kind == "agent":
        calls = _subset_adding_up(within, _tokens(node))
    calls = [call for call in calls or _just_before(node, chats) if any(_tokens(call))]
    is_proven = node.kind == "agent" and len(calls) > 1
    return calls if is_proven or any(same_model(node, call) for call in calls) else []


def _within(node: TreeNode, chats: list[TreeNode]) -> list[TreeNode]:
    """The calls within *node*'s time. The search ends once it has met many that cannot be in its sum."""
    found, misses, left = [], 0, _tokens(node)[0] * _MAX_LAYERS
    for index in range(bisect_left(chats, node.start_ns - CLOCK_SLACK_NS, key=start_of), len(chats)):
        chat = chats[index]
        if chat.start_ns >= node.stop_ns or misses > NEIGHBOURS:
            break
        is_within = contains(node, chat) and chat.stop_ns > node.start_ns and _may_sum(node, chat)
        if is_within and _duration(chat) <= _duration(node):
            found.append(chat)
            left -= _tokens(chat)[0]
        misses += chat not in found[-1:] or left < 0 or not _tokens(chat)[0]
    return found


def _may_sum(node: TreeNode, chat: TreeNode) -> bool:
    """Spans of one form mean the same thing, so none is the sum of the others."""
    return chat.kind == "chat" and (node.kind == "agent" or _form(node) != _form(chat))


def _adding_up(calls: list[TreeNode], stated: _Tokens) -> list[TreeNode]:
    """All of *calls*, or those of one instrumentation, if they add up to *stated*."""
    for origin in (None, *sorted({call.origin for call in calls})):
        if _sum(group := [call for call in calls if origin in (None, call.origin)]) == stated:
            return group
    return []


def _subset_adding_up(calls: list[TreeNode], stated: _Tokens) -> list[TreeNode]:
    """An agent's own calls, among those of the agents that ran beside it."""
    subsets: dict[_Tokens, tuple[TreeNode, ...]] = {(0, 0): ()}
    for call in calls:
        tokens_in, tokens_out = _tokens(call)
        for (so_far_in, so_far_out), subset in list(subsets.items()):
            if so_far_in + tokens_in <= stated[0] and so_far_out + tokens_out <= stated[1]:
                subsets.setdefault((so_far_in + tokens_in, so_far_out + tokens_out), (*subset, call))
        if stated in subsets or len(subsets) > _MAX_SUBSETS:
            break
    return list(subsets.get(stated, ()))


def _just_before(node: TreeNode, chats: list[TreeNode]) -> list[TreeNode]:
    """The calls that *node* sums up afterwards. Unlike a call, such a span takes next to no time."""
    if _duration(node) > CLOCK_SLACK_NS:
        return []
    calls = []
    left = _tokens(node)[0]
    end = bisect_left(chats, node.stop_ns, key=start_of)
    for chat in (chats[index] for index in range(end - 1, max(end - _MAX_CALLS, 0) - 1, -1)):
        if chat is node:
            continue
        if left <= 0 or (chat.kind == "chat" and not _may_sum(node, chat)):
            break
        if chat.kind == "chat":
            calls.append(chat)
            left -= _tokens(chat)[0]
    is_instant = _duration(node) * 100 < sum(map(_duration, calls))
    return calls if is_instant and _sum(calls) == _tokens(node) else []


def _repeats(node: TreeNode, call: TreeNode, values: list[Any]) -> bool:
    """Equal counts of a single call prove little, so nothing else may tell the two apart."""
    if node.kind == "agent":
        return enclosing(node) is enclosing(call)
    is_other_scope = values[node.origin]["scope"] != values[call.origin]["scope"]
    if contains(node, call) and (is_other_scope or "responseId" in node.data):
        return False  # A duplicate, which is merged later.
    if _span_name(node) == _span_name(call):
        return False
    key = "reply" if "reply" in node.facts and "reply" in call.facts else "prompt"
    return key not in node.facts or key not in call.facts or node.facts.get(key) == call.facts.get(key)


def _demote_by_name(chats: list[TreeNode], values: list[Any]) -> None:
    """Demote the unlabelled spans of one name that add up to all the other calls, whatever their times."""
    by_name: dict[str, list[TreeNode]] = {}
    for chat in chats:
        by_name.setdefault(_span_name(chat), []).append(chat)
    total = _sum(chats)
    for group in by_name.values():
        if not any(total) or _sum(group * 2) != total:
            continue
        if any(chat.facts.get("role") != UNLABELLED or chat.children for chat in group):
            continue
        others = set(chats).difference(group)
        # Of two unlabelled spans with equal counts, neither is known to be the sum.
        is_summary = len(group) < len(others) or any(each.facts.get("role") != UNLABELLED for each in others)
        if is_summary and all(any(same_model(chat, other) for other in others) for chat in group):
            for chat in group:
                demote(chat, values)
            return


def _form(chat: TreeNode) -> tuple[str, int, bool]:
    return _span_name(chat), chat.origin, "responseId" in chat.data


def _span_name(chat: TreeNode) -> str:
    """Empty for a span that is named for its model, as the conventions have it."""
    name = str(chat.data.get("spanName", chat.name))
    model = chat.facts.get("request_model") or chat.data.get("model")
    return "" if model and name.endswith(model) else name


def _tokens(node: TreeNode) -> _Tokens:
    usage = node.facts.get("usage", node.data)
    return usage.get("promptTokens", 0), usage.get("completionTokens", 0)


def _sum(nodes: list[TreeNode]) -> _Tokens:
    counts = list(map(_tokens, nodes))
    return sum(each[0] for each in counts), sum(each[1] for each in counts)


def _duration(node: TreeNode) -> int:
    return node.stop_ns - node.start_ns
