"""What is compared of a step, and which differences are only noise."""

from itertools import takewhile
from typing import Any

from ..._compare import NOISE, without_noise
from ...load.messages import Message
from ...load.nodes import AgentNode, ChatNode, Node, Run
from ..wording import as_text, message_text

Aspects = dict[str, str]
Change = dict[str, Any]  # `field`, `before` and `after`.
RESULTS = frozenset(("status", "error", "output", "reply", "stop reason", "iterations", "ran out"))
CONTAINERS = ("workflow", "agent", "loop", "parallel")
_WITHOUT_CONTENT = ("name", "model", "status", "stop reason", "iterations", "ran out", "meta ")
_IN_EVERY_CALL = ("system prompt", "model", "tool definition")


def aspects_of(node: Node, *, with_content: bool, with_results: bool) -> Aspects:
    """*with_results* keeps tool results in a prompt, for runs whose tools have no steps of their own."""
    data = node.data
    found: dict[str, Any] = {"name": node.name} if node.kind in CONTAINERS and node.parent else {}
    if isinstance(node, ChatNode | AgentNode) and node.is_model_call:
        system = list(takewhile(lambda message: message.role == "system", node.prompt))
        new = [each for each in node.new_messages if each.role != "assistant" and each not in system]
        found |= {
            "model": node.model,
            "system prompt": "\n".join(map(message_text, system)),
            "prompt": _text(new, with_results),
            **{f"tool definition {tool.get('name')}": as_text(tool) for tool in node.tool_definitions},
            "reply": _text(node.reply, with_results),
            "stop reason": node.stop_reason,
        }
    elif node.kind == "tool" and isinstance(node.input, dict):
        found |= {f"argument {name}": as_text([value])[1:-1] for name, value in node.input.items()}
        found["output"] = node.output
    elif node.kind == "tool":
        found |= {"input": node.input, "output": node.output}
    else:
        found |= {"input": _without_messages(node.input), "output": _without_messages(node.output)}
    found |= {f"meta {name}": value for name, value in node.meta.items()}
    found |= {"iterations": data.get("iterations"), "ran out": data.get("exhausted") or None}
    found |= {"status": status_of(node), "error": None if "errorFrom" in data else node.error}
    return {
        name: as_text(value)
        for name, value in found.items()
        if value is not None and value != "" and (with_content or name.startswith(_WITHOUT_CONTENT))
    }


def _text(messages: list[Message], with_results: bool) -> str:
    """Tool calls and their results come last and sorted, because the order of parallel ones is chance."""
    said, unordered = list[str](), list[str]()
    for message in messages:
        for part in message.parts:
            if text := message_text(Message(message.role, [part]), results=with_results):
                (unordered if part["type"].startswith("tool_call") else said).append(text)
    return "\n".join([*said, *sorted(unordered, key=without_noise)])


def _without_messages(state: Any) -> Any:
    """The chats hold these already, and a framework stamps each with a random id."""
    if isinstance(state, dict) and isinstance(state.get("messages"), list):
        return {name: value for name, value in state.items() if name != "messages"} or None
    return state


def status_of(node: Node) -> str:
    return node.outcome if isinstance(node, Run) else node.state or node.status


def comparable(field: str, text: str) -> str:
    """The field's name goes with the value, since an argument may be noise by its name alone."""
    return without_noise(f"{field.removeprefix('argument ')}={text}")


class NoiseFilter:
    """Sorts the differences of paired steps, taken in order, into changes and noise."""

    def __init__(self) -> None:
        self._reported: set[tuple[str, str, str]] = set()
        self._counterparts: set[tuple[str, str]] = set()  # Values seen to be noise: A's, and B's.

    def differences(self, old: Aspects, new: Aspects) -> tuple[list[Change], list[Change]]:
        changes: list[Change] = []
        noise: list[Change] = []
        for field in sorted(old | new, key=lambda name: name in RESULTS):
            before, after = old.get(field, ""), new.get(field, "")
            if before == after:
                continue
            key = (field, comparable(field, before), comparable(field, after))
            if key not in self._reported:
                is_noise = key[1] == key[2] and self._is_chance(field, before, after)
                change = {"field": field, "before": old.get(field), "after": new.get(field)}
                (noise if is_noise else changes).append(change)
            if field.startswith(_IN_EVERY_CALL):
                self._reported.add(key)
        return changes, noise

    def _is_chance(self, field: str, before: str, after: str) -> bool:
        """An id or a time in an argument matters, unless the model copied it from noise in a result."""
        pairs = {pair for pair in zip(_values(before), _values(after), strict=False) if pair[0] != pair[1]}
        if field.startswith("argument "):
            return pairs <= self._counterparts or NOISE.match(f"{field.split(' ', 1)[1]}=x") is not None
        if field != "reply":
            self._counterparts |= pairs
        return True


def _values(text: str) -> list[str]:
    """The noise in *text*, without the names of fields."""
    return [match.replace("'", '"').rpartition('"')[2] for match in NOISE.findall(text)]
