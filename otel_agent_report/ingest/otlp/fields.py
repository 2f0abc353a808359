"""The field types of the JSON formats. Each reader raises ValueError with a cause that quotes no value."""

import base64
import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, TypeVar

from ..._json import json_of, maybe_json

T = TypeVar("T")
_TRACE_ID_BYTES = 16
_SPAN_ID_BYTES = 8
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STATES_REMOTE, _IS_REMOTE = 0x100, 0x200  # Span flags.
_LAST_IN_BASE64 = {_TRACE_ID_BYTES: "AQgw", _SPAN_ID_BYTES: "AEIMQUYcgkosw048"}
_CONTENT_KEYS = ("value", "input", "output", "arguments", "result", "content", "response")


def trace_id(value: Any, *, strict: bool = False) -> str:
    """A trace id in lower-case hex, or "" if it is absent or zeros. Unless *strict*, any text is an id."""
    return _id(value, _TRACE_ID_BYTES, "the trace id", strict)


def span_id(value: Any, label: str = "the span id", *, strict: bool = False) -> str:
    """As `trace_id`."""
    return _id(value, _SPAN_ID_BYTES, label, strict)


def _id(value: Any, size: int, label: str, strict: bool) -> str:
    if strict or not isinstance(value, str):
        return _hex_id(value, size, label)
    # Base64 drops the last character's low bits, so "call-000001" and "call-000002" would be one id.
    if len(value) >= 2 * size or value.rstrip("=")[-1:] in _LAST_IN_BASE64[size]:
        with suppress(ValueError):
            return _hex_id(value, size, label)
    return stable_id(value, 2 * size)


def stable_id(text: str, digits: int) -> str:
    """The hex id for any text. A UUID that fits keeps its digits; other text is hashed."""
    if not text or re.fullmatch(f"[0-9a-f]{{{digits}}}", text.replace("-", "")):
        return text.replace("-", "")
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:digits]


def _hex_id(value: Any, size: int, label: str) -> str:
    if not value:
        return ""
    if type(value) is int and 0 < value < 256**size:  # As the Python SDK holds it.
        return value.to_bytes(size).hex()
    try:
        is_hex = len(value) >= 2 * size  # Base64 is always shorter.
        raw = bytes.fromhex(value.removeprefix("0x")) if is_hex else _from_base64(value)
    except (ValueError, TypeError, AttributeError):
        raw = b""
    if len(raw) != size:
        raise ValueError(f"{label} is not {size} bytes in hex or base64")
    return raw.hex() if any(raw) else ""


def _from_base64(encoded: str) -> bytes:
    """Protobuf's JSON allows either alphabet, with or without padding."""
    return base64.b64decode(encoded + "=" * (-len(encoded) % 4), "-_", validate=True)


def unsigned(value: Any, label: str) -> int:
    """A time, count or set of flags, given as a number or as text; 0 if it is absent."""
    if not value:
        return 0
    try:
        number = int(value)
    except (ValueError, TypeError, OverflowError):
        number = -1
    if not 0 <= number < 2**64:
        raise ValueError(f"{label} is not an unsigned 64-bit integer")
    return number


def time_ns(value: Any, label: str, on_no_zone: Callable[[], None] = lambda: None) -> int:
    """A time as ISO 8601, as [seconds, nanoseconds], or as a number of s, ms, µs or ns; 0 if it is absent.

    A time with no zone is taken as UTC.
    """
    try:
        if isinstance(value, list):
            seconds, nanoseconds = map(int, value)
            value = seconds * 10**9 + nanoseconds
        elif isinstance(value, str) and ":" in value:
            time = datetime.fromisoformat(value.strip().replace(" UTC", "Z"))
            if time.tzinfo is None:
                on_no_zone()
            value = (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
        elif value:
            value = Decimal(str(value))
            for _ in range(3):  # Any date from 1973 on has at least 18 digits in nanoseconds.
                value *= 1000 if value < 10**17 else 1
            value = min(value, 2**64)
    except (ValueError, TypeError, ArithmeticError):
        raise ValueError(f"{label} is neither a number nor an ISO 8601 time") from None
    return unsigned(value, label)


def is_error(code: Any) -> bool:
    """Whether a status code, by number or by any of its names, is ERROR."""
    return code in (2, "2") or (isinstance(code, str) and code.upper().endswith("ERROR"))


def is_remote(flags: int, kind: Any) -> bool:
    """Whether a span's parent is in another process. If the flags do not say, a server's or consumer's is."""
    if flags & _STATES_REMOTE:
        return bool(flags & _IS_REMOTE)
    return kind in (2, 5) or (isinstance(kind, str) and kind.upper().endswith(("SERVER", "CONSUMER")))


def _reader_of(kind: type[T], noun: str) -> Callable[[Any, str], T]:
    def read(value: Any, label: str) -> T:
        """An absent value is an empty one."""
        if isinstance(value, kind):
            return value
        if value is None:
            return kind()
        raise ValueError(f"{label} is not {noun}")

    return read


text = _reader_of(str, "a string")
mapping: Callable[[Any, str], dict[str, Any]] = _reader_of(dict, "an object")
sequence: Callable[[Any, str], list[Any]] = _reader_of(list, "a list")


def attributes(pairs: Any) -> dict[str, Any]:
    """A list of KeyValue as a dict."""
    try:
        return _pairs(pairs)
    except (TypeError, AttributeError):
        raise ValueError('the attributes are not a list of {"key", "value"} objects') from None
    except RecursionError:
        raise ValueError("an attribute is nested too deeply") from None


def with_arrays(attributes: dict[str, Any]) -> dict[str, Any]:
    """Jaeger and ClickHouse store an array as compact JSON. Content that looks like one is left as text."""
    for key, text in attributes.items():
        if type(text) is not str or text[:1] != "[" or text[1:2] in "{[" or key.endswith(_CONTENT_KEYS):
            continue
        if isinstance(items := maybe_json(text), list) and json_of(items) == text.encode(errors="replace"):
            attributes[key] = items
    return attributes


def any_value(value: Any) -> Any:
    """One AnyValue as a plain value."""
    return attributes([{"value": value}])[""]


def _pairs(pairs: Any) -> dict[str, Any]:
    return {str(pair.get("key", "")): _value(pair.get("value")) for pair in pairs or ()}


def _value(value: Any) -> Any:
    """A value that does not fit its stated type is kept unchanged, so that the span is not lost."""
    if not isinstance(value, dict):
        return value
    for kind, held in value.items():
        if held is None:
            continue
        if kind == "stringValue" or kind == "boolValue":
            return held
        if kind == "arrayValue":
            return [_value(item) for item in held.get("values") or ()]
        if kind == "kvlistValue":
            return _pairs(held.get("values"))
        try:
            if kind == "intValue":
                return held if isinstance(held, float) and not held.is_integer() else int(held)
            if kind == "doubleValue":
                return float(held)
            if kind == "bytesValue":
                return _from_base64(held)
        except (ValueError, TypeError, OverflowError):
            return held
    return None
