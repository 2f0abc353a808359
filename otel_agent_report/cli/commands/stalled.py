"""Runs that stopped on an error which nothing followed, and runs whose process died inside a step.

Running and paused runs are not stalled. The exit code is 1 if any run is.
"""

import argparse

from ..failure import CannotRun
from ..queries import add_format_flags, add_limit_flag, add_source_arguments, reading, selection_of

EXAMPLE = "otel-agent-report stalled --since 24h"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add_format_flags(parser)
    add_limit_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    from ..._format import plural
    from ...analysis import stalled
    from ...analysis.table import Column, run_column, table, text
    from ...analysis.wording import call_name, moment
    from ..printing import Printer, print_json

    with reading(arguments) as source:
        result = stalled(source, **selection_of(arguments))
    if result["bad_lines"] and not result["runs"]:  # In CI, the wrong file must not pass for a good one.
        raise CannotRun("no line is a step record")
    found = result["stalled"]
    if arguments.json:
        print_json(result)
    elif found:
        step = Column(
            "step", lambda entry: call_name(entry) or entry.get("agent") or entry.get("step"), False
        )
        columns = [run_column(), text("session", "session_id"), text("started (UTC)", "ts", moment), step]
        title = plural(len(found), "stalled run")
        Printer(source.run_ids, rows=arguments.limit).table(
            table(title, [*columns, text("error", "error")], found)
        )
    else:
        print("No run is stalled." if result["runs"] else "There are no runs.")
    return 1 if found else 0
