"""Set variants of an agent against a baseline: scores, cost and time, and the cases that changed.

The exit code is 1 if a variant is worse: a score fell or more runs failed, beyond chance. It is 2 if
cases or scores are missing, or if you gave a margin and a larger loss is still possible.
Cost and time never decide a verdict.
"""

import argparse

from ... import analysis
from ...analysis.compare.tables import compare_tables, conclusions, markdown
from .. import flags
from ..inputs import ask, name_page
from ..printing import print_json, print_utf8

EXAMPLE = """otel-agent-report compare --margin 5%
otel-agent-report compare main-report pr-report --by folder
otel-agent-report compare --by meta.prompt_version --case meta.question --baseline 3 --html"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_source_arguments(parser)
    add = parser.add_argument
    add(
        "--by",
        metavar="FIELD",
        help="the field that names the variant, or folder (default: meta.variant)",
    )
    add("--case", metavar="FIELD", help="the field that pairs runs (default: meta.case, else the request)")
    add(
        "--baseline",
        metavar="VALUE",
        help="the variant to set the others against (default: the first to run, or the first folder)",
    )
    add("--margin", type=flags.share, metavar="RATE", help="the loss that you would accept, such as 5%%")
    flags.add_lower_is_better_flag(parser)
    flags.add_output_flags(parser, "markdown", page="compare.html", limit=True)


def run(arguments: argparse.Namespace) -> int:
    result, printer = ask(analysis.compare, arguments, arguments.html and analysis.compare_page)
    if arguments.json:
        print_json(result)
    elif arguments.markdown:
        print_utf8(markdown(result))
    else:
        for table in () if arguments.html else compare_tables(result):
            printer.table(table)
            printer.line()
        for sentence in conclusions(result):
            printer.line(sentence)
    name_page(arguments)
    is_worse = any(variant["verdict"] == "worse" for variant in result["variants"])
    return 0 if result["ok"] else 1 if is_worse else 2
