"""The root's summary of the run: outcome, signals, time split, and previews of the request and answer."""

from typing import Any

from .._json import dumps
from ..model.step import HAS_ANSWER, OPEN_OUTCOMES
from .assemble import Tree
from .errors import outcome_of
from .link import service_of
from .node import TreeNode
from .signals.quiet import QUIET_SIGNALS, warnings_of
from .totals import busy_ms

_Quote = tuple[Any, TreeNode]  # A text or other value, and the node that has it.
_PREVIEW_CHARS = 200
_STATES = (*OPEN_OUTCOMES, "paused", "cancelled")


def fill_overview(run: Tree, awaiting: str | None) -> None:
    root, data = run.root, run.root.data
    data["outcome"], focus = outcome_of(root, run.nodes, run.errors, awaiting)
    if data["outcome"] in _STATES:
        data["state"] = data["outcome"]
    root.end_ns = None if data["outcome"] in OPEN_OUTCOMES else root.last_ns
    chats = [call for call in run.calls if call.is_model_call]
    values = run.contents.values
    resource = values[root.origin]["resource"]
    model_ms = busy_ms(chats)
    own_chats = [chat for chat in chats if "evaluation" not in chat.data] if run.judging else chats
    found = {
        "focus": focus,
        "sessionId": run.session,
        "service": service_of(resource),
        "resource": resource,
        "models": sorted({chat.data["model"] for chat in chats if "model" in chat.data}),
        **_preview("firstMessage", *_first_message(run, own_chats or chats)),
        **_preview("lastReply", *_last_reply(run, own_chats)),
    }
    data.update({field: value for field, value in found.items() if value})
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


def text_in(positions: list[int] | None, role: str, values: list[Any]) -> str | None:
    """The text of the last of these messages that is by *role* and has any."""
    for position in reversed(positions or ()):
        message = values[position]
        if message["role"] == role:
            texts = [
                part["content"] for part in message["parts"] if part["type"] == "text" and "content" in part
            ]
            if texts:
                return "\n".join(texts)
    return None


def _first_message(run: Tree, chats: list[TreeNode]) -> _Quote:
    # In a later turn of a session, the last user message is the one that started this run.
    said = text_in(chats[0].prompt, "user", run.contents.values) if chats else None
    return (said, chats[0]) if said else _of_outer_steps(run, "input")


def _last_reply(run: Tree, chats: list[TreeNode]) -> _Quote:
    # A workflow that ends before the agent's last model call has answered only a part.
    last_ns = chats[-1].stop_ns if chats else 0
    workflows = [node for node in run.nodes if node.kind == "workflow" and node.stop_ns >= last_ns]
    if stated := [node for node in workflows if _states_answer(node)]:
        answering = max(stated, key=lambda node: node.stop_ns)
        run.root.data["answerFrom"] = answering.id
        return answering.data["output"], answering
    said = text_in(chats[-1].facts.get("reply"), "assistant", run.contents.values) if chats else None
    return (said, chats[-1]) if said else _of_outer_steps(run, "output")


def _states_answer(node: TreeNode) -> bool:
    return node.facts.get("role") == HAS_ANSWER and "output" in node.data and "evaluation" not in node.data


def _of_outer_steps(run: Tree, field: str) -> _Quote:
    outer = (
        node for node in run.nodes[:8] if node.kind in ("workflow", "agent") and "evaluation" not in node.data
    )
    return next(((node.data[field], node) for node in outer if field in node.data), (None, run.root))


def _preview(field: str, value: Any, holder: TreeNode) -> dict[str, str]:
    if value is None:
        return {}
    text = value if isinstance(value, str) else dumps(value).decode()
    if len(text) <= _PREVIEW_CHARS:
        return {field: text}
    return {field: text[: _PREVIEW_CHARS - 1] + "…", f"{field}In": holder.id}
