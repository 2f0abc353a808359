"""Runs that stopped on an error which nothing followed, runs whose process died, and runs that fell silent.

Running and paused runs are not stalled. The exit code is 1 if any run is stalled or silent.
"""

import argparse

from ..._format import plural
from ...analysis import stalled
from ...analysis.table import Column, run_column, table, text
from ...analysis.wording import call_name, moment
from .. import flags
from ..inputs import ask
from ..printing import print_json

EXAMPLE = "otel-agent-report stalled --since 24h"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_source_arguments(parser)
    flags.add_output_flags(parser, limit=True)


def run(arguments: argparse.Namespace) -> int:
    result, printer = ask(stalled, arguments)
    if result["bad_lines"] and not result["runs"]:  # In CI, the wrong file must not pass for a good one.
        raise ValueError("no line is a step record")
    found, silent = result["stalled"], result["silent"]
    run_columns = [run_column(), text("session", "session_id")._replace(wraps=False)]
    if arguments.json:
        print_json(result)
    elif not (found or silent):
        print("No run is stalled." if result["runs"] else "There are no runs.")
    else:
        if found:
            step = Column(
                "step", lambda entry: call_name(entry) or entry.get("agent") or entry.get("step"), False
            )
            columns = [*run_columns, text("started (UTC)", "ts", moment), step, text("error", "error")]
            printer.table(table(plural(len(found), "stalled run"), columns, found))
        if silent:
            columns = [*run_columns, text("silent since (UTC)", "silent_since", moment), text("name", "name")]
            note = "The span around each never arrived: it hung, was killed, or is in a long step."
            print(end="\n" * bool(found))
            printer.table(table(plural(len(silent), "incomplete run"), columns, silent, [note]))
    return 1 if found or silent else 0
