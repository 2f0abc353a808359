"""How much a commit writes. It stands alone so that the SDK hooks can import it cheaply."""

from enum import IntEnum


class FlushMode(IntEnum):
    """How much a commit writes besides the journal."""

    JOURNAL = 0  # Nothing.
    TICK = 1  # A run's outputs if it has ended, or its timer is due.
    EXPORT = 2  # Also those of any small run, since the SDK may be flushing.
    FLUSH = 3  # Everything.
    FINAL = 4  # Everything, and no more spans are expected.
