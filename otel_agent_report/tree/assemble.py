"""The accounting pass: steps in, a tree of calls with their figures out."""

from collections.abc import Callable, Iterable, Set
from typing import NamedTuple

from ..model.contents import Contents
from ..model.step import Step
from .calls import link_tools, number_turns
from .cost import price_call
from .duplicates import merge_duplicates
from .errors import place_errors
from .layers import merge_layers
from .link import link
from .logs import apply_logs
from .node import TreeNode, in_start_order, preorder
from .retries import merge_retries


class Tree(NamedTuple):
    id: str
    root: TreeNode
    nodes: list[TreeNode]  # In pre-order.
    calls: list[TreeNode]  # Model and tool calls, in start order.
    errors: list[TreeNode]  # One for each exception.
    has_top: bool  # Whether the trace's top span is known.
    session: str | None
    contents: Contents

    def release(self) -> None:
        """Undo the links upward, so that the nodes are freed at once and not by the garbage collector."""
        for node in self.nodes:
            del node.parent, node.agent, node.workflow, node.turn_scope


def assemble(
    run_id: str,
    steps: Iterable[Step],
    logs: list[Step],
    contents: Contents,
    is_alive: Callable[[str], bool],
    recorded: Set[str],
    above_cut_calls: Set[str | None],
) -> Tree:
    """The result depends on which steps there are, never on the order in which they came.

    *above_cut_calls* are steps with a model call beneath them that has left the tree.
    """
    root, by_id, has_top = link(run_id, steps)
    if logs:
        apply_logs(by_id, logs)
    nodes = list(by_id.values())
    chats = []
    for node in nodes:
        if node.kind == "chat":
            chats.append(node)
        if "prompt" in node.facts:
            node.prompt = contents.prompts[node.facts["prompt"]]
    merge_layers(nodes, contents.values)
    merge_duplicates(chats, contents.values)
    merge_retries(chats, recorded)

    nodes = preorder(root)
    calls = _place(nodes, is_alive, above_cut_calls)
    for call in calls:
        data = call.data
        if "promptTokens" in data or "completionTokens" in data:
            data["tokens"] = data.get("promptTokens", 0) + data.get("completionTokens", 0)
        price_call(call)
    number_turns([call for call in calls if call.kind == "chat"])
    if root.id == run_id:
        last = max(root.children, key=lambda top: top.stop_ns)
        root.error = last.error
    errors = place_errors(nodes)
    link_tools(calls, contents.values)
    return Tree(run_id, root, nodes, calls, errors, has_top, _session(root), contents)


def _place(
    nodes: list[TreeNode], is_alive: Callable[[str], bool], above_cut_calls: Set[str | None]
) -> list[TreeNode]:
    """Tell each node what lies above it, and return the calls."""
    calls, claimants = [], []
    root = nodes[0]
    root.workflow = root.turn_scope = root
    for node in nodes:
        if node.end_ns is None:
            node.data["state"] = "running" if is_alive(node.facts.get("writer", "")) else "interrupted"
        kind = node.kind
        if kind == "chat" or kind == "tool":
            calls.append(node)
        elif kind == "agent" and "usage" in node.facts:
            claimants.append(node)
        if node.children:
            workflow = node if kind == "workflow" else node.workflow
            turn_scope = node if kind == "workflow" or kind == "tool" else node.turn_scope
            agent = node if kind == "agent" else None if kind == "tool" else node.agent
            for child in node.children:
                child.workflow, child.turn_scope, child.agent = workflow, turn_scope, agent
    if claimants:
        traced = [node for node in nodes if node.kind == "chat" or node.id in above_cut_calls]
        calls += _agents_that_report(claimants, traced)
    return in_start_order(calls)


def _agents_that_report(claimants: list[TreeNode], traced: list[TreeNode]) -> list[TreeNode]:
    """An agent's usage is a roll-up, unless it is all that there is: the model calls were not traced."""
    covered: set[TreeNode] = set()

    def cover(node: TreeNode | None) -> None:
        while node is not None and node not in covered:
            covered.add(node)
            node = node.parent

    for node in traced:
        cover(node)
    reporting = []
    for agent in reversed(claimants):
        if agent not in covered and agent.end_ns is not None:
            cover(agent)
            agent.data.update(agent.facts["usage"], reportedByAgent=True)
            if "request_model" in agent.facts:
                agent.data["model"] = agent.facts["request_model"]
            reporting.append(agent)
    return reporting


def _session(root: TreeNode) -> str | None:
    """The outermost id wins, since a sub-agent may have one of its own."""
    level = [root]
    while level:
        for node in level:
            if "session" in node.facts:
                return node.facts["session"]
        level = [child for node in level for child in node.children]
    return None
