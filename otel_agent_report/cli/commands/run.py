"""Run a Python program that has no tracing code, and record it.

Each agent framework and model client that the program imports is traced, by its own spans or by an installed
instrumentor; nothing is installed for you. Input, output, signals and the exit status are the program's.
"""

import argparse

from ...launch.process import exit_code, is_python
from ...options import resolve_options
from ..flags import add_option_flags, given_options
from ..launching import record_program, tell

EXAMPLE = """\
otel-agent-report run --prices auto -- python app.py
otel-agent-report run --no-content -- uvicorn app:api --workers 4"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND ..."
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.add_argument("--quiet", action="store_true", help="add nothing to the program's output")
    add_option_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.words:  # Ours was left out, so any -- is the program's.
        arguments.program = arguments.words + ["--"] * bool(arguments.program) + arguments.program
    if not arguments.program:
        raise ValueError("put -- and then the program, as in: run -- python app.py")
    status, tracing = record_program(arguments)
    from ..closing import print_runs  # Not sooner, so that the program starts at once.

    has_runs = print_runs(tracing.runs, quiet=(options := resolve_options(**given_options(arguments))).quiet)
    if not (has_runs or options.quiet or options.dir is None):
        tell(_why_no_run(arguments.program, tracing.has_started))
    return exit_code(status)


def _why_no_run(program: list[str], has_started: bool) -> str:
    if has_started:
        return "no run was recorded: the program made no traced model call or tool call."
    if is_python(program):
        return (
            "nothing was traced. That Python must have otel-agent-report installed, and not be run with -S."
        )
    return f"nothing was traced, as {program[0]} started no Python. Other programs can send OTLP to `serve`."
