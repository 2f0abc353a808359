"""Fail if the runs exceed a limit or are worse than a baseline, and name the runs at fault.

There are no default limits. The exit code is 0 if all hold and 1 if any does not. It is 2 with no data,
or if the data cannot answer for a limit, as with a cost limit and calls that have no price,
or with a run that is still running, was interrupted or is incomplete.
"""

import argparse
import re
from typing import Any

from ..._format import plural
from ..._times import age_seconds
from ...analysis import check
from .. import flags
from ..inputs import ask
from ..printing import print_json

EXAMPLE = """otel-agent-report check --max-run-cost 0.50 --max-error-rate 5% --max-p95 8s --max-exhausted 0
otel-agent-report check --min-score correct=90%
otel-agent-report check report --baseline report-of-main"""
_MARKS = {"passed": ("ok     ", "ok"), "failed": ("FAILED ", "error"), "unknown": ("UNKNOWN", "warn")}
_OUTCOMES = ("Passed", "Failed", "Cannot judge")  # By exit code.
_NUMBER = r"(\d+\.?\d*|\.\d+)"
_NAMED_RUNS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_source_arguments(parser)
    add = parser.add_argument_group("limits").add_argument
    add("--max-cost", type=_dollars, metavar="USD", help="the estimated cost of all runs together")
    add("--max-run-cost", type=_dollars, metavar="USD", help="that of any one run")
    add("--max-tokens", type=flags.count, metavar="N", help="the tokens of all runs together")
    add("--max-run-tokens", type=flags.count, metavar="N", help="those of any one run")
    add("--max-error-rate", type=flags.share, metavar="RATE", help="errors among all calls: 5%% or 0.05")
    add(
        "--max-p95",
        dest="max_p95_ms",
        type=_milliseconds,
        metavar="TIME",
        help="of model calls, and of tool calls: 800ms, 8s",
    )
    add("--max-exhausted", type=flags.count, metavar="N", help="loops that ran out of iterations")
    bound: dict[str, Any] = {"type": _bound, "action": "append", "default": [], "metavar": "NAME=VALUE"}
    add("--min-score", **bound, help="a score's pass rate or mean: correct=90%%, helpful=4.2")
    add("--max-score", **bound, help="likewise, for a score where lower is better")
    add(
        "--baseline",
        metavar="PATH",
        help="fail if scores, failed runs, tokens, cost, errors or durations are worse than there",
    )
    add(
        "--margin",
        type=flags.share,
        metavar="RATE",
        help="pass only if a larger loss in a score is ruled out",
    )
    add(
        "--tolerance",
        type=flags.share,
        metavar="RATE",
        help="fail if any figure is this much worse, by chance or not",
    )
    flags.add_output_flags(parser)


def _dollars(text: str) -> float:
    if match := re.fullmatch(rf"\$?{_NUMBER}", text.strip()):
        return float(match[1])
    raise argparse.ArgumentTypeError(f"expected dollars, such as 2.50; got {text!r}")


def _bound(text: str) -> tuple[str, float]:
    if match := re.fullmatch(rf"(?:score\.)?(.+?) ?= ?(-?){_NUMBER} ?(%?)", text.strip()):
        return match[1], float(match[2] + match[3]) / (100 if match[4] else 1)
    raise argparse.ArgumentTypeError(f"expected a score and its bound, such as correct=90%; got {text!r}")


def _milliseconds(text: str) -> float:
    if match := re.fullmatch(rf"{_NUMBER} ?ms", text.strip().lower()):
        return float(match[1])
    if (seconds := age_seconds(text)) is not None:
        return seconds * 1000
    raise argparse.ArgumentTypeError(f"expected a time with its unit, such as 800ms or 8s; got {text!r}")


def run(arguments: argparse.Namespace) -> int:
    result, printer = ask(
        check, arguments, min_score=dict(arguments.min_score), max_score=dict(arguments.max_score)
    )
    statuses = {verdict["status"] for verdict in result["checks"]}
    code = 1 if "failed" in statuses else 2 if "unknown" in statuses else 0
    if arguments.json:
        print_json(result)
        return code
    for verdict in result["checks"]:
        printer.line(_MARKS[verdict["status"]], " ", verdict["message"])
        if verdict["runs"]:
            printer.line(("        runs: ", "muted"), printer.run_names(verdict, _NAMED_RUNS))
    if result["unjudged"]:
        printer.line((f"Not judged: {'; '.join(result['unjudged'])}.", "warn"))
    printer.line((f"{_OUTCOMES[code]}: {plural(result['runs'], 'run')} checked.", "strong"))
    return code
