"""Finding runs on disk and loading them."""

import os
from contextlib import suppress
from pathlib import Path

from .._log import OnProblem
from .._writers import flush_writers
from ..model.duplicate_runs import duplicate_runs
from ..prices import PricesArgument, PriceTable, price_table
from ..store.folder import JOURNAL, PAGE, REPORT, RUN_ID, Folder
from ..store.index_rows import Row, read_rows, rows_of_folder
from ..store.report_file import checked, parse_report
from .nodes import Run
from .page import is_page, report_in

StrPath = str | os.PathLike[str]
_NO_JOURNAL = "{} cannot be priced without its journal; use the run's whole folder, hidden files included"


def load_run(path: StrPath = "report", run: str | None = None, *, prices: PricesArgument = None) -> Run:
    """Load one run from its folder, its report.json or its page.

    Given a report folder, load the run whose id starts with *run*, or else the latest.
    With *prices*, the costs are worked out anew; no file changes.
    Raises FileNotFoundError if there is no such run, and ValueError if it is ambiguous or damaged.
    """
    flush_writers()
    path, table = Path(path), price_table(prices)
    if (path.name == PAGE or (table and path.name == REPORT)) and path.is_file() and holds_run(path.parent):
        path = path.parent
    if path.is_file():
        if table:
            raise ValueError(_NO_JOURNAL.format(path))
        return _parse(path.resolve())
    if holds_run(path):
        return _load(path.resolve(), table)
    if not path.exists() and run is None and path.name and _matches(path.parent, path.name):
        path, run = path.parent, path.name
    return load_from(path, find_run(path, run), table)


def load_from(folder: StrPath, run_id: str, prices: PriceTable | None = None) -> Run:
    """The run with this whole id in a report folder."""
    return _load(Path(folder, run_id).resolve(), prices)


def as_run(run: Run | StrPath, prices: PricesArgument = None) -> Run:
    if not isinstance(run, Run):
        return load_run(run, prices=prices)
    return run if prices is None else load_run(run.path, prices=prices)


def load_runs(dir: StrPath = "report", *, prices: PricesArgument = None) -> list[Run]:
    """Load every run of a report folder, oldest first. Unfinished runs come as they stand."""
    flush_writers()
    _require_folder(dir)
    runs, table = [], price_table(prices)
    for run_id in _matches(dir, ""):
        with suppress(FileNotFoundError):  # Pruned meanwhile, or its first step is not written yet.
            runs.append(load_from(dir, run_id, table))
    return sorted(runs, key=lambda run: (run.start_ms, run.run_id))


def find_run(dir: StrPath, prefix: str | None) -> str:
    """The id of the one run that starts with *prefix*; with none, or "latest", of the last to start."""
    _require_folder(dir)
    if prefix in (None, "latest"):
        present = set(_matches(dir, ""))
        if rows := [row for row in current_rows(Folder(dir), lambda _: None) if row["id"] in present]:
            return str(duplicate_runs(rows).get(rows[-1]["id"], rows[-1]["id"]))
        raise FileNotFoundError(f"there are no runs in {dir}")
    prefix = str(prefix).strip().lower()
    if RUN_ID.fullmatch(prefix) and os.path.isdir(Folder(dir).run(prefix)):
        return prefix  # Without listing a large folder.
    found = _matches(dir, prefix)
    if not found:
        raise FileNotFoundError(f"no run in {dir} starts with {prefix!r}")
    if len(found) > 1:
        raise ValueError(f"{len(found):,} runs start with {prefix!r}, such as {found[0]} and {found[1]}")
    return found[0]


def current_rows(folder: Folder, on_problem: OnProblem) -> list[Row]:
    """The index rows, oldest first, each with its `folder`. A stale or missing one is made from the run.

    Rows are missing for a run that has just begun, and in a folder copied without its hidden files.
    """

    def read_row(run_id: str) -> Row | None:
        from ..recorder import reader  # Slow to import, and seldom needed.

        row = reader.read_row(folder, run_id)
        if row and (old := earlier.get(run_id)) and _has_other_figures(row, old):
            row["staleRecords"] = True
        return row

    # A row with no `tools` is of an earlier release, which kept less in it.
    stored = read_rows(folder)[0]
    earlier = {row["id"]: row for row in stored if "tools" not in row}
    cached = (row for row in stored if row["outcome"] != "running" and "tools" in row)
    rows = rows_of_folder(folder, cached, read_row, on_problem)
    for row in rows:
        row["folder"] = folder.path
    return rows


def _has_other_figures(row: Row, old: Row) -> bool:
    """Whether an earlier release's records would add up to something else.

    They never say `approximate`, and they mark all of a replay's calls as played back.
    """
    figures = ("chatCalls", "toolCalls", "tokens", "costUsd")
    return (
        "costApproximate" in row
        or "wentLive" in row
        or any(row.get(name) != old.get(name) for name in figures)
    )


def short_path(path: StrPath) -> str:
    """For a command that we suggest: relative if it is inside the current folder."""
    return os.path.abspath(path).removeprefix(os.path.join(os.getcwd(), ""))


def _require_folder(dir: StrPath) -> None:
    if not os.path.isdir(dir):
        raise FileNotFoundError(f"{dir} is not a folder" if os.path.exists(dir) else f"there is no {dir}")


def _matches(dir: StrPath, prefix: str) -> list[str]:
    return sorted(name for name in Folder(dir).run_names() if name.startswith(prefix))


def holds_run(path: StrPath) -> bool:
    return any(os.path.isfile(os.path.join(path, name)) for name in (REPORT, JOURNAL))


def is_saved_run(path: StrPath) -> bool:
    """Whether this is a report.json or a page, under any name."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return is_page(start := file.read(100)) or b'"runId"' in start


def _load(path: Path, prices: PriceTable | None) -> Run:
    run, has_report = None, (path / REPORT).is_file()
    if has_report and not (path / JOURNAL).is_file():
        if prices:
            raise ValueError(_NO_JOURNAL.format(path))
        return _parse(path / REPORT)
    if has_report and not prices:
        with suppress(ValueError):  # If it is damaged, the journal still has the whole run.
            run = _parse(path / REPORT)
    if run is None or run.outcome == "running":
        from ..recorder.reader import read_report

        if (report := read_report(Folder(path.parent), path.name, prices)) is not None:
            return Run(report, path, prices)
    if run is None:
        raise FileNotFoundError(f"{path} holds neither a {REPORT} nor a journal with steps")
    return run


def _parse(file: Path) -> Run:
    if not is_page(data := file.read_bytes()):
        return Run(parse_report(data, file), file.parent)
    try:
        report = report_in(data)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{file} is damaged: {error}") from None
    return Run(checked(report, file), file.parent)
