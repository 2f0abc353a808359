"""List the runs, newest first.

--where takes a field of a run, such as outcome, cost_usd, meta.NAME or score.NAME,
or of any one of its calls, such as tool.
"""

import argparse

from ..._format import duration, one_line
from ...analysis import list_runs
from ...analysis.records.fields import Entry
from ...analysis.scores import is_bad, value_text
from ...analysis.table import Cell, Column, cost, droppable, figure, run_column, table, text
from ...analysis.wording import moment
from ...model.run_fields import RUN_FIELDS
from ...model.step import OPEN_OUTCOMES
from ...model.sums import Sum
from .. import flags
from ..inputs import ask, none_found
from ..printing import print_csv, print_json

EXAMPLE = "otel-agent-report list --since 24h --where outcome=failed"
_REQUEST_CHARS = 60
_HAVE_COLUMNS = ("errors", "retries")
_TONES = {"ok": "ok", "failed": "error", "interrupted": "error"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_source_arguments(parser)
    flags.add_output_flags(parser, "csv", limit=True)


def run(arguments: argparse.Namespace) -> int:
    result, printer = ask(list_runs, arguments)
    runs = result["runs"][: arguments.limit or None]
    if arguments.json:
        print_json(result | {"runs": runs})
    elif arguments.csv:
        print_csv(list(RUN_FIELDS), runs)
    elif not runs:
        print(none_found(arguments))
    else:
        total = Sum.total(map(Sum.of_entry, runs))
        if total.get("cost_usd") is None:
            total.figures.pop("callsWithoutCost", None)  # There is no cost to qualify.
        printer.table(table("", _columns(), result["runs"], total.notes()))
    return 0


def _columns() -> list[Column]:
    request = text("request", "request", lambda message: one_line(message, _REQUEST_CHARS))
    return [
        run_column(),
        text("started (UTC)", "ts", moment),
        Column("outcome", _outcome, False),
        droppable(Column("signals", _signals, False), 1),
        droppable(Column("duration", _elapsed), 5),
        droppable(Column("calls", lambda entry: f"{entry['model_calls'] + entry['tool_calls']:,}"), 7),
        droppable(figure("errors", "errors"), 8),
        droppable(figure("retried", "retried_calls"), 9),
        droppable(figure("tokens", "tokens"), 6),
        droppable(cost(), 4),
        text("name", "name"),
        droppable(Column("scores", _scores, False), 3),
        droppable(text("session", "session_id"), 6),
        request._replace(drop_rank=2, wraps=False),
    ]


def _outcome(entry: Entry) -> Cell | None:
    if "outcome" not in entry:
        return None
    return Cell(entry["outcome"] + " (replay)" * ("replay_of" in entry), _TONES.get(entry["outcome"], "warn"))


def _signals(entry: Entry) -> Cell | None:
    labels = [name for name in entry.get("signals", ()) if name not in _HAVE_COLUMNS]
    return Cell(", ".join(labels), "warn") if labels else None


def _elapsed(entry: Entry) -> str | None:
    if entry.get("duration_ms") is None:
        return None
    return "≥" * (entry.get("outcome") in OPEN_OUTCOMES) + duration(entry["duration_ms"])


def _scores(entry: Entry) -> Cell | None:
    values = entry.get("scores", {})
    words = ", ".join(f"{name} {value_text(name, value)}" for name, value in values.items())
    return Cell(words, "error" if any(map(is_bad, values, values.values())) else "") if words else None
