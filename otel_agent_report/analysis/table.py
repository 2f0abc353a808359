"""Tables of text, which both the terminal and the pages render."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._format import dollars
from .records.fields import Entry, marked


class Cell(NamedTuple):
    text: str
    tone: str = ""  # "error", "warn", "ok" or "muted".
    run: str | None = None  # The run, and maybe the step, that the cell links to.
    step: str | None = None
    number: float | None = None  # What a page sorts the column by.


class Column(NamedTuple):
    title: str
    read: Callable[[Entry], Cell | str | None]
    is_figure: bool = True
    drop_rank: int = 0  # If above 0, a narrow terminal may drop the column; the highest goes first.
    wraps: bool = True  # If not, a narrow terminal cuts its text short.


@dataclass(slots=True)
class Table:
    title: str
    columns: list[Column]
    rows: list[list[Cell]]
    notes: list[str]


def table(
    title: str, columns: Sequence[Column], entries: Iterable[Entry], notes: Iterable[str] = ()
) -> Table:
    """A column with no value in any row is left out. An unknown figure is a dash."""
    values = [[column.read(entry) for column in columns] for entry in entries]
    kept = [at for at in range(len(columns)) if any(row[at] is not None for row in values)]

    def cell(value: Cell | str | None, at: int) -> Cell:
        if value is None:
            return Cell("-" if columns[at].is_figure else "", "muted")
        return value if isinstance(value, Cell) else Cell(value)

    rows = [[cell(row[at], at) for at in kept] for row in values]
    return Table(title, [columns[at] for at in kept], rows, list(notes))


def figure(title: str, field: str, show: Callable[[Any], str] = "{:,.0f}".format, tone: str = "") -> Column:
    """A column of a field, in *tone* unless it is 0. A sum has its marks, such as `≥`."""

    def read(entry: Entry) -> Cell | None:
        if (value := entry.get(field)) is None:
            return None
        number = value if isinstance(value, int | float) else None
        return Cell(marked(entry, field, show(value)), tone if value else "", number=number)

    return Column(title, read)


def cost(title: str = "est. cost", field: str = "cost_usd") -> Column:
    return figure(title, field, dollars)


def droppable(column: Column, rank: int) -> Column:
    return column._replace(drop_rank=rank)


def text(title: str, field: str, show: Callable[[Any], str] = str) -> Column:
    return figure(title, field, show)._replace(is_figure=False)


def run_column(title: str = "run") -> Column:
    def read(entry: Entry) -> Cell | None:
        run_id = entry.get("prompt_id")
        return None if run_id is None else Cell(run_id, run=run_id, step=entry.get("step_id"))

    return Column(title, read, False)
