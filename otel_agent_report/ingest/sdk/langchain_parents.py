"""Some LangChain instrumentors do not make their spans current, so a client's span starts a new trace."""

import sys
from collections.abc import Iterator
from traceback import walk_stack
from typing import Any

from opentelemetry.sdk.trace import Tracer
from opentelemetry.trace import get_current_span, set_span_in_context

from ..._patches import around


def adopt_spans_in_langchain() -> None:
    """From now on, a span that starts during a LangChain step is that step's child."""

    @around(Tracer, "start_span")
    def start_in_step(
        start: Any, tracer: Any, name: str, context: Any = None, *args: Any, **more: Any
    ) -> Any:
        try:
            parent = get_current_span(context)
            if parent is get_current_span() and "langchain" not in tracer._instrumentation_scope.name:
                step = max([parent, *_open_steps()], key=lambda span: getattr(span, "start_time", 0))
                context = context if step is parent else set_span_in_context(step, context)
        except Exception:  # Another release of theirs: the span keeps the parent that it has.
            pass
        return start(tracer, name, context, *args, **more)


def _open_steps() -> Iterator[Any]:
    """LangChain's context names the node or the tool. Only its call stack names the model call."""
    module = sys.modules.get("openinference.instrumentation.langchain")
    if module and module.LangChainInstrumentor().is_instrumented_by_opentelemetry:
        yield module.get_current_span()
    if run := _model_run():
        for handler in run.handlers:
            if type(handler).__name__ == "OpenInferenceTracer":
                yield handler.get_span(run.run_id)
            elif type(handler).__name__ == "TraceloopCallbackHandler":
                yield handler.spans[run.run_id].span


def _model_run() -> Any:
    for frame, _ in walk_stack(sys._getframe()):
        is_model = frame.f_globals.get("__name__", "").startswith("langchain_core.language_models.")
        if is_model and (run := frame.f_locals.get("run_manager")):
            return run
    return None
