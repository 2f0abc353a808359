"""Spans that look like calls but only wrap or sum other calls. Each becomes a generic step."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ..model.fields import FIELDS, TOKEN_FIELDS
from ..model.step import HOLDS_TOOLS, RUNNING_TOTAL, UNLABELLED
from .cost import round_cost
from .merging import NEIGHBOURS, contains, enclosing
from .node import TreeNode, preorder, start_of

_CALL_FIELDS = (FIELDS["chat"] | FIELDS["tool"]) - FIELDS["loop"]
_CALL_FIELDS |= {"operation", "embeddingTokens", "costUsd"}
_BILLED = ("chat", "tool")
_STATED = (*TOKEN_FIELDS, "embeddingTokens", "model")


def demote(node: TreeNode, values: list[Any]) -> None:
    """Make a call a generic step. What it stated stays in `usage`, which is in no total."""
    usage = {field: node.data[field] for field in _STATED if field in node.data}
    if "stated_cost" in node.facts:
        usage["costUsd"] = node.facts["stated_cost"]
    name = node.data.pop("spanName", node.name)
    if node.parent is not None and node.parent.parent is None and node.parent.name == node.data.get("model"):
        node.parent.name = name  # A placeholder root was named for the model.
    node.kind, node.name = "step", name
    node.data = {field: value for field, value in node.data.items() if field not in _CALL_FIELDS}
    if usage:
        node.data["usage"] = usage
    if "output" in node.facts:
        node.data["output"] = values[node.facts["output"]]


def above_calls(
    nodes: Iterable[TreeNode], calls: list[TreeNode], by_id: dict[str, TreeNode]
) -> set[TreeNode]:
    """Return the *nodes* that have any of *calls* beneath them. *calls* are in start order.

    A call whose ancestors were lost is taken to be beneath a node that covers its time and its input.
    The calls that a tool makes are not its caller's, unless the caller states just their sum.
    """
    ancestors: set[TreeNode] = set()
    for call in calls:
        above = call.parent
        while above is not None and above not in ancestors and above.kind != "tool":
            ancestors.add(above)
            above = above.parent
    lost: dict[TreeNode, str | None] = {}

    def may_hold(node: TreeNode, call: TreeNode) -> bool:
        return (
            contains(node, call)
            and call.data.get("promptTokens", 0) <= _stated_input(node)
            and _lost_ancestor(call, by_id, lost) not in (None, _lost_ancestor(node, by_id, lost))
        )

    def holds_orphan(node: TreeNode) -> bool:
        first = bisect_left(calls, node.start_ns, key=start_of)
        return any(may_hold(node, call) for call in calls[first : first + NEIGHBOURS])

    def sums_its_tools(node: TreeNode) -> bool:
        counts = [_stated_input(each) for each in preorder(node)[1:] if each.kind == "chat"]
        return bool(counts) and sum(counts) == _stated_input(node)

    return {node for node in nodes if node in ancestors or holds_orphan(node) or sums_its_tools(node)}


def _stated_input(node: TreeNode) -> int:
    return int(node.facts.get("usage", node.data).get("promptTokens", 0))


def _lost_ancestor(
    node: TreeNode, by_id: dict[str, TreeNode], known: dict[TreeNode, str | None]
) -> str | None:
    """The id of the missing span at which *node*'s ancestors end, or None if none is missing."""
    chain = []
    while node not in known and (parent := by_id.get(node.parent_id or "")) is not None:
        chain.append(node)
        node = parent
    found = known.get(node, node.parent_id)
    known.update(dict.fromkeys(chain, found))
    return found


def check_workflows(by_id: dict[str, TreeNode]) -> None:
    """A workflow whose usage nothing beneath it accounts for becomes an agent, so that the usage counts."""
    for node in by_id.values():
        if node.kind == "workflow" and "usage" in node.facts:
            below = preorder(node)[1:]
            if not any(each.kind == "chat" or each.is_embedding or "usage" in each.facts for each in below):
                node.kind = "agent"
                node.data.pop("usage", None)


def check_unlabelled(by_id: dict[str, TreeNode], values: list[Any]) -> None:
    """Demote the spans that were taken for calls only because they state usage or name a tool."""
    guessed = [node for node in by_id.values() if node.facts.get("role") == UNLABELLED]
    if not guessed:
        return
    chats = [node for node in by_id.values() if node.kind == "chat"]
    for node in above_calls([node for node in guessed if node.kind == "chat"], chats, by_id):
        # A span that names a model and holds only one call is that call's duplicate, merged later.
        holds_one_call = [(child.kind, child.children) for child in node.children] == [("chat", [])]
        if not (holds_one_call and "model" in node.data):
            demote(node, values)
    embeddings = [node for node in by_id.values() if node.is_embedding]
    only_input = [node for node in guessed if node.kind == "chat" and "completionTokens" not in node.data]
    for node in above_calls(only_input, embeddings, by_id):
        demote(node, values)
    _demote_tool_phases([node for node in by_id.values() if node.kind == "tool"], values)


