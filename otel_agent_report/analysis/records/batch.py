"""Records in batches of some hundreds. Operations on whole columns run in C, which makes `stats` quick."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress, repeat
from typing import Any

from ..._json import SORT_KEYS, dumps
from .parse import CORE_FIELDS, DETAIL_FIELDS, Core, Record, columns_of, details_of, parse_line

_TIME_PARTS = {"day": (10, ""), "hour": (13, ":00Z")}
_GLOBAL_ID_CHARS = 32


class RecordBatch:
    def __init__(self, records: list[Record]) -> None:
        self._items: list[Any] = records
        self._columns: dict[str, Sequence[Any]] = {}

    def __len__(self) -> int:
        return len(self._items)

    @cached_property
    def records(self) -> list[Record]:
        return list(map(self.record, range(len(self))))

    def record(self, place: int) -> Record:
        record: Record = self._items[place]
        return record

    def column(self, field: str) -> Sequence[Any]:
        """Each record's *field*, or None. The field may be `day`, `hour` or a path such as `meta.x`."""
        if field not in self._columns:
            self._columns[field] = self._extract(field)
        return self._columns[field]

    def _extract(self, field: str) -> Sequence[Any]:
        if field in _TIME_PARTS:
            width, suffix = _TIME_PARTS[field]
            return [ts and ts[:width] + suffix for ts in self.column("ts")]
        if field == "tokens":
            usage = zip(self.column("input_tokens"), self.column("output_tokens"), strict=True)
            return [sent if received is None else (sent or 0) + received for sent, received in usage]
        if "." in field:
            return [_nested(record, field) for record in self.records]
        return list(map(dict.get, self.records, repeat(field)))

    def has(self, field: str) -> bool:
        """Whether any record has the field."""
        column = self.column(field)
        return any(column) or column.count(None) < len(column)

    def labels(self, field: str) -> Sequence[Any]:
        """The column with lists and objects as JSON text, so that every value is hashable."""
        column = self.column(field)
        if field in CORE_FIELDS or {list, dict}.isdisjoint(map(type, column)):
            return column
        return [
            dumps(value, option=SORT_KEYS).decode() if isinstance(value, list | dict) else value
            for value in column
        ]

    def runs(self) -> Sequence[str]:
        """Each record's run key: its `prompt_id`, with its session where the id is short.

        Other programs number prompts within a session, so a short id is not unique.
        """
        ids = self.column("prompt_id")
        if all(ids) and min(map(len, ids), default=0) >= _GLOBAL_ID_CHARS:
            return ids
        return [
            run_id if run_id and len(run_id) >= _GLOBAL_ID_CHARS else f"{session_id}\0{run_id}"
            for session_id, run_id in zip(self.column("session_id"), ids, strict=True)
        ]

    def only(self, wanted: Sequence[Any]) -> "RecordBatch":
        """The records for which *wanted* is true."""
        return self if all(wanted) else RecordBatch(list(compress(self._items, wanted)))


class LazyRecordBatch(RecordBatch):
    """Lines of which only the core fields are parsed, until another field is asked for."""

    def __init__(self, cores: list[Core], lines: list[bytes]) -> None:
        super().__init__([])
        self._items, self._lines = cores, lines

    def record(self, place: int) -> Record:
        record = parse_line(self._lines[place])
        if ts := self._items[place].ts:
            record["ts"] = ts  # The line may have another time zone or precision.
        return record

    def _extract(self, field: str) -> Sequence[Any]:
        parsed = self._items if field in CORE_FIELDS else field in DETAIL_FIELDS and details_of(self._lines)
        if not parsed:
            return super()._extract(field)
        self._columns |= columns_of(parsed)
        return self._columns[field]

    def only(self, wanted: Sequence[Any]) -> RecordBatch:
        if all(wanted):
            return self
        return LazyRecordBatch(list(compress(self._items, wanted)), list(compress(self._lines, wanted)))


def _nested(record: Record, path: str) -> Any:
    value: Any = record
    while isinstance(value, dict):
        if path in value:  # A name may have dots of its own.
            return value[path]
        name, _, path = path.partition(".")
        value = value.get(name)
    return None
