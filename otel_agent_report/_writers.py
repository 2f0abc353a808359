"""The SDK writers of this process, so that code which reads a folder can flush them first."""

from collections.abc import Callable
from typing import Any
from weakref import WeakSet

writers: WeakSet[Any] = WeakSet()  # Of ingest.sdk.writer.Writer, which readers must not import.
# Called with the folder and the id of each run that this process writes to, perhaps more than once.
run_listeners: list[Callable[[str, str], None]] = []


def open_writers() -> list[Any]:
    return [writer for writer in list(writers) if not writer.closed]


def flush_writers() -> None:
    for writer in open_writers():
        writer.catch_up()
