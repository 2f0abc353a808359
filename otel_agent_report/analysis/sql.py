"""`sql`: DuckDB over the same records and runs that the other commands read."""

import os
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from tempfile import TemporaryDirectory
from typing import Any

from .._json import NEWLINE, dumps, writable
from .._times import stamp
from .list_runs import select_runs
from .records.selection import When, Where, select
from .records.source import Sources, as_source


def _columns(**names_by_type: str) -> dict[str, str]:
    return {name: kind for kind, names in names_by_type.items() for name in names.split()}


STEP_COLUMNS = _columns(
    TIMESTAMP="ts",
    VARCHAR="""type session_id prompt_id step_id parent_id workflow agent service model tool error state
        stop_reason tool_call_source response_id tool_use_id repeat_of""",
    DOUBLE="duration_ms cost_usd",
    BIGINT="""input_tokens output_tokens cached_tokens cache_write_tokens reasoning_tokens attempts
        input_bytes output_bytes v""",
    BOOLEAN="reported_by_agent solo",
    JSON="meta tool_input tool_response",
) | {"changed_args": "VARCHAR[]"}
RUN_COLUMNS = _columns(
    TIMESTAMP="ts",
    VARCHAR="prompt_id session_id name outcome service first_message error folder",
    DOUBLE="duration_ms cost_usd",
    BIGINT="""model_calls tool_calls errors retried_calls exhausted_loops tokens input_tokens output_tokens
        cached_tokens calls_without_usage calls_without_cost""",
    JSON="meta",
) | {"models": "VARCHAR[]"}
_MAX_EXTRA_COLUMNS = 100


def sql(
    query: str, source: Sources = "report", *, since: When = None, until: When = None, where: Where = None
) -> dict[str, Any]:
    """Run *query* over the views `steps` and `runs`. Returns `columns`, and `rows` as one dict each.

    Raises ImportError without the `sql` extra, and ValueError for a query that DuckDB refuses.
    """
    try:
        import duckdb
    except ImportError:
        raise ImportError(
            'this needs the sql extra: in the project\'s folder, pip install ".[sql]"'
        ) from None
    source, selection = as_source(source), select(since, until, where)
    with TemporaryDirectory() as scratch:
        # DuckDB would download an extension that a query mentions, and spill into the current folder.
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": scratch}
        source.keep_pipes(scratch)
        with duckdb.connect(config=config) as database:
            wanted = query.lower()
            skips_steps = "runs" in wanted and "steps" not in wanted
            steps = () if skips_steps else (batch.records for batch in source.selected(selection))
            _add_view(database, scratch, "steps", STEP_COLUMNS, steps)
            runs = [select_runs(source, selection)] if "runs" in wanted else []
            _add_view(database, scratch, "runs", RUN_COLUMNS, runs)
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
    database: Any, scratch: str, name: str, known: dict[str, str], lists: Iterable[list[dict[str, Any]]]
) -> None:
    path = os.path.join(scratch, f"{name}.jsonl")
    fields: set[str] = set()
    with open(path, "wb") as file:
        for records in lists:
            fields.update(*records)
            file.writelines(dumps(record, option=NEWLINE) for record in records)
    # Another program's own fields come as text. DuckDB's names ignore case.
    extra = {field.lower(): field for field in sorted(fields) if field and field.lower() not in known}
    columns = known | dict.fromkeys(list(extra.values())[:_MAX_EXTRA_COLUMNS], "VARCHAR")
    database.execute(
        f"CREATE TABLE _{name} AS FROM read_json(?, columns = ?, format = 'newline_delimited', "
        "ignore_errors = true, maximum_object_size = 134217728)",
        [path, columns],
    )
    database.execute(f"CREATE VIEW {name} AS FROM _{name}")
