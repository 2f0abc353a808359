"""What `run` and `replay` share: recording a program, and saying what came of it."""

import argparse
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from .._format import escape_control_chars
from ..launch.process import run_program
from ..launch.startup import Hook, startup_variables
from ..launch.tracing import Tracing
from ..options import VARIABLE_PREFIX, resolve_options
from ..prices import AUTO, price_sources
from .flags import given_options


def record_program(
    arguments: argparse.Namespace, variables: Mapping[str, str] = {}, *hooks: Hook
) -> tuple[int, Tracing]:
    """Run `arguments.program` traced, with *variables* added and after *hooks*. See `exit_code`."""
    given = given_options(arguments)
    options = resolve_options(**given)
    # The program may change its folder before it reads these.
    given["dir"] = options.dir or "none"
    if prices := given.get("prices", os.environ.get(VARIABLE_PREFIX + "PRICES", "").strip()):
        tables = price_sources(prices)
        given["prices"] = ",".join(
            each if each == AUTO else str(Path(each).expanduser().absolute()) for each in tables
        )
    added = {VARIABLE_PREFIX + name.upper(): str(value) for name, value in given.items()}
    with Tracing((lambda _: None) if options.quiet else tell) as tracing:
        added |= {**variables, **startup_variables(*hooks, tracing.hook)}
        return run_program(arguments.program, added), tracing


def tell(sentence: str) -> None:
    # One write, line end included, since the program writes to the same stream meanwhile.
    print(f"otel-agent-report: {escape_control_chars(sentence)}\n", end="", file=sys.stderr, flush=True)
