"""The input of the commands: report folders, record files and standard input."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any, TypedDict, Unpack

from ..._log import OnProblem, logger
from ..._writers import flush_writers
from ...load.runs import StrPath, current_rows, holds_run, is_saved_run
from ...model.background import without_repeats
from ...model.duplicate_runs import duplicate_runs
from ...model.run_fields import is_call_only
from ...model.signals import SIGNALS
from ...model.step import OUTCOMES
from ...prices import PricesArgument, price_table
from ...store.folder import Folder, not_a_report_folder
from ...store.index_rows import Row
from ...store.writer_lock import claims
from .fields import BUILT_IN, Entry, Reader, depends_on_prices, entry_of, has_value, is_of_run, meta_name
from .fields import reader as field_reader
from .files import STANDARD_INPUT, OnProgress, RecordFiles, record_files_in
from .journals import lagging_runs, missing_days
from .parse import CHECKED_FIELDS, Call
from .selection import Selection, When, Where, select

_CLOSED_FIELDS = {
    "outcome": ("an outcome", OUTCOMES),
    "signals": ("a signal", tuple(signal.name for signal in SIGNALS.values())),
}


class Source:
    """Report folders, record files, or "-". Bad lines go to *on_problem*, by default the package's logger.

    *on_progress* is called with the number of bytes read so far, out of `files.size`.
    With *prices*, the costs of what is read are worked out anew.
    """

    def __init__(
        self,
        paths: StrPath | Iterable[StrPath] = "report",
        *,
        prices: PricesArgument = None,
        on_problem: OnProblem = logger.warning,
        on_progress: OnProgress = lambda _: None,
    ) -> None:
        flush_writers()
        given = [paths] if isinstance(paths, str | os.PathLike) else paths
        self.paths = [os.fspath(path) for path in given]
        self.prices = price_table(prices)
        self.on_problem = on_problem
        self.on_progress = on_progress
        self.files = RecordFiles(on_problem)
        self.folders: list[Folder] = []
        self.has_bare_files = False  # Whether some records come from outside a report folder.
        self._of_runs: dict[str, dict[str, Any]] = {}  # For some fields, the value of each run.
        self._noted: set[str] = set()
        for path in self.paths:
            self._add(path)

    def _add(self, path: str) -> None:
        if os.path.isdir(path) and _is_report_folder(folder := Folder(path)):
            if all(known.path != folder.path for known in self.folders):
                self.folders.append(folder)
            finish_killed_runs(folder, self.on_problem)
            self.files.add(record_files_in(os.path.join(path, "steps")), folder)
        elif holds_run(path) or is_saved_run(path):
            raise ValueError(
                f"{path} is one run, which `show`, `diff`, `open` and `replay` take. "
                "Give its report folder here, with --where 'prompt_id=ID*' for that run alone"
            )
        else:
            is_file = path == STANDARD_INPUT or (os.path.exists(path) and not os.path.isdir(path))
            files = (
                [path] if is_file else record_files_in(path) + record_files_in(os.path.join(path, "steps"))
            )
            if not files:
                raise FileNotFoundError(not_a_report_folder(path))
            self.files.add(files)
            self.has_bare_files = True

    def open_other(self, other: "Sources") -> "Source":
        """*other* as a source with this one's prices, whose problems go where this one's do."""
        if isinstance(other, Source):
            return as_source(other, self.prices)
        return Source(other, prices=self.prices, on_problem=self.on_problem)

    @property
    def bad_lines(self) -> int:
        return self.files.bad_lines

    @cached_property
    def rows(self) -> dict[str, Row]:
        """Each run's index row, oldest first, with its stored cost. `folder` says where it is."""
        return self._kept_rows | without_repeats(self._kept_rows.values())

    @cached_property
    def _kept_rows(self) -> dict[str, Row]:
        return {run_id: row for run_id, row in self.all_rows.items() if run_id not in self.duplicate_runs}

    @cached_property
    def duplicate_runs(self) -> set[str]:
        """The runs that only repeat another's model calls. They are in no list and no figure."""
        return set(duplicate_runs(self.all_rows.values()))

    @cached_property
    def all_rows(self) -> dict[str, Row]:
        rows = [row for folder in self.folders for row in current_rows(folder, self.on_problem)]
        return {row["id"]: row for row in sorted(rows, key=lambda row: row["startedAt"])}

    @cached_property
    def runs(self) -> dict[str, Entry]:
        """Each run's row under the field names of the commands, and priced."""
        return {run_id: entry_of(row) for run_id, row in self._priced_rows.items()}

    @cached_property
    def _priced_rows(self) -> dict[str, Row]:
        if self.prices is None:
            return self.rows
        from .pricing import priced_rows  # Slow to import.

        files = RecordFiles(lambda _: None)  # Not `self.files`, which may be half read.
        for folder in self.folders:
            files.add(record_files_in(folder.steps), folder)
        rows = priced_rows(self._kept_rows, files.read(Selection(), lambda _: None), self.prices)
        return rows | without_repeats(rows.values())

    def entries(self, run_ids: Iterable[str], *fields: str) -> list[Entry]:
        """Of the runs that a folder knows. Pricing reads every record, so *fields* must need it."""
        rows = self._priced_rows if any(map(depends_on_prices, fields)) else self.rows
        return [entry_of(rows[run_id]) for run_id in run_ids if run_id in rows]

    def runs_without_calls(self, selection: Selection) -> list[Entry]:
        """The selected runs that made no call, such as one that failed at its start."""
        ids = [run for run, row in self.rows.items() if not (row.get("chatCalls") or row.get("toolCalls"))]
        if not ids or selection.on_fields(is_call_only).conditions:
            return []
        return selection.runs(self.entries(ids, *selection.fields))

    def reader(self, field: str) -> Reader:
        """Reads *field* from a call, or from the call's run."""
        read = attrgetter(field) if field in CHECKED_FIELDS else field_reader(field)
        if not is_of_run(field):
            return read
        if (values := self._of_runs.get(field)) is None:
            values = self._of_runs[field] = {
                run["prompt_id"]: read(run) for run in self.entries(self.rows, field)
            }
        read_own = (lambda _: None) if field.startswith("run.") else read  # As in another program's log.
        return lambda call: values[call.run] if call.run in values else read_own(call)

    def batches(self, selection: Selection) -> Iterator[list[Call]]:
        """Every call once, in no order. Day files outside the window are skipped, but no call is tested."""
        self.require_real_values(selection)
        unseen, is_empty = selection.fields, True
        for calls in self._read(selection):
            unseen, is_empty = [field for field in unseen if not has_value(calls, self.reader(field))], False
            if [call for call in calls if call.replay_of]:
                self.note_replays(selection)
            yield calls
        self.note_unseen(() if is_empty else unseen)

    def selected(self, selection: Selection) -> Iterator[list[Call]]:
        return (selection.calls(calls, self.reader) for calls in self.batches(selection))

    def require_real_values(self, selection: Selection) -> None:
        """Refuse `outcome=error`, which would match nothing. Other programs' logs may have any value."""
        for condition in () if self.has_bare_files else selection.conditions:
            noun, real = _CLOSED_FIELDS.get(condition.field.removeprefix("run."), ("", ()))
            unreal = [value for value in condition.values if value not in ("", *real) and "*" not in value]
            if real and unreal:
                raise ValueError(f"{noun} is one of {', '.join(real)}; got {min(unreal)!r}")

    def baseline_batches(
        self, tested: "Source", runs: Collection[str], selection: Selection
    ) -> Iterator[list[Call]]:
        """The selected calls of any time, less the *runs* under test. Raises ValueError if none is left."""
        if self.files.isdisjoint(tested.files):  # It may still be a copy of the folder.
            starts = {run: row["startedAt"] for run, row in self.rows.items()}
            runs = {
                run for run in runs if run in tested.rows and tested.rows[run]["startedAt"] == starts.get(run)
            }
        read = kept = 0
        for calls in self.selected(selection.within(None, None)):
            others = [call for call in calls if call.run not in runs]
            read, kept = read + len(calls), kept + len(others)
            yield others
        if read and not kept:
            raise ValueError(
                "the baseline is the runs under test (--where selects from both sides). "
                "Give a folder of other runs; for variants in one folder, use `compare --by FIELD`"
            )

    def note(self, message: str) -> None:
        """Once, however often the records are read."""
        if message not in self._noted:
            self._noted.add(message)
            self.on_problem(message)

    def note_replays(self, selection: Selection) -> None:
        if selection.skips_replays:
            self.note("replayed runs are left out; --where 'replay_of=*' selects them")

    def note_unseen(self, fields: Iterable[str]) -> None:
        for field in sorted(fields):
            self.note(f"no record has the field {field!r}{self.similar_fields(field)}")

    def similar_fields(self, field: str) -> str:
        """For a message about an unknown field: one like it, or the scores or meta that the runs do have."""
        longer = sorted((name for name in BUILT_IN if name.startswith(f"{field}_")), key=len)
        if meta_name(field) == field and (alike := longer or get_close_matches(field, BUILT_IN, 1, 0.66)):
            return f"; did you mean {alike[0]}?"
        kind, prefix = ("scores", "score.") if field.startswith("score.") else ("meta", "meta.")
        names = sorted({prefix + name for row in self.rows.values() for name in row.get(kind, ())})
        is_relevant = names and (kind == "scores" or meta_name(field))
        return f"; the runs have {', '.join(names[:20])}" if is_relevant else ""

    def _read(self, window: Selection) -> Iterator[list[Call]]:
        rows = self.rows.values()
        lagging = {run: each for folder in self.folders for run, each in lagging_runs(folder, rows).items()}
        skipped = self.duplicate_runs | lagging.keys()
        stored = []
        for folder in self.folders:
            own = (row for row in rows if row["folder"] == folder.path and row["id"] not in skipped)
            stored.append(missing_days(folder, list(own), self.files.days_of(folder), window, self.note))
        stored.append(self.files.read(window, self.on_progress))
        batches = chain(
            ([call for call in calls if call.run not in skipped] for calls in chain(*stored)),
            (calls for run, calls in lagging.items() if run not in self.duplicate_runs),
        )
        repeats = {(row["id"], step) for row in rows for step in row.get("uncounted", ())}
        for calls in batches:
            if repeats:
                calls = [call for call in calls if (call.run, call.step_id) not in repeats]
            if self.prices:
                from .pricing import priced

                calls = [priced(call, self.prices) for call in calls]
            yield calls


