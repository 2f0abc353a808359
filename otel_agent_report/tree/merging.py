"""The operations that fold one node into another."""

from typing import Any, cast

from ..model.fields import TOKEN_FIELDS
from ..model.step import PROVIDER_CLIENT, Facts
from .node import TreeNode, start_order

NEIGHBOURS = 64  # How far a twin is looked for, which keeps the search linear.
CLOCK_SLACK_NS = 2_000_000  # Layers read the clock apart, some to the millisecond.


def absorb(node: TreeNode, duplicate: TreeNode) -> None:
    """Make *twin* a part of *node*: what only the twin knows is kept, and so are the fullest counts."""
    data = duplicate.data | node.data
    for field in (*TOKEN_FIELDS, "attempts"):
        if field in duplicate.data and field in node.data:
            data[field] = max(duplicate.data[field], node.data[field])
    client = next((each for each in (duplicate, node) if each.facts.get("role") == PROVIDER_CLIENT), None)
    if client is not None and "completionTokens" in client.data:
        data["completionTokens"] = client.data["completionTokens"]
    for field in ("state", "errorType", "stackTrace"):  # The outer layer knows how the call ended.
        if field not in node.data and (node.error is None or field == "state"):
            data.pop(field, None)
    if node.kind == "tool" and node.error is None and duplicate.error is not None and node.end_ns is not None:
        take_failure(node, duplicate, data)
    if "meta" in duplicate.data:
        data["meta"] = duplicate.data["meta"] | data["meta"]
    if "model" in data and node.kind == "chat":
        if node.data.get("model") == node.facts.get("request_model"):
            data["model"] = duplicate.data.get("model", data["model"])
        node.name = data["model"]
    facts = {**duplicate.facts, **node.facts}
    node.data, node.facts = data, cast(Facts, facts)
    node.attributes = (duplicate.attributes or {}) | (node.attributes or {})
    node.prompt = node.prompt or duplicate.prompt
    node.merged += (duplicate.id, *duplicate.merged)
    duplicate.detach()
    node.adopt(duplicate.children)


def take_failure(node: TreeNode, failed: TreeNode, data: dict[str, Any]) -> None:
    node.error = failed.error
    data.update({field: failed.data[field] for field in ("errorType", "stackTrace") if field in failed.data})


def enclosing(node: TreeNode) -> TreeNode | None:
    """The nearest node above that is more than a plain step."""
    above = node.parent
    for _ in range(NEIGHBOURS):
        if above is None or above.kind != "step":
            break
        above = above.parent
    return above


def directly_below(node: TreeNode, kind: str) -> list[TreeNode]:
    """The nodes of *kind* that only plain steps part from *node*."""
    found, stack = [], list(node.children)
    while stack:
        below = stack.pop()
        if below.kind == kind:
            found.append(below)
        if below.kind == "step":
            stack += below.children
    return sorted(found, key=start_order)


def contains(outer: TreeNode, inner: TreeNode) -> bool:
    return (
        outer.start_ns - CLOCK_SLACK_NS <= inner.start_ns and inner.stop_ns <= outer.stop_ns + CLOCK_SLACK_NS
    )


def demote_to_attempt(node: TreeNode) -> None:
    """Turn a failed model call into a plain step that shows what the retry was for."""
    node.kind, node.name = "step", "failed attempt"
    node.data = {
        field: node.data[field] for field in node.data.keys() & {"errorType", "stackTrace", "events"}
    }
    node.data["retried"] = True