def _demote_tool_phases(tools: list[TreeNode], values: list[Any]) -> None:
    """Demote the spans that name a tool only because they approve, schedule or wrap its call."""
    labelled = {tool.name for tool in tools if tool.facts.get("role") != UNLABELLED}
    phases = set()
    previous: dict[tuple[TreeNode | None, str, str], TreeNode] = {}
    for tool in tools:
        if tool.facts.get("role") != UNLABELLED:
            continue
        if tool.name in labelled:
            phases.add(tool)
        if (outer := enclosing(tool)) is not None and outer.kind == "tool" and outer.name == tool.name:
            phases.add(outer if outer.facts.get("role") == UNLABELLED else tool)
        if "callId" in tool.data:
            before = previous.get(key := (tool.parent, tool.name, tool.data["callId"]))
            if before is not None and before.data.get("spanName") != tool.data.get("spanName"):
                phases.add(before)
            previous[key] = tool
    for tool in phases:
        demote(tool, values)


def wraps_agent(chat: TreeNode) -> bool:
    """Whether *chat* only wraps an agent: it has no counts of its own, or repeats those beneath it."""
    if chat.facts.get("role") == HOLDS_TOOLS or "asked" in chat.facts:
        return False
    inner, agent_usages, stack = [], [], list(chat.children)
    while stack:
        node = stack.pop()
        if node.kind == "chat":
            inner.append(node.data)
        elif node.kind != "tool":
            stack += node.children
            agent_usages += [node.facts["usage"]] if "usage" in node.facts else []
    counts = [each.get("promptTokens", 0) for each in inner or agent_usages]
    ids = {each.get("responseId") for each in inner} - {None}
    return bool(counts) and (
        chat.data.get("promptTokens") in (None, sum(counts), max(counts))
        or "estimated" in chat.facts
        or chat.data.get("responseId") in ids
    )


def pass_costs_down(nodes: Iterable[TreeNode]) -> None:
    """A cost that only a wrapper states is that of the calls beneath it. *nodes* are in start order."""
    wrappers = [node for node in nodes if node.children and node.kind not in _BILLED and _stated_cost(node)]
    for node in reversed(wrappers):
        calls = list(_billed_below(node))
        # With other counts than the calls', the wrapper covers more: a whole conversation, or lost calls.
        stated = node.facts.get("usage") or node.data.get("usage", {})
        output = sum(call.data.get("completionTokens", 0) for call in calls)
        if stated.get("completionTokens") in (None, output) and "operation" not in node.data:
            share_cost(node, calls)


def share_cost(node: TreeNode, calls: list[TreeNode]) -> None:
    """Divide the cost that *node* states for *calls*, less what they state, among the others by tokens."""
    rest = _stated_cost(node) - sum(map(_stated_cost, calls))
    unknown = [call for call in calls if call.kind == "chat" and "stated_cost" not in call.facts]
    tokens = {
        call: call.data.get("promptTokens", 0) + call.data.get("completionTokens", 0) for call in unknown
    }
    weights = {call: count or 1 for call, count in tokens.items() if count or not any(tokens.values())}
    left = sum(weights.values())
    for call, weight in weights.items() if round_cost(rest) > 0 else ():
        call.facts = {**call.facts, "stated_cost": (share := round_cost(rest * weight / left))}
        if len(calls) > 1:
            call.facts["is_share"] = True
        rest, left = rest - share, left - weight


def _stated_cost(node: TreeNode) -> float:
    return node.facts.get("stated_cost") or float(node.data.get("usage", {}).get("costUsd", 0))


def _billed_below(node: TreeNode) -> Iterator[TreeNode]:
    stack = list(node.children)
    while stack:
        below = stack.pop()
        if below.kind == "chat" or below.is_embedding or (below.kind == "tool" and _stated_cost(below)):
            yield below
        stack += below.children


def undo_running_totals(tools: Collection[TreeNode]) -> None:
    """After one of its tools, Spring AI 1 states the usage of the whole loop so far. Keep each call's own."""
    for parent in {tool.parent for tool in tools if tool.facts.get("role") == RUNNING_TOTAL}:
        so_far: dict[str, int] = {}
        last_prompt, in_loop = 0, False
        for node in parent.children if parent else ():
            in_loop = in_loop or node.facts.get("role") == RUNNING_TOTAL
            if node.kind != "chat" or "promptTokens" not in node.data:
                continue
            stated = {field: node.data[field] for field in TOKEN_FIELDS if field in node.data}
            own = {field: number - so_far.get(field, 0) for field, number in stated.items()}
            # A prompt includes the previous one, so a smaller share means that this was no running total.
            if in_loop and own["promptTokens"] >= last_prompt and min(own.values()) >= 0:
                node.data.update(own)
            so_far, last_prompt, in_loop = stated, node.data["promptTokens"], False
