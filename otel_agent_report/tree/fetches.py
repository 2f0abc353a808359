"""Requests that only fetch a response. Within a run, a background response is one call."""

from typing import Any, cast

from ..model.fields import TOKEN_FIELDS
from ..model.step import FETCH, QUEUED, Facts
from .merging import drop_facts
from .node import TreeNode
from .wrappers import demote


def merge_fetches(by_id: dict[str, TreeNode], values: list[Any]) -> None:
    if not any(node.facts.get("role") in (FETCH, QUEUED) for node in by_id.values()):
        return
    calls: dict[str | None, TreeNode] = {}  # By response id.
    for node in by_id.values():
        role, response = node.facts.get("role"), node.data.get("responseId")
        if role == FETCH and (response in calls or node.kind != "chat"):
            if response in calls and "completionTokens" not in calls[response].data:
                _take_result(calls[response], node)
            demote(node, values)
        elif node.kind == "chat" and response is not None:
            calls[response] = node
    for call in calls.values():
        # Another run may have started it, or may fetch it. See model/background.py.
        if call.facts.get("role") == (FETCH if "completionTokens" in call.data else QUEUED):
            call.data["background"] = True
        if call.facts.get("role") == QUEUED and "completionTokens" not in call.data:
            drop_facts(call, "reply", "blank")  # It has yet to reply.


def _take_result(call: TreeNode, fetch: TreeNode) -> None:
    """The call lasts until its result is fetched."""
    call.data |= {field: fetch.data[field] for field in (*TOKEN_FIELDS, "stopReason") if field in fetch.data}
    if "reply" in fetch.facts or "completionTokens" in fetch.data:
        drop_facts(call, "reply", "blank")
        call.facts = (
            cast(Facts, {key: fact for key, fact in fetch.facts.items() if key != "role"}) | call.facts
        )
    if call.facts.get("role") == QUEUED:
        call.end_ns, call.last_ns = fetch.end_ns, fetch.last_ns
