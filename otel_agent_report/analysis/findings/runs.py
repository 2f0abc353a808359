"""A run's calls in order, with only the fields that the patterns need, as each costs time per record."""

from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any

from ..._json import SORT_KEYS, dumps
from ..records.batch import RecordBatch
from ..records.by_run import grouped
from ..records.parse import MODEL_CALL, TOOL_CALL, Record

# Few tool calls have any of these fields, so those that do carry them as one value, `notes`.
_RARE_FIELDS = ("error", "state", "repeat_of", "error_result")
_NOTED_FIELDS = (*_RARE_FIELDS, "step_id", "same_result", "cycle_of")
_NO_NOTES: Record = {}


class ToolUse:
    """A tool call, charged its own time and its share of the model call that asked for it."""

    __slots__ = ("agent", "asker", "changed", "duration_ms", "notes", "output_bytes", "tool", "ts")

    ts: str
    tool: str
    agent: str | None
    duration_ms: float
    output_bytes: int
    changed: list[str] | None  # The arguments that differ from the tool's previous call.
    notes: Record
    asker: "ModelUse | None"

    @property
    def turn_ms(self) -> float:
        return self.asker.duration_ms / len(self.asker.uses) if self.asker else 0

    @property
    def turn_tokens(self) -> float:
        return (self.asker.tokens or 0) / len(self.asker.uses) if self.asker else 0

    @property
    def ms(self) -> float:
        return self.turn_ms + self.duration_ms

    @property
    def has_failed(self) -> bool:
        return "error" in self.notes or "error_result" in self.notes


class ModelUse:
    """A model call, and its agent's tool calls up to the next one."""

    __slots__ = ("agent", "duration_ms", "input_tokens", "tokens", "uses")

    agent: str | None
    duration_ms: float
    input_tokens: int | None
    tokens: int | None
    uses: list[ToolUse]


class RunView:
    """One run's model calls (`turns`), tool calls (`uses`), and the tool calls that have notes (`noted`)."""

    __slots__ = ("id", "noted", "token_counts", "turns", "uses", "work")

    def __init__(self, run_id: str | None, rows: list[tuple[Any, ...]]) -> None:
        self.id, self.work = run_id, rows[0][1] or rows[0][2]  # The workflow, or else the agent.
        self.turns: list[ModelUse] = []
        self.uses: list[ToolUse] = []
        self.noted: list[ToolUse] = []
        latest: dict[str | None, ModelUse] = {}
        for ts, _, agent, tool, ms, input_tokens, tokens, output_bytes, changed, notes in rows:
            if tool is None:
                self.turns.append(turn := ModelUse())
                turn.agent, turn.duration_ms, turn.uses = agent, ms or 0, []
                turn.input_tokens, turn.tokens, latest[agent] = input_tokens, tokens, turn
                continue
            self.uses.append(use := ToolUse())
            use.ts, use.tool, use.agent = ts, tool, agent
            use.duration_ms, use.output_bytes = ms or 0, output_bytes or 0
            use.changed, use.notes = changed if type(changed) is list else None, notes or _NO_NOTES
            use.asker = asker = latest.get(agent)
            if asker is not None:
                asker.uses.append(use)
            if notes:
                self.noted.append(use)
        self.token_counts = [turn.tokens for turn in self.turns if turn.tokens]
        if self.noted:
            _compare_arguments([use for use in self.noted if "arguments" in use.notes])

    def cycles(self) -> Iterable[list[ToolUse]]:
        """The calls of each cycle, from its second round on."""
        cycles: dict[str, list[ToolUse]] = {}
        for use in self.noted:
            if "cycle_of" in use.notes:
                cycles.setdefault(use.notes["cycle_of"], []).append(use)
        return cycles.values()

    def release(self) -> None:
        """Break the reference cycles, so that the run is freed without the garbage collector."""
        for turn in self.turns:
            del turn.uses


def runs_in(batches: Iterable[RecordBatch]) -> Iterator[RunView]:
    for run_id, rows in grouped(map(_model_and_tool_calls, batches), _rows):
        yield (run := RunView(run_id, rows))
        run.release()


def _model_and_tool_calls(batch: RecordBatch) -> RecordBatch:
    kinds = zip(batch.column("type"), batch.column("tool"), strict=True)
    return batch.only([kind == MODEL_CALL or (kind == TOOL_CALL and tool) for kind, tool in kinds])


def _rows(batch: RecordBatch, _: int) -> Iterator[tuple[Any, ...]]:
    kinds = zip(batch.column("type"), batch.column("tool"), strict=True)
    tools = [tool if kind == TOOL_CALL else None for kind, tool in kinds]
    notes: list[Record | None] = [None] * len(batch)
    noted = {at for field in _RARE_FIELDS for at in compress(range(len(batch)), batch.column(field))}
    if batch.has("tool_input"):
        noted.update(at for at, record in enumerate(batch.records) if "v" not in record)
    for at in filter(tools.__getitem__, noted):
        notes[at] = _notes(batch.record(at))
    return zip(
        [ts or "" for ts in batch.column("ts")],
        batch.labels("workflow"),
        batch.column("agent"),
        tools,
        *map(batch.column, ("duration_ms", "input_tokens", "tokens", "output_bytes", "changed_args")),
        notes,
        strict=True,
    )


def _notes(record: Record) -> Record:
    notes = {
        field: value if isinstance(value, bool) else str(value)
        for field in _NOTED_FIELDS
        if (value := record.get(field)) is not None and (value or field == "same_result")
    }
    if "v" in record or (given := record.get("tool_input")) is None:
        return notes
    named = given if isinstance(given, dict) else {"input": given}
    digests: Record = {"arguments": {name: _digest(value) for name, value in named.items()}}
    return (
        notes | digests | ({"result": _digest(record["tool_response"])} if "tool_response" in record else {})
    )


def _digest(value: Any) -> int:
    return hash(dumps(value, option=SORT_KEYS))


def _compare_arguments(uses: list[ToolUse]) -> None:
    """For another program's records, which give a call's input and not how it differs from earlier ones."""
    previous: dict[str, dict[str, int]] = {}
    with_input: dict[tuple[str, frozenset[Any]], list[Record]] = {}
    for number, use in enumerate(uses):
        notes, now = use.notes, use.notes["arguments"]
        notes["step_id"] = number
        if use.tool in previous:
            use.changed = sorted({name for name, _ in now.items() ^ previous[use.tool].items()})
        previous[use.tool] = now
        if earlier := with_input.setdefault((use.tool, frozenset(now.items())), []):
            notes["repeat_of"] = earlier[0]["step_id"]
            if "result" in notes and "result" in earlier[-1]:
                notes["same_result"] = notes["result"] == earlier[-1]["result"]
        earlier.append(notes)
