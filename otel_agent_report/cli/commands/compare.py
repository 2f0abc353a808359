"""Set variants of an agent against a baseline: scores, cost and time, and the cases that changed.

The exit code is 1 if a variant is worse: a score fell, or more runs failed, either beyond chance
or in three cases or more with none the other way. Cost and time never make a variant worse.
"""

import argparse

from ... import analysis
from ...analysis.compare.tables import compare_tables, conclusions, markdown
from ..flags import (
    add_format_flags,
    add_html_flag,
    add_limit_flag,
    add_source_arguments,
    page_path,
    selection_of,
)
from ..inputs import reading
from ..printing import Printer, print_json, print_utf8, warn

EXAMPLE = """otel-agent-report compare
otel-agent-report compare --by meta.prompt_version --case meta.question --baseline 3 --html"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add = parser.add_argument
    add(
        "--by",
        default="meta.variant",
        metavar="FIELD",
        help="the field that names the variant (default: meta.variant)",
    )
    add("--case", metavar="FIELD", help="the field that pairs runs (default: meta.case, else the request)")
    add(
        "--baseline",
        metavar="VALUE",
        help="the variant to set the others against (default: the first to run)",
    )
    add("--lower-is-better", action="append", default=[], metavar="SCORE", help="may be repeated")
    add_html_flag(parser, "compare.html")
    add_format_flags(parser).add_argument(
        "--markdown", action="store_true", help="print it for a pull request"
    )
    add_limit_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    page = page_path(arguments.html)
    options = {name: getattr(arguments, name) for name in ("by", "case", "baseline", "lower_is_better")}
    with reading(arguments) as source:
        options |= selection_of(arguments)
        result = (
            analysis.compare_page(source, page, **options) if page else analysis.compare(source, **options)
        )
    if arguments.json:
        print_json(result)
    elif arguments.markdown:
        print_utf8(markdown(result))
    else:
        printer = Printer(source.run_ids, rows=arguments.limit)
        for table in () if page else compare_tables(result):
            printer.table(table)
            printer.line()
        for sentence in conclusions(result):
            printer.line(sentence)
    if page:
        (warn if arguments.json or arguments.markdown else print)(f"Wrote {page.as_uri()}")
    return 0 if result["ok"] else 1
