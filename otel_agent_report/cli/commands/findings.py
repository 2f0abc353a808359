"""What goes wrong or wastes tokens across runs, each with its evidence.

What ends runs comes first, then other failures, and cost hints last.
"""

import argparse

from ..._format import plural
from ...analysis import findings
from ...analysis.findings.evidence import stake
from .. import flags
from ..inputs import ask, none_found
from ..printing import print_json

EXAMPLE = "otel-agent-report findings --since 7d"
_EXAMPLE_RUNS = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_source_arguments(parser)
    flags.add_lower_is_better_flag(parser)
    flags.add_output_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    result, printer = ask(findings, arguments)
    if arguments.json:
        print_json(result)
        return 0
    if not result["runs"]:
        print(none_found(arguments))
        return 0
    printer.line(f"{plural(len(result['findings']), 'finding')} in {plural(result['runs'], 'run')}")
    for number, finding in enumerate(result["findings"], 1):
        printer.line()
        printer.line((f"{number}. {finding['title']}", "strong"), (f"  ({finding['kind']})", "muted"))
        printer.line("   ", finding["evidence"])
        if at_stake := stake(finding):
            printer.line("   ", (f"{at_stake}.", "warn"))
        if finding["fix"]:
            printer.line(("   Try first: ", "muted"), finding["fix"])
        printer.line(("   Runs: ", "muted"), printer.run_names(finding, _EXAMPLE_RUNS))
        if (run_id := finding["runs"][0]) in printer.run_ids and (step := finding["steps"].get(run_id)):
            printer.line(("   See: ", "muted"), "show ", printer.run_name(run_id), f" {step}")
    return 0
