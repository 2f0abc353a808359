"""Our own `agent_report.*` attributes, set by the step helpers or by hand."""

from typing import Any

from ...model.step import KINDS, STATED_BY_APP
from ..messages.usage import count
from .base import Dialect, ParsedSpan, is_true

_PREFIX = "agent_report."
AWAITS_APPROVAL = "This call ended to await approval, and the tool did not run."
_LIMITS = {
    "budget.max_tokens": "maxTokens",
    "budget.max_cost_usd": "maxCostUsd",
    "budget.max_chat_calls": "maxChatCalls",
    "budget.max_tool_calls": "maxToolCalls",
    "budget.max_duration_ms": "maxDurationMs",
}


def _read(parsed: ParsedSpan) -> None:
    own = parsed.take_prefixed(_PREFIX)
    if own.get("kind") in KINDS:
        _set_kind(parsed, own.pop("kind"))
    elif parsed.kind == "step" and any(key.startswith("loop.") for key in own):
        _set_kind(parsed, "loop")
    for key, value in own.items():
        if key.startswith("meta."):
            parsed.meta = {**(parsed.meta or {}), key.removeprefix("meta."): value}
        elif not _read_field(parsed, key, value):
            parsed.attributes[_PREFIX + key] = value


def _set_kind(parsed: ParsedSpan, kind: str) -> None:
    if kind != parsed.kind:
        parsed.name = parsed.name or parsed.span.name.removeprefix(kind + " ")
    parsed.kind, parsed.plumbing = kind, False


def _read_field(parsed: ParsedSpan, key: str, value: Any) -> bool:
    match parsed.kind, key:
        case "loop", "loop.iterations":
            parsed.set_data("iterations", count(value))
        case "loop", "loop.max_iterations":
            parsed.set_data("maxIterations", count(value))
        case "loop", "loop.exhausted":
            parsed.set_data("exhausted", is_true(value))
        case "chat", "chat.attempts":
            parsed.attempts = value
        case "chat", "chat.tool_call_source" if value in ("native", "rescued"):
            parsed.set_data("toolCallSource", value)
        case "chat", "chat.provider_error":
            parsed.provider_error = value
        case "chat", "chat.special_rate":
            parsed.special_rate = is_true(value)
        case "tool", "tool.is_error":
            parsed.failed = parsed.failed or is_true(value)
        case "tool", "tool.awaits_approval" if is_true(value):
            parsed.set_data("state", "paused")
            parsed.set_data("notes", [AWAITS_APPROVAL])
        case "chat" | "tool" | "agent", "cost_usd":
            parsed.cost = value
            parsed.set_data("costSource", "stated")  # So that a cost of 0 means free, not unknown.
        case "workflow" | "step", "budget.exceeded":
            parsed.kind = "workflow"
            parsed.set_data("exceeded", is_true(value))
        case "workflow" | "step", _ if key in _LIMITS and count(value) is not None:
            parsed.kind = "workflow"
            limit = value if type(value) is int else float(value)
            parsed.set_data("budget", {**(parsed.data or {}).get("budget", {}), _LIMITS[key]: limit})
        case _, "state" if value in ("cancelled", "paused"):
            parsed.set_data("state", value)
        case "workflow", "input":
            parsed.input, parsed.role = value, STATED_BY_APP
        case _, "input":
            parsed.input = value
        case "workflow", "output":
            parsed.output, parsed.role = value, STATED_BY_APP
        case _, "output":
            parsed.output = value
        case _:
            return False
    return True


DIALECT = Dialect(100, _read, attribute_prefixes=(_PREFIX,))
