"""Counting each call once in record files that no report folder keeps right, such as a log that followed one.

Such a file has a corrected record twice, and does not say which runs are duplicates.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from ..._times import ms_of_stamp
from ...model.background import repeats_among
from ...model.duplicate_runs import Row, call_key, duplicate_runs, traced
from .parse import DECODE_ERRORS, MODEL_CALL, TOOL_CALL, Call, Record


class _Identity(msgspec.Struct, gc=False):
    """The fields that show whether a call may be in a file twice."""

    step_id: str | None = None
    replaces: list[str] | None = None
    instrumentation: int | None = None
    solo: bool | None = None
    background: bool | None = None


class _Call(NamedTuple):
    position: int
    run: str
    is_tool: bool
    is_solo: bool
    is_background: bool
    instrumentation: object
    key: list[int] | None


def may_repeat(blocks: Iterable[bytes]) -> bool:
    """A quick look at the lines, which saves reading most files twice."""
    steps: set[int] = set()  # By hash, as there may be millions.
    replaced: set[int] = set()
    instrumentations: set[int | None] = {None}
    count = 0
    for block in blocks:
        try:
            calls = msgspec.json.Decoder(_Identity).decode_lines(block)
        except DECODE_ERRORS:
            return True
        steps.update(ids := [hash(call.step_id) for call in calls if call.step_id])
        count += len(ids)
        replaced.update([hash(step) for call in calls if call.replaces for step in call.replaces])
        instrumentations.update([call.instrumentation for call in calls])
        detached = [call for call in calls if call.solo or call.background]
        if len(steps) < count or len(instrumentations) > 2 or detached:
            return True
    return not replaced.isdisjoint(steps)


def repeats_in(files: Iterable[tuple[str, list[Call]]]) -> set[int]:
    """The positions of the records that a later one replaces, or that belong to a duplicate run."""
    latest: dict[int | str, _Call] = {}
    replaced: set[int] = set()
    position = 0
    for path, batch in files:
        for run, record in ((call.run, call.record()) for call in batch):
            # Another program may number its runs anew in each file.
            scope = run if run == record.get("prompt_id") else f"{path} {run}"
            step = hash((scope, str(record["step_id"]))) if record.get("step_id") else str(position)
            latest[step] = _call(record, position, str(position) if record.get("solo") else scope)
            if isinstance(record.get("replaces"), list):
                replaced.update(hash((scope, str(each))) for each in record["replaces"])
            position += 1
    runs: defaultdict[str, list[_Call]] = defaultdict(list)
    for step in latest.keys() - replaced:
        runs[latest[step].run].append(latest[step])
    duplicates = duplicate_runs(_row(run, sorted(calls)) for run, calls in runs.items())
    kept = sorted(call for run, calls in runs.items() if run not in duplicates for call in calls)
    background = ((call.key, call.position) for call in kept if call.key and call.is_background)
    others = (call.key for call in kept if call.key and not call.is_background)
    return {*range(position)}.difference(call.position for call in kept).union(
        repeats_among(background, others)
    )


def _call(record: Record, position: int, run: str) -> _Call:
    key = None
    if record["type"] == MODEL_CALL and record.get("ts"):
        identity = map(record.get, ("response_id", "input_tokens", "output_tokens"))
        # `ts` is cut to the millisecond, so only this part of the call's time is certain.
        start, length = ms_of_stamp(record["ts"]) + 1, max((record.get("duration_ms") or 0) - 1, 0)
        key = call_key(start, length, *identity)
    tracer = record.get("instrumentation")
    flags = record["type"] == TOOL_CALL, bool(record.get("solo")), record.get("background") is True
    return _Call(position, run, *flags, tracer and str(tracer), key)


def _row(run: str, calls: list[_Call]) -> Row:
    tracer = next((call.instrumentation for call in calls if call.key), None)
    return {
        "id": run,
        "toolCalls": sum(call.is_tool for call in calls),
        "traced": traced(tracer, calls[0].is_solo, (call.key for call in calls if not call.is_background)),
    }
