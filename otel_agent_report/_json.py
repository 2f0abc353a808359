"""JSON in and out: the only module that knows orjson."""

import json
from collections.abc import Iterable, Mapping
from io import BytesIO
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
_TOO_DEEP = b"\n" + b"  " * MAX_VALUE_DEPTH  # In indented JSON, whose strings have no bare newline.


def loads_foreign(text: str | bytes) -> Any:
    """Parse JSON that another program wrote; raise ValueError if it is none."""
    try:
        return loads(text)
    except DecodeError:
        try:
            return json.loads(text)  # Python's own dumps writes NaN and lone surrogates; orjson refuses them.
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None


def maybe_json(value: Any) -> Any:
    """The list or object that *value* spells, or else *value* itself."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return loads_foreign(value)
        except ValueError:
            pass
    return value


def json_of(value: Any, option: int = 0) -> bytes:
    """JSON for any value, good enough to compare or to measure it by."""
    try:
        return dumps(value, option=option)
    except EncodeError:
        return dumps(writable(value), option=option)


def to_text(value: Any, option: int = 0) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json_of(value, option).decode()


def encode(value: Any) -> tuple[Any, bytes]:
    """*value*, made `writable` if its JSON would fail, lose something or nest too deeply; and that JSON."""
    try:
        encoded = dumps(value)
        if type(value) is str or _is_faithful(value, encoded):
            return value, compact(encoded)
    except EncodeError:
        pass
    value = writable(value)
    return value, compact(dumps(value))


def compact(encoded: bytes) -> bytes:
    """A copy for keeping: what orjson 3.13 returns holds 4 KB at least, and many times its size."""
    return b"".join((encoded, b""))


def json_lines(items: Iterable[Any]) -> bytes:
    lines = BytesIO()  # Not a list to join, for the same reason.
    for item in items:
        lines.write(dumps(item, option=NEWLINE))
    return lines.getvalue()


def _is_faithful(value: Any, encoded: bytes) -> bool:
    if encoded.find(b"null") >= 0 and loads(encoded) != value:  # It may have been NaN.
        return False
    is_shallow = len(encoded) < 1000 and encoded.count(b"{") + encoded.count(b"[") < MAX_VALUE_DEPTH
    return is_shallow or dumps(value, option=INDENT).find(_TOO_DEEP) < 0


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
