"""Inputs and outputs of tools and other steps, as values rather than JSON text."""

import json
import re
from typing import Any

from ..._json import loads_foreign, maybe_json
from .parse import unwrap_langchain, unwrap_result

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_LONG_INTEGER = b"0" * 19
_MESSAGE_REPR = re.compile(r"<?\w*Message\w*\(")
_STATE_LIST_ITEMS = 3
_VECTOR = "[vector, not stored]"
_SEQUENCES = (list, tuple)
_CONTAINERS = (dict, *_SEQUENCES)
_ENVELOPE = frozenset(("args", "kwargs", "sanitize_inputs_outputs"))  # The last is smolagents'.


def read_payload(raw: Any) -> Any:
    """*raw* with up to two layers of JSON encoding taken off. Text that is not JSON stays text."""
    if type(raw) is not str:
        return raw
    if raw.startswith('"'):
        try:
            raw = loads_foreign(raw)
        except ValueError:
            return raw
    value = maybe_json(raw)
    if value is not raw and raw.encode(errors="ignore").translate(_DIGITS_AS_ZEROS).find(_LONG_INTEGER) >= 0:
        return json.loads(raw)  # orjson rounds integers beyond 64 bits.
    return value


def call_arguments(raw: Any) -> Any:
    """A function's arguments without the {args, kwargs} envelope that decorators record."""
    value = read_payload(raw)
    if not isinstance(value, dict) or not value or not value.keys() <= _ENVELOPE:
        return value
    positional, named = value.get("args") or [], value.get("kwargs") or {}
    if not isinstance(positional, list) or not isinstance(named, dict):
        return value
    if len(positional) == 1 and not named:
        return positional[0]
    return {f"arg{index}": item for index, item in enumerate(positional)} | named


def tool_message(raw: Any) -> dict[str, Any] | None:
    """The LangChain ToolMessage in *raw*, or None."""
    message = unwrap_langchain(raw) if isinstance(raw, dict) else {}
    if "tool_call_id" in message and "content" in message:
        return {**message, "content": unwrap_result(message["content"])}
    return None


def without_history(value: Any, *, any_list: bool, depth: int = 0) -> Any:
    """A framework's state, with each list of messages cut to its last: the chat steps hold them all.

    With *any_list*, other lists of objects are cut to their last few items. A framework's internal steps
    pass on everything so far, which would make the report quadratic in the number of turns.
    Embedding vectors are left out too.
    """
    if depth < 8 and isinstance(value, dict):
        trimmed = value.copy()
        for key, item in value.items():
            if isinstance(item, _CONTAINERS) and item:
                is_vector = not isinstance(item, dict) and _is_vector(item, key)
                trimmed[key] = (
                    _VECTOR if is_vector else without_history(item, any_list=any_list, depth=depth + 1)
                )
        return trimmed
    if depth < 8 and isinstance(value, list) and value:
        if _is_vector(value):
            return _VECTOR
        keep = len(value)
        if _is_message(value[-1]) or _is_message(value[0]):
            keep = 1
        elif any_list and len(str(value[-1])) > 40:
            keep = _STATE_LIST_ITEMS
        kept = [without_history(item, any_list=any_list, depth=depth + 1) for item in value[-keep:]]
        return [f"[{len(value) - keep:,} earlier, not repeated here]", *kept] if keep < len(value) else kept
    return value


def without_vectors(attributes: dict[str, Any]) -> dict[str, Any]:
    if not (named := [key for key in attributes if "embedding" in key or "vector" in key]):
        return attributes
    return attributes | {key: _VECTOR for key in named if _is_vector(maybe_json(attributes[key]), key)}


def _is_vector(value: Any, name: Any = "") -> bool:
    """An embedding, or a list of them: known by its name, or by being long and scaled to unit length."""
    if isinstance(value, _SEQUENCES) and value and isinstance(value[0], _SEQUENCES):
        value = value[0]
    if not isinstance(value, _SEQUENCES) or len(value) < 4 or float not in map(type, value[:4]):
        return False
    if "embedding" in str(name) or "vector" in str(name):
        return True
    return len(value) >= 128 and all(isinstance(number, float) and -1 < number < 1 for number in value[:128])


def _is_message(item: Any) -> bool:
    if isinstance(item, dict):
        message = unwrap_langchain(item)
        return message is not item or (
            ("content" in item or "parts" in item or "blocks" in item)
            and ("role" in item or item.get("type") in ("human", "ai", "tool", "system"))
        )
    return isinstance(item, str) and _MESSAGE_REPR.match(item) is not None
