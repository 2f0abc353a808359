"""The paths inside a report folder."""

import os
import re
from contextlib import suppress
from itertools import chain

from .files import make_folder, move_over, remove

RUN_ID = re.compile(r"[0-9a-f]{32}(?:-\d+)?")
PAGE = "index.html"
REPORT = "report.json"
JOURNAL = ".journal"
_STATE = ".agent-report"


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        self.steps = os.path.join(self.path, "steps")
        self.state = os.path.join(self.path, _STATE)
        self.writers = os.path.join(self.state, "writers")
        self.held = os.path.join(self.state, "held")
        self.rows = os.path.join(self.state, "runs")
        self.index_lock = os.path.join(self.state, "index.lock")
        self.steps_lock = os.path.join(self.state, "steps.lock")

    def create(self) -> None:
        """Make what is missing. A new folder is private and git-ignored; an existing one keeps its mode."""
        if not os.path.lexists(self.path):
            self._create_ignored()
        make_folder(self.state)
        make_folder(self.writers)

    def _create_ignored(self) -> None:
        """Build it under a temporary name, so that a kill cannot leave it without its .gitignore."""
        draft = os.path.join(os.path.dirname(self.path), f".agent-report-{os.urandom(6).hex()}")
        ignore = os.path.join(draft, ".gitignore")
        try:
            os.makedirs(draft, 0o700)
        except OSError as error:
            raise OSError(error.errno, error.strerror, self.path) from None  # The name that the user knows.
        try:
            with open(ignore, "w", encoding="ascii") as file:
                file.write("*\n")
            move_over(draft, self.path)
        except OSError:
            remove(ignore)
            os.rmdir(draft)
            if not os.path.isdir(self.path):  # Otherwise another process was first.
                raise

    def run(self, run_id: str) -> str:
        return f"{self.path}{os.sep}{run_id}"

    def run_file(self, run_id: str, name: str) -> str:
        return f"{self.path}{os.sep}{run_id}{os.sep}{name}"

    def run_names(self) -> list[str]:
        """The entries that are named like a run."""
        return list(filter(RUN_ID.fullmatch, list_names(self.path)))

    def runs_with_journals(self) -> list[str]:
        return sorted(name for name in self.run_names() if os.path.isfile(self.run_file(name, JOURNAL)))


def list_names(path: str) -> list[str]:
    try:
        return os.listdir(path)
    except (FileNotFoundError, NotADirectoryError):
        return []


def not_a_report_folder(path: str | os.PathLike[str]) -> str:
    """The message for a wrong path, with a report folder that is inside it, beside it or above it."""
    from pathlib import Path  # Recording does without it.

    path = os.fspath(path)
    problem = (
        f"'{path}' is not a report folder" if os.path.exists(path) else f"there is no folder or file '{path}'"
    )
    near = Path(os.path.abspath(path))
    state_folders = chain(
        near.glob(f"*/{_STATE}"),
        near.parent.glob(f"*/{_STATE}"),
        (above / name / _STATE for above in near.parents for name in ("", "report")),
    )
    with suppress(OSError, ValueError):  # A folder may be closed to us, or on another drive.
        if found := next(filter(os.path.isdir, state_folders), None):
            return f"{problem}; the nearest report folder is '{os.path.relpath(found.parent)}'"
    return f"{problem}; record a run first, or give the folder that has your runs"
