"""The field types of the JSON formats. Each reader raises ValueError with a cause that quotes no value."""

import base64
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

_TRACE_ID_BYTES = 16
_SPAN_ID_BYTES = 8
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STATES_REMOTE, _IS_REMOTE = 0x100, 0x200  # Span flags.


def trace_id(value: Any) -> str:
    """A trace id in lower-case hex, or "" if it is absent or all zeros."""
    return _hex_id(value, _TRACE_ID_BYTES, "the trace id")


def span_id(value: Any, label: str = "the span id") -> str:
    """A span id in lower-case hex, or "" if it is absent or all zeros."""
    return _hex_id(value, _SPAN_ID_BYTES, label)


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


def time_ns(value: Any, label: str) -> int:
    """A time as ISO 8601, as [seconds, nanoseconds], or as a number of s, ms, µs or ns; 0 if it is absent."""
    try:
        if isinstance(value, list):
            seconds, nanoseconds = map(int, value)
            value = seconds * 10**9 + nanoseconds
        elif isinstance(value, str) and ":" in value:
            value = (datetime.fromisoformat(value) - _EPOCH) // timedelta(microseconds=1) * 1000
        elif value:
            value = Decimal(str(value))
            for _ in range(3):  # Any date from 1973 on has at least 18 digits in nanoseconds.
                value *= 1000 if value < 10**17 else 1
            value = min(value, 2**64)
    except (ValueError, TypeError, ArithmeticError):
        raise ValueError(f"{label} is neither a number nor an ISO 8601 time with a zone") from None
    return unsigned(value, label)


def is_error(code: Any) -> bool:
    """Whether a status code, by number or by any of its names, is ERROR."""
    return code in (2, "2") or (isinstance(code, str) and code.upper().endswith("ERROR"))


def is_remote(flags: int, kind: Any) -> bool:
    """Whether a span's parent is in another process. If the flags do not say, a server's or consumer's is."""
    if flags & _STATES_REMOTE:
        return bool(flags & _IS_REMOTE)
    return kind in (2, 5) or (isinstance(kind, str) and kind.upper().endswith(("SERVER", "CONSUMER")))


def text(value: Any, label: str) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    raise ValueError(f"{label} is not a string")


def mapping(value: Any, label: str) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if value is None:
        return {}
    raise ValueError(f"{label} is not an object")


def sequence(value: Any, label: str) -> list[Any]:
    if isinstance(value, list):
        return value
    if value is None:
        return []
    raise ValueError(f"{label} is not a list")


def attributes(pairs: Any) -> dict[str, Any]:
    """A list of KeyValue as a dict."""
    try:
        return _pairs(pairs)
    except (TypeError, AttributeError):
        raise ValueError('the attributes are not a list of {"key", "value"} objects') from None
    except RecursionError:
        raise ValueError("an attribute is nested too deeply") from None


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
