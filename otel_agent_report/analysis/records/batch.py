"""Records some hundreds at a time. Work on whole columns runs in C, which is what makes `stats` quick."""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import compress, repeat
from operator import iadd
from typing import Any

from msgspec.structs import astuple

from ..._json import SORT_KEYS, dumps
from .parse import Core, Details, Record, details_of, parse_line

_TIME_PARTS = {"day": (10, ""), "hour": (13, ":00Z")}
_CORE_FIELDS = frozenset(Core.__struct_fields__)
_DETAIL_FIELDS = frozenset(Details.__struct_fields__)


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
        """Each record's *field*, None where it has none. It may be `day`, `hour` or a path like `meta.x`."""
        if field not in self._columns:
            self._columns[field] = self._extract(field)
        return self._columns[field]

    def _extract(self, field: str) -> Sequence[Any]:
        if field in _TIME_PARTS:
            width, suffix = _TIME_PARTS[field]
            return [ts and ts[:width] + suffix for ts in self.column("ts")]
        if "." in field:
            return [_nested(record, field) for record in self.records]
        return list(map(dict.get, self.records, repeat(field)))

    def has(self, field: str) -> bool:
        """Whether any record has the field."""
        column = self.column(field)
        return any(column) or column.count(None) < len(column)

    def labels(self, field: str) -> Sequence[Any]:
        """The column with lists and objects as JSON text, so that every value can be a key."""
        column = self.column(field)
        if field in _CORE_FIELDS or {list, dict}.isdisjoint(map(type, column)):
            return column
        return [
            dumps(value, option=SORT_KEYS).decode() if isinstance(value, list | dict) else value
            for value in column
        ]

    def runs(self) -> list[str]:
        """The `run_key` of each record."""
        return list(map(run_key, self.column("session_id"), self.column("prompt_id")))

    def only(self, wanted: Sequence[Any]) -> "RecordBatch":
        return self if all(wanted) else RecordBatch(list(compress(self._items, wanted)))


class LazyRecordBatch(RecordBatch):
    """Lines of which only the core fields are parsed, until another field is asked for."""

    def __init__(self, cores: list[Core], lines: list[bytes]) -> None:
        super().__init__([])
        self._items, self._lines = cores, lines

    def record(self, place: int) -> Record:
        record = parse_line(self._lines[place])
        if ts := self._items[place].ts:
            record["ts"] = ts  # The line may spell it another way.
        return record

    def _extract(self, field: str) -> Sequence[Any]:
        structs = self._items if field in _CORE_FIELDS else self._details if field in _DETAIL_FIELDS else None
        if not structs:
            return super()._extract(field)
        # Laying all the values end to end and slicing takes half the time of reading each attribute.
        values: list[Any] = reduce(iadd, map(astuple, structs), [])
        names = structs[0].__struct_fields__
        for offset, name in enumerate(names):
            self._columns[name] = values[offset :: len(names)]
        return self._columns[field]

    @cached_property
    def _details(self) -> list[Details] | None:
        return details_of(self._lines)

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


def run_key(session_id: str | None, prompt_id: str | None) -> str:
    """What tells runs apart. Other programs count prompts within a session; a long id stands alone."""
    return prompt_id if prompt_id and len(prompt_id) >= 32 else f"{session_id}\0{prompt_id}"
