"""The input of the commands: report folders, record files and standard input."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from itertools import chain

from ..._log import OnProblem, logger
from ..._writers import flush_writers
from ...load.runs import StrPath, current_rows, holds_run, is_saved_run, load_run
from ...model.background import without_repeats
from ...model.duplicate_runs import duplicate_runs
from ...model.run_fields import is_call_only
from ...model.signals import SIGNALS
from ...model.step import OUTCOMES
from ...prices import PricesArgument, price_table
from ...store.folder import Folder, not_a_report_folder
from ...store.index_rows import Row
from ...store.writer_lock import claims
from .batch import RecordBatch
from .fields import BUILT_IN, Entry, depends_on_prices, entry_of, meta_name
from .files import STANDARD_INPUT, RecordFiles, record_files_in
from .journals import lagging_runs, missing_days
from .pricing import priced, priced_rows
from .selection import Selection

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
        on_progress: Callable[[float], None] = lambda _: None,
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
        self._told_of_replays = False
        self._completed: set[tuple[int, str]] = set()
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

    @property
    def run_ids(self) -> set[str]:
        return {name for folder in self.folders for name in folder.run_names()}

    @cached_property
    def rows(self) -> dict[str, Row]:
        """Each run's index row, oldest first, with its stored cost. `folder` says where it is."""
        return self._kept_rows | without_repeats(self._kept_rows.values())

    @cached_property
    def _kept_rows(self) -> dict[str, Row]:
        return {run_id: row for run_id, row in self._all_rows.items() if run_id not in self.duplicate_runs}

    @cached_property
    def duplicate_runs(self) -> set[str]:
        """The runs that only repeat another's model calls. They are in no list and no figure."""
        return set(duplicate_runs(self._all_rows.values()))

    @cached_property
    def _all_rows(self) -> dict[str, Row]:
        rows = [
            row | {"folder": folder.path}
            for folder in self.folders
            for row in current_rows(folder, self.on_problem)
        ]
        return {row["id"]: row for row in sorted(rows, key=lambda row: row["startedAt"])}

    @cached_property
    def runs(self) -> dict[str, Entry]:
        """Each run's row under the field names of the commands, and priced."""
        if self.prices is None:
            return self._stored_runs
        files = RecordFiles(lambda _: None)  # Not `self.files`, which may be half read.
        for folder in self.folders:
            files.add(record_files_in(folder.steps), folder)
        rows = priced_rows(self._kept_rows, files.read((), lambda _: None), self.prices)
        rows |= without_repeats(rows.values())
        return {run_id: entry_of(row) for run_id, row in rows.items()}

    @cached_property
    def _stored_runs(self) -> dict[str, Entry]:
        return {run_id: entry_of(row) for run_id, row in self.rows.items()}

    def runs_for(self, *fields: str) -> dict[str, Entry]:
        """`runs`, for reading only *fields*. Pricing reads every record, so it is avoided if possible."""
        runs = self.runs if any(map(depends_on_prices, fields)) else self._stored_runs
        self.complete_texts(runs, fields)
        return runs

    def complete_texts(self, runs: dict[str, Entry], fields: Iterable[str]) -> None:
        """Where *fields* has `request` or `answer`, put the whole text in place of a preview."""
        for field in {each.removeprefix("run.") for each in fields} & {"request", "answer"}:
            if (id(runs), field) not in self._completed:
                self._completed.add((id(runs), field))
                for run_id, entry in runs.items():
                    if entry.get(field, "").endswith("…"):
                        with suppress(OSError, ValueError):  # Pruned meanwhile.
                            entry[field] = getattr(load_run(os.path.join(entry["folder"], run_id)), field)

    def runs_without_calls(self, selection: Selection) -> list[Entry]:
        """The selected runs that made no call, such as one that failed at its start."""
        ids = [
            run_id for run_id, row in self.rows.items() if not (row.get("chatCalls") or row.get("toolCalls"))
        ]
        if not ids or selection.on_fields(is_call_only).conditions:
            return []
        runs = self.runs_for(*(each.field for each in selection.conditions))
        return selection.apply(RecordBatch([runs[run_id] for run_id in ids])).records

    def batches(self, *windows: Selection) -> Iterator[RecordBatch]:
        """Every call once, in no order. Day files outside *windows* are skipped; nothing is filtered."""
        for window in windows:
            self.require_real_values(window)
        unseen = {condition.field for window in windows for condition in window.conditions}
        is_empty = True
        for batch in self._read(windows):
            batch.load_runs = self.runs_for
            unseen, is_empty = {field for field in unseen if not batch.has(field)}, False
            self.report_replays(batch, *windows)
            yield batch
        if not is_empty:
            self.report_unseen(unseen)

    def require_real_values(self, selection: Selection) -> None:
        """Refuse `outcome=error`, which would match nothing. Other programs' logs may have any value."""
        for condition in () if self.has_bare_files else selection.conditions:
            noun, real = _CLOSED_FIELDS.get(condition.field.removeprefix("run."), ("", ()))
            unreal = [value for value in condition.values if value not in ("", *real) and "*" not in value]
            if real and unreal:
                raise ValueError(f"{noun} is one of {', '.join(real)}; got {min(unreal)!r}")

    def selected(self, selection: Selection) -> Iterator[RecordBatch]:
        return filter(None, map(selection.apply, self.batches(selection)))

    def baseline_batches(
        self, tested: "Source", runs: Collection[str], selection: Selection
    ) -> Iterator[RecordBatch]:
        """The selected calls of any time, less the *runs* under test. Raises ValueError if none is left."""
        if self.files.isdisjoint(tested.files):  # It may still be a copy of the folder.
            starts = {run: row["startedAt"] for run, row in self.rows.items()}
            runs = {
                run for run in runs if run in tested.rows and tested.rows[run]["startedAt"] == starts.get(run)
            }
        read = kept = 0
        for batch in self.selected(selection.within(None, None)):
            others = batch.only([run not in runs for run in batch.runs()])
            read, kept = read + len(batch), kept + len(others)
            yield others
        if read and not kept:
            raise ValueError(
                "the baseline is the runs under test (--where selects from both sides). "
                "Give a folder of other runs; for variants in one folder, use `compare --by FIELD`"
            )

    def report_replays(self, batch: RecordBatch, *windows: Selection) -> None:
        is_news = not self._told_of_replays and any(each.skips_replays for each in windows)
        if is_news and batch.has("replay_of"):
            self._told_of_replays = True
            self.on_problem("replayed runs are left out; --where 'replay_of=*' selects them")

    def report_unseen(self, fields: Iterable[str]) -> None:
        for field in sorted(fields):
            self.on_problem(f"no record has the field {field!r}{self.similar_fields(field)}")

    def similar_fields(self, field: str) -> str:
        """For a message about an unknown field: one like it, or the scores or meta that the runs do have."""
        longer = sorted((name for name in BUILT_IN if name.startswith(f"{field}_")), key=len)
        if meta_name(field) == field and (alike := longer or get_close_matches(field, BUILT_IN, 1, 0.66)):
            return f"; did you mean {alike[0]}?"
        kind, prefix = ("scores", "score.") if field.startswith("score.") else ("meta", "meta.")
        names = sorted({prefix + name for row in self.rows.values() for name in row.get(kind, ())})
        is_relevant = names and (kind == "scores" or meta_name(field))
        return f"; the runs have {', '.join(names[:20])}" if is_relevant else ""

    def _read(self, windows: tuple[Selection, ...]) -> Iterator[RecordBatch]:
        rows = self.rows.values()
        lagging = {run: each for folder in self.folders for run, each in lagging_runs(folder, rows).items()}
        skipped = self.duplicate_runs | lagging.keys()
        batches = chain(
            *(self._missing_days(folder, skipped, windows) for folder in self.folders),
            self.files.read(windows, self.on_progress),
        )
        if skipped:
            batches = chain(
                (batch.only([run not in skipped for run in batch.runs()]) for batch in batches),
                (RecordBatch(each) for run, each in lagging.items() if run not in self.duplicate_runs),
            )
        if repeats := {(run, step) for run, row in self.rows.items() for step in row.get("uncounted", ())}:
            batches = chain(_without_steps(batch, repeats) for batch in batches)
        return (priced(batch, self.prices) if self.prices else batch for batch in batches)

    def _missing_days(
        self, folder: Folder, skipped: set[str], windows: tuple[Selection, ...]
    ) -> Iterator[RecordBatch]:
        rows = (
            row for row in self.rows.values() if row["folder"] == folder.path and row["id"] not in skipped
        )
        return missing_days(folder, rows, self.files.days_of(folder), windows, self.on_problem)


Sources = Source | StrPath | Iterable[StrPath]


def as_source(source: Sources, prices: PricesArgument = None) -> Source:
    if not isinstance(source, Source):
        return Source(source, prices=prices)
    return source if prices is None else Source(source.paths, prices=prices, on_problem=source.on_problem)


def finish_killed_runs(folder: Folder, on_problem: OnProblem) -> None:
    if any(run_ids for _, run_ids in claims(folder)):
        from ...recorder.maintenance import recover

        try:
            recover(folder, on_problem)
        except OSError as error:  # It may be read-only; the runs are then read from their journals.
            on_problem(
                f"could not write the files of killed runs in {folder.path}: {error.strerror or error}"
            )


def _without_steps(batch: RecordBatch, steps: set[tuple[str, str]]) -> RecordBatch:
    return batch.only([each not in steps for each in zip(batch.runs(), batch.column("step_id"), strict=True)])


def _is_report_folder(folder: Folder) -> bool:
    return os.path.isdir(folder.state) or bool(folder.run_names())
