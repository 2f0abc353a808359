"""Tracing inside a launched process. It starts with the standard library, and waits for the first span.

The global provider is left for the program to set, and the program's own processors come before ours.
"""

import atexit
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

from .._imports import after_import
from .._patches import around
from .._writers import open_writers, run_listeners
from ..ingest.sdk.instrumentors import instrument_libraries
from ..ingest.sdk.libraries import LIBRARIES, withdraw_content_switches

_DEPENDENCIES = ("jinja2", "msgspec", "opentelemetry", "orjson")


def start(notes_path: str) -> None:
    """The start-up hook. What the launcher should hear is appended to *notes_path*, as JSON lines."""

    def note(**fields: object) -> None:
        # This process may have outlived the launcher.
        with suppress(OSError), open(notes_path, "a", encoding="ascii") as file:
            file.write(json.dumps(fields) + "\n")

    def tell(sentence: str) -> None:
        note(sentence=sentence)

    note()
    if not all(map(find_spec, _DEPENDENCIES)):
        advice = f"{sys.executable} is not traced. Install otel-agent-report in its environment."
        for library in LIBRARIES:
            if not library.is_general:
                after_import(library.module, partial(tell, advice))
        return
    atexit.register(_finish_runs)  # Registered first, so it runs after the program's exit hooks.
    run_listeners.append(lambda folder, run_id: note(folder=folder, run=run_id))
    after_import("opentelemetry.trace", _stand_in_for_provider)
    after_import("opentelemetry.sdk.trace", _watch_for_exporters)
    after_import("opentelemetry.sdk.trace", partial(_join_providers, tell))
    instrument_libraries(_wants_content, tell, private=True)


def _finish_runs() -> None:
    for writer in open_writers():
        writer.finish()
    if getattr(sys, "last_type", None) is KeyboardInterrupt and not hasattr(sys, "ps1"):
        # Python ends by SIGINT only if the last text that it compiled and ran raised this, and our late
        # imports ran some. Otherwise the status would be 1, and Ctrl-C would not stop a shell's loop.
        with suppress(KeyboardInterrupt):
            exec("raise KeyboardInterrupt")


def _wants_content() -> bool:
    from ..options import resolve_options

    options = [writer.options for writer in open_writers()] or [resolve_options(prices=None)]
    return all(each.content for each in options)


def _stand_in_for_provider() -> None:
    """Until the program sets a global provider, which it can do only once, spans go to one of ours."""
    proxy = sys.modules["opentelemetry.trace"].ProxyTracer
    real_tracer = proxy._tracer.fget

    def tracer(self: Any) -> Any:
        if (real := real_tracer(self)) is not self._noop_tracer:
            return real
        from ..ingest.sdk.private import own_tracer

        return own_tracer(self)

    proxy._tracer = property(tracer)


def _watch_for_exporters() -> None:
    @around(sys.modules["opentelemetry.sdk.trace"].TracerProvider, "add_span_processor")
    def check_and_add(add: Any, self: Any, span_processor: Any) -> None:
        from ..ingest.sdk.private import is_ours

        if not is_ours(span_processor):
            withdraw_content_switches()
        add(self, span_processor)


def _join_providers(tell: Callable[[str], None]) -> None:
    """Add our processor to each provider as its first span starts, when its set-up is over."""
    import threading

    sdk, joining = sys.modules["opentelemetry.sdk.trace"], threading.RLock()

    @around(sdk.Tracer, "start_span")
    def join_first(start: Any, tracer: Any, name: str, context: Any = None, *args: Any, **named: Any) -> Any:
        processors = getattr(tracer, "span_processor", None)
        if processors is not None and not hasattr(processors, "_has_agent_report"):
            with joining:
                if not hasattr(processors, "_has_agent_report"):
                    try:
                        from .processor import join

                        join(processors)
                    except Exception as error:
                        tell(f"spans cannot be recorded ({type(error).__name__}: {error})")
                    processors._has_agent_report = True
        with suppress(Exception):
            if not sdk.trace_api.get_current_span(context).get_span_context().is_valid:
                from .loops import in_loop

                tracer = in_loop(tracer, name, named.get("attributes"))
        return start(tracer, name, context, *args, **named)
