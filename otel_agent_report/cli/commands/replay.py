"""Run a program with a recorded run playing the model's part: no model, no key and no cost.

The program's own code and tools really run. Each place where its requests differ from the recording is
reported. With no command, this serves until interrupted and prints the variables to set.
"""

import argparse
import gc
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

from ...analysis import list_runs
from ...load.nodes import Run
from ...load.runs import load_run
from ...options import default_dir
from ...replay.playback import Replay
from ..flags import add_dir_flag
from ..inputs import chosen_runs
from ..printing import warn

EXAMPLE = """otel-agent-report replay 4bf92f35 -- python app.py
otel-agent-report replay failed-run.html --then "Done." -- python -m pdb app.py
otel-agent-report replay --session chat-19d6e0 --strict -- node app.js"""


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
    parser.add_argument("--port", type=int, default=0, help="the port to serve on (default: a free one)")
    add_dir_flag(parser)
    # The latest run is the latest real one, so that a second try does not replay the first.
    parser.set_defaults(since=None, until=None, where=["replay_of="])


def run(arguments: argparse.Namespace) -> int:
    if not 0 <= arguments.port < 2**16:
        raise ValueError(f"a port is from 0 to 65535; got {arguments.port}")
    if (program := arguments.program) and shutil.which(program[0]) is None:
        raise ValueError(f"there is no program {program[0]!r}")
    if not program and any(map(_is_program, arguments.names)):
        raise ValueError("put -- before the program, as in: replay -- python app.py")
    gc.set_threshold(100_000)  # Otherwise each long prompt has the collector walk the whole recording.
    model = Replay(
        _runs(arguments),
        strict=arguments.strict,
        then=arguments.then,
        port=arguments.port,
        on_error=(lambda _: None) if program else _say,
    )
    with model.serving():
        warn(f"Replaying {', '.join(each.run_id[:8] for each in model.runs)} at {model.url}")
        for caution in model.cautions:
            warn(caution)
        status = _run_program(program, model.environment) if program else _wait(model.environment)
    _say(model.summary())
    return status or int(model.failed)


def _is_program(name: str) -> bool:
    may_be_run = os.path.exists(name) or re.fullmatch("[0-9a-f]+", name)
    return not may_be_run and shutil.which(name.partition(" ")[0]) is not None


def _runs(arguments: argparse.Namespace) -> list[Run]:
    if arguments.session is None:
        return chosen_runs(arguments, arguments.names or [None])
    if arguments.names:
        raise ValueError("give either runs or --session")
    folder = arguments.dir or default_dir()
    if not (found := list_runs(folder, where={"session_id": arguments.session})["runs"]):
        raise ValueError(f"no run in {folder} has the session {arguments.session!r}")
    return [load_run(folder, each["prompt_id"]) for each in found if each["model_calls"]]


def _run_program(program: list[str], variables: dict[str, str]) -> int:
    # By its full path, since Windows does not look for npm.cmd and the like.
    command = [shutil.which(program[0]) or program[0], *program[1:]]
    with subprocess.Popen(command, env=os.environ | variables) as child:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the program, and a debugger lives on.
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def _wait(variables: dict[str, str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        print(
            "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items()), flush=True
        )
        warn("Set these variables for your program. Ctrl-C ends the replay.")
        while True:
            time.sleep(3600)
    return 0


def _say(text: str) -> None:
    print(text, file=sys.stderr)
