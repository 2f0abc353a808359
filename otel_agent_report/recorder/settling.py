"""When a call's figures are final enough for its one record, and when they turn out not to have been."""

from collections.abc import Collection
from typing import Any

from ..model.step import STREAM_REQUEST
from ..tree.assemble import Tree
from ..tree.node import TreeNode
from ..tree.retries import may_be_retried
from .context import Urgency
from .run_state import RunState


def ready_calls(
    run: Tree, ledger: RunState, fresh: Collection[str], urgency: Urgency, *, going_on: bool, whole: bool
) -> tuple[list[TreeNode], list[TreeNode]]:
    """The ended calls that have no record yet: those that are ready for one, and those that must wait.

    While the run is *going_on*, a twin of a step that is *fresh* from this batch may be on its way.
    Only if *run* is *whole* is it known that an agent has no model call beneath it.
    """
    ready: list[TreeNode] = []
    waiting: list[TreeNode] = []
    recorded, covered = ledger.recorded, ledger.covered
    for call in run.calls:
        if call.end_ns is None or call.id in recorded or call.id in covered:
            continue
        if call.merged and not recorded.isdisjoint(call.merged):
            continue
        if call.kind == "agent":
            wait = not whole
        elif going_on and not urgency.records and call.id in fresh:
            wait = True
        elif call.kind != "chat" or urgency.settle:
            wait = False
        else:
            wait = (
                _awaits_retry(call, going_on)
                if call.error
                else going_on and call.facts.get("role") == STREAM_REQUEST
            )
        (waiting if wait else ready).append(call)
    return ready, waiting


def figures_of(call: TreeNode) -> list[Any]:
    data = call.data
    return [data.get("tokens"), data.get("cachedTokens"), data.get("costUsd")]


def outdated_records(run: Tree, ledger: RunState) -> list[str]:
    """The steps whose records late spans or log records have made wrong. *run* is whole."""
    outdated: list[str] = []
    recorded = ledger.recorded
    for node in run.nodes if recorded else ():
        written = [each for each in (node.id, *node.merged) if each in recorded]
        if not written:
            if node.kind == "chat" and node.id in ledger.covered:  # It was taken for the twin of its wrapper.
                outdated.append(node.id)
        elif node.kind != "tool" and not node.is_model_call:  # An agent or a wrapper, whose calls have come.
            outdated += written
        elif written[0] in ledger.figures and ledger.figures[written[0]] != figures_of(node):
            outdated += dict.fromkeys((node.id, *written))
        else:
            outdated += written[1:]  # Twins.
    return outdated


def _awaits_retry(chat: TreeNode, going_on: bool) -> bool:
    """Whether it failed as a call does that clients try again, and nothing shows that it was given up."""
    parent = chat.parent
    if (
        parent is None
        or parent.error is not None
        or not (may_be_retried(chat) and chat.facts.get("transient"))
    ):
        return False
    if not going_on and "gap" not in parent.data:
        return False
    latest = next((child for child in reversed(parent.children) if child.kind != "step"), chat)
    return latest.start_ns < chat.stop_ns
