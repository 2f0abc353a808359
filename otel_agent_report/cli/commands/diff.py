"""Compare two runs as one aligned tree.

It leads with the first action that differs: a call that changes something and is extra, missing, or has
other arguments. Then it shows the steps that only one has, and what changed in prompts, arguments and
results. Generated ids and clock times in results do not count.
"""

import argparse
import os

from ... import analysis
from ..._format import one_line
from ...analysis.diff.lines import Line, Side, lines, summary, totals
from ...analysis.sessions import resumption_ids
from ...load.runs import load_run
from .. import flags
from ..inputs import chosen_runs, name_page
from ..printing import Printer, print_json

EXAMPLE = """otel-agent-report diff 4bf92f35 a3ce929d
otel-agent-report diff --where name=refund-order --html"""
_MARKS = {"added": "+", "removed": "-", "changed": "~"}
_UNITS = {"tokens": " tokens", "attempts": " attempts"}
_MAX_INDENT = 16
_SHORT_CHANGE_CHARS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "a", nargs="?", metavar="A", help="the start of a run's id, or a path (default: the last but one)"
    )
    parser.add_argument("b", nargs="?", metavar="B", help="likewise (default: the latest)")
    flags.add_dir_flag(parser)
    flags.add_prices_flag(parser)
    parser.add_argument(
        "--all", action="store_true", help="also show ids and times that differ, and every equal step"
    )
    flags.add_selection_flags(parser)
    flags.add_output_flags(parser, page="diff.html")


def run(arguments: argparse.Namespace) -> int:
    a, b = chosen_runs(arguments, [arguments.a, arguments.b])
    if arguments.a is None and a.run_id in (chain := resumption_ids(b)):  # Then A is a part of B's work.
        runs = analysis.list_runs(b.path.parent, **flags.selection_of(arguments))["runs"]
        if others := [run["prompt_id"] for run in runs if run["prompt_id"] not in chain]:
            a = load_run(b.path.parent / others[0], prices=b.prices)
    result = analysis.diff(a, b)
    if arguments.html:
        analysis.diff_page(result, arguments.html, everything=arguments.all)
        name_page(arguments)
    if arguments.json:
        print_json(result)
    elif not arguments.html:
        printer = Printer()
        printer.line(f"A is {result['a']['id']} and B is {result['b']['id']}")
        printer.table(totals(result))
        printer.line()
        for at, sentence in enumerate(summary(result)):
            printer.line((sentence, "" if at else "strong"))
        printer.line()
        for line in lines(result, everything=arguments.all):
            _print_step(printer, line)
    return 0


def _print_step(printer: Printer, line: Line) -> None:
    indent = "  " * min(line.step["depth"], _MAX_INDENT)
    tone = "error" if line.has_failed else {"skipped": "muted", "same": ""}.get(line.state, "warn")
    figures = ", ".join(
        text + _UNITS.get(name, "") for name, text in line.figures.items() if name != "cost_usd"
    )
    printer.line(
        (f"{_MARKS.get(line.state, ' ')} {indent}{line.title}", tone),
        f" {one_line(line.detail, 160)}" if line.detail else "",
        (f"  {figures}", "muted"),
        ("  ← they part here" * line.is_first, "strong"),
    )
    for field, sides in line.changes:
        label = (f"      {indent}{field}: ", "muted")
        if sum(len(piece.text) for side in sides for piece in side.pieces) <= _SHORT_CHANGE_CHARS:
            printer.line(label, *_parts(sides[0], "{}"), " → ", *_parts(sides[1], "{}"))
            continue
        printer.line(label)
        for side, marks in zip(sides, ("[-{}-]", "[+{}+]"), strict=True):
            has_colour = printer.is_terminal and not os.environ.get("NO_COLOR")
            parts = _parts(side, "{}" if has_colour or len(side.pieces) == 1 else marks)
            printer.line((f"        {indent}{side.name}: ", "muted"), *parts)


def _parts(side: Side, marks: str) -> list[tuple[str, str]]:
    parts = [(marks.format(text), side.tone) if changed else (text, "") for changed, text in side.pieces]
    return parts or [("(none)", "muted")]
