"""What is compared of a step, and which differences are only noise."""

import re
from itertools import takewhile
from typing import Any
from zlib import crc32

from ..._compare import NOISE, punctuation_of, without_noise
from ...load.messages import Message
from ...load.nodes import AgentNode, ChatNode, Node, Run
from ...steps.messages.parameters import SETTINGS
from ..wording import as_text, message_text
from .actions import argument_text

Aspects = dict[str, str]
Change = dict[str, Any]  # `field`, `before` and `after`.
RESULTS = frozenset(("status", "error", "output", "reply", "stop reason", "iterations", "ran out"))
CONTAINERS = ("workflow", "agent", "loop", "parallel")
_WITHOUT_CONTENT = ("name", "model", "status", "stop reason", "iterations", "ran out", "meta ")
_IN_EVERY_CALL = ("system prompt", "model", "tool definition", "setting")
_SETTINGS = SETTINGS.keys() - {"previous_response_id", "seed"}  # Those that should not vary from run to run.
_HIDDEN = re.compile(r"\[(?:redacted]|cut: |withheld|[\d,]+ bytes])")
_ROUND_TIME = re.compile(r"(?:[\d/-]{10}[T ])?\d\d?:\d\d(?::00(?:[.,]0+)?)?(?:Z|[+-][\d:]+)?")
_DATE = re.compile(r"(\d{4})[-/]\d\d[-/]")
_AMOUNT_OF_TIME = re.compile(r"\d+\.\d+ ?[a-z]+")
_BEFORE_TIMING = re.compile(r"(?:\b(?:in|took|after|elapsed:?) |\()$", re.IGNORECASE)


def aspects_of(node: Node, *, with_content: bool, with_results: bool) -> Aspects:
    """*with_results* keeps the tool results in a prompt, for runs whose tools have no steps of their own."""
    data = node.data
    found: dict[str, Any] = {"name": node.name} if node.kind in CONTAINERS and node.parent else {}
    if isinstance(node, ChatNode | AgentNode) and node.is_model_call:
        system = list(takewhile(lambda message: message.role == "system", node.prompt))
        new = [each for each in node.new_messages if each.role != "assistant" and each not in system]
        settings = data.get("parameters", {})
        results = _parts(new, "tool_call_response") if with_results else []
        found |= {
            "model": node.model,
            "system prompt": "\n".join(map(message_text, system)),
            "prompt": _said(new),
            "tool results": "\n".join(sorted(results, key=without_noise)),
            **{f"tool definition {tool.get('name')}": as_text(tool) for tool in node.tool_definitions},
            **{f"setting {name}": settings[name] for name in sorted(_SETTINGS & settings.keys())},
            # The order of parallel calls is chance.
            "reply": "\n".join(filter(None, [_said(node.reply), *sorted(_parts(node.reply, "tool_call"))])),
            "reasoning": "\n".join(_parts(node.reply, "reasoning")),
            "stop reason": node.stop_reason,
        }
    elif node.kind == "tool" and isinstance(node.input, dict):
        found |= {f"argument {name}": argument_text(node.input, name) for name in node.input}
        found["output"] = node.output
    elif node.kind == "tool":
        found |= {"input": node.input, "output": node.output}
    else:
        found |= {"input": _without_messages(node.input), "output": _without_messages(node.output)}
    found |= {f"meta {name}": value for name, value in data.get("meta", {}).items()}
    found |= {"iterations": data.get("iterations"), "ran out": data.get("exhausted") or None}
    found |= {"status": status_of(node), "error": None if "errorFrom" in data else node.error}
    return {
        name: as_text(value)
        for name, value in found.items()
        if value is not None and value != "" and (with_content or name.startswith(_WITHOUT_CONTENT))
    }


def is_partly_hidden(node: Node, aspects: Aspects) -> bool:
    """If so, equal aspects do not show that the same was said or done."""
    is_blank = node.kind == "chat" and not aspects.keys() & {"prompt", "reply", "error"}
    return is_blank or any(map(_HIDDEN.search, aspects.values()))


