"""What a commit is made with: the writer's desk, a trace's batch, and how urgent it is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..options import Options
from ..steps.dialects.base import ParsedSpan
from ..steps.masking.masker import Masker
from ..store.day_files import DayFiles
from ..store.folder import Folder


class WriterContext(NamedTuple):
    """What all the runs of one writer share."""

    options: Options
    folder: Folder | None
    masker: Masker
    writer: str
    is_alive: Callable[[str], bool]
    sees_starts: bool  # If so, a parent that is unknown now will never come.
    on_progress: Callable[[], None] = lambda: None
    is_abandoned: Callable[[str], bool] = lambda _: False  # Whether an open span of ours can no longer end.
    day_files: DayFiles | None = None  # If given, a run's records are checked against them.
    count_runs: Callable[[], int] = lambda: 0  # Of those that are going on.


@dataclass
class Batch:
    """What arrived for one trace."""

    spans: list[ParsedSpan] = field(default_factory=list)
    lost: int = 0


class Urgency(NamedTuple):
    records: bool = False  # Do not wait a tick for twins.
    draw: bool = False
    export: bool = False  # The SDK may be flushing: draw, unless the run is large and still going on.
    settle: bool = False  # Nothing more is expected: hold nothing back.
    journal_only: bool = False
    more_follows: bool = False  # The index can wait for the next commit.


ROUTINE = Urgency()
PARTIAL = Urgency(more_follows=True)
EXPORT = Urgency(records=True, export=True)
FLUSH = Urgency(records=True, draw=True)
SETTLE = Urgency(records=True, draw=True, settle=True)
JOURNAL_ONLY = Urgency(journal_only=True)
