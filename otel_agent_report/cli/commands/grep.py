"""Search the prompts, replies, tool inputs, results and errors of many runs.

It prints the run, the step and the line of each match, newest run first, and exits with 1 if there is none.
"""

import argparse
import sys

from ..._format import plural
from ...analysis import grep
from .. import flags
from ..inputs import ask
from ..printing import print_json, warn

EXAMPLE = """otel-agent-report grep KeyError --since 7d
otel-agent-report grep -i "within 14 days" --where name=support"""
_TERMINAL_MATCHES = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="what to look for, exactly as it is written")
    flags.add_source_arguments(parser)
    parser.add_argument("-i", "--ignore-case", action="store_true", help="match upper and lower case alike")
    parser.add_argument("-E", "--regex", action="store_true", help="TEXT is a regular expression (slower)")
    flags.add_output_flags(parser, limit=True)


def run(arguments: argparse.Namespace) -> int:
    limit = arguments.limit
    if limit is None and sys.stdout.isatty() and not arguments.json:
        limit = _TERMINAL_MATCHES
    result, printer = ask(grep, arguments, text=arguments.text, limit=limit)
    if arguments.json:
        print_json(result)
        return 0 if result["matches"] else 1
    for match in result["matches"]:
        step = match["step_id"][:8] if printer.is_terminal else match["step_id"]
        place = f"{printer.run_name(match['prompt_id'])} {step} {match['kind']} {match['name']}"
        printer.line((f"{place} {match['field']}: ", "muted"), match["line"])
    if result["more"]:
        warn("There are more; --limit 0 shows all.")
    elif not result["matches"]:
        warn(f"No match in {plural(result['runs'], 'run')}.")
    return 0 if result["matches"] else 1
