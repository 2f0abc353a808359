"""List the runs, newest first.

--where takes a field of a run, such as outcome, name or session_id, or of any one of its calls, such as tool.
"""

import argparse

from ..queries import add_format_flags, add_limit_flag, add_source_arguments, reading, selection_of

EXAMPLE = "otel-agent-report list --since 24h --where outcome=failed"
_TONES = {"ok": "ok", "failed": "error", "interrupted": "error"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add_format_flags(parser, csv=True)
    add_limit_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    from ..._format import dollars, duration
    from ...analysis import list_runs
    from ...analysis.sql import RUN_COLUMNS
    from ...analysis.table import Cell, Column, Entry, figure, run_column, spare, table, text
    from ...analysis.wording import moment
    from ...model.step import OPEN_OUTCOMES
    from ..printing import Printer, print_csv, print_json

    def outcome(entry: Entry) -> Cell | None:
        return Cell(entry["outcome"], _TONES.get(entry["outcome"], "warn")) if "outcome" in entry else None

    def elapsed(entry: Entry) -> str | None:
        if entry.get("duration_ms") is None:
            return None
        return "≥" * (entry.get("outcome") in OPEN_OUTCOMES) + duration(entry["duration_ms"])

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
            spare(Column("duration", elapsed), 1),
            spare(Column("calls", lambda entry: f"{entry['model_calls'] + entry['tool_calls']:,}"), 4),
            spare(figure("errors", "errors"), 3),
            spare(figure("retried", "retried_calls"), 5),
            spare(figure("tokens", "tokens"), 2),
            figure("est. cost", "cost_usd", dollars),
            text("name", "name"),
        ]
        Printer(source.run_ids, rows=arguments.limit).table(table("", columns, result["runs"]))
    return 0
