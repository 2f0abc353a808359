"""What a commit is made with: the writer's desk, a trace's batch, and how urgent it is."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..dialects.reading import Reading
from ..model.options import Options
from ..privacy.masker import Masker
from ..store.folder import Folder


@dataclass(frozen=True)
class Desk:
    """What all the runs of one writer share."""

    options: Options
    folder: Folder | None
    masker: Masker
    writer: str
    is_alive: Callable[[str], bool]
    sees_starts: bool  # If so, a parent that is unknown now will never come.


@dataclass
class Batch:
    """What arrived for one trace."""

    readings: list[Reading] = field(default_factory=list)
    lost: int = 0


@dataclass(frozen=True)
class Urgency:
    records: bool = False  # Do not wait a tick for twins.
    draw: bool = False
    draw_if_small: bool = False
    settle: bool = False  # Nothing more is expected: hold nothing back.
    journal_only: bool = False


ROUTINE = Urgency()
EXPORT = Urgency(records=True, draw_if_small=True)
FLUSH = Urgency(records=True, draw=True)
SETTLE = Urgency(records=True, draw=True, settle=True)
JOURNAL_ONLY = Urgency(journal_only=True)
