"""`replay()`: replaying inside this process, as the pytest marker does too."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

from .._writers import flush_writers, run_listeners
from ..load.nodes import Run
from ..load.runs import StrPath
from ..options import Redactor
from .playback import Names, Replay
from .shim.link import is_stop


class ReplayError(AssertionError):
    """The program did not follow the recording. The message is the replay's summary."""


class ReplayWarning(UserWarning):
    """Something to know about a replay that is no failure."""


@contextmanager
def replay(
    run: Run | StrPath | Iterable[Run | StrPath],
    *,
    strict: bool = False,
    then: str | None = None,
    live_tools: Names = (),
    live_from: int | None = None,
    allow_hosts: Names = (),
    redact: Redactor | None = None,
) -> Iterator[Replay]:
    """Answer the block's model calls and tool calls from *run*: a Run, a path as for `load_run`, or several.

    Only the tools in *live_tools* really run, and only loopback and *allow_hosts* can be reached. From the
    turn *live_from*, the model is the real one. *then* is the reply for a program that gets further than the
    recording, and *redact* is the redact function that the run was recorded with, if any.

    Raises ReplayError if the replay had to stop, if a request matched no recorded call or none came, and with
    *strict*, on any difference.
    """
    model = Replay(
        [run] if isinstance(run, Run | str | os.PathLike) else run,
        strict=strict,
        then=then,
        live_tools=live_tools,
        live_from=live_from,
        allow_hosts=allow_hosts,
        redact=redact,
    )
    with in_this_process(model):
        with explained(lambda: model):
            yield model
        check(model)


@contextmanager
def in_this_process(model: Replay) -> Iterator[Replay]:
    """Serve, with this process's clients and tools pointed at *model*, and show its cautions."""

    def note_run(folder: str, run_id: str) -> None:
        model.new_runs.setdefault(folder, set()).add(run_id)

    def show_cautions(start: int) -> None:
        """Not through the filters, which could hide one or make it an error. pytest still lists them."""
        for sentence in model.cautions[start:]:
            warnings.showwarning(ReplayWarning(sentence), ReplayWarning, model.source, 0, line="")

    with model.serving(), model.setup.applied(), ExitStack() as undo:
        if model.live_from is not None:  # Its summary names the new run.
            flush_writers()
            run_listeners.append(note_run)
            undo.callback(run_listeners.remove, note_run)
            undo.callback(flush_writers)
        show_cautions(0)
        undo.callback(show_cautions, len(model.cautions))
        yield model


@contextmanager
def explained(find_model: Callable[[], Replay | None]) -> Iterator[None]:
    """Add the replay's summary to an error from the block, and turn a stop into a ReplayError."""
    try:
        yield
    except BaseException as error:
        if (model := find_model()) is not None and is_stop(error):
            raise ReplayError(model.summary()) from None
        if model is not None and isinstance(error, Exception):
            error.add_note(model.summary())
        raise


def check(model: Replay) -> None:
    __tracebackhide__ = True
    if model.failed:
        raise ReplayError(model.summary())
