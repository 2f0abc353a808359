"""Grouping records by run in bounded memory, whatever the order of the files."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from io import BytesIO
from tempfile import SpooledTemporaryFile

from .batch import RecordBatch
from .lines import read_batches
from .parse import Record

_PARTS = 64
_PART_MEMORY_BYTES = 2**18


def lines_by_run(batches: Iterable[RecordBatch]) -> Iterator[bytes]:
    """Each run's records as JSON lines. They wait in temporary files, which are loaded one at a time."""
    with ExitStack() as stack:
        parts = [stack.enter_context(SpooledTemporaryFile(_PART_MEMORY_BYTES)) for _ in range(_PARTS)]
        for batch in batches:
            for run, lines in _by_run(zip(batch.runs(), batch.lines(), strict=True)).items():
                parts[hash(run) % _PARTS].write(pickle.dumps((run, b"".join(lines))))
        for part in parts:
            size = part.tell()
            part.seek(0)
            pieces = (pickle.load(part) for _ in iter(part.tell, size))
            yield from map(b"".join, _by_run(pieces).values())


def in_start_order(lines: bytes) -> list[Record]:
    """The records in one run's *lines*. Records with equal or missing times keep their order."""
    records = [record for batch in read_batches(BytesIO(lines), lambda *_: None) for record in batch.records]
    return sorted(records, key=lambda record: record.get("ts") or "")


def _by_run(pairs: Iterable[tuple[str, bytes]]) -> dict[str, list[bytes]]:
    runs: defaultdict[str, list[bytes]] = defaultdict(list)
    for run, lines in pairs:
        runs[run].append(lines)
    return runs
