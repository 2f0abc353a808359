"""JSON in and out: the only module that knows orjson."""

import json
from collections.abc import Mapping
from typing import Any

import orjson

from .limits import MAX_VALUE_DEPTH

dumps = orjson.dumps
loads = orjson.loads
Encoded = orjson.Fragment  # JSON that `dumps` puts in as it is.
DecodeError = orjson.JSONDecodeError
EncodeError = orjson.JSONEncodeError
NEWLINE = orjson.OPT_APPEND_NEWLINE
INDENT = orjson.OPT_INDENT_2
SORT_KEYS = orjson.OPT_SORT_KEYS


def loads_foreign(text: str | bytes) -> Any:
    """Parse JSON that another program wrote; raise ValueError if it is none."""
    try:
        return loads(text)
    except DecodeError:
        try:
            return json.loads(text)  # Python's own dumps writes NaN and lone surrogates; orjson refuses them.
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None


def parsed(value: Any) -> Any:
    """The list or object that *value* spells, or else *value* itself."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return loads_foreign(value)
        except ValueError:
            pass
    return value


def valid_text(text: str) -> str:
    """*text* with lone surrogates replaced."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def writable(value: Any, depth: int = 0) -> Any:
    """A copy of *value* that is strictly valid JSON. What JSON cannot hold becomes text."""
    if isinstance(value, str):
        return valid_text(str.__str__(value))
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if -(2**63) <= value < 2**64 else _digits(value)
    if isinstance(value, float):
        return float(value) if value - value == 0 else json.dumps(value)
    if isinstance(value, bytes | bytearray):
        return f"[{len(value):,} bytes]"
    if depth >= MAX_VALUE_DEPTH:
        return f"[cut: nested deeper than {MAX_VALUE_DEPTH} levels]"
    if isinstance(value, Mapping):
        return {valid_text(str(key)): writable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [writable(item, depth + 1) for item in value]
    return valid_text(str(value))


def _digits(number: int) -> str:
    return str(number) if number.bit_length() < 10_000 else hex(number)  # str() refuses longer ones.
