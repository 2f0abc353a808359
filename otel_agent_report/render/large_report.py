"""A large run as a light tree that opens at once, and blocks of content that are parsed when needed."""

from typing import Any

BLOCK_STEPS = 128
# What the viewer needs of every step before it shows any: to lay out the tree, the graph and the charts.
_LIGHT = frozenset(
    """state plumbing retried errorFrom handoff reportedByAgent turn tokens promptTokens completionTokens
    cachedTokens costUsd askedBy""".split()  # noqa: SIM905
)


def split_large_report(report: dict[str, Any]) -> tuple[dict[str, Any], list[list[dict[str, Any]]]]:
    """The tree with little of each step's `data`, and the rest of it in pre-order. The root keeps its own."""
    top: list[dict[str, Any]] = []
    rest = []
    stack = [(report, top)]
    while stack:
        node, siblings = stack.pop()
        heavy = node["data"].copy()
        light = {name: heavy.pop(name) for name in node["data"] if name in _LIGHT or node is report}
        rest.append(heavy)
        children: list[dict[str, Any]] = []
        siblings.append({**node, "data": light, "children": children})
        stack += [(child, children) for child in reversed(node["children"])]
    return top[0], [rest[start : start + BLOCK_STEPS] for start in range(0, len(rest), BLOCK_STEPS)]
