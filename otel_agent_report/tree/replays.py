"""Marking a replayed run, and taking its model calls out of what was spent."""

from typing import Any

from ..model.fields import TOKEN_FIELDS
from ..model.replays import ATTRIBUTE, RESPONSE_PREFIX, has_own_api, original_in
from .node import TreeNode


def mark_replay(root: TreeNode, calls: list[TreeNode], values: list[Any]) -> None:
    """A replayed call counts as 0 in every sum, ours or the user's; its `usage` keeps what it stated."""
    original = None
    for call in calls:
        if call.is_model_call and (run_id := _original_of(call.data, values[call.origin]["resource"])):
            original = original or run_id
            _make_free(call.data)
    if original is not None:
        for node in (root, *calls):
            node.data["replayOf"] = original


def session_name(session: str, root: TreeNode) -> str:
    """A replay is not a turn of the original's session."""
    return f"{session} (replay)" if "replayOf" in root.data else session


def _original_of(data: dict[str, Any], resource: dict[str, Any]) -> str | None:
    """Even during a replay, a call with another response id or through another API was real, and paid for."""
    if (response_id := data.get("responseId")) is not None:
        return original_in(response_id) if response_id.startswith(RESPONSE_PREFIX) else None
    if ATTRIBUTE in resource and not has_own_api(data.get("provider", "")):
        return original_in(resource[ATTRIBUTE])
    return None


def _make_free(data: dict[str, Any]) -> None:
    if usage := {field: data.pop(field) for field in TOKEN_FIELDS if field in data}:
        data["usage"] = usage
    for field in ("price", "costApproximate"):
        data.pop(field, None)
    data.update(promptTokens=0, completionTokens=0, tokens=0, costUsd=0, costSource="replay")
