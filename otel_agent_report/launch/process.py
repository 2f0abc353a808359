"""Running a command so that input, output, signals and the exit status are its own."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

_PYTHON = re.compile(r"(?:pythonw?|pypy|py)[\d.]*t?(?:\.exe)?", re.IGNORECASE)
_RELAYED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_WITNESS_SECONDS = 0.2


def find_program(command: Sequence[str]) -> str:
    """The full path of the command's program, since Windows does not look for npm.cmd and the like."""
    if path := shutil.which(command[0]):
        return path
    advice = f"; did you mean: python {command[0]}" if command[0].endswith(".py") else ""
    raise ValueError(f"there is no program {command[0]!r}{advice}")


def is_python(command: Sequence[str]) -> bool:
    """Whether it is an interpreter or a script that names one. `uv run` and `make` may still start one."""
    path = find_program(command)
    if _PYTHON.fullmatch(os.path.basename(path)):
        return True
    with open(path, "rb") as file:
        if path.lower().endswith(".exe"):  # A console script is a launcher with a zipped script at its end.
            file.seek(max(os.path.getsize(path) - 4096, 0))
            return b"__main__.py" in file.read()
        # With a long path, pip names the interpreter on a second line, which both sh and Python can read.
        return bool(re.match(rb"#!(?:/bin/sh\n'''exec' )?.*\b(?:python|pypy)", file.read(1024)))


def run_program(command: Sequence[str], variables: Mapping[str, str]) -> int:
    """Run it with *variables* added, and return its status: negative if a signal ended it."""
    children: list[subprocess.Popen[bytes]] = []
    with _relaying_signals(children):
        child = subprocess.Popen(
            [find_program(command), *command[1:]], env={**os.environ, **variables}, close_fds=False
        )
        children.append(child)
        return child.wait()


def exit_code(status: int) -> int:
    """Call last. If a signal ended the program it ends us too, so that Ctrl-C stops a shell's loop."""
    if status < 0 and sys.platform != "win32":
        import resource

        sys.stdout.flush()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would replace the program's core file.
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return status if status >= 0 else 128 - status


@contextmanager
def _relaying_signals(children: "list[subprocess.Popen[bytes]]") -> Iterator[None]:
    """Pass on the signals that were sent to us alone.

    One sent to the process group, as Ctrl-C is, has reached the program already, and a second would cut its
    shutdown short. An idle witness process in the group tells the two apart: only the group's signal ends it.
    """
    with ExitStack() as undo:

        def new_witness() -> "subprocess.Popen[bytes]":
            idle = "import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); os.read(0, 1)"
            pipe, null = subprocess.PIPE, subprocess.DEVNULL
            process = subprocess.Popen([sys.executable, "-ISc", idle], stdin=pipe, stdout=null, stderr=null)
            return undo.enter_context(process)

        # On Windows, every signal that can be caught goes to the whole console.
        witness = new_witness() if os.name == "posix" else None

        def relay(number: int, _: object) -> None:
            nonlocal witness
            if witness is None:
                return
            with suppress(subprocess.TimeoutExpired):
                witness.wait(_WITNESS_SECONDS)
            ended_by = witness.returncode
            if ended_by is not None:
                witness = new_witness()
            if ended_by != -number:
                for child in children:
                    child.send_signal(number)

        for number in (getattr(signal, name) for name in _RELAYED if hasattr(signal, name)):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup, which the program inherits.
                undo.callback(signal.signal, number, signal.signal(number, relay))
        yield
