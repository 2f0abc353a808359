"""Scoring a run: from inside it, or later from any process."""

import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._json import valid_text
from ._log import warn_once
from .model.scores import EVENT, MAX_LABEL_CHARS, ScoreValue, event_attributes, score_value

if TYPE_CHECKING:
    from .load.nodes import Run


def score(
    name: str,
    value: ScoreValue,
    *,
    comment: str | None = None,
    run: "str | Run | None" = None,
    dir: str | os.PathLike[str] | None = None,
) -> None:
    """Score the current run, or else *run* in the report folder *dir*. The latest value of a name holds.

    *value* is a boolean, a number or a short label. *run* is the start of a run's id, or a loaded Run.
    Inside a run a mistake is logged as a warning. With *run* it raises ValueError or FileNotFoundError.
    """
    if run is not None:
        add_scores({name: value}, comment, run, dir)
        return
    if dir is not None:
        raise ValueError("score() was given dir= but no run=")
    from .helpers.base import span_for
    from .helpers.evaluations import emit_score

    if (span := span_for("score()", may_have_ended=True)) is not None:
        try:
            emit_score(span, _attributes(name, value, comment))
        except Exception as error:
            warn_once(f"score {name}", str(error))


def add_scores(
    values: Mapping[str, Any], comment: str | None, run: "str | Run", dir: str | os.PathLike[str] | None
) -> str:
    """Add all of *values* to a recorded run, or none of them. Returns the run's id."""
    from ._writers import flush_writers, open_writers
    from .load.nodes import Run
    from .load.runs import find_run
    from .model.span import Log
    from .options import Options, default_dir
    from .recorder.maintenance import add_logs
    from .store.folder import Folder

    events = [_attributes(name, value, comment) for name, value in values.items()]
    if isinstance(run, Run):
        dir = dir or run.path.parent
        run = run.run_id
    if not run.strip():
        raise ValueError("the run's id is empty")
    flush_writers()
    in_use = {writer.options.dir: writer.options for writer in open_writers() if writer.options.dir}
    if dir is None and len(in_use) == 1:
        (dir,) = in_use
    dir = os.path.expanduser(dir or default_dir())
    folder, run_id, now = Folder(dir), find_run(dir, run), time.time_ns()
    logs = [Log(run_id, "", EVENT, now, None, event) for event in events]
    # If this process records too, its own masking applies.
    add_logs(folder, run_id, logs, in_use.get(folder.path) or next(iter(in_use.values()), Options()))
    return run_id


def _attributes(name: Any, value: Any, comment: Any) -> dict[str, Any]:
    if not (isinstance(name, str) and 0 < len(name.strip()) <= MAX_LABEL_CHARS):
        raise ValueError(f"a score's name must be text of 1 to {MAX_LABEL_CHARS} characters")
    if (checked := score_value(value)) is None:
        raise ValueError(
            f"the score {name!r} must be a boolean, a finite number or a label of 1 to {MAX_LABEL_CHARS} "
            f"characters, and this {type(value).__name__} is not. Longer text goes in the comment."
        )
    checked = valid_text(checked) if isinstance(checked, str) else checked
    return event_attributes(valid_text(name.strip()), checked, comment and valid_text(str(comment)))
