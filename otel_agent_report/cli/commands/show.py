"""Print a run or one step as compact Markdown, failures first.

It keeps within a size, and is fit to paste into a bug report or to hand to a coding agent.
"""

import argparse

from ..queries import add_dir_flag, add_format_flags, add_selection_flags, chosen_runs, count, plain_failures

EXAMPLE = """otel-agent-report show --where outcome=failed
otel-agent-report show 4bf92f35 00f067aa --limit 20k"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="RUN", help="the start of a run's id, or a path (default: latest)"
    )
    parser.add_argument("step", nargs="?", metavar="STEP", help="the start of a step's id")
    parser.add_argument("--step", dest="step_flag", help=argparse.SUPPRESS)
    add_dir_flag(parser)
    parser.add_argument(
        "--limit", type=count, default=8000, metavar="BYTES", help="the most to print (default: 8000)"
    )
    add_selection_flags(parser)
    add_format_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    import sys

    from ...analysis import show
    from ..printing import print_json

    with plain_failures():
        (chosen,) = chosen_runs(arguments, [arguments.name])
        markdown = show(chosen, arguments.step or arguments.step_flag, limit=arguments.limit)
    if arguments.json:
        print_json(
            {"prompt_id": chosen.run_id, "outcome": chosen.outcome, "path": chosen.path, "markdown": markdown}
        )
        return 0
    if hasattr(sys.stdout, "reconfigure") and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # The limit is in these bytes.
    sys.stdout.write(markdown)
    return 0
