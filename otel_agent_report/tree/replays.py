"""Marking a replayed run, and taking its model calls out of what was spent."""

from typing import Any

from ..model.fields import TOKEN_FIELDS
from ..model.replays import ATTRIBUTE, LIVE_META, RESPONSE_PREFIX, has_own_api, live_from_in, original_in
from ..model.turns import number_turns
from .node import TreeNode, preorder


def mark_replay(root: TreeNode, calls: list[TreeNode], values: list[Any]) -> None:
    """A played-back call counts as 0 in every sum, ours or the user's; its `usage` keeps what it stated.

    A live call is real, and so is a run that has only those.
    """
    original, live_calls = None, set()
    for call in calls:
        if not call.is_model_call:
            continue
        mark = values[call.origin]["resource"].get(ATTRIBUTE)
        live_from = mark and live_from_in(mark)
        if live_from and "turn" not in call.data:
            number_turns(preorder(root))
        if run_id := _original_of(call.data, mark, live_from):
            original = original or run_id
            _make_free(call.data)
        elif live_from and (run_id := original_in(mark)):
            root.data["meta"] = root.data.get("meta", {}) | {LIVE_META: run_id}
            live_calls.add(call)
    if original is not None:
        for node in (root, *calls):
            if node not in live_calls:
                node.data["replayOf"] = original


def session_name(session: str, root: TreeNode) -> str:
    """A replay is not a turn of the original's session."""
    is_replay = "replayOf" in root.data or LIVE_META in root.data.get("meta", ())
    return f"{session} (replay)" if is_replay else session


def _original_of(data: dict[str, Any], mark: object, live_from: int | None) -> str | None:
    """Even during a replay, a call with another response id or through another API was real, and paid for."""
    if (response_id := data.get("responseId")) is not None:
        return original_in(response_id) if response_id.startswith(RESPONSE_PREFIX) else None
    if mark is None or has_own_api(data) or (live_from and data["turn"] >= live_from):
        return None
    return original_in(mark)


def _make_free(data: dict[str, Any]) -> None:
    if usage := {field: data.pop(field) for field in TOKEN_FIELDS if field in data}:
        data["usage"] = usage
    for field in ("price", "costApproximate"):
        data.pop(field, None)
    data.update(promptTokens=0, completionTokens=0, tokens=0, costUsd=0, costSource="replay")
