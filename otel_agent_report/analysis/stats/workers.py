"""Counting large files on several cores."""

import signal
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from ..records import shares
from ..records.lines import read_batches
from ..records.selection import Selection
from ..records.source import MAX_NAMED_LINES, Source
from .counting import Counting


@dataclass(slots=True)
class _Part:
    counter: Counting
    lines: int = 0
    bad_lines: int = 0
    named: list[tuple[int, str]] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)  # Of the fields in `where`.

    def note_bad_line(self, line: int, cause: str) -> None:
        self.bad_lines += 1
        if self.bad_lines <= MAX_NAMED_LINES:
            self.named.append((line, cause))

    def note_lines(self, count: int) -> None:
        self.lines += count


def count_in_workers(source: Source, selection: Selection, by: str | Sequence[str]) -> Counting | None:
    """None, with nothing reported, where one process is quicker or is the only way."""
    if source.workers < 2 or (source.size or 0) < 2 * shares.SHARE_BYTES:
        return None
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    selection, counter = source.for_records(selection), Counting(by)
    todo = list(shares.shares_of(source.files(selection)))
    parts, done = [], 0
    try:
        # Ctrl-C is for this process to handle.
        pool = ProcessPoolExecutor(
            source.workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
        )
        try:
            for share, part in zip(todo, pool.map(partial(_count, selection, by), todo), strict=True):
                if part is None:
                    return None
                counter.absorb(part.counter)
                part.counter = counter
                parts.append(part)
                source.on_progress(done := done + share.stop - share.start)
        finally:
            pool.shutdown(cancel_futures=True)
    except (OSError, NotImplementedError, BrokenExecutor):  # Some sandboxes allow no processes or semaphores.
        return None
    before = 0
    for share, part in zip(todo, parts, strict=True):
        before = before if share.start else 0
        for line, cause in part.named:
            source.report_line(share.path, before + line, cause)
        source.bad_lines += part.bad_lines - len(part.named)
        before += part.lines
    source.report_unnamed_lines()
    if any(part.lines for part in parts):
        source.report_unseen(
            {each.field for each in selection.conditions}.difference(*(part.seen for part in parts))
        )
    return counter


def _count(selection: Selection, by: str | Sequence[str], share: shares.Share) -> _Part | None:
    """None for what only a reading of the whole can deal with."""
    part = _Part(Counting(by))
    with share.open() as stream:
        try:
            for batch in read_batches(stream, part.note_bad_line, part.note_lines):
                if any(batch.column("solo")):  # Its twin may be in any share.
                    return None
                unseen = (each.field for each in selection.conditions if each.field not in part.seen)
                part.seen.update(list(filter(batch.has, unseen)))
                part.counter.add(selection.apply(batch))
        except ValueError:
            return None
    part.counter.settle()
    return part
