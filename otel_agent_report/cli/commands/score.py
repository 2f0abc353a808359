"""Add scores to a recorded run.

A value is true or false (pass and fail mean the same), a number, or a short label.
The latest value of a name holds.
"""

import argparse

from ...scores import add_scores
from ..flags import add_dir_flag

EXAMPLE = """otel-agent-report score 4bf92f35 correct=false --comment "named the wrong order"
otel-agent-report score latest helpful=4 tone=polite"""
_BOOLEANS = {"true": True, "pass": True, "false": False, "fail": False}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="RUN", help="the start of a run's id, or latest")
    parser.add_argument("scores", nargs="+", type=_score, metavar="NAME=VALUE")
    parser.add_argument("--comment", metavar="TEXT", help="the reason for the scores")
    add_dir_flag(parser)


def _score(text: str) -> tuple[str, bool | float | str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not (name and value):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    try:
        return name, float(value)
    except ValueError:
        return name, _BOOLEANS.get(value.lower(), value)


def run(arguments: argparse.Namespace) -> int:
    run_id = add_scores(dict(arguments.scores), arguments.comment, arguments.name, arguments.dir)
    print(f"Scored {run_id}")
    return 0
