"""The root's summary of the run: outcome, signals and time split."""

from ..model.step import OPEN_OUTCOMES
from .assemble import Tree
from .errors import last_seen_ns, outcome_of
from .link import service_of
from .node import TreeNode, milliseconds
from .request import fill_request_and_reply
from .signals.quiet import QUIET_SIGNALS, warnings_of
from .totals import busy_ms

_STATES = (*OPEN_OUTCOMES, "paused", "cancelled")


def fill_overview(run: Tree, awaiting: str | None, alive_ns: int = 0) -> None:
    """*alive_ns* is the last time at which a writer said that it still had open steps of this run."""
    root, data = run.root, run.root.data
    data["outcome"], focus = outcome_of(root, run.nodes, run.errors, awaiting)
    if data["outcome"] in _STATES:
        data["state"] = data["outcome"]
    root.end_ns = None if data["outcome"] in OPEN_OUTCOMES else root.last_ns
    if root.end_ns is None:
        data["lastSeenAt"] = milliseconds(last_seen_ns(next(node for node in run.nodes if node.id == focus)))
    if data["outcome"] == "interrupted" and alive_ns > root.last_ns:
        data["elapsedMs"] = milliseconds(alive_ns - root.start_ns)
    chats = [call for call in run.calls if call.is_model_call]
    values = run.contents.values
    resource = values[root.origin]["resource"]
    model_ms = busy_ms(chats)
    found = {
        "focus": focus,
        "sessionId": run.session,
        "service": service_of(resource),
        "resource": resource,
        "instrumentation": values[chats[0].origin]["scope"] if chats else None,
        "models": sorted({chat.data["model"] for chat in chats if "model" in chat.data}),
    }
    data.update({field: value for field, value in found.items() if value})
    fill_request_and_reply(run)
    data["modelMs"] = model_ms
    data["toolMs"] = round(busy_ms(run.calls) - model_ms, 3)  # A tool that waits for a model is model time.
    data["signals"] = _signals(run, chats)


def _signals(run: Tree, chats: list[TreeNode]) -> dict[str, list[str]]:
    containers = [node for node in run.nodes if node.kind in ("loop", "workflow")]
    signals = {
        "errors": [node.id for node in run.errors],
        **{name: [] for name in QUIET_SIGNALS},
        "retries": [chat.id for chat in chats if "attempts" in chat.data],
        "rescued": [chat.id for chat in chats if chat.data.get("toolCallSource") == "rescued"],
        "truncated": [chat.id for chat in chats if chat.data.get("stopReason") == "length"],
        "repeated": [call.id for call in run.calls if "repeatOf" in call.data],
        "exhausted": [node.id for node in containers if node.data.get("exhausted")],
        "overBudget": [node.id for node in containers if node.data.get("exceeded")],
    }
    for call, warnings in warnings_of(run.calls, run.contents).items():
        call.data["warnings"] = warnings
        for name in warnings:
            signals[name].append(call.id)
    return {name: ids for name, ids in signals.items() if ids}
