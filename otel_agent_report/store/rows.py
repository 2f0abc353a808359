"""The index's rows on disk: append-only, and the latest revision of a run wins."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..model.jsonio import DecodeError, loads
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
    latest: dict[str, Row] = {}
    lost = 0
    try:
        with open(folder.rows, "rb") as file:
            for row in decode_rows(file):
                if "id" not in row:
                    lost += row.get("lostSpans", 0)
                elif row["id"] not in latest or row["revision"] >= latest[row["id"]]["revision"]:
                    latest[row["id"]] = row
    except FileNotFoundError:
        pass
    return sorted(latest.values(), key=lambda row: (row["startedAt"], row["id"])), lost
