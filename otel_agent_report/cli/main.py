"""Choosing the command. Only the chosen one is imported, which keeps `--help` quick."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

PROGRAM = "otel-agent-report"
# Each command is a module in cli/commands/ with EXAMPLE, add_arguments(parser) and run(arguments), which
# returns the exit code. The module's docstring is the command's help.
COMMAND_GROUPS = {
    "look at a run": {
        "run": "run a Python program that has no tracing code, and record it",
        "demo": "record a few scripted runs to look at",
        "list": "list the runs",
        "open": "open a run's page in the browser",
        "show": "print a run, some of its turns or a session as Markdown",
        "serve": "watch runs live, and receive OTLP/HTTP",
    },
    "find what went wrong": {
        "findings": "quiet failures, and what wastes time or tokens, with fixes",
        "stalled": "runs that stopped on an error, were killed or fell silent",
        "grep": "search prompts, replies and results across runs",
        "diff": "compare two runs step by step",
        "replay": "run your program again, with a run playing the model",
    },
    "measure and judge": {
        "score": "add scores to a run",
        "stats": "calls, durations, tokens, cost and failures",
        "compare": "set variants against a baseline, case by case",
        "check": "fail on a limit or a regression, for CI",
        "sql": "query steps and runs with DuckDB",
    },
    "manage the folder": {
        "import": "write reports from files of spans",
        "prices": "print a price file for the models in the folder",
        "rebuild": "finish killed runs and rewrite every page",
        "prune": "remove old runs with their records",
    },
}
COMMANDS = [name for group in COMMAND_GROUPS.values() for name in group]


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # A cp1252 console cannot print every name.
    if words[:1] == ["help"]:
        words = [*words[1:2], "--help"]
    parser = _parser(words[0] if words else None)
    # argparse cannot tell the arguments before a -- from the program after it.
    end = words.index("--") if words[:1] in (["run"], ["replay"]) and "--" in words else len(words)
    arguments, unknown = parser.parse_known_args(words[:end])
    arguments.program = words[end + 1 :]
    if unknown:  # The command's own usage lists its flags; the program's does not.
        getattr(arguments, "parser", parser).error(f"unrecognized arguments: {' '.join(unknown)}")
    if arguments.version:
        from importlib.metadata import version

        print(f"{PROGRAM} {version(PROGRAM)}")
        return 0
    if arguments.command is None:
        parser.print_help()
        return 0
    try:
        code: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # As with `| head`. Without this, the flush at exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    except (OSError, ValueError, ImportError) as error:  # How a command refuses a request.
        from .._format import escape_control_chars

        named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        print(f"{PROGRAM} {arguments.command}: {escape_control_chars(named or str(error))}", file=sys.stderr)
        return 2
    return code


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    groups = (
        f"{task}:\n" + "".join(f"  {name:<10}{summary}\n" for name, summary in group.items())
        for task, group in COMMAND_GROUPS.items()
    )
    parser = argparse.ArgumentParser(
        prog=PROGRAM,
        usage=f"{PROGRAM} COMMAND ...",
        description="\n".join(["Local reports of OpenTelemetry agent traces. The commands:\n", *groups]),
        epilog=f"example:\n  {PROGRAM} demo\n\nEach command has --help of its own.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", prog=PROGRAM, metavar="COMMAND", help=argparse.SUPPRESS)
    for name in COMMANDS:
        command = commands.add_parser(name, formatter_class=parser.formatter_class)
        if name == chosen:
            module = import_module(f".commands.{name}{'_' if name == 'import' else ''}", __package__)
            command.description = module.__doc__
            command.epilog = "example:\n" + "\n".join(f"  {line}" for line in module.EXAMPLE.splitlines())
            module.add_arguments(command)
            command.set_defaults(run=module.run, parser=command)
    return parser