Sources = Source | StrPath | Iterable[StrPath]


class Choice(TypedDict, total=False):
    """The keywords that the questions share: which calls or runs, and at what prices."""

    since: When
    until: When
    where: Where
    prices: PricesArgument


def as_source(source: Sources, prices: PricesArgument = None) -> Source:
    if not isinstance(source, Source):
        return Source(source, prices=prices)
    return source if prices is None else Source(source.paths, prices=prices, on_problem=source.on_problem)


def choose(
    source: Sources,
    since: When = None,
    until: When = None,
    where: Where = None,
    prices: PricesArgument = None,
) -> tuple[Source, Selection]:
    return as_source(source, prices), select(since, until, where)


def choose_counted(source: Sources, **choice: Unpack[Choice]) -> tuple[Source, Selection]:
    """For figures, which a replay's instant, free calls would skew. A condition on replays keeps them."""
    source, selection = choose(source, **choice)
    return source, replace(selection, skips_replays="replay_of" not in selection.fields)


def finish_killed_runs(folder: Folder, on_problem: OnProblem) -> None:
    if any(run_ids for _, run_ids in claims(folder)):
        from ...recorder.maintenance import recover

        try:
            recover(folder, on_problem)
        except OSError as error:  # It may be read-only; the runs are then read from their journals.
            on_problem(
                f"could not write the files of killed runs in {folder.path}: {error.strerror or error}"
            )


def _is_report_folder(folder: Folder) -> bool:
    return os.path.isdir(folder.state) or bool(folder.run_names())
