"""Giving each node the sum of the calls beneath it."""

from collections.abc import Iterable
from typing import Any

from ..model.sums import Sum
from .node import HANDOVER_SLACK_NS, TreeNode, milliseconds

_NO_CALLS = {"chatCalls": 0, "toolCalls": 0, "toolErrors": 0}
# What a node other than a workflow shows: each sum, with the fields that qualify it.
_SHOWN = {
    "tokens": ("callsWithoutUsage", "callsRefused"),
    "costUsd": ("callsWithoutCost", "callsRefused", "costApproximate"),
}
_BUDGETS = {
    "maxTokens": "tokens",
    "maxCostUsd": "costUsd",
    "maxChatCalls": "chatCalls",
    "maxToolCalls": "toolCalls",
    "maxDurationMs": "elapsedMs",
}


def lost_usage(call: TreeNode) -> bool:
    """Whether the SDK's attribute limit took some or all of a model call's token counts."""
    is_whole = "promptTokens" in call.data and "completionTokens" in call.data
    return "dropped" in call.facts and call.kind == "chat" and call.error is None and not is_whole


def _add_call(total: Sum, node: TreeNode) -> tuple[str, ...]:
    """Only calls that have ended count, as in the records."""
    gaps = () if node.end_ns is None else total.add_call(node.kind, node.data, node.error)
    if gaps and lost_usage(node):
        total.count("callsOverLimit")
    return gaps


def add_up(nodes: list[TreeNode], judging: list[TreeNode]) -> None:
    """Fill in every container's figures. *nodes* are in pre-order."""
    root = nodes[0]
    _add_up_judging(root, judging)
    sums: dict[TreeNode, Sum] = {}
    lacking = []
    for node in reversed(nodes):
        if not node.children and node.kind != "workflow":
            continue
        total = sums[node] = Sum()
        for child in node.children:
            if child in sums:
                total.add(sums.pop(child))
            if (gaps := _add_call(total, child)) and "callsRefused" not in gaps:
                lacking.append((child, gaps))
        _note_times(node)
        if node.kind == "workflow":
            _finish_workflow(node, total)
        elif not node.is_model_call and (shown := _shown(total)):
            if node.kind not in ("tool", "step"):
                node.data.update(shown)
            else:
                _add_call(whole := Sum(total.figures.copy()), node)  # A tool may have a cost of its own.
                node.data["nestedTotals"] = _shown(whole)
    # A page can then add up any calls without knowing the rule.
    wanted = {marks[0] for name, marks in _SHOWN.items() if name in root.data}
    for call, gaps in lacking:
        for gap in filter(wanted.__contains__, gaps):
            call.data[gap] = 1


def _shown(total: Sum) -> dict[str, Any]:
    figures, shown = total.as_report(), {}
    for name, marks in _SHOWN.items():
        for each in (name, *marks) if name in figures else ():
            if each in figures:
                shown[each] = figures[each]
    return shown


def _add_up_judging(root: TreeNode, judging: list[TreeNode]) -> None:
    """State the share of each workflow's totals that was spent on judging."""
    below: dict[TreeNode, list[TreeNode]] = {}
    for node in judging:
        workflow = node
        while workflow is not root:
            below.setdefault(workflow := workflow.workflow, []).append(node)
    for workflow, nodes in below.items():
        if workflow is root or "evaluation" not in workflow.data:
            total = Sum(_NO_CALLS.copy())
            for node in nodes:
                _add_call(total, node)
            workflow.data["judging"] = total.as_report() | {"elapsedMs": busy_ms(nodes)}


def _note_times(node: TreeNode) -> None:
    """Mark the children that overlap, and carry the latest time upwards."""
    reach, previous = 0, None
    for child in node.children:
        if child.kind != "step":
            if previous is not None and child.start_ns + HANDOVER_SLACK_NS < reach:
                child.data["concurrent"] = previous.data["concurrent"] = True
            if (end := child.end_ns or child.start_ns) > reach:
                previous, reach = child, end
        if child.last_ns > node.last_ns:
            node.last_ns = child.last_ns


def _finish_workflow(node: TreeNode, total: Sum) -> None:
    data = node.data
    data.update(_NO_CALLS | total.as_report())
    data["elapsedMs"] = milliseconds(node.last_ns - node.start_ns)
    if "budget" in data:
        own = Sum.of_report(data, judging=False).figures
        own["elapsedMs"] = data["elapsedMs"] - data.get("judging", {}).get("elapsedMs", 0)
        over = [name for name, limit in data["budget"].items() if own.get(_BUDGETS[name], 0) > limit]
        data["exceeded"] = bool(over) or data.get("exceeded", False)
        if over:
            data["exceededLimits"] = over


def busy_ms(calls: Iterable[TreeNode]) -> float:
    """The time in which at least one of *calls*, in start order, was going on."""
    busy = reach = 0
    for call in calls:
        if (end := call.end_ns) is not None and end > reach:
            busy += end - (call.start_ns if call.start_ns > reach else reach)
            reach = end
    return milliseconds(busy)
