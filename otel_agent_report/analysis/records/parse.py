"""A line that any program wrote, as a typed call."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache, partial
from sys import intern
from typing import Annotated, Any, Literal

import msgspec

from ..._json import DecodeError, json_of, loads, loads_foreign, to_text, writable
from ..._times import parse_moment, stamp

Record = dict[str, Any]
MODEL_CALL, TOOL_CALL, EMBEDDING_CALL, RETRIEVAL = "model_call", "tool_call", "embedding_call", "retrieval"
DECODE_ERRORS = (ValueError, msgspec.DecodeError, RecursionError)
_LARGEST = 10**12  # Thirty years of milliseconds. Sums then stay within the range of JSON readers.
_Amount = Annotated[float, msgspec.Meta(ge=0, le=_LARGEST)] | None
_Count = Annotated[int, msgspec.Meta(ge=0, le=_LARGEST)] | None
_GLOBAL_ID_CHARS = 32
_SAFE_DEPTH = 200  # orjson reads deeper nesting than it can write again.


class Call(msgspec.Struct, kw_only=True, gc=False):
    """The fields of a record that the questions read (see its schema). `get` reads any other from the line.

    They stand in the order in which we write them, which msgspec decodes fastest.
    """

    ts: str | None = None
    type: Literal["model_call", "tool_call", "embedding_call", "retrieval"]
    session_id: str | None = None
    prompt_id: str | None = None
    duration_ms: _Amount = None
    step_id: str | None = None
    workflow: str | None = None
    agent: str | None = None
    tool: str | None = None
    output_bytes: _Count = None
    changed_args: list[str] | None = None
    retriever: str | None = None
    replay_of: str | None = None
    model: str | None = None
    embedding_tokens: _Count = None
    stop_reason: str | None = None
    input_tokens: _Count = None
    output_tokens: _Count = None
    cached_tokens: _Count = None
    cost_usd: _Amount = None
    cost_approximate: bool | None = None
    attempts: _Count = None
    timeouts: _Count = None
    tool_call_source: str | None = None
    unanswered: list[dict[str, str]] | None = None
    empty_reply: bool | None = None
    asked_by: str | None = None
    repeat_of: str | None = None
    same_result: bool | None = None
    cycle_of: str | None = None
    error_result: str | None = None
    state: str | None = None
    evaluation: str | None = None
    dropped_attributes: _Count = None
    continues: str | None = None
    cache_break: str | None = None
    cache_lost_tokens: int | None = None
    cache_lost_usd: float | None = None
    instrumentation: int | None = None
    error: Annotated[str, msgspec.Meta(min_length=1)] | None = None
    v: int | None = None
    # Not in the record: the line itself with its end, and the key of the call's run.
    line: bytes = msgspec.field(default=b"", name="(line)")
    run: str = msgspec.field(default="", name="(run)")

    @property
    def name(self) -> str:
        return self.tool or self.model or self.retriever or f"a {self.type.replace('_', ' ')}"

    @property
    def tokens(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    def get(self, field: str) -> Any:
        if field in CHECKED_FIELDS:
            return getattr(self, field)
        try:
            return _field_decoder(field)(self.line).value
        except DECODE_ERRORS:  # Such as a number beyond any float.
            return self.record().get(field)

    def record(self) -> Record:
        """With our own form of `ts`, as the line may have another time zone or precision."""
        return parse_line(self.line) | ({"ts": self.ts} if self.ts else {})


_decode_call = msgspec.json.Decoder(Call).decode


@lru_cache(maxsize=64)
def _field_decoder(field: str) -> Callable[[bytes], Any]:
    only_field = msgspec.defstruct("Field", [("value", Any, None)], rename={"value": field})
    return msgspec.json.Decoder(only_field).decode


def valid_calls(lines: list[bytes]) -> list[Call] | None:
    """None if any of the lines is bad or needs repair."""
    try:
        calls = list(map(_decode_call, lines))
        if not _are_stamps([call.ts or "" for call in calls]):
            for call in calls:
                call.ts = None if call.ts is None else _stamp(call.ts)
    except DECODE_ERRORS:
        return None
    return _completed(calls, lines)


def call_of(record: Record) -> Call:
    """Another program may have anything in a field of one of our names. That is then left to `get`."""
    try:
        call = msgspec.convert(record, Call)
    except msgspec.ValidationError:
        call = msgspec.convert({name: each for name, each in record.items() if _is_valid(name, each)}, Call)
    return _completed([call], [json_of(record) + b"\n"])[0]


def _is_valid(field: str, value: Any) -> bool:
    try:
        return bool(msgspec.convert({"type": TOOL_CALL, field: value}, Call))
    except msgspec.ValidationError:
        return False


def _completed(calls: list[Call], lines: list[bytes]) -> list[Call]:
    for call, line in zip(calls, lines, strict=True):
        run = call.prompt_id
        if run is None or len(run) < _GLOBAL_ID_CHARS:  # Other programs number prompts within a session.
            run = f"{call.session_id}\0{run}"
        call.run = intern(run)  # So that what keeps the run of each call holds one copy.
        call.line = line
    return calls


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
    """Convert the `CHECKED_FIELDS` of *record* to their types. Raises ValueError where that needs a guess."""
    if "resourceSpans" in record or "resourceLogs" in record:
        raise ValueError("this is OTLP, not a step record; `import` makes a report folder of it")
    if record.get("type") not in (MODEL_CALL, TOOL_CALL, EMBEDDING_CALL, RETRIEVAL):
        raise ValueError(f"type is neither {MODEL_CALL}, {TOOL_CALL}, {EMBEDDING_CALL} nor {RETRIEVAL}")
    for field, repair in _REPAIRS.items():
        try:
            if (value := record.get(field)) is not None:
                record[field] = repair(value)
        except ValueError as error:
            raise ValueError(f"{field} {error}") from None
    return record


def _are_stamps(stamps: list[str]) -> bool:
    """Whether all the times are in our own format already, tested in bulk."""
    joined, count = "".join(stamps), len(stamps)
    marks = ((7, "-"), (10, "T"), (19, "."), (23, "Z"))
    if len(joined) != 24 * count or any(joined[at::24] != mark * count for at, mark in marks):
        return False
    return all(map(datetime.fromisoformat, stamps))  # Raises ValueError for an impossible date.


def _stamp(value: Any) -> str:
    try:
        return stamp(parse_moment(value))
    except (AttributeError, ValueError):
        raise ValueError("is not an ISO 8601 time, such as 2027-01-31T09:30:00Z") from None


def _error(value: Any) -> str | None:
    if isinstance(value, dict) and isinstance(value.get("message"), str):
        value = value["message"] or True
    return None if not value else "error" if value is True else to_text(value)


def _number(kind: Any, noun: str, value: Any) -> Any:
    try:
        return None if value in ("", "NaN") else msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError:
        raise ValueError(f"is not a {noun} from 0 to {_LARGEST:,}") from None


_amount, _count = partial(_number, _Amount, "plain number"), partial(_number, _Count, "whole number")
_REPAIRS: dict[str, Callable[[Any], Any]] = {
    "type": str,
    "ts": _stamp,
    **dict.fromkeys(("session_id", "prompt_id", "step_id", "workflow", "agent"), to_text),
    **dict.fromkeys(("tool", "model", "retriever", "evaluation", "replay_of", "state"), to_text),
    "error": _error,
    **dict.fromkeys(("duration_ms", "cost_usd"), _amount),
    **dict.fromkeys(("input_tokens", "output_tokens", "cached_tokens", "embedding_tokens"), _count),
    **dict.fromkeys(("attempts", "timeouts", "output_bytes", "dropped_attributes"), _count),
    "cost_approximate": bool,
}
CHECKED_FIELDS = frozenset(_REPAIRS)  # The figures depend on these, so a line in which one is wrong is bad.
