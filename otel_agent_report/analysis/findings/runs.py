"""The records as typed calls, a run at a time."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from ..._json import SORT_KEYS, json_of
from ..._times import parse_moment, stamp
from ...store.index_rows import Row
from ..records.batch import RecordBatch
from ..records.by_run import lines_by_run
from ..records.parse import MODEL_CALL, TOOL_CALL, Record, parse_line


class Call(msgspec.Struct, gc=False):
    """The fields of a record that the patterns read (see the record schema), and what follows from them."""

    ts: str | None = None
    type: str = ""
    prompt_id: str | None = None
    v: int | None = None
    step_id: str | None = None
    workflow: str | None = None
    agent: str | None = None
    tool: str | None = None
    model: str | None = None
    retriever: str | None = None
    state: str | None = None
    error: str | None = None
    duration_ms: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    attempts: int | None = None
    stop_reason: str | None = None
    tool_call_source: str | None = None
    continues: str | None = None
    empty_reply: bool | None = None
    unanswered: list[dict[str, str]] | None = None
    cache_break: str | None = None
    cache_lost_tokens: int | None = None
    cache_lost_usd: float | None = None
    asked_by: str | None = None
    output_bytes: int | None = None
    changed_args: list[str] | None = None
    repeat_of: str | None = None
    same_result: bool | None = None
    cycle_of: str | None = None
    error_result: str | None = None
    tool_input: Any = None
    tool_response: Any = None
    # Not read from the record. A tool call's cost includes its share of the model call that asked for it.
    ms: float = msgspec.field(default=0, name="(ms)")
    tokens: float = msgspec.field(default=0, name="(tokens)")
    tools: list["Call"] = msgspec.field(default_factory=list, name="(tools)")  # Those that it asked for.

    @property
    def name(self) -> str:
        return self.tool or self.model or self.retriever or f"a {self.type.replace('_', ' ')}"


class RunCalls:
    """One run's calls, in order. *row* is its index row, or empty outside a report folder."""

    def __init__(self, calls: list[Call], row: Row) -> None:
        self.id, self.calls = calls[0].prompt_id, calls
        self.models = [call for call in calls if call.type == MODEL_CALL]
        self.tools = [call for call in calls if call.type == TOOL_CALL and call.tool]
        if not any(call.asked_by or call.continues for call in calls):
            _link_by_order(calls)
        if calls[0].v is None:
            _compare_inputs(self.tools)
        self.pairs: list[tuple[Call, Call]] = []  # Each two model calls in a row of one conversation.
        by_id = {call.step_id: call for call in self.models}
        for call in calls:
            call.ms = call.duration_ms or 0
            call.tokens = (call.input_tokens or 0) + (call.output_tokens or 0)
            if call.asked_by and call.asked_by in by_id:
                by_id[call.asked_by].tools.append(call)
            elif call.continues and call.continues in by_id:
                self.pairs.append((by_id[call.continues], call))
        for asker in self.models:
            for call in asker.tools:
                call.ms += asker.ms / len(asker.tools)
                call.tokens = asker.tokens / len(asker.tools)
        self._row = row

    def was_ended_by(self, call: Call) -> bool:
        """Whether the run failed in *call*, or stopped there with nothing to show."""
        has_failed = self._row.get("outcome") == "failed"
        if has_failed and self._row.get("focus", {}).get("id") == call.step_id:
            return True
        # A log with no index does not say how a run ended.
        is_fatal = call.cycle_of if has_failed else call.error and not self._row
        return call is self.calls[-1] and bool(call.empty_reply or call.unanswered or is_fatal)


def runs_in(batches: Iterable[RecordBatch], rows: Mapping[str, Row]) -> Iterator[RunCalls]:
    decoder = msgspec.json.Decoder(Call)
    for lines in lines_by_run(batches):
        try:
            calls = decoder.decode_lines(lines)
        except (ValueError, msgspec.DecodeError, RecursionError):
            calls = [_valid_part(parse_line(line)) for line in lines.split(b"\n") if line.strip()]
        calls.sort(key=_start if calls[0].v is None else lambda call: call.ts or "")
        yield RunCalls(calls, rows.get(calls[0].prompt_id or "", {}))


def _start(call: Call) -> str:
    """Another program may write times in any zone."""
    return stamp(parse_moment(call.ts)) if call.ts else ""


def _valid_part(record: Record) -> Call:
    """Another program's log may have anything in a field of one of our names."""
    call = Call()
    for name in record.keys() & Call.__struct_fields__:
        with suppress(msgspec.ValidationError):
            setattr(call, name, getattr(msgspec.convert({name: record[name]}, Call), name))
    return call


def _link_by_order(calls: list[Call]) -> None:
    """Records of other programs and of earlier releases have no links, so each agent is one conversation."""
    latest: dict[str | None, str] = {}
    for number, call in enumerate(calls):
        call.step_id = call.step_id or f"#{number}"
        if call.type == MODEL_CALL:
            call.continues, latest[call.agent] = latest.get(call.agent), call.step_id
        elif call.type == TOOL_CALL:
            call.asked_by = latest.get(call.agent)


def _compare_inputs(tools: list[Call]) -> None:
    """Another program's records give a call's input, and not how it differs from earlier ones."""
    previous: dict[str | None, frozenset[tuple[str, bytes]]] = {}
    with_input: dict[tuple[str | None, Any], list[Call]] = {}
    for call in tools:
        if call.tool_input is None:
            continue
        named = call.tool_input if isinstance(call.tool_input, dict) else {"input": call.tool_input}
        given = frozenset((name, json_of(value, SORT_KEYS)) for name, value in named.items())
        if call.tool in previous:
            call.changed_args = sorted({name for name, _ in given ^ previous[call.tool]})
        previous[call.tool] = given
        if earlier := with_input.setdefault((call.tool, given), []):
            call.repeat_of = earlier[0].step_id
            if None not in (call.tool_response, earlier[-1].tool_response):
                call.same_result = call.tool_response == earlier[-1].tool_response
        earlier.append(call)
