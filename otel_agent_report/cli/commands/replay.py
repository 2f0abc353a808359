"""Run a program with a recorded run playing the model and the tools: no key, no cost and no side effects.

The program's own code really runs. It is stopped before any tool that cannot give its recorded result, and
its connections to other machines are refused, though this is no sandbox. Each place where its requests
differ from the recording is reported. With no command, this serves until interrupted and prints the variables
to set.
"""

import argparse
import gc
import os
import re
import shlex
import shutil
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from ...analysis import list_runs
from ...launch.process import exit_code, is_python
from ...load.nodes import Run
from ...load.runs import load_run
from ...model.replays import ATTRIBUTE, LIVE_META, mark_of
from ...model.span import Span
from ...options import default_dir, resolve_options
from ...replay.live import NEEDS_PYTHON
from ...replay.playback import NO_MATCH, Replay
from ...replay.tools import cannot_stand_in
from ..closing import print_runs
from ..flags import add_dir_flag, given_options
from ..inputs import chosen_runs
from ..launching import record_program
from ..printing import warn

EXAMPLE = """otel-agent-report replay 4bf92f35 -- python app.py
otel-agent-report replay failed-run.html --live-tools track_parcel -- python -m pdb app.py
otel-agent-report replay 4bf92f35 --live-from 14 -- python app.py
otel-agent-report replay --session chat-19d6e0 --strict --live-tools all -- node app.js"""
# Any other command, such as `uv run` or `make`, may start Python. If not, its first live request is refused.
_OTHER_LANGUAGES = re.compile(
    r"(?:.*[/\\])?(?:node|npx|npm|tsx|deno|bun|go|java|dotnet|ruby|cargo)(?:\.\w+)?"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [RUN ...] [options] [-- COMMAND ...]"
    parser.add_argument(
        "names",
        nargs="*",
        metavar="RUN",
        help="the start of an id, a report.json or a page (default: latest)",
    )
    parser.add_argument("--session", metavar="ID", help="replay every run of a session")
    parser.add_argument("--strict", action="store_true", help="fail on any difference from the recording")
    parser.add_argument("--then", metavar="TEXT", help="the reply, if the program gets further than the run")
    parser.add_argument(
        "--live-tools",
        action="append",
        default=[],
        metavar="NAME[,NAME]",
        help="the tools that really run, or `all`; the others give their recorded results",
    )
    parser.add_argument(
        "--live-from", type=int, metavar="N", help="from this turn, as `show` numbers it, ask the real model"
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="HOST[:PORT]",
        help="the program may connect there",
    )
    parser.add_argument("--port", type=int, default=0, help="the port to serve on (default: a free one)")
    add_dir_flag(parser)
    parser.set_defaults(since=None, until=None, where=[])


def run(arguments: argparse.Namespace) -> int:
    if not 0 <= arguments.port < 2**16:
        raise ValueError(f"a port is from 0 to 65535; got {arguments.port}")
    program = arguments.program
    if not program and any(map(_is_program, arguments.names)):
        raise ValueError("put -- before the program, as in: replay -- python app.py")
    may_lack_shim = program and not is_python(program)
    if may_lack_shim and arguments.live_from is not None and _OTHER_LANGUAGES.fullmatch(program[0]):
        raise ValueError(NEEDS_PYTHON)
    gc.set_threshold(100_000)  # Otherwise each long prompt has the collector walk the whole recording.
    model = Replay(
        _runs(arguments),
        strict=arguments.strict,
        then=arguments.then,
        live_tools=arguments.live_tools,
        live_from=arguments.live_from,
        allow_hosts=arguments.allow_host,
        port=arguments.port,
        on_error=(lambda _: None) if program else _say,
    )
    status = 0
    with model.serving():
        if may_lack_shim and model.first_tools:
            reason = f"it ran before any model call, and {program[0]} is not Python"
            raise ValueError(str(cannot_stand_in(model.first_tools[0], reason)))
        warn(f"Replaying {', '.join(each.run_id[:8] for each in model.runs)} at {model.url}")
        for caution in (at_start := model.cautions.copy()):
            warn(caution)
        if program:
            status, tracing = record_program(arguments, model.setup.variables, model.setup.hook)
            model.new_runs = tracing.runs
            if model.live_from == 1 and model.is_untouched and not tracing.runs:
                _record_failure(arguments, model, exit_code(status))
        else:
            _wait(model.environment)
    print_runs(model.new_runs)
    for caution in model.cautions[len(at_start) :]:
        warn(caution)
    if not (arguments.names or arguments.session) and NO_MATCH in str(model.errors):
        warn(
            "Only the latest run was loaded. If the program makes several, name them all, or give --session."
        )
    _say(model.summary())
    return exit_code(status) or int(model.failed)


def _record_failure(arguments: argparse.Namespace, model: Replay, code: int) -> None:
    """With no run of its own, `compare` would take this case for one that was never tried."""
    from ...recorder.recorder import Recorder  # Slow to import, and seldom needed.

    span = Span(
        trace_id=os.urandom(16).hex(),
        id=os.urandom(8).hex(),
        parent_id=None,
        name=model.run.name,
        start_ns=(now := time.time_ns()),
        end_ns=now,
        attributes={"gen_ai.operation.name": "invoke_workflow"},
        resource={ATTRIBUTE: mark_of(model.run.run_id, 1, ())},
        failed=True,
        status_message=f"The program ended with status {code} before its first step.",
    )
    recorder = Recorder(resolve_options(**given_options(arguments))._replace(quiet=True))
    recorder.add([span])
    recorder.close()


def _is_program(name: str) -> bool:
    may_be_run = os.path.exists(name) or re.fullmatch("[0-9a-f]+", name)
    return not may_be_run and shutil.which(name.partition(" ")[0]) is not None


def _runs(arguments: argparse.Namespace) -> Sequence[Run | str]:
    folder, names = arguments.dir or default_dir(), arguments.names
    if arguments.session is not None:
        if names:
            raise ValueError("give either runs or --session")
        if not (found := list_runs(folder, where={"session_id": arguments.session})["runs"]):
            raise ValueError(f"no run in {folder} has the session {arguments.session!r}")
        return [load_run(folder, each["prompt_id"]) for each in found if each["model_calls"]]
    if names in ([], ["latest"]):  # The latest real one, so that a second try does not replay the first.
        for each in list_runs(folder, where="replay_of=")["runs"]:
            if LIVE_META not in each.get("meta", ()):
                return [load_run(folder, each["prompt_id"])]
        raise ValueError(f"there are no runs in {folder} that are not replays")
    # A file stays a path, for the `diff` command in the summary.
    return [name if os.path.isfile(name) else chosen_runs(arguments, [name])[0] for name in names]


def _wait(variables: dict[str, str]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        print(
            "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items()), flush=True
        )
        warn("Set these variables in a shell for your program alone. Ctrl-C ends the replay.")
        while True:
            time.sleep(3600)


def _say(text: str) -> None:
    print(text, file=sys.stderr)
