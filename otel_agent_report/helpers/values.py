"""The application's values as JSON and as attributes, without consuming or changing them."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Set
from numbers import Number
from os import PathLike
from types import SimpleNamespace
from typing import Any

from .._json import EncodeError, dumps, loads, valid_text, writable
from ..limits import MAX_VALUE_DEPTH

Convert = Callable[[Any], Any]


def simplify(value: Any) -> Any:
    """Replace an object that JSON does not know by a dict, a list or text."""
    try:
        if hasattr(type(value), "model_dump"):
            return value.model_dump(warnings=False)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, Set):
            return sorted(value, key=repr)  # Equal inputs must read the same.
        if isinstance(value, tuple | deque):
            return list(value)
        if isinstance(value, SimpleNamespace):
            return vars(value)
        if isinstance(value, bytes | bytearray | float):
            return writable(value)
        if isinstance(value, PathLike | Number):
            return str(value)
        # An address in memory would make equal inputs differ.
        if not isinstance(value, Iterator) and " at 0x" not in (text := repr(value)):
            return text
    except Exception:  # Raised by the application's own code.
        pass
    return f"<{type(value).__name__}>"


def to_json(value: Any, convert: Convert = simplify) -> bytes:
    try:
        return dumps(value, default=convert)
    except EncodeError:  # A cycle, a key that is not text, a lone surrogate or a huge integer.
        return dumps(writable(_without_cycles(value, convert, ())))


def json_copy(value: Any, convert: Convert = simplify) -> Any:
    """A copy of *value* made of JSON's types."""
    return loads(to_json(value, convert))


def _without_cycles(value: Any, convert: Convert, above: tuple[int, ...]) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if id(value) in above or len(above) > MAX_VALUE_DEPTH:
        return f"<{type(value).__name__} ...>"
    above = (*above, id(value))
    if not isinstance(value, dict | list):
        value = convert(value)
    if isinstance(value, dict):
        return {key: _without_cycles(item, convert, above) for key, item in value.items()}
    return [_without_cycles(item, convert, above) for item in value] if isinstance(value, list) else value


def as_attribute(value: Any) -> str | int | float:
    """Text, a number or a boolean as it is, and anything else as JSON text."""
    if type(value) is str:
        return valid_text(value)  # A lone surrogate would break the application's OTLP exporter.
    if type(value) in (bool, float) or (type(value) is int and -(2**63) <= value < 2**63):
        return value  # type: ignore[no-any-return]
    encoded = to_json(value)
    return encoded.decode() if encoded[:1] in b"[{" or encoded == b"null" else _scalar(encoded)


def _scalar(encoded: bytes) -> str | int | float:
    value: str | int | float = loads(encoded)
    return encoded.decode() if isinstance(value, int) and value >= 2**63 else value
