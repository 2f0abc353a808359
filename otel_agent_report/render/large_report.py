"""Splits a large report into a light tree, which opens at once, and blocks of content that load on demand."""

from typing import Any

BLOCK_STEPS = 128
# The fields that the viewer needs of every step to lay out the tree, the graph and the charts.
_LIGHT = frozenset(
    """state plumbing retried errorFrom handoff reportedByAgent turn tokens promptTokens completionTokens
    cachedTokens costUsd costApproximate askedBy answeredIn calledBy errorInside nestedTotals
    callsWithoutUsage callsWithoutCost callsRefused parallelLane operation embeddingTokens""".split()
)


def split_large_report(report: dict[str, Any]) -> tuple[dict[str, Any], list[list[dict[str, Any]]]]:
    """Return the light tree, and the rest of each step's `data` in pre-order. The root keeps all its data."""
    roots: list[dict[str, Any]] = []
    rest = []
    stack = [(report, roots)]
    while stack:
        node, siblings = stack.pop()
        heavy = node["data"].copy()
        light = {name: heavy.pop(name) for name in node["data"] if name in _LIGHT or node is report}
        rest.append(heavy)
        children: list[dict[str, Any]] = []
        siblings.append({**node, "data": light, "children": children})
        stack += [(child, children) for child in reversed(node["children"])]
    return roots[0], [rest[start : start + BLOCK_STEPS] for start in range(0, len(rest), BLOCK_STEPS)]
