"""Runs that belong together: those of one session, and a paused run with the runs that resumed it."""

from collections.abc import Iterable

from ..load.nodes import Run
from ..load.runs import current_rows, load_run
from ..store.folder import Folder
from ..store.index_rows import Row


def resumptions(rows: Iterable[Row]) -> dict[str, str]:
    """For each run that resumed another, the id of that other. *rows* are oldest first.

    No framework states the link. A paused run is taken to be resumed by the next run of its session
    that has its name.
    """
    waiting: dict[tuple[str, str], str] = {}
    resumed = {}
    for row in rows:
        if row.get("sessionId") is not None:
            key = (row["sessionId"], row["name"])
            if key in waiting:
                resumed[row["id"]] = waiting.pop(key)
            if row["outcome"] == "paused":
                waiting[key] = row["id"]
    return resumed


def leg_ids(run: Run) -> list[str]:
    """The ids of the runs that *run* resumed, its own, and those that resumed it, in order."""
    ids = [run.run_id]
    if run.session_id is not None:
        earlier = resumptions(current_rows(Folder(run.path.parent), lambda _: None))
        later = {paused: resumed for resumed, paused in earlier.items()}
        while ids[0] in earlier:
            ids.insert(0, earlier[ids[0]])
        while ids[-1] in later:
            ids.append(later[ids[-1]])
    return ids


def legs_of(run: Run) -> list[Run]:
    return [run if each == run.run_id else load_run(run.path.parent / each) for each in leg_ids(run)]
