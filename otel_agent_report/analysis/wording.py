"""Formatting of figures, steps and messages that several commands share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .._format import dollars, duration
from .._json import SORT_KEYS, to_text
from ..load.messages import Message


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def number_text(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.3g}"


class Figure(NamedTuple):
    title: str
    short: str  # For a table of many.
    write: Callable[[Any], str] = number_text


# A run's figures, as `check`, `compare` and `diff` set them side by side.
FIGURES = {
    "duration_ms": Figure("duration", "time", duration),
    "model_calls": Figure("model calls", "turns"),
    "tool_calls": Figure("tool calls", "tool calls"),
    "errors": Figure("errors", "errors"),
    "retries": Figure("retries", "retries"),
    "tokens": Figure("tokens", "tokens", "{:,.0f}".format),
    "cost_usd": Figure("estimated cost", "cost", dollars),
}
SUMS = ("cost_usd", "tokens")  # Those that can lack calls, and are then marked.


def moment(stamp: str) -> str:
    return f"{stamp[:10]} {stamp[11:19]}"


def call_name(entry: Mapping[str, Any]) -> str:
    """The tool or the model of a record, or of anything with a record's fields."""
    return str(
        entry.get("tool")
        or entry.get("model")
        or entry.get("retriever")
        or str(entry.get("type") or "").replace("_", " ")
    )


def as_text(value: Any) -> str:
    return to_text(value, SORT_KEYS)


def readable(value: Any) -> str:
    """An object with text of several lines, such as a file or a program's output, keeps those lines."""
    if isinstance(value, dict) and any(isinstance(each, str) and "\n" in each for each in value.values()):
        texts = sorted(
            ((name, as_text(each)) for name, each in value.items()), key=lambda item: "\n" in item[1]
        )
        return "\n".join(f"{name}:" + ("\n" if "\n" in text else " ") + text.rstrip() for name, text in texts)
    return "" if value is None else as_text(value)


def system_prompt(prompt: list[Message]) -> str:
    return "\n".join(message.text for message in prompt if message.role == "system")


def message_text(message: Message, *, results: bool = True) -> str:
    """The message as text, without call ids, which differ from run to run."""
    lines = []
    for part in message.parts:
        match part["type"]:
            case "text":
                lines.append(as_text(part.get("content", "[withheld]")))
            case "tool_call":
                lines.append(f"{part.get('name')}({as_text(part.get('arguments', ''))})")
            case "tool_call_response":
                lines += [as_text(part.get("response", "[withheld]"))] if results else []
            case "reasoning":
                continue
            case other:
                lines.append(f"[{part.get('mime_type') or other}]")
    return "\n".join(lines)


def round_ms(ms: float) -> float:
    return round(ms, 4) if ms % 1 else int(ms)
