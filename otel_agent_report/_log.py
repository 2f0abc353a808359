"""Telling the host application about trouble, once for each cause."""

import logging
import sys
from collections.abc import Callable

OnProblem = Callable[[str], None]
logger = logging.getLogger("otel_agent_report")
_said: set[str] = set()


def warn_once(cause: str, message: str) -> None:
    if cause not in _said:
        _said.add(cause)
        try:
            logger.warning("otel-agent-report: %s", message)
        except Exception:  # The application's own handler failed.
            pass


def describe(error: BaseException) -> str:
    """What went wrong and where, without the message, which may quote a prompt."""
    if isinstance(error, OSError):
        return error.strerror or str(error)
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    where = f" in {trace.tb_frame.f_code.co_qualname}, line {trace.tb_lineno}" if trace else ""
    return type(error).__name__ + where


def say(text: str) -> None:
    """Write a line to stderr, since stdout may be a protocol."""
    try:
        sys.stderr.write(text + "\n")
        sys.stderr.flush()
    except Exception:  # Closed, absent, or a stream of the application's own making.
        pass
