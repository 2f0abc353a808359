"""Linking steps to their parents under one workflow, in any order and with any parents missing."""

from collections.abc import Iterable
from typing import Any

from ..model.step import ENTRY, Step
from .fetches import merge_fetches
from .merging import CLOCK_SLACK_NS
from .node import TreeNode, in_start_order, placeholder, preorder
from .summaries import demote_summaries
from .wrappers import check_unlabelled, check_workflows


def link(
    run_id: str, steps: Iterable[Step], values: list[Any]
) -> tuple[TreeNode, dict[str, TreeNode], set[str]]:
    """Return the root, the nodes by id in start order, and the ids of the awaited parents."""
    by_id = {step.id: TreeNode(step) for step in in_start_order(steps)}
    parentless, may_have_cycle = [], False
    for node in by_id.values():
        parent = by_id.get(node.parent_id or "")
        if parent is None:
            parentless.append(node)
        else:
            node.parent = parent
            parent.children.append(node)
            if parent.start_ns >= node.start_ns:  # In a cycle, some parent does not start before its child.
                may_have_cycle = True
    if may_have_cycle:
        parentless += _break_cycles(by_id, parentless)
    # Before the root is chosen, since these turn calls into generic steps, which can be the root.
    merge_fetches(by_id, values)
    check_unlabelled(by_id, values)
    check_workflows(by_id)
    demote_summaries(by_id, values)
    roots = _root_spans(parentless)
    awaited = _awaited_parents(parentless, roots) if len(roots) < len(parentless) else set()
    if len(roots) == 1 and len(parentless) > 1:
        _bridge_gaps(roots[0], parentless)
        parentless = roots
    only = parentless[0] if roots and len(parentless) == 1 else None
    if only and only.kind in ("workflow", "step") and "operation" not in only.data:
        return _as_workflow(only), by_id, awaited
    root = placeholder(run_id, "", "workflow", parentless)
    stated = None if len(roots) == 1 else _stated_name(root, values)
    root.name = _agent_name(root) or stated or root.children[0].name
    return root, by_id, awaited


def service_of(resource: dict[str, Any]) -> str | None:
    name = resource.get("service.name")
    return name if isinstance(name, str) and not name.startswith("unknown_service") else None


def _break_cycles(by_id: dict[str, TreeNode], parentless: list[TreeNode]) -> list[TreeNode]:
    """Detach one node of each cycle, and return those nodes."""
    reached = {node.id for start in parentless for node in preorder(start)}
    freed = []
    for node in by_id.values():
        if node.id not in reached:
            seen = set()
            while node.id not in seen and node.parent is not None:
                seen.add(node.id)
                node = node.parent
            node.detach()
            node.parent_id = None
            freed.append(node)
            reached.update(below.id for below in preorder(node))
    return freed


def _root_spans(parentless: list[TreeNode]) -> list[TreeNode]:
    """The spans that name no parent, or else those whose parent is a remote caller."""
    # A context that was passed as text looks remote. One local child proves that the parent is local.
    local = {node.parent_id for node in parentless if "remote" not in node.facts}
    return [node for node in parentless if node.parent_id is None] or [
        node for node in parentless if node.parent_id not in local
    ]


def _awaited_parents(parentless: list[TreeNode], roots: list[TreeNode]) -> set[str]:
    """The ids of the missing parents that may still arrive.

    If an orphan lies within the root spans' time, its parent was dropped. If it lies outside, the root span
    is only a part of the run (a called service, or a request that left a background task running).
    """
    first = min((root.start_ns for root in roots), default=float("inf")) - CLOCK_SLACK_NS
    last = max((root.stop_ns for root in roots), default=0) + CLOCK_SLACK_NS
    return {
        node.parent_id
        for node in parentless
        if node.parent_id
        and "remote" not in node.facts
        and not first <= node.start_ns <= node.last_ns <= last
    }


def _bridge_gaps(root: TreeNode, parentless: list[TreeNode]) -> None:
    """Put orphans under the root, each group below a node that stands for its missing parent."""
    orphans: dict[str, list[TreeNode]] = {}
    for node in parentless:
        if node is not root:
            orphans.setdefault(node.parent_id or "", []).append(node)
    gaps = [placeholder(missing, "(missing span)", "step", children) for missing, children in orphans.items()]
    for gap in gaps:
        gap.data["gap"] = True
        gap.note("This span never arrived: it was dropped, not sampled, or is still open elsewhere.")
    root.adopt(gaps)


def _as_workflow(root: TreeNode) -> TreeNode:
    if root.kind == "step":
        root.kind = "workflow"
        has_generic_name = root.data.pop("plumbing", None) or root.facts.get("role") == ENTRY
        if has_generic_name and (name := _agent_name(root)):
            root.data["spanName"], root.name = root.name, name
    return root


def _agent_name(root: TreeNode) -> str | None:
    level = root.children
    while level:
        for node in level:
            if node.kind in ("workflow", "agent"):
                return node.name
        level = [child for node in level if node.kind != "tool" for child in node.children]
    return None


def _stated_name(root: TreeNode, values: list[Any]) -> str | None:
    """For a run with no single root span: the agent that its steps name, or else its service."""
    named = (node.facts["agent"] for node in preorder(root) if "agent" in node.facts)
    return next(named, None) or service_of(values[root.origin]["resource"])
