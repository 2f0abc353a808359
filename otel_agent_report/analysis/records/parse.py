"""Parsing a line that any program wrote into a normalised record. The only module that uses msgspec."""

from collections import deque
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import lru_cache, reduce
from operator import iadd
from typing import Annotated, Any, Literal

import msgspec

from ..._json import DecodeError, json_of, loads, loads_foreign, to_text, writable
from ..._times import parse_moment, stamp

Record = dict[str, Any]
MODEL_CALL, TOOL_CALL, EMBEDDING_CALL, RETRIEVAL = "model_call", "tool_call", "embedding_call", "retrieval"
_LARGEST = 10**12  # Thirty years of milliseconds. Sums then stay within the range of JSON readers.
_Amount = Annotated[float, msgspec.Meta(ge=0, le=_LARGEST)] | None
_Count = Annotated[int, msgspec.Meta(ge=0, le=_LARGEST)] | None


class Core(msgspec.Struct, gc=False):
    """The fields that the figures depend on, with their valid types.

    msgspec validates these and skips the rest of a line in a third of the time it takes to build a dict.
    """

    type: Literal["model_call", "tool_call", "embedding_call", "retrieval"]
    ts: str | None = None
    session_id: str | None = None
    prompt_id: str | None = None
    tool: str | None = None
    model: str | None = None
    retriever: str | None = None
    agent: str | None = None
    evaluation: str | None = None
    replay_of: str | None = None
    state: str | None = None
    error: Annotated[str, msgspec.Meta(min_length=1)] | None = None
    duration_ms: _Amount = None
    cost_usd: _Amount = None
    input_tokens: _Count = None
    output_tokens: _Count = None
    cached_tokens: _Count = None
    embedding_tokens: _Count = None
    attempts: _Count = None
    output_bytes: _Count = None
    dropped_attributes: _Count = None
    cost_approximate: bool | None = None


class _Identity(msgspec.Struct, gc=False):
    """The fields that show whether a call may be in a file twice."""

    step_id: str | None = None
    replaces: list[str] | None = None
    instrumentation: int | None = None
    solo: bool | None = None
    background: bool | None = None


CORE_FIELDS = frozenset(Core.__struct_fields__)
_SAFE_DEPTH = 200  # orjson reads deeper nesting than it can write again.
_decode_core = msgspec.json.Decoder(Core).decode


def cores_of(lines: list[bytes]) -> list[Core] | None:
    """None if any of the lines is bad or needs `repaired`."""
    try:
        cores = list(map(_decode_core, lines))
        if not _are_stamps([core.ts or "" for core in cores]):
            for core in cores:
                core.ts = None if core.ts is None else _stamp(core.ts)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
    return cores


def identities_in(block: bytes) -> dict[str, Sequence[Any]] | None:
    """The columns of `_Identity`. None if a line is bad."""
    try:
        return columns_of(msgspec.json.Decoder(_Identity).decode_lines(block) or [_Identity()])
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def column_in(field: str, lines: list[bytes]) -> list[Any] | None:
    """Parse only *field*. None if the lines must be parsed whole."""
    try:
        return [each.value for each in map(_decoder(field), lines)]
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


@lru_cache(maxsize=64)
def _decoder(field: str) -> Callable[[bytes], Any]:
    return msgspec.json.Decoder(
        msgspec.defstruct("One", [("value", Any, None)], rename={"value": field})
    ).decode


def columns_of(parsed: Sequence[msgspec.Struct]) -> dict[str, Sequence[Any]]:
    # Concatenating all the values and slicing takes half the time of reading each attribute.
    values: list[Any] = reduce(iadd, map(msgspec.structs.astuple, parsed), [])
    names = parsed[0].__struct_encode_fields__
    return {name: values[offset :: len(names)] for offset, name in enumerate(names)}


def parse_line(line: bytes) -> Record:
    """Raises ValueError with a cause that does not quote the line."""
    try:
        record = loads(line)
        if len(line) > 2 * _SAFE_DEPTH and line.count(b"[") + line.count(b"{") > _SAFE_DEPTH:
            record = loads(json_of(record))
    except DecodeError:
        try:
            record = writable(loads_foreign(line.decode()))
        except UnicodeDecodeError:
            raise ValueError("not UTF-8, or cut short") from None
        except ValueError:
            raise ValueError("not valid JSON, or cut short") from None
    if not isinstance(record, dict):
        raise ValueError("not a JSON object; expected one record a line")
    return record


def repaired(record: Record) -> Record:
    """Convert the core fields of *record* to `Core`'s types. Raises ValueError where that needs a guess."""
    if "resourceSpans" in record or "resourceLogs" in record:
        raise ValueError("this is OTLP, not a step record; `import` makes a report folder of it")
    for field, repair in _REPAIRS.items():
        try:
            if (value := record.get(field)) is not None or field == "type":
                record[field] = repair(value)
        except ValueError as error:
            raise ValueError(f"{field} {error}") from None
    return record


def _type(value: Any) -> str:
    if value not in (MODEL_CALL, TOOL_CALL, EMBEDDING_CALL, RETRIEVAL):
        raise ValueError(f"is neither {MODEL_CALL}, {TOOL_CALL}, {EMBEDDING_CALL} nor {RETRIEVAL}")
    return str(value)


def _are_stamps(stamps: list[str]) -> bool:
    """Whether all the times are in our own format already, tested in bulk."""
    joined, count = "".join(stamps), len(stamps)
    marks = ((7, "-"), (10, "T"), (19, "."), (23, "Z"))
    if len(joined) != 24 * count or any(joined[at::24] != mark * count for at, mark in marks):
        return False
    deque(map(datetime.fromisoformat, stamps), 0)  # Raises ValueError for an impossible date.
    return True


def _stamp(value: Any) -> str:
    try:
        return stamp(parse_moment(value))
    except (AttributeError, ValueError):
        raise ValueError("is not an ISO 8601 time, such as 2027-01-31T09:30:00Z") from None


def _error(value: Any) -> str | None:
    if isinstance(value, dict) and isinstance(value.get("message"), str):
        value = value["message"] or True
    return None if not value else "error" if value is True else to_text(value)


def _amount(value: Any) -> float | None:
    if value in ("", "NaN"):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = -1
    if isinstance(value, bool) or not 0 <= number <= _LARGEST:
        raise ValueError(f"is not a plain number from 0 to {_LARGEST:,}")
    return number


def _count(value: Any) -> int | None:
    if (number := _amount(value)) is not None and not number.is_integer():
        raise ValueError("is not a whole number")
    return None if number is None else int(number)


_REPAIRS: dict[str, Callable[[Any], Any]] = {
    "type": _type,
    "ts": _stamp,
    **dict.fromkeys(("session_id", "prompt_id", "tool", "model", "agent"), to_text),
    **dict.fromkeys(("retriever", "evaluation", "replay_of", "state"), to_text),
    "error": _error,
    **dict.fromkeys(("duration_ms", "cost_usd"), _amount),
    **dict.fromkeys(("input_tokens", "output_tokens", "cached_tokens", "embedding_tokens"), _count),
    **dict.fromkeys(("attempts", "output_bytes", "dropped_attributes"), _count),
    "cost_approximate": bool,
}
