"""Counting a model call once when a second instrumentation recorded it in a trace of its own.

The extra record is marked `solo`. It may come before or after the record that it duplicates, so solo
records are held back until the input ends.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any

from ..._times import ms_of_stamp
from .batch import RecordBatch
from .parse import Record
from .spill import Spill

_MEMORY_BYTES = 16 * 2**20
_NEIGHBOURS = 8
_COLUMNS = ("response_id", "ts", "duration_ms", "input_tokens", "output_tokens")
_Interval = tuple[float, float]
_Usage = tuple[int | None, int | None]  # Input and output tokens.


def without_duplicates(
    batches: Iterable[RecordBatch], on_dropped: Callable[[Record], None]
) -> Iterator[RecordBatch]:
    with closing(Spill(_MEMORY_BYTES)) as solos, closing(Spill(_MEMORY_BYTES)) as others:
        id_counts: Counter[int] = Counter()  # By hash, as there may be millions of response ids.
        usages: set[_Usage] = set()
        for batch in batches:
            if any(batch.column("solo")):
                marks = zip(batch.column("solo"), batch.column("response_id"), strict=True)
                held = batch.only(is_held := [solo and response_id for solo, response_id in marks])
                solos.add(held.records)
                id_counts.update(map(hash, held.column("response_id")))
                usages.update(zip(held.column("input_tokens"), held.column("output_tokens"), strict=True))
                batch = batch.only([not each for each in is_held])
            if batch.has("response_id") or batch.has("input_tokens"):
                others.add([batch.column(name) for name in _COLUMNS])
            if batch:
                yield batch
        if solos:
            originals = _Originals(id_counts, usages, others)
            for records in solos:
                kept: list[Record] = []
                for record in records:
                    (on_dropped if originals.match(record) else kept.append)(record)
                if kept:
                    yield RecordBatch(kept)


class _Originals:
    """The calls that a solo record may duplicate. Each call matches one solo record at most."""

    def __init__(self, id_counts: Counter[int], usages: set[_Usage], others: Iterable[list[Any]]) -> None:
        self._id_counts = id_counts
        self._calls: dict[tuple[str, int | None], list[_Interval]] = {}
        self._without_id: dict[_Usage, list[_Interval]] = {}  # LangChain loses the id of a streamed reply.
        found = []
        for columns in others:
            for response_id, ts, duration_ms, tokens, output in zip(*columns, strict=True):
                if response_id and ts and hash(response_id) in id_counts:
                    id_counts[hash(response_id)] += 1
                    found.append((response_id, tokens, _interval(ts, duration_ms)))
                elif ts and tokens and not response_id and (tokens, output) in usages:
                    self._without_id.setdefault((tokens, output), []).append(_interval(ts, duration_ms))
        for intervals in self._without_id.values():
            intervals.sort()
        found.sort(key=lambda call: call[2])
        for response_id, tokens, interval in found:
            self._calls.setdefault(self._key(response_id, tokens), []).append(interval)

    def _key(self, response_id: str, input_tokens: int | None) -> tuple[str, int | None]:
        # An id on more than two records comes from a mock, so the token counts must agree as well.
        return response_id, input_tokens if self._id_counts[hash(response_id)] > 2 else None

    def match(self, record: Record) -> bool:
        """Return whether *record* duplicates a call. That call cannot be matched again."""
        count = self._id_counts[hash(record["response_id"])]
        if not record.get("ts"):
            return False
        if count == 1:
            return bool(self._without_id) and self._match_by_usage(record)
        start, end = _interval(record["ts"], record.get("duration_ms"))
        key = self._key(record["response_id"], record.get("input_tokens"))
        calls = self._calls.get(key, [])
        at = bisect_left(calls, (start, end))
        near = range(max(at - _NEIGHBOURS, 0), min(at + _NEIGHBOURS, len(calls)))
        for index in sorted(near, key=lambda index: abs(calls[index][0] - start)):
            # Starts are truncated to the millisecond, so consecutive calls can overlap by less than one.
            overlap = min(end, calls[index][1]) - max(start, calls[index][0])
            if overlap >= 1 or (overlap >= 0 and count == 2 and end - start < 1):
                del calls[index]
                return True
        if count == 2 and not calls:
            self._calls[key] = [(start, end)]  # Both records are solo: keep this one, and drop the other.
        return False

    def _match_by_usage(self, record: Record) -> bool:
        calls = self._without_id.get((record.get("input_tokens"), record.get("output_tokens")), [])
        start, end = _interval(record["ts"], record.get("duration_ms"))
        at = bisect_left(calls, (start + 1,))  # The calls before this place started no later.
        for index in reversed(range(max(at - _NEIGHBOURS, 0), at)):
            if end <= calls[index][1] + 1:
                del calls[index]
                return True
        return False


def _interval(ts: str, duration_ms: float | None) -> _Interval:
    start = ms_of_stamp(ts)
    return start, start + (duration_ms or 0)
