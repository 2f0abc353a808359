"""The index's rows on disk: append-only, and the latest revision of a run wins."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from .._json import DecodeError, loads
from .folder import Folder

Row = dict[str, Any]  # A run; or, with no id, {"lostSpans": n} for spans that reached no run.


def decode_rows(lines: Iterable[bytes]) -> Iterator[Row]:
    for line in lines:
        try:
            if isinstance(row := loads(line), dict):
                yield row
        except DecodeError:
            continue  # Torn by a kill; the run is still on its writer's list and gets a new row.


def read_rows(folder: Folder) -> tuple[list[Row], int]:
    """The current row of each run, oldest first, and how many spans were lost in all."""
    return latest_rows(_stored_rows(folder.rows))


def latest_rows(rows: Iterable[Row]) -> tuple[list[Row], int]:
    """As `read_rows`, from *rows* in the order in which they were written."""
    latest: dict[str, Row] = {}
    lost = 0
    for row in rows:
        if "id" not in row:
            lost += row.get("lostSpans", 0)
        elif row["id"] not in latest or row["revision"] >= latest[row["id"]]["revision"]:
            latest[row["id"]] = row
    return sorted(latest.values(), key=start_order), lost


def rows_of_folder(
    folder: Folder,
    cached: Iterable[Row],
    read_row: Callable[[str], Row | None],
    on_problem: Callable[[str], None] = lambda _: None,
) -> list[Row]:
    """A row for each run that is in the folder now, oldest first: the *cached* one, or else *read_row*'s."""
    known, rows = {row["id"]: row for row in cached}, []
    for run_id in folder.run_names():
        try:
            if row := known.get(run_id) or read_row(run_id):
                rows.append(row)
        except (ValueError, OSError) as error:
            on_problem(str(error))
    return sorted(rows, key=start_order)


def start_order(row: Row) -> tuple[float, str]:
    return row["startedAt"], row["id"]


def first_rows(folder: Folder, count: int) -> list[Row]:
    """As they were written, which is nearly oldest first."""
    return list(islice((row for row in _stored_rows(folder.rows) if "id" in row), count))


def _stored_rows(path: str) -> Iterator[Row]:
    try:
        with open(path, "rb") as file:
            yield from decode_rows(file)
    except FileNotFoundError:
        return
