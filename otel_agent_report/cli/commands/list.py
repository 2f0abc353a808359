"""List the runs, newest first.

--where takes a field of a run, such as outcome, name or session_id, or of any one of its calls, such as tool.
"""

import argparse

from ..asking import add_format_flags, add_limit_flag, add_source_arguments, reading, selection_of

EXAMPLE = "otel-agent-report list --since 24h --where outcome=failed"
_TONES = {"ok": "ok", "failed": "error", "interrupted": "error"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add_format_flags(parser, csv=True)
    add_limit_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    from ...analysis import list_runs
    from ...analysis.query import RUN_COLUMNS
    from ...analysis.views.table import Cell, Column, Entry, figure, run_column, table, text
    from ...analysis.wording import moment
    from ...render.text import dollars, duration
    from ..printing import Printer, print_csv, print_json

    def outcome(entry: Entry) -> Cell | None:
        return Cell(entry["outcome"], _TONES.get(entry["outcome"], "warn")) if "outcome" in entry else None

    with reading(arguments) as source:
        result = list_runs(source, **selection_of(arguments))
    runs = result["runs"][: arguments.limit or None]
    if arguments.json:
        print_json(result | {"runs": runs})
    elif arguments.csv:
        print_csv(list(RUN_COLUMNS), runs)
    elif not runs:
        print("No runs match." if any(selection_of(arguments).values()) else "There are no runs.")
    else:
        columns = [
            run_column(),
            text("started (UTC)", "ts", moment),
            Column("outcome", outcome, False),
            figure("duration", "duration_ms", duration),
            Column("calls", lambda entry: f"{entry['model_calls'] + entry['tool_calls']:,}"),
            figure("errors", "errors"),
            figure("retried", "retried_calls"),
            figure("tokens", "tokens"),
            figure("est. cost", "cost_usd", dollars),
            text("name", "name"),
        ]
        Printer(source.run_ids, rows=arguments.limit).table(table("", columns, result["runs"]))
    return 0
