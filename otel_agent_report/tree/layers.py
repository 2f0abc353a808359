"""Merging the spans of a tool, an agent, an embedding or a retrieval that was traced twice, or in phases."""

from collections.abc import Iterable
from itertools import islice, takewhile
from typing import Any

from ..model.step import LAYER, ORCHESTRATOR, PHASE
from .exchanges import unwrapped
from .merging import NEIGHBOURS, absorb, contains, directly_below, enclosing, merge_overlapping, take_failure
from .node import TreeNode
from .wrappers import demote


def merge_layers(nodes: Iterable[TreeNode], tools: list[TreeNode], values: list[Any]) -> None:
    for node in nodes:
        if "role" in node.facts and node.parent is not None:
            _apply_role(node, node.facts["role"])
        elif node.kind == "tool" and node.children:
            _merge_inner_tool(node, values)
    if len({tool.origin for tool in tools}) > 1:
        merge_overlapping(tools, values, _are_one_call, "callId")
    for tool in tools:
        if tool.merged and tool.error is not None:
            _take_error_from_result(tool, values)


def _are_one_call(one: TreeNode, other: TreeNode, values: list[Any]) -> bool:
    """Whether a framework and a decorator both traced one function, in spans that do not nest."""
    if one.name != other.name or values[one.origin]["scope"] == values[other.origin]["scope"]:
        return False
    if one.data.get("callId") is not None and one.data["callId"] == other.data.get("callId"):
        return True
    # Compare values: one instrumentation may know the arguments' names and the other not.
    ours, theirs = (set(each.facts.get("arguments", {}).values()) for each in (one, other))
    return (contains(one, other) or contains(other, one)) and (ours <= theirs or theirs <= ours)


def _apply_role(node: TreeNode, role: str) -> None:
    parent = node.parent
    assert parent is not None
    if role == PHASE and parent.kind == "tool":
        if node.error is not None and parent.error is None:
            take_failure(parent, node, parent.data)
        if "state" in node.data and node.end_ns is not None:
            parent.data.setdefault("state", node.data["state"])
    elif role == ORCHESTRATOR and len(node.children) > 1 and all(c.kind == "agent" for c in node.children):
        _set_orchestration_kind(node)
    elif role == LAYER:
        # Names must match, since a tool may call other tools over MCP.
        above = enclosing(node)
        around = [
            other for other in parent.children[:NEIGHBOURS] if other is not node and contains(other, node)
        ]
        for other in [above, *(around if node.kind == "agent" else ())]:
            if other and other.parent and other.kind == node.kind and other.name.endswith(node.name):
                absorb(other, node)
                return


def _take_error_from_result(tool: TreeNode, values: list[Any]) -> None:
    """MCP's span says only `tool_error`. The reason is the result on the framework's span."""
    if tool.error == tool.data.get("errorType") and "output" in tool.facts:
        result = unwrapped(values[tool.facts["output"]])
        tool.error = result if result and isinstance(result, str) else tool.error


def _set_orchestration_kind(node: TreeNode) -> None:
    """An agent whose sub-agents overlap is a parallel step, and one whose sub-agents repeat is a loop."""
    children = node.children
    names = [child.name for child in children]
    if children[-1].start_ns < min(child.stop_ns for child in children):
        node.kind = "parallel"
    elif names.count(names[0]) > 1:
        node.kind = "loop"
        node.data["iterations"] = names.count(names[0])


def _merge_inner_tool(node: TreeNode, values: list[Any]) -> None:
    """Merge a nested span of the same tool, if it has the same call id or comes from another scope."""
    inner = directly_below(node, "tool")
    if len(inner) != 1 or node.parent is None or inner[0].name != node.name:
        return
    ids = {node.data.get("callId"), inner[0].data.get("callId")}
    one_scope = values[node.origin]["scope"] == values[inner[0].origin]["scope"]
    if len(ids - {None}) > 1 or (one_scope and None in ids):
        return
    absorb(node, inner[0])


def merge_operations(operations: list[TreeNode], values: list[Any]) -> None:
    """Count once an embedding or a retrieval that several layers traced. *operations* are in start order."""
    inner: dict[TreeNode, list[TreeNode]] = {}
    for node in operations:
        steps = takewhile(lambda above: above.kind == "step", islice(node.ancestors(), NEIGHBOURS))
        alike = (each for each in steps if each.data.get("operation") == node.data["operation"])
        if outer := next(alike, None):
            inner.setdefault(outer, []).append(node)
    for node in reversed(operations):
        if len(below := inner.get(node, [])) == 1 and "operation" in below[0].data:
            absorb(node, below[0])
        elif below:
            demote(node, values)
    merge_overlapping(
        [node for node in operations if "operation" in node.data], values, _are_one_operation, "responseId"
    )


def _are_one_operation(one: TreeNode, other: TreeNode, values: list[Any]) -> bool:
    tokens = {one.data.get("embeddingTokens"), other.data.get("embeddingTokens")} - {None}
    return (
        one.data["operation"] == other.data["operation"]
        and values[one.origin]["scope"] != values[other.origin]["scope"]
        and (contains(one, other) or contains(other, one))
        and len(tokens) < 2
    )
