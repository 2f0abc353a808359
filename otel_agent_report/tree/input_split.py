"""Where a run's input tokens went. Each call's own count is shared out by the size of its prompt's parts."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from .._json import dumps
from ..model.contents import RESPONSE_AT, Contents
from .conversations import speaker_of
from .node import TreeNode

_Part = tuple[str, str]  # A field of the split; and for `results`, the tool.
_FIELDS = {"system": "system", "assistant": "replies"}
_MEDIA_BYTES = 4_000  # An image costs about as much as this much text, whatever its size.


class _History:
    """A prompt that grows from call to call. A part is charged for each call from its arrival on."""

    def __init__(self) -> None:
        self.prompt: list[int] = []
        self.bytes = 0
        self.tokens_per_byte = 0.0  # Added up over the calls so far.
        self.parts: list[tuple[_Part, int, float]] = []  # With its bytes, and `tokens_per_byte` on arrival.


def split_input(calls: list[TreeNode], contents: Contents) -> dict[str, Any] | None:
    """None if no model call has both a prompt and a token count. *calls* are in start order."""
    chats = [call for call in calls if call.is_model_call and "evaluation" not in call.data]
    tools = [call for call in calls if call.kind == "tool"]
    tokens: defaultdict[_Part, float] = defaultdict(float)
    offered: defaultdict[int, float] = defaultdict(float)  # Tokens per byte of each list of definitions.
    latest: dict[Hashable, _History] = {}
    names = {tool.data.get("callId"): tool.name for tool in tools}
    for chat in chats:
        if not (sent := chat.data.get("promptTokens")):
            continue
        if not (prompt := chat.prompt) or chat.kind != "chat":  # An agent's count is of many prompts.
            tokens["unknown", ""] += sent
            continue
        history = latest.get(speaker := speaker_of(chat))
        if history is None or prompt[: len(history.prompt)] != history.prompt:
            if history is not None:
                _charge(history, tokens)
            history = latest[speaker] = _History()
        for position in prompt[len(history.prompt) :]:
            _add_message(history, position, names, contents)
        history.prompt = prompt
        definitions = chat.facts.get("tools")
        rate = sent / (history.bytes + (0 if definitions is None else len(contents.encoded[definitions])))
        history.tokens_per_byte += rate
        if definitions is not None:
            offered[definitions] += rate
    if not latest:
        return None
    for history in latest.values():
        _charge(history, tokens)
    called = {tool.name for tool in tools}
    called.update(name for chat in chats for _, name in chat.facts.get("asked", ()))
    for position, rate in offered.items():
        tokens["toolDefinitions", ""] += rate * len(contents.encoded[position])
        for definition in contents.values[position]:
            if (name := str(definition.get("name"))) not in called:
                tokens["unusedTools", name] += rate * len(dumps(definition))
    # Every tool that was called is listed, so that over many runs it does not count as unused.
    split: dict[str, Any] = {"results": dict.fromkeys(sorted(called), 0)} if called else {}
    for (field, tool), count in tokens.items():
        if tool:
            split.setdefault(field, {})[tool] = round(count)
        else:
            split[field] = round(count)
    return split


def _add_message(history: _History, position: int, names: dict[Any, str], contents: Contents) -> None:
    message, size = contents.values[position], contents.message_size(position)
    for part in message["parts"]:
        if RESPONSE_AT in part:
            result = len(contents.encoded[part[RESPONSE_AT]]) + size
            tool = names.get(part.get("id")) or part.get("name") or "unknown tool"
            history.parts.append((("results", tool), result, history.tokens_per_byte))
            history.bytes, size = history.bytes + result, 0
        elif part["type"] == "tool_call":
            names.setdefault(part.get("id"), part.get("name"))
        elif part["type"] == "blob":
            size += _MEDIA_BYTES - len(part.get("content", ""))
    if size:
        history.parts.append(((_FIELDS.get(message["role"], "user"), ""), size, history.tokens_per_byte))
        history.bytes += size


def _charge(history: _History, tokens: defaultdict[_Part, float]) -> None:
    for part, size, on_arrival in history.parts:
        tokens[part] += size * (history.tokens_per_byte - on_arrival)
