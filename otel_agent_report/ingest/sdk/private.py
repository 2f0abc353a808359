"""Keeping the spans that `run` turned on, with their prompts, from the program's own exporters."""

from functools import cache
from typing import Any

from opentelemetry import trace


class PrivateProvider(trace.TracerProvider):
    """Stands for the global provider while that has only our processors, and otherwise for one of ours."""

    def get_tracer(self, *scope: Any, **named: Any) -> trace.Tracer:
        return _PrivateTracer(*scope, **named)


class _PrivateTracer(trace.ProxyTracer):
    @property
    def _tracer(self) -> trace.Tracer:
        tracer = super()._tracer
        processors = getattr(getattr(tracer, "span_processor", None), "_span_processors", (None,))
        return tracer if all(map(is_ours, processors)) else own_tracer(self)


def is_ours(processor: object) -> bool:
    return type(getattr(processor, "span_exporter", processor)).__module__.startswith("otel_agent_report.")


def own_tracer(proxy: trace.ProxyTracer) -> trace.Tracer:
    """The tracer of the same scope from a provider that the program cannot reach."""
    return _own_tracer(proxy._instrumenting_module_name, proxy._instrumenting_library_version)


@cache
def _own_tracer(name: str, version: str | None) -> trace.Tracer:
    return own_provider().get_tracer(name, version)


@cache
def own_provider() -> trace.TracerProvider:
    from .install import new_provider

    return new_provider()
