"""How this process is likely to end."""

import atexit
import os
import sys
from collections.abc import Callable

_SERVERLESS_VARIABLES = ("AWS_LAMBDA_FUNCTION_NAME", "FUNCTION_TARGET", "FUNCTIONS_WORKER_RUNTIME", "VERCEL")
_FORKED_WITHOUT_EXEC = 0x40
_FIRST_PID = os.getpid()


def on_exit(finish: Callable[[], None]) -> None:
    atexit.register(finish)
    # Children of multiprocessing skip atexit, but run its own finalizers.
    if "multiprocessing.util" in sys.modules and sys.modules["multiprocessing"].parent_process() is not None:
        sys.modules["multiprocessing.util"].Finalize(None, finish, exitpriority=0)


def may_vanish() -> bool:
    """Whether this process may be frozen or ended as soon as its work is done, with no exit hook."""
    return _is_short_lived() or os.getpid() != _FIRST_PID or _was_forked_before_import()


def must_write_now(*, first: bool) -> bool:
    """In such a process. An event loop that outlives its *first* run is a server's, and is not held up."""
    in_event_loop = "asyncio" in sys.modules and sys.modules["asyncio"]._get_running_loop() is not None
    return first or _is_short_lived() or not in_event_loop


def has_workers_or_is_one() -> bool:
    """Whether multiprocessing has started this process or others, any of which may rightly stay idle."""
    started = (
        "multiprocessing.popen_spawn_posix",
        "multiprocessing.popen_spawn_win32",
        "multiprocessing.forkserver",
    )
    processes = sys.modules.get("multiprocessing.process")
    return any(name in sys.modules for name in started) or bool(processes and processes.parent_process())


def _was_forked_before_import() -> bool:
    try:
        with open("/proc/self/stat", "rb") as file:  # Only Linux tells.
            return bool(int(file.read().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC)
    except (OSError, ValueError, IndexError):
        return False


def _is_short_lived() -> bool:
    # A multiprocessing pool kills its workers, which are daemons, as soon as their results are in.
    processes = sys.modules.get("multiprocessing.process")
    in_pool = processes is not None and processes.current_process().daemon
    return in_pool or any(variable in os.environ for variable in _SERVERLESS_VARIABLES)
