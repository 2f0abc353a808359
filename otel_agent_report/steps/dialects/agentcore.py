"""AWS's distro for AgentCore, which moves a span's messages into one log record named for its scope."""

from typing import Any

from ..._json import maybe_json
from ...model.span import Log
from .base import Dialect, ParsedSpan, as_object, is_object_list, objects_in


def _read_log(log: Log, parsed: ParsedSpan) -> bool:
    body = log.body
    if not isinstance(body, dict) or not body or not body.keys() <= {"input", "output"}:
        return False
    given, said = (objects_in(as_object(body.get(side)).get("messages")) for side in ("input", "output"))
    # The history's assistant messages are filed under the output. Put them back, each before what answers it.
    history = [
        item for item in said if isinstance(item.get("content"), dict) and "content" in item["content"]
    ]
    turns = [index for index, item in enumerate(given) if item.get("role") != "system"][1:]
    for index, item in zip(reversed(turns), reversed(history), strict=False):
        given.insert(index, item)
    parsed.prompt = [message for item in given for message in _unwrap(item)] or None
    parsed.reply = [message for item in said if item not in history for message in _unwrap(item)] or None
    return bool(parsed.prompt or parsed.reply)


def _unwrap(item: dict[str, Any]) -> list[dict[str, Any]]:
    """The content is an attribute's value as it was, or all the attributes of an event."""
    message = dict(item)
    if isinstance(event := item.get("content"), dict) and not event.keys().isdisjoint(("content", "message")):
        message |= event | {"content": event.get("message", event.get("content"))}
    blocks = maybe_json(message.get("content"))
    if blocks and is_object_list(blocks):
        return blocks if "role" in blocks[0] else [message | {"content": blocks}]
    return [message]


DIALECT = Dialect(30, read_log=_read_log)
