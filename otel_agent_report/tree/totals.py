"""Adding calls up, for each workflow's own subtree."""

from collections.abc import Iterable

from ..model.fields import TOKEN_FIELDS
from ..model.sums import without_judging
from .cost import round_cost
from .node import HANDOVER_SLACK_NS, TreeNode, milliseconds

Totals = dict[str, float]
_SUMMED = (*TOKEN_FIELDS, "tokens", "costUsd", "costApproximate")
_BUDGETS = {
    "maxTokens": "tokens",
    "maxCostUsd": "costUsd",
    "maxChatCalls": "chatCalls",
    "maxToolCalls": "toolCalls",
    "maxDurationMs": "elapsedMs",
}


def _totals_of(calls: Iterable[TreeNode]) -> Totals:
    """Only calls that have ended count, as in the records."""
    ended = [call for call in calls if call.end_ns is not None]
    models = [call.data for call in ended if call.kind == "chat" or call.kind == "agent"]
    tools = [call for call in ended if call.kind == "tool"]
    totals: Totals = {
        "chatCalls": len(models),
        "toolCalls": len(tools),
        "toolErrors": len([tool for tool in tools if tool.error is not None]),
    }
    known = dict.fromkeys(_SUMMED, 0)  # How many calls have each figure.
    for field in filter(set().union(*models).__contains__, _SUMMED):
        figures = [data[field] for data in models if field in data]
        totals[field], known[field] = sum(figures), len(figures)
    if paid := [tool.data["costUsd"] for tool in tools if "costUsd" in tool.data]:
        _add_totals(totals, {"costUsd": sum(paid)})
    if cut := [call.data for call in ended if "dropped" in call.facts and lost_usage(call)]:
        totals["callsOverLimit"] = len(cut)
    for field, lacking in (("tokens", "callsWithoutUsage"), ("costUsd", "callsWithoutCost")):
        if number := len(models) - known[field] + sum(field in data for data in cut):
            totals[lacking] = number
    if len(ended) > len(models) + len(tools):
        for call in ended:
            if call.kind == "step":
                _add_totals(totals, _operation_totals(call))
    return totals


def _operation_totals(call: TreeNode) -> Totals:
    totals = {
        field: call.data[field]
        for field in ("embeddingTokens", "costUsd", "costApproximate")
        if field in call.data
    }
    if not call.is_embedding:
        return totals | {"retrievals": 1}
    return totals | {"embeddingCalls": 1} | ({} if "costUsd" in totals else {"callsWithoutCost": 1})


def lost_usage(call: TreeNode) -> bool:
    """Whether the SDK's attribute limit took some or all of a model call's token counts."""
    is_whole = "promptTokens" in call.data and "completionTokens" in call.data
    return "dropped" in call.facts and call.kind == "chat" and call.error is None and not is_whole


def _add_totals(totals: Totals, more: Totals) -> None:
    for field, figure in more.items():
        totals[field] = totals.get(field, 0) + figure


def add_up(nodes: list[TreeNode], calls: list[TreeNode], judging: list[TreeNode]) -> None:
    """Fill in every container's figures. *nodes* are in pre-order."""
    root = nodes[0]
    _add_up_judging(root, judging)
    own: dict[TreeNode, list[TreeNode]] = {}
    for call in calls:
        own.setdefault(call.workflow, []).append(call)
        call.tokens, call.cost = call.data.get("tokens"), call.data.get("costUsd")
    nested: dict[TreeNode, Totals] = {}
    for node in reversed(nodes):
        if node.children:
            _roll_up(node)
        if node.kind == "workflow":
            totals = _totals_of(own.get(node, ()))
            _add_totals(totals, nested.get(node, {}))
            _finish_workflow(node, totals)
            if node is not root:
                _add_totals(nested.setdefault(node.workflow, {}), totals)


def _add_up_judging(root: TreeNode, judging: list[TreeNode]) -> None:
    """State the share of each workflow's totals that was spent on judging."""
    below: dict[TreeNode, list[TreeNode]] = {}
    for node in judging:
        workflow = node
        while workflow is not root:
            below.setdefault(workflow := workflow.workflow, []).append(node)
    for workflow, nodes in below.items():
        if workflow is root or "evaluation" not in workflow.data:
            totals = _totals_of(
                node
                for node in nodes
                if node.kind == "tool" or node.is_model_call or "operation" in node.data
            )
            totals.pop("costApproximate", None)
            if "costUsd" in totals:
                totals["costUsd"] = round_cost(totals["costUsd"])
            workflow.data["judging"] = totals | {"elapsedMs": busy_ms(nodes)}


def _roll_up(node: TreeNode) -> None:
    tokens, cost, reach = node.tokens, node.cost, 0
    previous = None
    for child in node.children:
        if child.tokens is not None:
            tokens = child.tokens + (tokens or 0)
        if child.cost is not None:
            cost = child.cost + (cost or 0)
        if child.kind != "step":
            if previous is not None and child.start_ns + HANDOVER_SLACK_NS < reach:
                child.data["concurrent"] = previous.data["concurrent"] = True
            if (end := child.end_ns or child.start_ns) > reach:
                previous, reach = child, end
        if child.last_ns > node.last_ns:
            node.last_ns = child.last_ns
    node.tokens, node.cost = tokens, cost
    if node.kind in ("agent", "loop", "parallel") and "reportedByAgent" not in node.data:
        if tokens is not None:
            node.data["tokens"] = tokens
        if cost is not None:
            node.data["costUsd"] = round_cost(cost)


def _finish_workflow(node: TreeNode, totals: Totals) -> None:
    data = node.data
    data.update(totals)
    data["elapsedMs"] = milliseconds(node.last_ns - node.start_ns)
    if "costUsd" in data:
        data["costUsd"] = round_cost(data["costUsd"])
    if "costApproximate" in data:
        data["costApproximate"] = True
    if "budget" in data:
        own = without_judging(data)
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
