"""The step of judging a run, and the scores that are given inside one."""

import inspect
import sys
import time
from collections.abc import Collection
from typing import Any

from opentelemetry import trace
from opentelemetry.trace import Span, TracerProvider

from .._writers import open_writers
from ..model.scores import EVENT
from ..model.span import Log
from .base import guarded
from .decorators import Helper, helper_function
from .frameworks import current_span


class Evaluation(Helper):
    """What `evaluation()` gives."""

    _KIND = "evaluation"

    def _start_attributes(self) -> dict[str, Any]:
        return {
            "agent_report.kind": None,
            "agent_report.evaluation": str(self._name or "evaluation"),
            # LangChain gives the judge's calls our parent as theirs, whatever span is current.
            "agent_report.evaluation.covers_siblings": current_span() is not trace.get_current_span() or None,
        }


@helper_function
def evaluation(
    name: str | None = None, *, omit: Collection[str] = (), tracer_provider: TracerProvider | None = None
) -> Evaluation:
    """Judging a run. What it spends is counted apart from the agent's work, and is never the run's answer."""
    return Evaluation()._take_arguments(name, omit, tracer_provider)


@guarded
def emit_score(span: Span, attributes: dict[str, Any]) -> None:
    """Emit the event on *span*, which every set-up exports, and as the conventions' log record."""
    now = time.time_ns()
    if span.is_recording():
        span.add_event(EVENT, attributes, now)
    else:  # A judge in the background may outlast its run.
        ids = span.get_span_context()
        for writer in open_writers():
            writer.put_log(
                Log(f"{ids.trace_id:032x}", f"{ids.span_id:016x}", EVENT, now, None, {**attributes})
            )
    # If neither module is loaded, nobody has set a logger provider.
    if logs := sys.modules.get("opentelemetry.logs") or sys.modules.get("opentelemetry._logs"):
        emit = logs.get_logger("otel_agent_report").emit
        if "event_name" in inspect.signature(emit).parameters:  # From SDK 1.38.
            context = trace.set_span_in_context(span)
            emit(event_name=EVENT, attributes=attributes, timestamp=now, context=context)
