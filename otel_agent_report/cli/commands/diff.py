"""Compare two runs as one aligned tree.

It shows the first step where they part, the steps that only one has, the figures before and after,
and what changed in prompts, arguments and results.
"""

import argparse
from typing import TYPE_CHECKING

from ..flags import warn
from ..queries import (
    add_dir_flag,
    add_format_flags,
    add_selection_flags,
    chosen_runs,
    page_path,
    plain_failures,
)

if TYPE_CHECKING:
    from ...analysis.diff.lines import Line
    from ..printing import Printer

EXAMPLE = """otel-agent-report diff 4bf92f35 a3ce929d
otel-agent-report diff --where name=refund-order --html"""
_MARKS = {"added": ("+", "ok"), "removed": ("-", "error"), "changed": ("~", "warn")}
_UNITS = {"tokens": " tokens", "attempts": " attempts"}
_MAX_INDENT = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "a", nargs="?", metavar="A", help="the start of a run's id, or a path (default: the last but one)"
    )
    parser.add_argument("b", nargs="?", metavar="B", help="likewise (default: the latest)")
    add_dir_flag(parser)
    parser.add_argument(
        "--all", action="store_true", help="in a long tree, show the steps that are the same too"
    )
    parser.add_argument(
        "--html", nargs="?", const="diff.html", metavar="FILE", help="write a page (default: diff.html)"
    )
    add_selection_flags(parser)
    add_format_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from ... import analysis
    from ...analysis.diff.lines import lines, summary, totals
    from ..printing import Printer, print_json

    page = page_path(arguments.html)
    with plain_failures():
        result = analysis.diff(*chosen_runs(arguments, [arguments.a, arguments.b]))
    if page:
        analysis.diff_page(result, page, everything=arguments.all)
        (warn if arguments.json else print)(f"Wrote {page.as_uri()}")
    if arguments.json:
        print_json(result)
    elif not page:
        printer = Printer()
        printer.line(f"A is {result['a']['id']} and B is {result['b']['id']}")
        printer.table(totals(result))
        printer.line()
        for sentence in summary(result):
            printer.line((sentence, "strong"))
        printer.line()
        for line in lines(result, everything=arguments.all):
            _print_step(printer, line)
    return 0


def _print_step(printer: "Printer", line: "Line") -> None:
    from ..._format import one_line

    indent = "  " * min(line.step["depth"], _MAX_INDENT)
    mark, tone = _MARKS.get(line.state, (" ", "muted" if line.state == "skipped" else ""))
    figures = ", ".join(
        text + _UNITS.get(name, "") for name, text in line.figures.items() if name != "cost_usd"
    )
    printer.line(
        (f"{mark} {indent}{line.title}", tone),
        f" {one_line(line.detail, 160)}" if line.detail else "",
        (f"  {figures}", "muted"),
        ("  ← they part here" * line.is_first, "strong"),
    )
    for field, old, new in line.changes:
        sides = [
            [(text, "" if tag == "same" else _MARKS[tag][1]) for tag, text in side] or [("(none)", "muted")]
            for side in (old, new)
        ]
        label = (f"      {indent}{field}: ", "muted")
        if sum(len(text) for side in sides for text, _ in side) <= 60:
            printer.line(label, *sides[0], " → ", *sides[1])
        else:
            printer.line(label)
            for name, side in zip("AB", sides, strict=True):
                printer.line((f"        {indent}{name}: ", "muted"), *side)
