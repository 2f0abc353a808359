"""How much a commit writes. It stands alone so that the SDK hooks can import it cheaply."""

from enum import IntEnum


class FlushMode(IntEnum):
    """How much a commit writes besides the journal."""

    JOURNAL = 0  # Nothing.
    TICK = 1  # New records, and the report if the run has ended or the report is due.
    EXPORT = 2  # Also the report of any small run, since the SDK may be flushing.
    FLUSH = 3  # Everything.
    FINAL = 4  # Everything, and no more spans are expected.
