"""Marking a replayed run, and taking its model calls out of what was spent."""

from typing import Any

from ..model.fields import TOKEN_FIELDS
from ..model.replays import ATTRIBUTE, RESPONSE_PREFIX, has_own_api, original_in
from .node import TreeNode


def mark_replay(root: TreeNode, calls: list[TreeNode], values: list[Any]) -> None:
    """A replayed call counts as 0 in every sum, ours or the user's; its `usage` keeps what it stated."""
    original = None
    for call in calls:
        # Even during a replay, a call with another id or through another API was real, and was paid for.
        if (response_id := call.data.get("responseId")) is not None:
            mark = response_id if response_id.startswith(RESPONSE_PREFIX) else None
        elif (mark := values[call.origin]["resource"].get(ATTRIBUTE)) and has_own_api(
            call.data.get("provider", "")
        ):
            continue
        if mark is not None and call.is_model_call and (run_id := original_in(mark)):
            original = original or run_id
            _make_free(call.data)
    if original is not None:
        for node in (root, *calls):
            node.data["replayOf"] = original


def _make_free(data: dict[str, Any]) -> None:
    if usage := {field: data.pop(field) for field in TOKEN_FIELDS if field in data}:
        data["usage"] = usage
    for field in ("price", "costApproximate"):
        data.pop(field, None)
    data.update(promptTokens=0, completionTokens=0, tokens=0, costUsd=0, costSource="replay")
