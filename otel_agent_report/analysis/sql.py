"""`sql`: DuckDB over the same records and runs that the other commands read."""

import os
import re
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from tempfile import TemporaryDirectory
from typing import Any, Unpack

from .._format import needs_extra
from .._json import NEWLINE, dumps, writable
from .._times import stamp
from ..model.run_fields import CALL_FIELDS, RUN_FIELDS
from .list_runs import select_runs
from .records.fields import Entry
from .records.source import Choice, Sources, choose

_MAX_EXTRA_COLUMNS = 100
_STRUCTS = {"meta": "meta", "score": "scores"}  # The name in a query, and the field that holds the values.
_SQL_TYPES: dict[frozenset[type], str] = {
    frozenset({bool}): "BOOLEAN",
    frozenset({int}): "HUGEINT",
    frozenset({float}): "DOUBLE",
    frozenset({int, float}): "DOUBLE",
    frozenset({list}): "VARCHAR[]",
}


def sql(query: str, source: Sources = "report", **choice: Unpack[Choice]) -> dict[str, Any]:
    """Run *query* over the views `steps` and `runs`. Returns `columns`, and `rows` as one dict each.

    Raises ImportError without the `sql` extra, and ValueError for a query that DuckDB refuses.
    """
    try:
        import duckdb
    except ImportError:
        raise ImportError(f"this {needs_extra('sql')}") from None
    source, selection = choose(source, **choice)
    with TemporaryDirectory() as scratch:
        # DuckDB would download an extension that a query mentions, and spill into the current folder.
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": scratch}
        with duckdb.connect(config=config) as database:
            wanted = query.lower()
            skips_steps = "runs" in wanted and "steps" not in wanted
            steps = (
                ()
                if skips_steps
                else ([call.record() for call in calls] for calls in source.selected(selection))
            )
            _add_view(database, scratch, "steps", CALL_FIELDS, steps, wanted)
            runs = [select_runs(source, selection)] if "runs" in wanted else []
            _add_view(database, scratch, "runs", RUN_FIELDS, runs, wanted)
            try:
                answer = database.sql(query)
                columns, rows = ([], []) if answer is None else (answer.columns, _fetch(answer))
            except duckdb.Error as error:
                raise ValueError(str(error)) from None
    columns = [f"{name}_{at + 1}" if name in columns[:at] else name for at, name in enumerate(columns)]
    entries = [dict(zip(columns, map(_json_value, row), strict=True)) for row in rows]
    return {"columns": columns, "rows": entries, "bad_lines": source.bad_lines}


def _json_value(value: Any) -> Any:
    if isinstance(value, datetime):
        return stamp(value)
    if isinstance(value, list | tuple):
        return list(map(_json_value, value))
    if isinstance(value, dict):
        return {str(key): _json_value(item) for key, item in value.items()}
    return writable(float(value) if isinstance(value, Decimal) else value)


def _fetch(answer: Any) -> list[tuple[Any, ...]]:
    # DuckDB needs pytz to hand over a time with a zone.
    fields = (
        f"#{at} AT TIME ZONE 'UTC'" if str(kind) == "TIMESTAMP WITH TIME ZONE" else f"#{at}"
        for at, kind in enumerate(answer.types, 1)
    )
    rows: list[tuple[Any, ...]] = answer.project(", ".join(fields)).fetchall()
    return rows


def _add_view(
    database: Any, scratch: str, name: str, known: dict[str, str], lists: Iterable[list[Entry]], query: str
) -> None:
    """Where the lowercase *query* has `meta.NAME` or `score.NAME`, that column is a struct, not JSON."""
    path = os.path.join(scratch, f"{name}.jsonl")
    fields: set[str] = set()
    structs = {
        column: _Struct(query, column)
        for column in _STRUCTS
        if _STRUCTS[column] in known and f"{column}." in query
    }
    with open(path, "wb") as file:
        for records in lists:
            for column, struct in structs.items():
                records = [record | {column: struct.pick(record.get(_STRUCTS[column]))} for record in records]
            fields.update(*records)
            file.writelines(dumps(record, option=NEWLINE) for record in records)
    # Another program's own fields come as text. DuckDB's names ignore case.
    extra = {field.lower(): field for field in sorted(fields) if field and field.lower() not in known}
    columns = known | dict.fromkeys(list(extra.values())[:_MAX_EXTRA_COLUMNS], "VARCHAR")
    columns |= {column: struct.sql_type() for column, struct in structs.items()}
    database.execute(
        f"CREATE TABLE _{name} AS FROM read_json(?, columns = ?, format = 'newline_delimited', "
        "ignore_errors = true, maximum_object_size = 134217728)",
        [path, columns],
    )
    database.execute(f"CREATE VIEW {name} AS FROM _{name}")


class _Struct:
    """The entries of `meta` or `scores` that a query names, with the types of their values."""

    def __init__(self, query: str, column: str) -> None:
        self._query = query
        named = re.findall(rf'\b{column}\.(?:(\w+)|"([^"]+)")', query)
        self._types: dict[str, set[type]] = {bare or quoted: set() for bare, quoted in named}
        self._spellings: dict[str, str] = {}

    def pick(self, values: Any) -> Entry:
        picked = {}
        for key, value in values.items() if isinstance(values, dict) else ():
            if key and (folded := key.lower()) in self._query and value is not None:
                self._types.setdefault(folded, set()).add(type(value))
                picked[self._spellings.setdefault(folded, key)] = value
        return picked

    def sql_type(self) -> str:
        fields = (
            '"{}" {}'.format(
                self._spellings.get(key, key).replace('"', '""'), _SQL_TYPES.get(frozenset(types), "VARCHAR")
            )
            for key, types in self._types.items()
        )
        return f"STRUCT({', '.join(fields)})" if self._types else "JSON"
