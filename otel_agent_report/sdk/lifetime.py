"""How this process is likely to end."""

import atexit
import os
import sys
from collections.abc import Callable

_SERVERLESS_VARIABLES = ("AWS_LAMBDA_FUNCTION_NAME", "FUNCTION_TARGET", "FUNCTIONS_WORKER_RUNTIME", "VERCEL")


def on_exit(finish: Callable[[], None]) -> None:
    atexit.register(finish)
    # Children of multiprocessing skip atexit, but run its own finalizers.
    if "multiprocessing.util" in sys.modules and sys.modules["multiprocessing"].parent_process() is not None:
        sys.modules["multiprocessing.util"].Finalize(None, finish, exitpriority=0)


def is_serverless() -> bool:
    """Such a process is frozen as soon as its handler returns."""
    return any(variable in os.environ for variable in _SERVERLESS_VARIABLES)


def is_pool_worker() -> bool:
    """A multiprocessing pool kills its workers as soon as their results are in."""
    return (
        "multiprocessing.process" in sys.modules
        and sys.modules["multiprocessing.process"].current_process().daemon
    )


def in_event_loop() -> bool:
    return "asyncio" in sys.modules and sys.modules["asyncio"]._get_running_loop() is not None
