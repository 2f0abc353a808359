"""Grouping records by run in bounded memory, whatever the order of the files."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile

from ..records.batch import RecordBatch

_PARTS = 64
_PART_MEMORY_BYTES = 2**18


def lines_by_run(batches: Iterable[RecordBatch]) -> Iterator[bytes]:
    """Each run's records as JSON lines. They wait in temporary files, which are loaded one at a time."""
    with ExitStack() as stack:
        parts = [stack.enter_context(SpooledTemporaryFile(_PART_MEMORY_BYTES)) for _ in range(_PARTS)]
        for batch in batches:
            for run, lines in _by_run(zip(batch.runs(), batch.lines(), strict=True)).items():
                parts[hash(run) % _PARTS].write(pickle.dumps((run, b"\n".join(lines))))
        for part in parts:
            size = part.tell()
            part.seek(0)
            pieces = (pickle.load(part) for _ in iter(part.tell, size))
            yield from map(b"\n".join, _by_run(pieces).values())


def _by_run(pairs: Iterable[tuple[str, bytes]]) -> dict[str, list[bytes]]:
    runs: defaultdict[str, list[bytes]] = defaultdict(list)
    for run, lines in pairs:
        runs[run].append(lines)
    return runs
