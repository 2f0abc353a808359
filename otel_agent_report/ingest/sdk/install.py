"""Set-up in one line."""

import os
from random import Random
from typing import Any, Unpack
from weakref import finalize

from opentelemetry import trace
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator

from ..._log import describe, say, warn_once
from ...limits import MAX_SPAN_ATTRIBUTES
from ...options import OptionArguments
from .processor import ReportProcessor

_installed: dict[int, list[ReportProcessor]] = {}  # By the provider's id: Logfire's has no hash.


def install(*, instrument: bool = False, **options: Unpack[OptionArguments]) -> ReportProcessor:
    """Join the global tracer provider, or create one if there is none, and return the processor.

    With *instrument*, also turn on the tracing of each agent framework and model client that is imported.
    Calling it again with the same options, as a notebook does, changes nothing.
    """
    processor = _join_global_provider(ReportProcessor(**options))
    if instrument:
        from .instrumentors import instrument_libraries

        chosen = processor.writer.options
        instrument_libraries(
            lambda: chosen.content, lambda text: None if chosen.quiet else say(f"otel-agent-report: {text}")
        )
    return processor


def new_provider() -> TracerProvider:
    return TracerProvider(id_generator=_OwnIds(), span_limits=_span_limits())


def _join_global_provider(processor: ReportProcessor) -> ReportProcessor:
    if from_scratch := isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(new_provider())
    provider: Any = trace.get_tracer_provider()
    if not hasattr(provider, "add_span_processor"):
        warn_once(
            "provider",
            f"the global tracer provider ({type(provider).__name__}) takes no span processor, so there will "
            "be no report. Give your instrumentation an SDK TracerProvider with a ReportProcessor, or export "
            "OTLP to `otel-agent-report serve`.",
        )
        return processor
    if id(provider) not in _installed:
        finalize(provider, _installed.pop, id(provider), None).atexit = False
    earlier = _installed.setdefault(id(provider), [])
    for other in earlier:
        if other.writer.options == processor.writer.options and not other.writer.closed:
            return other
    for other in earlier:
        if other.writer.options.dir == processor.writer.options.dir:
            other.shutdown()  # New options for the same folder replace the old.
    earlier.append(processor)
    processor.goes_last = True
    if type(provider).__module__.startswith("phoenix."):
        # By default Phoenix would drop its own exporter.
        provider.add_span_processor(processor, replace_default_processor=False)
    else:
        provider.add_span_processor(processor)
    try:
        join_logs(processor, create=from_scratch)
    except Exception as error:
        warn_once("logs", f"content that is sent as log records will be missing ({describe(error)})")
    return processor


def _span_limits() -> SpanLimits:
    """The SDK's 128 attributes and events are too few for a long prompt. A variable still decides."""

    def unless_set(*names: str) -> int | None:
        is_set = any(f"OTEL_{name}_COUNT_LIMIT" in os.environ for name in names)
        return None if is_set else MAX_SPAN_ATTRIBUTES

    return SpanLimits(
        max_span_attributes=unless_set("ATTRIBUTE", "SPAN_ATTRIBUTE"), max_events=unless_set("SPAN_EVENT")
    )


class _OwnIds(IdGenerator):
    """The SDK's ids come from the global `random`, which alters a seeded program and repeats after a seed."""

    def __init__(self) -> None:
        self._random = Random()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._random.seed)

    def generate_span_id(self) -> int:
        return self._random.getrandbits(64) or 1

    def generate_trace_id(self) -> int:
        return self._random.getrandbits(128) or 1

    def is_trace_id_random(self) -> bool:
        return True


def join_logs(processor: ReportProcessor, *, create: bool) -> None:
    from .logs import ReportLogProcessor, logs_module

    api = logs_module("opentelemetry.logs")
    # A global provider can be set only once, and an application with its own set-up may be about to.
    if create and type(api.get_logger_provider()).__name__ == "ProxyLoggerProvider":
        api.set_logger_provider(logs_module("opentelemetry.sdk.logs").LoggerProvider())
    if hasattr(provider := api.get_logger_provider(), "add_log_record_processor"):
        provider.add_log_record_processor(ReportLogProcessor(processor))
