"""The index's rows on disk: append-only, and the latest revision of a run wins."""

from collections.abc import Iterable, Iterator
from typing import Any

from .._json import DecodeError, json_lines, loads
from .files import remove, replace_file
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
    """The same, of *rows* in the order of their writing."""
    latest: dict[str, Row] = {}
    lost = 0
    for row in rows:
        if "id" not in row:
            lost += row.get("lostSpans", 0)
        elif row["id"] not in latest or row["revision"] >= latest[row["id"]]["revision"]:
            latest[row["id"]] = row
    return sorted(latest.values(), key=start_order), lost


def start_order(row: Row) -> tuple[float, str]:
    return row["startedAt"], row["id"]


def read_deleted_rows(folder: Folder) -> list[Row]:
    """Runs that left the index with their files. Their records stay until `prune` covers them."""
    return list({row["id"]: row for row in _stored_rows(folder.deleted_rows)}.values())


def write_deleted_rows(folder: Folder, rows: list[Row]) -> None:
    """Nothing that a run said is kept. The caller holds the index's lock."""
    if rows:
        fields = ("id", "startedAt", "durationMs", "outcome")
        replace_file(folder.deleted_rows, json_lines({field: row[field] for field in fields} for row in rows))
    else:
        remove(folder.deleted_rows)


def _stored_rows(path: str) -> Iterator[Row]:
    try:
        with open(path, "rb") as file:
            yield from decode_rows(file)
    except FileNotFoundError:
        return