def _said(messages: list[Message]) -> str:
    kinds = {part["type"] for message in messages for part in message.parts}
    return "\n".join(_parts(messages, *kinds - {"tool_call", "tool_call_response", "reasoning"}))


def _parts(messages: list[Message], *kinds: str) -> list[str]:
    def text(part: dict[str, Any]) -> str:
        if part["type"] == "reasoning":
            return as_text(part.get("content", ""))
        written = message_text(Message("", [part]))
        if part["type"].startswith(("text", "tool_call")):
            return written
        content = as_text(part) if part["type"] in ("blob", "uri", "file") else without_noise(as_text(part))
        return f"{written} {crc32(content.encode()):08x}"  # Tells one image from another.

    return [text(part) for message in messages for part in message.parts if part["type"] in kinds]


def _without_messages(state: Any) -> Any:
    """The chats hold these already, and a framework stamps each with a random id."""
    if isinstance(state, dict) and isinstance(state.get("messages"), list):
        return {name: value for name, value in state.items() if name != "messages"} or None
    return state


def status_of(node: Node) -> str:
    return node.outcome if isinstance(node, Run) else node.state or node.status


def counts_in_full(kind: str, field: str, before: str, after: str) -> bool:
    """Whether nothing in the field is noise.

    What the user asked, what the model answered and what it did always count. A framework's state does not.
    """
    if field in ("prompt", "reply") or field.startswith("argument ") or (kind, field) == ("tool", "input"):
        return True
    if kind in CONTAINERS and field in ("input", "output") and not before.startswith(("{", "[")):
        return True
    olds = list(NOISE.finditer(before))
    news = list(NOISE.finditer(after)) if olds else []
    return len(olds) == len(news) and any(map(_is_data, olds, news))


def _is_data(old: re.Match[str], new: re.Match[str]) -> bool:
    """Whether two values that look like noise are a timetable's or a measurement's, and no clock's."""
    if old[0] == new[0]:
        return False
    if _ROUND_TIME.fullmatch(old[0]) and _ROUND_TIME.fullmatch(new[0]):
        return True
    if (one := _DATE.match(old[0])) and (other := _DATE.match(new[0])):
        return abs(int(one[1]) - int(other[1])) > 1
    is_timing = (
        _BEFORE_TIMING.search(old.string[max(old.start() - 10, 0) : old.start()]) and "seconds" not in old[0]
    )
    return bool(_AMOUNT_OF_TIME.fullmatch(old[0])) and not is_timing


class NoiseFilter:
    """Sorts the differences of paired steps, taken in order, into changes and noise."""

    def __init__(self) -> None:
        self._reported: set[tuple[str, str, str]] = set()

    def differences(self, kind: str, old: Aspects, new: Aspects) -> tuple[list[Change], list[Change]]:
        changes: list[Change] = []
        noise: list[Change] = []
        for field in sorted(old | new, key=lambda name: name in RESULTS):
            before, after = old.get(field, ""), new.get(field, "")
            if before == after or (as_given := (field, before, after)) in self._reported:
                continue
            is_resent = field.startswith(_IN_EVERY_CALL)  # Then a difference is reported only once.
            # Looking for noise is slow, and most texts differ in their punctuation too.
            may_be_noise = (
                len({punctuation_of(each.encode(errors="replace")) for each in (before, after)}) == 1
            )
            if (may_be_noise or is_resent) and not counts_in_full(kind, field, before, after):
                name = field.removeprefix("meta ")  # A value may be noise by its name alone.
                before, after = without_noise(f"{name}={before}"), without_noise(f"{name}={after}")
            if (field, before, after) not in self._reported:
                change = {"field": field, "before": old.get(field), "after": new.get(field)}
                (noise if before == after or field == "reasoning" else changes).append(change)
            if is_resent:
                self._reported |= {as_given, (field, before, after)}
        return changes, noise
