"""Print a run as compact Markdown: what went wrong, and then a line for each turn.

It keeps within a size, and is fit to paste into a bug report or to hand to a coding agent.
"""

import argparse
import os

from ...analysis import Source, show, show_session
from ...options import default_dir
from .. import flags
from ..inputs import chosen_runs
from ..printing import print_json, print_utf8, warn

EXAMPLE = """otel-agent-report show --where outcome=failed
otel-agent-report show 4bf92f35 --steps 12..18
otel-agent-report show 4bf92f35 00f067aa --limit 20k
otel-agent-report show --session chat-19d6e0"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="RUN", help="the start of a run's id, or a path (default: latest)"
    )
    parser.add_argument(
        "step", nargs="?", metavar="STEP", help="a turn's number, or the start of a step's id"
    )
    parser.add_argument("--steps", metavar="FIRST..LAST", help="print these turns in full")
    parser.add_argument("--session", metavar="ID", help="print a conversation across its runs")
    flags.add_dir_flag(parser)
    flags.add_prices_flag(parser)
    parser.add_argument(
        "--limit", type=flags.count, metavar="BYTES", help="the most to print (default: 8000; all of --steps)"
    )
    flags.add_selection_flags(parser)
    flags.add_output_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.session is not None:
        folder = arguments.dir or default_dir()
        if arguments.name and os.path.isdir(arguments.name):
            folder = arguments.name
        elif arguments.name:
            raise ValueError("give either a run or --session")
        if arguments.step or arguments.steps:
            raise ValueError("a step or --steps belongs to one run, not to --session")
        result = show_session(
            Source(folder, prices=arguments.prices, on_problem=warn), arguments.session, limit=arguments.limit
        )
    else:
        (chosen,) = chosen_runs(arguments, [arguments.name])
        markdown = show(chosen, arguments.step, steps=arguments.steps, limit=arguments.limit)
        result = {"prompt_id": chosen.run_id, "outcome": chosen.outcome, "path": chosen.path}
        result["markdown"] = markdown
    if arguments.json:
        print_json(result)
    else:
        print_utf8(result["markdown"])  # The limit is in these bytes.
    return 0
