"""A step's place in one assembled tree. Steps never change; the passes work on nodes."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any, TypeVar

from ..model.step import EMBEDDING, Facts, Step

NEVER = 2**63  # Stands for the end of an open step in comparisons.
HANDOVER_SLACK_NS = 1_000_000  # A coarse clock makes consecutive steps overlap by up to this much.
_Timed = TypeVar("_Timed", "TreeNode", Step)
start_of = attrgetter("start_ns")


class TreeNode:
    __slots__ = """id parent_id name kind start_ns end_ns last_ns error origin data facts attributes
        children parent merged prompt agent workflow turn_scope follows lane previous""".split()

    workflow: "TreeNode"  # The nearest workflow above; the root's is itself.
    turn_scope: "TreeNode"  # The nearest workflow or tool call above; its turns stay within it.

    def __init__(self, step: Step) -> None:
        self.id = step.id
        self.parent_id = step.parent_id
        self.name = step.name
        self.kind = step.kind
        self.start_ns = step.start_ns
        self.end_ns = step.end_ns
        self.last_ns = step.end_ns or step.start_ns  # After totals: the latest time in its subtree.
        self.error = step.error
        self.origin = step.origin
        self.data: dict[str, Any] = step.data.copy()
        self.facts: Facts = step.facts  # Shared with the step: replace it, never change it.
        self.attributes = step.attributes
        self.children: list[TreeNode] = []
        self.parent: TreeNode | None = None
        self.merged: tuple[str, ...] = ()  # Other spans of the same call.
        self.prompt: list[int] | None = None  # Positions of its messages in Contents.
        self.agent: TreeNode | None = None  # The nearest agent above, unless a tool call lies between.
        self.follows: TreeNode | None = None  # Of a chat: the call before it in its conversation.
        self.lane = 0  # Of an agent: it tells apart those of one name that run at the same time.
        self.previous: Facts | None = None  # The facts of the previous call of the same tool.

    @property
    def stop_ns(self) -> int:
        return NEVER if self.end_ns is None else self.end_ns

    @property
    def is_model_call(self) -> bool:
        return self.kind == "chat" or "reportedByAgent" in self.data

    @property
    def is_embedding(self) -> bool:
        return self.data.get("operation") == EMBEDDING

    def ancestors(self) -> Iterator["TreeNode"]:
        """The parent, its parent, and so on up to the root."""
        above = self.parent
        while above is not None:
            yield above
            above = above.parent

    def adopt(self, nodes: Iterable["TreeNode"]) -> None:
        for node in nodes:
            node.parent = self
            self.children.append(node)
        self.children.sort(key=start_order)

    def detach(self) -> None:
        if self.parent is not None:
            siblings = self.parent.children  # In start order, and there may be many thousands.
            del siblings[siblings.index(self, bisect_left(siblings, self.start_ns, key=start_of))]
            self.parent = None

    def keep_data(self, *fields: str) -> None:
        self.data = {field: self.data[field] for field in fields if field in self.data}

    def note(self, text: str) -> None:
        self.data["notes"] = [*self.data.get("notes", ()), text]


def placeholder(node_id: str, name: str, kind: str, children: list[TreeNode]) -> TreeNode:
    """A node around *children* that has no span of its own."""
    start = min(child.start_ns for child in children)
    end = max(child.end_ns or child.start_ns for child in children)
    node = TreeNode(Step(node_id, None, name, kind, start, end, None, children[0].origin, {}, {}, None))
    node.adopt(children)
    return node


def start_order(item: TreeNode | Step) -> tuple[int, int, str]:
    return item.start_ns, item.end_ns or NEVER, item.id


def in_start_order(items: Iterable[_Timed]) -> list[_Timed]:
    ordered = sorted(items, key=start_of)
    if len(set(map(start_of, ordered))) < len(ordered):
        ordered.sort(key=start_order)
    return ordered


def preorder(root: TreeNode) -> list[TreeNode]:
    nodes = []
    stack = [root]  # A looping agent can nest deeper than the recursion limit.
    while stack:
        node = stack.pop()
        nodes.append(node)
        if node.children:
            stack += node.children[::-1]
    return nodes


def milliseconds(nanoseconds: int) -> float:
    return (nanoseconds + 500) // 1000 / 1000
