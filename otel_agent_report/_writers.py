"""The writers of this process, so that code which reads a folder can flush them first."""

from typing import TYPE_CHECKING, Protocol
from weakref import WeakSet

if TYPE_CHECKING:
    from .options import Options


class Writer(Protocol):
    options: "Options"
    closed: bool

    def catch_up(self) -> None:
        """Write all that the application has recorded so far."""


writers: WeakSet[Writer] = WeakSet()


def open_writers() -> list[Writer]:
    return [writer for writer in list(writers) if not writer.closed]


def flush_writers() -> None:
    for writer in open_writers():
        writer.catch_up()
