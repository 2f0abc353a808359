"""Our own `agent_report.*` attributes, set by the step helpers or by hand."""

from typing import Any

from ..content.usage import count
from ..model.step import KINDS
from .reading import Dialect, Reading, is_true

_PREFIX = "agent_report."
_LIMITS = {
    "budget.max_tokens": "maxTokens",
    "budget.max_cost_usd": "maxCostUsd",
    "budget.max_chat_calls": "maxChatCalls",
    "budget.max_tool_calls": "maxToolCalls",
    "budget.max_duration_ms": "maxDurationMs",
}


def _read(reading: Reading) -> None:
    own = reading.take_prefixed(_PREFIX)
    if own.get("kind") in KINDS:
        _set_kind(reading, own.pop("kind"))
    elif reading.kind == "step" and any(key.startswith("loop.") for key in own):
        _set_kind(reading, "loop")
    for key, value in own.items():
        if key.startswith("meta."):
            reading.meta = {**(reading.meta or {}), key.removeprefix("meta."): value}
        elif not _read_field(reading, key, value):
            reading.attributes[_PREFIX + key] = value


def _set_kind(reading: Reading, kind: str) -> None:
    if kind != reading.kind:
        reading.name = reading.name or reading.span.name.removeprefix(kind + " ")
    reading.kind, reading.plumbing = kind, False


def _read_field(reading: Reading, key: str, value: Any) -> bool:
    match reading.kind, key:
        case "loop", "loop.iterations":
            reading.set("iterations", count(value))
        case "loop", "loop.max_iterations":
            reading.set("maxIterations", count(value))
        case "loop", "loop.exhausted":
            reading.set("exhausted", is_true(value))
        case "chat", "chat.attempts":
            reading.attempts = value
        case "chat", "chat.tool_call_source" if value in ("native", "rescued"):
            reading.set("toolCallSource", value)
        case "tool", "tool.is_error":
            reading.failed = reading.failed or is_true(value)
        case "chat" | "tool" | "agent", "cost_usd":
            reading.cost = value
            reading.set("costSource", "stated")  # Unlike a framework's, the user's own 0 means free.
        case "workflow" | "step", "budget.exceeded":
            reading.kind = "workflow"
            reading.set("exceeded", is_true(value))
        case "workflow" | "step", _ if key in _LIMITS and count(value) is not None:
            reading.kind = "workflow"
            limit = value if type(value) is int else float(value)
            reading.set("budget", {**(reading.data or {}).get("budget", {}), _LIMITS[key]: limit})
        case _, "state" if value in ("cancelled", "paused"):
            reading.set("state", value)
        case _, "input":
            reading.input = value
        case _, "output":
            reading.output = value
        case _:
            return False
    return True


DIALECT = Dialect(100, _read, attribute_prefixes=(_PREFIX,))
