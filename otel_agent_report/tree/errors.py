"""Counting each exception once, at its deepest step, and deciding the run's outcome."""

from ..model.step import LACKS_STATUS
from .node import TreeNode, preorder


def place_errors(nodes: list[TreeNode]) -> list[TreeNode]:
    """Mark the failures that only pass on a deeper one, and return the others. *nodes* are in pre-order."""
    failed = [node for node in nodes if node.error is not None]
    if not failed:
        return []
    retried: set[TreeNode] = set()
    for node in nodes:
        if "retried" in node.data or node.parent in retried:
            retried.add(node)
    origins = []
    propagating: dict[TreeNode, list[TreeNode]] = {}  # By node: the errors that may have propagated to it.
    for node in reversed(nodes):
        below = propagating.pop(node, None)
        if node in retried:
            continue
        if node.error is None and node.facts.get("role") == LACKS_STATUS and node.end_ns is not None:
            last = max(node.children, key=lambda child: child.stop_ns, default=node)
            if last.kind != "tool":  # A tool's error goes back to the model.
                node.error = last.error
        if node.error is not None:
            below = [_cause(node, below or []) or node]
            if below[0] is node:
                origins.append(node)
            else:
                _point_to(node, below[0])
        elif node.kind not in ("step", "parallel", "loop"):
            continue  # This node handled the errors below it. Generic steps pass them on: few set a status.
        if below and node.parent is not None:
            propagating.setdefault(node.parent, []).extend(below[:8])
    return origins[::-1]


def _cause(node: TreeNode, below: list[TreeNode]) -> TreeNode | None:
    said = _message(node)
    for origin in sorted(below, key=lambda each: each.stop_ns, reverse=True):
        theirs = _message(origin)
        if said and theirs:
            if theirs in said or said in theirs or theirs in node.data.get("stackTrace", ""):
                return origin
        elif _type(node) == _type(origin) or _is_last(origin, node):
            return origin
    return None


def _message(node: TreeNode) -> str:
    """The error's message without its type; empty if it has only a type."""
    error = node.error or ""
    if error in ("error", node.data.get("errorType")) or (error.startswith("HTTP ") and len(error) == 8):
        return ""
    return error.removeprefix(f"{_type(node)}: ")


def _type(node: TreeNode) -> str:
    return str(node.data.get("errorType", "")).rpartition(".")[2]


def _is_last(origin: TreeNode, node: TreeNode) -> bool:
    return all(child.start_ns <= origin.stop_ns or child.kind == "step" for child in node.children)


def _point_to(node: TreeNode, origin: TreeNode) -> None:
    node.data["errorFrom"] = origin.id
    if not _message(node) and _message(origin):
        node.error = origin.error
    if (stack := node.data.get("stackTrace")) and "stackTrace" not in origin.data:
        origin.data["stackTrace"] = node.data.pop("stackTrace")
    elif stack and _message(node) == _message(origin):
        del node.data["stackTrace"]


def outcome_of(
    root: TreeNode, nodes: list[TreeNode], errors: list[TreeNode], awaiting: str | None
) -> tuple[str, str | None]:
    """The run's outcome, and the id of the step to look at first.

    *awaiting* is the state of a run whose root span has not arrived.
    """
    with_state = [node for node in nodes if "state" in node.data]
    for state in ("running", "interrupted"):
        stuck = [node for node in with_state if node.data["state"] == state]
        if stuck:
            return state, _silent_longest(stuck).id
    if awaiting:
        shown = [node for node in nodes[1:] if "plumbing" not in node.data]
        return awaiting, max(shown or nodes, key=lambda node: node.end_ns or 0).id
    if root.error is not None:
        return "failed", root.data.get("errorFrom", root.id)
    chat_starts = (node.start_ns for node in nodes if node.kind == "chat")
    last_chat_ns = max(chat_starts, default=-1) if with_state else -1
    for node in reversed(with_state):
        if last_chat_ns >= node.stop_ns:
            break  # The run went on.
        state = node.data["state"]
        if state == "paused":
            return state, node.id
        if node is root or (node.parent is root and not _is_side_task(node, root, nodes)):
            return state, _cancelled_in(node).id
    return "recovered" if errors else "ok", None


def last_seen_ns(node: TreeNode) -> int:
    """When this step itself last showed life, whatever other branches have done since."""
    return max(each.end_ns or each.start_ns for each in (node, *node.children))


def _silent_longest(unfinished: list[TreeNode]) -> TreeNode:
    """Where a run is stuck: of its innermost unfinished steps, the one that has shown nothing for longest."""
    members = set(unfinished)

    def rank(node: TreeNode) -> tuple[bool, int]:
        # A framework's own step may stay open for the whole run, so it counts only as a part of a call.
        holder = next((above.kind for above in node.ancestors() if above.kind != "step"), None)
        is_background = node.kind == "step" and holder not in ("chat", "tool")
        return is_background, max([node.start_ns, *(child.stop_ns for child in node.children)])

    return min((node for node in unfinished if members.isdisjoint(node.children)), key=rank)


def _cancelled_in(node: TreeNode) -> TreeNode:
    """The step that was going on when *node* was cancelled, rather than one cancelled earlier in the run."""
    cancelled = [node]
    for parent in cancelled:
        last_start_ns = max((child.start_ns for child in parent.children), default=0)
        at_end = (child for child in parent.children if child.stop_ns >= last_start_ns)
        cancelled += [child for child in at_end if child.data.get("state") == "cancelled"]
    return _silent_longest(cancelled)


def _is_side_task(node: TreeNode, root: TreeNode, nodes: list[TreeNode]) -> bool:
    """Whether the run did its work although this child of the root was cancelled."""
    if root.children == [node]:
        return False
    if node.kind == "tool":
        return True
    own = set(preorder(node))
    has_calls = any(each.kind != "step" for each in own)
    chats = [each for each in nodes if each.kind == "chat"]
    if not chats:
        return not has_calls and any(
            child.kind != "step" and child.stop_ns > node.start_ns for child in root.children
        )
    last = max(chats, key=lambda chat: (chat not in own, chat.stop_ns))
    asks = "asked" in last.facts or last.data.get("stopReason") == "tool_call"
    answered = last not in own and last.error is None and "state" not in last.data and not asks
    return answered and (not has_calls or last.stop_ns > node.start_ns)  # Such as the loser of a race.
