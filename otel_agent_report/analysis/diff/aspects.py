"""What is compared of a step: what it was given, how it came out, and its figures."""

from itertools import takewhile
from typing import Any

from ...load.nodes import AgentNode, ChatNode, Node, Run
from ..wording import as_text, message_text

Aspects = dict[str, str]
RESULTS = frozenset(("status", "error", "output", "reply", "stop reason", "iterations", "ran out"))
CONTAINERS = ("workflow", "agent", "loop", "parallel")
STANDING = ("system prompt", "model", "tool definition")  # Sent with every call, so told of once.
_FIGURES = {"tokens": "tokens", "costUsd": "cost_usd", "attempts": "attempts"}
_TOTALS = {"chatCalls": "model_calls", "toolCalls": "tool_calls", "toolErrors": "tool_errors"}


def aspects_of(node: Node, *, with_results: bool) -> Aspects:
    """*with_results* keeps tool results in a prompt, for runs whose tools have no steps of their own."""
    data = node.data
    found: dict[str, Any] = {"name": node.name} if node.kind in CONTAINERS and node.parent else {}
    if isinstance(node, ChatNode) or (isinstance(node, AgentNode) and "reportedByAgent" in data):
        system = takewhile(lambda message: message.role == "system", node.prompt)
        new = (each for each in node.new_messages if each.role != "system" or "continues" in data)
        texts = (
            message_text(message, results=with_results) for message in new if message.role != "assistant"
        )
        found |= {
            "model": node.model,
            "system prompt": "\n".join(map(message_text, system)),
            "prompt": "\n".join(filter(None, texts)),
            **{f"tool definition {tool.get('name')}": as_text(tool) for tool in node.tool_definitions},
            "reply": "\n".join(map(message_text, node.reply)),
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
    return {name: as_text(value) for name, value in found.items() if value is not None and value != ""}


def _without_messages(state: Any) -> Any:
    """The chats hold these already, and a framework stamps each with a random id."""
    if isinstance(state, dict) and isinstance(state.get("messages"), list):
        return {name: value for name, value in state.items() if name != "messages"} or None
    return state


def status_of(node: Node) -> str:
    return node.outcome if isinstance(node, Run) else node.state or node.status


def figures_of(node: Node) -> dict[str, Any]:
    figures: dict[str, Any] = {"id": node.id, "name": node.name, "status": status_of(node)}
    if (ms := node.elapsed_ms if isinstance(node, Run) else node.duration_ms) is not None:
        figures["duration_ms"] = ms
    names = _FIGURES | _TOTALS if isinstance(node, Run) else _FIGURES
    if node.kind != "step":  # There, these names would be attributes of the user's.
        figures |= {name: node.data[field] for field, name in names.items() if field in node.data}
    return figures
