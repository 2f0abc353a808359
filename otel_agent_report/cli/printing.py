"""What the commands print. Text from traces is never markup, an escape code or a formula."""

import csv
import json
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .._format import escape_control_chars, one_line
from ..analysis.table import Cell, Table

if TYPE_CHECKING:
    from rich.console import Console

_Piece = str | tuple[str, str]  # Text, or text and its tone.
_STYLES = {"error": "red", "warn": "yellow", "ok": "green", "muted": "dim", "strong": "bold", "": ""}
_ASCII = str.maketrans({"→": "->", "…": "...", "←": "<-", "≥": ">=", "≈": "~", "×": "x"})
_FORMULA = re.compile(r"(?:^|[;\t\n])(?=[\s\"]*[=+@＝＋＠－-])")
_CSV_AS_IS = frozenset((int, float, type(None)))
_SHORT_ID = 8
_TERMINAL_ROWS = 50
_TERMINAL_CELL_CHARS = 200
_NARROWEST_TEXT = 19  # So that a date with its time stays on one line.


def warn(message: str) -> None:
    print(escape_control_chars(message), file=sys.stderr)


def print_json(value: Any) -> None:
    # Not orjson, which leaves control codes above 127 unescaped.
    print(json.dumps(value, indent=2, default=str, allow_nan=False))


def print_utf8(text: str) -> None:
    """For a document that is piped on, whatever the console's encoding."""
    if hasattr(sys.stdout, "reconfigure") and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    sys.stdout.write(text)


def print_csv(columns: Sequence[str], entries: Iterable[dict[str, Any]]) -> None:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", newline="", write_through=False)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_value, columns))
    writer.writerows(
        [value if type(value) in _CSV_AS_IS else _csv_value(value) for value in map(entry.get, columns)]
        for entry in entries
    )


def _csv_value(value: Any) -> Any:
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    if not isinstance(value, str) or value.isalnum():
        return value
    # Where the separator is a semicolon or a tab, a spreadsheet starts a new cell after one of those too.
    return _FORMULA.sub(r"\g<0>'", escape_control_chars(value))


class Printer:
    """For a terminal, with colour, wrapping and short ids; for a pipe, unstyled and uncut."""

    def __init__(self, run_ids: Collection[str] = (), *, rows: int | None = None) -> None:
        self.is_terminal = sys.stdout.isatty()
        self.run_ids = run_ids
        self._rows = rows if rows is not None else _TERMINAL_ROWS if self.is_terminal else 0
        self._is_unicode = (sys.stdout.encoding or "").lower().startswith("utf")

    @cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        return Console(markup=False, highlight=False, emoji=False)

    @cached_property
    def _shortens(self) -> bool:
        return self.is_terminal and len({each[:_SHORT_ID] for each in self.run_ids}) == len(self.run_ids)

    def run_name(self, run_id: object) -> str:
        return str(run_id)[:_SHORT_ID] if self._shortens and run_id in self.run_ids else str(run_id)

    def run_names(self, entry: dict[str, Any], most: int) -> str:
        """Some of the `runs` of a finding or a verdict."""
        names, more = ", ".join(map(self.run_name, entry["runs"][:most])), entry["run_count"] - most
        return f"{names} and {more:,} more" if more > 0 else names

    def line(self, *parts: _Piece) -> None:
        toned = [(part, "") if isinstance(part, str) else part for part in parts]
        if self.is_terminal:
            from rich.text import Text

            line = Text.assemble(*((self._safe(text), _STYLES[tone]) for text, tone in toned))
            self._console.print(line, soft_wrap=True)
        else:
            print("".join(self._safe(text) for text, _ in toned).rstrip())

    def table(self, table: Table) -> None:
        if table.title:
            self.line((table.title, "strong"))
        shown = table.rows[: self._rows or None]
        rows = [[Cell(column.title, "muted") for column in table.columns], *shown]
        texts = [[self._cell(cell) for cell in row] for row in rows]
        if self.is_terminal:
            self._print_fitted(table, rows, texts)
        else:
            self._print_padded(table, texts)
        if len(shown) < len(table.rows):
            self.line((f"And {len(table.rows) - len(shown):,} more; --limit 0 shows all.", "muted"))
        for note in table.notes:
            self.line(note)

    def _safe(self, text: str) -> str:
        text = escape_control_chars(text).replace("\n", "\\n").replace("\t", " ")
        return text if self._is_unicode else text.translate(_ASCII)

    def _cell(self, cell: Cell) -> str:
        text = self.run_name(cell.text) if cell.run else cell.text
        line = one_line(text, _TERMINAL_CELL_CHARS) if self.is_terminal else " ".join(text.split())
        return self._safe(line)

    def _print_padded(self, table: Table, texts: list[list[str]]) -> None:
        from rich.cells import cell_len

        columns = []
        for column, cells in zip(table.columns, zip(*texts, strict=True), strict=True):
            lengths = [len(text) if text.isascii() else cell_len(text) for text in cells]
            width = min(max(lengths), 80)  # So that one long text does not widen every row.
            pad = str.rjust if column.is_figure else str.ljust
            columns.append(
                [pad(text, width + len(text) - length) for text, length in zip(cells, lengths, strict=True)]
            )
        print("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))

    def _print_fitted(self, table: Table, rows: list[list[Cell]], texts: list[list[str]]) -> None:
        from rich.cells import cell_len
        from rich.table import Table as Grid
        from rich.text import Text

        widths = [max(1, *map(cell_len, column)) for column in zip(*texts, strict=True)]
        # Text wraps in its column. Figures and ids never wrap; other columns are dropped instead.
        least = [
            width if column.is_figure or any(row[at].run for row in rows) else min(width, _NARROWEST_TEXT)
            for at, (column, width) in enumerate(zip(table.columns, widths, strict=True))
        ]
        kept = [at for at, column in enumerate(table.columns) if not column.drop_rank]

        def across(sizes: list[int]) -> int:
            return sum(sizes[at] + 2 for at in kept) - 2

        ranks = {at: column.drop_rank for at, column in enumerate(table.columns) if column.drop_rank}
        for at in sorted(ranks, key=ranks.__getitem__):
            if across(least) + 2 + least[at] <= self._console.width:
                kept = sorted([*kept, at])
        for at in sorted(kept, key=lambda at: -widths[at]):
            widths[at] = max(widths[at] - max(across(widths) - self._console.width, 0), least[at])
        grid = Grid.grid(padding=(0, 2))
        grid.width = across(widths)
        for at in kept:
            column = table.columns[at]
            grid.add_column(
                justify="right" if column.is_figure else "left",
                width=widths[at],
                no_wrap=not column.wraps,
                overflow="fold" if column.wraps else "ellipsis",
            )
        for row, words in zip(rows, texts, strict=True):
            grid.add_row(*(Text(words[at], _STYLES[row[at].tone]) for at in kept))
        self._console.print(grid, crop=False)
        if left_out := [column.title for at, column in enumerate(table.columns) if at not in kept]:
            self.line((f"A wider terminal also shows {', '.join(left_out)}.", "muted"))
