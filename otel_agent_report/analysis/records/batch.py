"""Records in batches of some hundreds. Operations on whole columns run in C, which makes `stats` quick."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import compress, repeat
from operator import itemgetter
from typing import Any, TypeVar

from ..._json import SORT_KEYS, json_of
from ...model.sums import Sum
from .fields import OF_RUN, Entry, is_run_only, meta_name
from .parse import CORE_FIELDS, Core, Record, column_in, columns_of, parse_line

K = TypeVar("K", bound=Hashable)
_TIME_PARTS = {"day": (10, ""), "hour": (13, ":00Z")}
_GLOBAL_ID_CHARS = 32


class RecordBatch:
    """Records of calls, or entries of runs."""

    # Gives the runs' entries by id. A function, so that the index is read only if a run's field is needed.
    load_runs: Callable[[str], Mapping[str, Entry]] | None = None

    def __init__(self, records: list[Record]) -> None:
        self._items: list[Any] = records
        self._columns: dict[str, Sequence[Any]] = {}

    def __len__(self) -> int:
        return len(self._items)

    @cached_property
    def records(self) -> list[Record]:
        return list(map(self.record, range(len(self))))

    def record(self, index: int) -> Record:
        record: Record = self._items[index]
        return record

    def lines(self) -> list[bytes]:
        """The records as JSON, each with a line end."""
        return [json_of(record) + b"\n" for record in self.records]

    def column(self, field: str) -> Sequence[Any]:
        """Each record's value of any field that `--by` and `--where` take, or None."""
        if field not in self._columns:
            self._columns[field] = self._derive(field)
        return self._columns[field]

    def set_column(self, field: str, values: Sequence[Any]) -> None:
        self._columns[field] = values

    def _derive(self, field: str) -> Sequence[Any]:
        if field in _TIME_PARTS:
            return [ts and time_part(field, ts) for ts in self.column("ts")]
        if field == "tokens":
            usage = zip(self.column("input_tokens"), self.column("output_tokens"), strict=True)
            return [sent if received is None else (sent or 0) + received for sent, received in usage]
        if field in OF_RUN:
            if self.load_runs is None:
                return self.column(OF_RUN[field])
            runs = self.load_runs(field)
            return [runs.get(run_id, {}).get(OF_RUN[field]) for run_id in self.column("prompt_id")]
        if self.load_runs is not None and is_run_only(field):
            runs, ids = self.load_runs(field), enumerate(self.column("prompt_id"))
            return RecordBatch([runs.get(run_id) or self.record(at) for at, run_id in ids]).column(field)
        if field.startswith("score."):
            return _lookup(self.column("scores"), field.removeprefix("score."))
        if (name := meta_name(field)) is None:
            return self._stored(field)
        in_meta = _lookup(self.column("meta"), name)
        if name != field:
            return in_meta
        # Another program's log may have a field of this name.
        own = _lookup(self.records, field) if "." in field else self._stored(field)
        return [fallback if value is None else value for value, fallback in zip(own, in_meta, strict=True)]

    def _stored(self, field: str) -> Sequence[Any]:
        return list(map(dict.get, self.records, repeat(field)))

    def all_values(self, field: str) -> Sequence[Any]:
        """The column, with a list where a run has several values of this meta."""
        if (name := meta_name(field)) is None or self.load_runs is not None:
            return self.column(field)
        others = _lookup(self._stored("more_meta"), name)
        return [
            first if more is None else more if first is None else [first, *more]
            for first, more in zip(self.column(field), others, strict=True)
        ]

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
            json_of(value, SORT_KEYS).decode() if isinstance(value, list | dict) else value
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

    def columns_at(self, indexes: list[int]) -> Callable[[str], Sequence[Any]]:
        """`column`, for the records at *indexes*."""
        if len(indexes) == 1:
            return lambda field: (self.column(field)[indexes[0]],)
        pick = itemgetter(*indexes)
        return lambda field: pick(self.column(field))

    def sums_by(self, keys: Iterable[K]) -> dict[K, Sum]:
        """The sum of the calls that share each key. *keys* has one for each record."""
        sums: defaultdict[K, Sum] = defaultdict(Sum)
        for (key, kind), indexes in indexes_by(zip(keys, self.column("type"), strict=True)).items():
            sums[key].add_records(kind, self.columns_at(indexes))
        return sums

    def only(self, wanted: Sequence[Any]) -> "RecordBatch":
        """The records for which *wanted* is true."""
        if all(wanted):
            return self
        batch = self._subset(wanted)
        batch.load_runs = self.load_runs
        return batch

    def _subset(self, wanted: Sequence[Any]) -> "RecordBatch":
        return RecordBatch(list(compress(self._items, wanted)))

    def split_judging(self) -> tuple["RecordBatch", "RecordBatch"]:
        """The agents' own calls, and the calls made under `evaluation()`."""
        if not any(names := self.column("evaluation")):
            return self, RecordBatch([])
        return self.only([not name for name in names]), self.only(names)


class LazyRecordBatch(RecordBatch):
    """Lines of which only the core fields are parsed, until another field is asked for."""

    def __init__(self, cores: list[Core], lines: list[bytes]) -> None:
        super().__init__([])
        self._items, self._lines = cores, lines

    def record(self, index: int) -> Record:
        record = parse_line(self._lines[index])
        if ts := self._items[index].ts:
            record["ts"] = ts  # The line may have another time zone or precision.
        return record

    def lines(self) -> list[bytes]:
        return self._lines

    def _stored(self, field: str) -> Sequence[Any]:
        if not self._items:
            return []
        if field not in CORE_FIELDS:
            return column_in(field, self._lines) or super()._stored(field)
        self._columns |= columns_of(self._items)
        return self._columns[field]

    def _subset(self, wanted: Sequence[Any]) -> RecordBatch:
        return LazyRecordBatch(list(compress(self._items, wanted)), list(compress(self._lines, wanted)))


def indexes_by(keys: Iterable[K]) -> dict[K, list[int]]:
    indexes: defaultdict[K, list[int]] = defaultdict(list)
    for index, key in enumerate(keys):
        indexes[key].append(index)
    return indexes


def time_part(field: str, ts: str) -> str:
    """The `day` or the `hour` of a time."""
    width, suffix = _TIME_PARTS[field]
    return ts[:width] + suffix


def _lookup(objects: Sequence[Any], path: str) -> list[Any]:
    """The value at *path* in each of *objects*."""
    if "." in path:
        return [_nested(value, path) for value in objects]
    return [value.get(path) if isinstance(value, dict) else None for value in objects]


def _nested(value: Any, path: str) -> Any:
    while isinstance(value, dict):
        if path in value:  # A name may have dots of its own.
            return value[path]
        name, _, path = path.partition(".")
        value = value.get(name)
    return None
