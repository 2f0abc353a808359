"""When a call's figures are final enough for its one record."""

from collections.abc import Collection

from ..model.step import STREAM_REQUEST
from ..run.assemble import Run
from ..run.node import Node
from ..run.retries import may_be_retried


def ready_calls(
    run: Run, recorded: Collection[str], fresh: Collection[str], *, going_on: bool, whole: bool
) -> tuple[list[Node], list[Node]]:
    """The ended calls that have no record yet: those that are ready for one, and those that must wait.

    *fresh* steps arrived just now, and a twin may be on its way. While the run is *going_on*, so may a
    retry or the end of a stream. Only if *run* is *whole* is it known that an agent has no calls beneath.
    """
    ready: list[Node] = []
    waiting: list[Node] = []
    for call in run.calls:
        if (
            call.end_ns is None
            or call.id in recorded
            or (call.merged and any(s in recorded for s in call.merged))
        ):
            continue
        if call.kind == "agent":
            wait = not whole
        else:
            wait = going_on and (call.id in fresh or (call.kind == "chat" and _may_change(call, run)))
        (waiting if wait else ready).append(call)
    return ready, waiting


def _may_change(chat: Node, run: Run) -> bool:
    if chat.facts.get("role") == STREAM_REQUEST:
        return True
    if chat.parent is None or not may_be_retried(chat):
        return False
    went_on = any(other.kind == "chat" and other.start_ns >= chat.stop_ns for other in chat.parent.children)
    return not went_on and (chat.parent.end_ns is None or chat.parent is run.root)
