"""Finding the tracer to record with, at next to no cost when there is none."""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from opentelemetry import context, trace

from .._log import describe, warn_once

P = ParamSpec("P")

STEP_KEY = context.create_key("agent_report.step")

# get_tracer_provider() reads the environment on every call, which alone costs a microsecond.
_API = {} if "OTEL_PYTHON_TRACER_PROVIDER" in os.environ else vars(trace)
_latest: tuple[object, trace.Tracer | None] = (None, None)
_any_explicit = False


def find_tracer(provider: trace.TracerProvider | None) -> trace.Tracer | None:
    """That of *provider*, else of the step around us, else the global one; None if it records nothing."""
    global _any_explicit
    if provider is not None:
        _any_explicit = True
    elif _any_explicit and (outer := current_step()) is not None:
        return outer._tracer  # type: ignore[no-any-return]
    elif (provider := _API.get("_TRACER_PROVIDER", _API)) is None:
        return None
    known, tracer = _latest
    return tracer if provider is known else _new_tracer(provider)


def _new_tracer(provider: Any) -> trace.Tracer | None:
    global _latest
    try:
        if provider is _API:
            provider = trace.get_tracer_provider()
            if provider is _latest[0]:
                return _latest[1]
        tracer = provider.get_tracer("otel_agent_report")
    except Exception as error:
        note_fault(error)
        return None
    _latest = found = (provider, None if isinstance(tracer, trace.NoOpTracer) else tracer)
    return found[1]


def current_step() -> Any:
    return context.get_value(STEP_KEY)


def note_fault(error: Exception) -> None:
    warn_once(f"helper {type(error)}", f"part of a step could not be recorded ({describe(error)})")


def guarded(function: Callable[P, None]) -> Callable[P, None]:
    """The boundary between us and the application: a fault in *function* is a warning."""

    @wraps(function)
    def guard(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            function(*args, **kwargs)
        except Exception as error:
            note_fault(error)

    return guard
