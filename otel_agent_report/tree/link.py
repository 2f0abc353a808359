"""Linking steps, in any order and with any parents missing, under one workflow."""

from collections.abc import Iterable

from ..model.step import ENTRY, Step
from .node import TreeNode, in_start_order, made_up, preorder


def link(run_id: str, steps: Iterable[Step]) -> tuple[TreeNode, dict[str, TreeNode], bool]:
    """Return the root, the nodes by id, and whether the trace's own top span is among them."""
    by_id = {step.id: TreeNode(step) for step in in_start_order(steps)}
    tops, may_have_cycle = [], False
    for node in by_id.values():
        parent = by_id.get(node.parent_id or "")
        if parent is None:
            tops.append(node)
        else:
            node.parent = parent
            parent.children.append(node)
            if parent.start_ns >= node.start_ns:  # In a cycle, some parent does not start before its child.
                may_have_cycle = True
    if may_have_cycle:
        tops += _break_cycles(by_id, tops)
    roots = _true_roots(tops)
    if len(roots) == 1 and len(tops) > 1:
        _bridge_gaps(roots[0], tops)
        tops = roots
    return _root(run_id, tops), by_id, bool(roots)


def _break_cycles(by_id: dict[str, TreeNode], tops: list[TreeNode]) -> list[TreeNode]:
    reached = {node.id for top in tops for node in preorder(top)}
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


def _true_roots(tops: list[TreeNode]) -> list[TreeNode]:
    """The tops that have no parent, or one in another service."""
    # A context that is passed around as text looks remote; a local sibling shows that it is not.
    local = {node.parent_id for node in tops if "remote" not in node.facts}
    return [node for node in tops if node.parent_id is None] or [
        node for node in tops if node.parent_id not in local
    ]


def _bridge_gaps(root: TreeNode, tops: list[TreeNode]) -> None:
    """Put orphans under the real root, each group below a node that stands for its missing parent."""
    orphans: dict[str, list[TreeNode]] = {}
    for node in tops:
        if node is not root:
            orphans.setdefault(node.parent_id or "", []).append(node)
    gaps = [made_up(missing, "(missing span)", "step", children) for missing, children in orphans.items()]
    for gap in gaps:
        gap.data["gap"] = True
        gap.note("This span never arrived: it was dropped, not sampled, or is still open elsewhere.")
    root.adopt(gaps)


def _root(run_id: str, tops: list[TreeNode]) -> TreeNode:
    root = tops[0]
    if len(tops) == 1 and root.kind == "workflow":
        return root
    if len(tops) == 1 and root.kind == "step":
        root.kind = "workflow"
        if (root.data.pop("plumbing", None) or root.facts.get("role") == ENTRY) and (
            name := _agent_name(root)
        ):
            root.data["spanName"], root.name = root.name, name
        return root
    root = made_up(run_id, "", "workflow", tops)
    root.name = _agent_name(root) or root.children[0].name
    return root


def _agent_name(root: TreeNode) -> str | None:
    level = root.children
    while level:
        for node in level:
            if node.kind in ("workflow", "agent"):
                return node.name
        level = [child for node in level if node.kind != "tool" for child in node.children]
    return None
