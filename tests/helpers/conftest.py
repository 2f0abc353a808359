import pytest
from opentelemetry import context, trace
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


@pytest.fixture(autouse=True)
def no_global_provider(monkeypatch):
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", None)  # The API lets a process set it only once.
    before = context.get_current()
    yield
    assert context.get_current() == before, "a step leaked its context"


@pytest.fixture
def app(make_app, monkeypatch):
    """An application whose provider is the global one. `spans()` is what another backend gets."""
    app, memory = make_app(), InMemorySpanExporter()
    app.provider.add_span_processor(SimpleSpanProcessor(memory))
    app.spans = memory.get_finished_spans
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", app.provider)
    return app
