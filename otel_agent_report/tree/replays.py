"""Marking a replayed run, and taking its model calls out of what was spent."""

from operator import attrgetter
from typing import Any

from ..model import replays
from ..model.fields import TOKEN_FIELDS
from ..model.sums import Sum
from ..model.turns import number_turns
from .node import TreeNode, preorder


def mark_replay(root: TreeNode, calls: list[TreeNode], values: list[Any]) -> None:
    """A played-back call counts as 0 in every sum, ours or the user's; its `usage` keeps what it stated.

    Any other model call is real, as is whatever else cost money. So is a run with nothing played back.
    If a replay went live, all else that really ran in it counts too.
    """
    original, played_back = None, [root]
    billed: list[TreeNode] = []  # Real model calls, and whatever else cost money.
    unbilled: list[TreeNode] = []  # Live tools and retrievals that cost nothing.
    for call in calls:
        mark = values[call.origin]["resource"].get(replays.ATTRIBUTE)
        if not call.is_model_call:
            has_run = call.kind != "tool" or (mark and replays.is_live_tool(mark, call.name))
            (billed if replays.has_spent(call.data) else unbilled if has_run else played_back).append(call)
            continue
        live_from = mark and replays.live_from_in(mark)
        if live_from and "turn" not in call.data:
            number_turns(preorder(root))
        if run_id := _original_of(call.data, mark, live_from):
            original = original or run_id
            _make_free(call.data)
            played_back.append(call)
        else:
            billed.append(call)
            if live_from and (run_id := replays.original_in(mark)):
                _mark_live(root, run_id)
    if not any(call.is_model_call for call in calls):  # It crashed first, or answered without the model.
        mark = values[root.origin]["resource"].get(replays.ATTRIBUTE)
        if (original := mark and replays.original_in(mark)) and replays.live_from_in(mark) == 1:
            _mark_live(root, original)
            return
    if original:
        spent = Sum()
        for call in filter(attrgetter("end_ns"), billed):
            spent.add_call(call.kind, call.data, call.error)
        for node in played_back if replays.has_spent(spent.figures) else played_back + unbilled:
            node.data["replayOf"] = original


def _mark_live(root: TreeNode, original: str) -> None:
    root.data["meta"] = root.data.get("meta", {}) | {replays.LIVE_META: original}


def session_name(session: str, root: TreeNode) -> str:
    """A replay is not a turn of the original's session."""
    is_replay = "replayOf" in root.data or replays.LIVE_META in root.data.get("meta", ())
    return f"{session} (replay)" if is_replay else session


def _original_of(data: dict[str, Any], mark: object, live_from: int | None) -> str | None:
    """Even during a replay, a call with another response id or through another API was real, and paid for."""
    if (response_id := data.get("responseId")) is not None:
        return replays.original_in(response_id) if response_id.startswith(replays.RESPONSE_PREFIX) else None
    if mark is None or replays.has_own_api(data) or (live_from and data["turn"] >= live_from):
        return None
    return replays.original_in(mark)


def _make_free(data: dict[str, Any]) -> None:
    if usage := {field: data.pop(field) for field in TOKEN_FIELDS if field in data}:
        data["usage"] = usage
    for field in ("price", "costApproximate", "timeouts"):
        data.pop(field, None)
    data.update(promptTokens=0, completionTokens=0, tokens=0, costUsd=0, costSource="replay")
