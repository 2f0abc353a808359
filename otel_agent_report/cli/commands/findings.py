"""Quiet failures, and patterns that waste time or tokens, each with its evidence and the fix to try first.

The failures come first, and then the patterns with the most at stake.
"""

import argparse

from ..._format import plural
from ...analysis import findings
from ...analysis.findings.evidence import stake
from ..flags import add_format_flags, add_source_arguments, selection_of
from ..inputs import reading
from ..printing import Printer, print_json

EXAMPLE = "otel-agent-report findings --since 7d"
_EXAMPLE_RUNS = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add_format_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    with reading(arguments) as source:
        result = findings(source, **selection_of(arguments))
    if arguments.json:
        print_json(result)
        return 0
    if not result["runs"]:
        print("No runs match." if any(selection_of(arguments).values()) else "There are no runs.")
        return 0
    printer = Printer(source.run_ids)
    printer.line(f"{plural(len(result['findings']), 'finding')} in {plural(result['runs'], 'run')}")
    for number, finding in enumerate(result["findings"], 1):
        printer.line()
        printer.line((f"{number}. {finding['title']}", "strong"), (f"  ({finding['kind']})", "muted"))
        printer.line("   ", finding["evidence"])
        if at_stake := stake(finding):
            printer.line("   ", (f"{at_stake}.", "warn"))
        printer.line(("   Try first: ", "muted"), finding["fix"])
        printer.line(("   Runs: ", "muted"), printer.run_names(finding, _EXAMPLE_RUNS))
    return 0
