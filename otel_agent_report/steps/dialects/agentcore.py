"""AWS's distro for AgentCore, which moves a span's messages into one log record named for its scope."""

from typing import Any

from ..._json import maybe_json
from ...model.span import Log
from ..messages.parse import as_list
from .base import Dialect, ParsedSpan


def _read_log(log: Log, parsed: ParsedSpan) -> bool:
    body = log.body
    if not isinstance(body, dict) or not body or not body.keys() <= {"input", "output"}:
        return False
    parsed.prompt, parsed.reply = _messages(body.get("input")), _messages(body.get("output"))
    if parsed.reply and len(parsed.reply) > 1 and parsed.reply[-1].get("finish_reason"):
        # The history's assistant message is filed under the output too, before the reply.
        parsed.prompt, parsed.reply = (parsed.prompt or []) + parsed.reply[:-1], parsed.reply[-1:]
    return bool(parsed.prompt or parsed.reply)


def _messages(side: Any) -> list[dict[str, Any]] | None:
    items = as_list(side.get("messages")) if isinstance(side, dict) else []
    return [message for item in items if isinstance(item, dict) for message in _unwrap(item)] or None


def _unwrap(item: dict[str, Any]) -> list[dict[str, Any]]:
    """The content is an attribute's value as it was, or all the attributes of an event."""
    message = dict(item)
    if isinstance(event := item.get("content"), dict) and not event.keys().isdisjoint(("content", "message")):
        message |= event | {"content": event.get("message", event.get("content"))}
    blocks = maybe_json(message.get("content"))
    if isinstance(blocks, list) and blocks and all(isinstance(block, dict) for block in blocks):
        return blocks if "role" in blocks[0] else [message | {"content": blocks}]
    return [message]


DIALECT = Dialect(30, read_log=_read_log)
