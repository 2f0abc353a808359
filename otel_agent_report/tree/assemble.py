"""Assembling a run's steps into a tree: link them, merge the spans of each call, then relate the calls."""

from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import NamedTuple

from ..model.contents import Contents
from ..model.step import Step
from .calls import describe_chats, link_tools, mark_repeats
from .conversations import link_conversations
from .cost import price_call
from .duplicates import merge_duplicates
from .errors import place_errors
from .layers import merge_layers, merge_operations
from .link import link
from .logs import apply_logs
from .meta import add_attribute_meta
from .node import TreeNode, in_start_order, preorder
from .replays import mark_replay, session_name
from .retries import merge_resumed, merge_retries
from .scores import mark_judging
from .signals.quiet import mark_quiet_failures
from .signals.replies import link_errors
from .wrappers import above_calls, pass_costs_down, undo_running_totals


class Tree(NamedTuple):
    id: str
    root: TreeNode
    nodes: list[TreeNode]  # In pre-order.
    calls: list[TreeNode]  # Model calls, tool calls, embeddings and retrievals, in start order.
    errors: list[TreeNode]  # One for each exception.
    judging: list[TreeNode]  # The evaluations and all below them, in start order.
    awaited: set[str]  # Ids of spans around the run that have not arrived. Empty if the run is complete.
    session: str | None
    contents: Contents

    def release(self) -> None:
        """Remove the upward links, so that the nodes are freed without the garbage collector."""
        for node in self.nodes:
            del node.parent, node.agent, node.workflow, node.turn_scope


def assemble(
    run_id: str, steps: Iterable[Step], logs: list[Step], contents: Contents, is_alive: Callable[[str], bool]
) -> Tree:
    """Build the tree. The result never depends on the order of *steps*, which are left unchanged.

    *is_alive* says whether the writer of an open step still runs.
    """
    root, by_id, awaited = link(run_id, steps, contents.values)
    if logs:
        apply_logs(root, by_id, logs, contents)
    chats, tools, operations, evaluations = [], [], [], []
    for node in by_id.values():
        if node.kind == "chat":
            chats.append(node)
        elif node.kind == "tool":
            tools.append(node)
        elif "operation" in node.data:
            operations.append(node)
        elif "evaluation" in node.data:
            evaluations.append(node)
        if "prompt" in node.facts:
            node.prompt = contents.prompts[node.facts["prompt"]]
    merge_layers(by_id.values(), tools, contents.values)
    merge_duplicates(chats, contents.values)
    undo_running_totals(tools)
    merge_operations(operations, contents.values)
    merge_retries(chats)
    merge_resumed(tools)
    pass_costs_down(by_id.values())
    judging = mark_judging(evaluations) if evaluations else []

    nodes = preorder(root)
    calls = _find_calls(nodes, by_id, is_alive)
    for call in calls:
        data = call.data
        if "promptTokens" in data or "completionTokens" in data:
            data["tokens"] = data.get("promptTokens", 0) + data.get("completionTokens", 0)
        price_call(call)
    describe_chats(chats := [call for call in calls if call.kind == "chat"])
    link_conversations(chats)
    if root.id == run_id and not awaited:
        root.error = max(root.children, key=lambda child: child.stop_ns).error
    errors = place_errors(nodes)
    link_tools(calls, contents.values)
    if errors:
        link_errors(errors, calls)
    mark_repeats(calls)
    add_attribute_meta(nodes)
    mark_quiet_failures(nodes, calls, contents, has_root=not awaited)
    mark_replay(root, calls, contents.values)
    return Tree(run_id, root, nodes, calls, errors, judging, awaited, _session(nodes), contents)


def _find_calls(
    nodes: list[TreeNode], by_id: dict[str, TreeNode], is_alive: Callable[[str], bool]
) -> list[TreeNode]:
    """Return the calls. The same walk gives each node its state, workflow, turn scope and agent."""
    calls, agents_with_usage = [], []
    root = nodes[0]
    root.workflow = root.turn_scope = root
    for node in nodes:
        if node.end_ns is None:
            node.data["state"] = "running" if is_alive(node.facts.get("writer", "")) else "interrupted"
        kind = node.kind
        if kind == "chat" or kind == "tool" or "operation" in node.data:
            calls.append(node)
        elif kind == "agent" and "usage" in node.facts:
            agents_with_usage.append(node)
        if node.children:
            workflow = node if kind == "workflow" else node.workflow
            # The model calls of a tool or a judge are not turns of the agent around it.
            is_apart = kind == "tool" or (
                "evaluation" in node.data and "evaluation" not in node.turn_scope.data
            )
            turn_scope = node if is_apart or kind == "workflow" else node.turn_scope
            agent = node if kind == "agent" else None if is_apart else node.agent
            for child in node.children:
                child.workflow, child.turn_scope, child.agent = workflow, turn_scope, agent
    if agents_with_usage:
        chats = in_start_order(call for call in calls if call.kind == "chat")
        traced = above_calls(agents_with_usage, chats, by_id)
        calls += _count_as_calls([agent for agent in agents_with_usage if agent not in traced])
    return in_start_order(calls)


def _count_as_calls(agents: list[TreeNode]) -> list[TreeNode]:
    """Count each innermost agent as one model call. *agents* state usage, and have no traced calls."""
    found, counted = [], set[TreeNode]()
    for agent in reversed(agents):
        if agent not in counted and agent.end_ns is not None:
            counted.update(takewhile(lambda above: above not in counted, agent.ancestors()))
            agent.data.update(agent.facts["usage"], reportedByAgent=True)
            if "request_model" in agent.facts:
                agent.data["model"] = agent.facts["request_model"]
            found.append(agent)
    return found


def _session(nodes: list[TreeNode]) -> str | None:
    """The outermost session id wins, since a sub-agent may have one of its own."""
    level = nodes[:1] if any("session" in node.facts for node in nodes) else []
    while level:
        for node in level:
            if "session" in node.facts:
                return session_name(node.facts["session"], nodes[0])
        level = [child for node in level for child in node.children]
    return None
