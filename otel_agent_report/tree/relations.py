"""Fields that relate a node to others: its caller, errors beneath it, and its lane."""

from .node import TreeNode

_CALLERS = ("agent", "workflow", "tool")


def add_relations(nodes: list[TreeNode], calls: list[TreeNode]) -> None:
    """*nodes* are in pre-order; *calls* are in start order."""
    callers: dict[TreeNode, TreeNode] = {}  # Only where the parent is not the caller.
    for node in nodes:
        if node.children and node.kind not in _CALLERS:
            caller = callers.get(node) or node.parent or node
            for child in node.children:
                callers[child], child.data["calledBy"] = caller, caller.id
        if node.error is not None:
            _mark_error_path(node)
    chats = [call for call in calls if call.kind == "chat"]
    _point_to_requests(chats)


def _mark_error_path(failed: TreeNode) -> None:
    path: list[TreeNode] = []
    node = failed
    while "retried" not in node.data:  # Errors inside a retried attempt do not count.
        if node.parent is None or "errorInside" in node.data:
            for above in path:
                above.data["errorInside"] = True
            return
        node = node.parent
        path.append(node)


def _point_to_requests(chats: list[TreeNode]) -> None:
    """Where prompts are not recorded, an agent's input still says what its first call was asked."""
    seen = set()
    for chat in chats:
        if (agent := chat.agent) is not None and agent not in seen:
            seen.add(agent)
            if not chat.prompt and isinstance(agent.data.get("input"), str):
                chat.data["requestIn"] = agent.id
