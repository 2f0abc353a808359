"""Records grouped by run and sorted by time, in bounded memory whatever the order of the files."""

import marshal
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from operator import itemgetter
from typing import Any

from .batch import RecordBatch
from .spill import Spill

_PARTS = 64
_PART_MEMORY_BYTES = 2**19


def grouped(
    batches: Iterable[RecordBatch], rows_of: Callable[[RecordBatch, int], Iterable[tuple[Any, ...]]]
) -> Iterator[tuple[str | None, list[tuple[Any, ...]]]]:
    """Each run's `prompt_id` and its rows, sorted by their first value.

    *rows_of* is given a batch and the number of records before it. The rows are partitioned by run into
    temporary files, and one partition is loaded at a time.
    """
    with ExitStack() as stack:
        parts = [stack.enter_context(closing(Spill(_PART_MEMORY_BYTES))) for _ in range(_PARTS)]
        count = 0
        for batch in filter(None, batches):
            rows: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)
            for run, row in zip(keys := batch.runs(), rows_of(batch, count), strict=True):
                rows[run].append(row)
            ids = dict(zip(keys, batch.column("prompt_id"), strict=True))
            packed: defaultdict[int, list[tuple[str, str | None, bytes]]] = defaultdict(list)
            for run, members in rows.items():
                packed[hash(run) % _PARTS].append((run, ids[run], marshal.dumps(members, 2)))
            for index, pieces_of_runs in packed.items():
                parts[index].add(pieces_of_runs)
            count += len(batch)
        for part in parts:
            runs: defaultdict[tuple[str, str | None], list[bytes]] = defaultdict(list)
            for run, run_id, piece in chain.from_iterable(part):
                runs[run, run_id].append(piece)
            for (_, run_id), pieces in runs.items():  # One run at a time stays in the CPU's cache.
                yield run_id, sorted(chain.from_iterable(map(marshal.loads, pieces)), key=itemgetter(0))
