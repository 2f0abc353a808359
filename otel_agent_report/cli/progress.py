"""A progress bar on stderr, for a person at a terminal and work that takes a while."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_DELAY_SECONDS = 0.3


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with how much is done so far."""
    show_at = time.monotonic() + _DELAY_SECONDS if sys.stderr.isatty() else float("inf")
    bar: Any = None
    with ExitStack() as stack:

        def update(done: float) -> None:
            nonlocal bar
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done)
            elif time.monotonic() >= show_at:
                from rich.console import Console
                from rich.progress import Progress

                bar = stack.enter_context(
                    Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                )
                bar.add_task(description, total=total, completed=done)

        yield update
