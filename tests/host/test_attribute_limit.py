"""The SDK keeps 128 attributes of a span, and a long prompt has more."""

import random

import pytest
from opentelemetry.sdk.trace import SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from step_records import command
from support import Folder, chat_attributes, nodes, run_program

from otel_agent_report import Price, ReportProcessor

PRICES = {"m": Price.per_1m(input=1000, output=0)}
FILLER = [{f"filler.{side}.{number}": number for number in range(150)} for side in ("before", "after")]


def test_we_keep_what_the_sdk_drops_and_other_processors_see_no_change(tmp_path):
    def exported(seed, *processors):
        dice, given = random.Random(seed), {}
        provider = TracerProvider(span_limits=SpanLimits(dice.choice([0, 1, 8]), max_attribute_length=5))
        for processor in (*processors, SimpleSpanProcessor(memory := InMemorySpanExporter())):
            provider.add_span_processor(processor)
        with provider.get_tracer("test").start_as_current_span("x") as span:
            span.set_attribute("agent_report.kind", "agent")
            for _ in range(dice.randrange(12)):
                values = {
                    f"key{dice.randrange(20)}": dice.choice([dice.random(), "long text"]) for _ in range(3)
                }
                given |= values
                if dice.random() < 0.5:
                    span.set_attributes(values)
                else:
                    for key, value in values.items():
                        span.set_attribute(key, value)
        provider.shutdown()
        (seen,) = memory.get_finished_spans()
        return (list(seen.attributes.items()), seen.dropped_attributes), given

    for seed in range(15):
        seen, given = exported(seed, ReportProcessor(dir=tmp_path / str(seed), format="json"))
        assert seen == exported(seed)[0]
        (data,) = [node["data"] for node in nodes(Folder(tmp_path / str(seed)).report(), "agent")]
        data.pop("meta", None)
        assert data == {key: value[:5] if isinstance(value, str) else value for key, value in given.items()}


def test_a_long_langchain_prompt_keeps_its_usage(app):
    instrumentor = pytest.importorskip("openinference.instrumentation.langchain").LangChainInstrumentor()
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    usage = {"input_tokens": 900, "output_tokens": 9, "total_tokens": 909}
    instrumentor.instrument(tracer_provider=app.provider)
    try:
        GenericFakeChatModel(messages=iter([AIMessage("Done", usage_metadata=usage)])).invoke(
            [("user", f"Message {number}") for number in range(200)]
        )
    finally:
        instrumentor.uninstrument()
    (data,) = [node["data"] for node in nodes(app.report(), "chat")]
    assert (data["tokens"], len(data["promptDelta"]), data.get("notes")) == (909, 200, None)


def test_an_attribute_that_another_processor_deletes_stays_deleted(app):
    with app.span("chat m", chat_attributes()) as span:
        span.set_attribute("customer", "private value")
        span.set_attributes(FILLER[0])
        span.set_attribute("customer", "private value")
        del span._attributes["customer"]
    assert b"private value" not in app.all_bytes()


@pytest.mark.parametrize("scrubs_first", [True, False])
def test_dropped_text_does_not_get_past_a_processor_that_scrubs(make_app, scrubs_first):
    class Scrubbing(SpanProcessor):
        def on_end(self, span):
            span._attributes._dict.update({key: "-" for key in span.attributes if key.startswith("note.")})

    app, provider = make_app(), TracerProvider()
    for processor in (Scrubbing(), app.processor)[:: 1 if scrubs_first else -1]:
        provider.add_span_processor(processor)
    notes = [{f"note.{side}.{number}": "private value" for number in range(150)} for side in "ab"]
    span = provider.get_tracer("test").start_span("chat m")
    span.set_attributes(notes[0] | chat_attributes(3, 4) | notes[1])
    span.end()
    data = app.report()["data"]
    assert (data["tokens"], data["models"]) == (7, ["m"])
    assert ("private value" in str(app.report())) != scrubs_first


def test_a_span_that_is_laid_out_otherwise_is_left_alone(make_app):
    class Other(dict):
        dropped = 0

    class Replacing(SpanProcessor):
        def on_start(self, span, parent_context=None):
            span._attributes = Other(span._attributes)

    app, provider = make_app(), TracerProvider()
    for processor in (Replacing(), app.processor):
        provider.add_span_processor(processor)
    provider.get_tracer("test").start_span("chat m", attributes=chat_attributes(3, 4)).end()
    assert app.report()["data"]["tokens"] == 7


def test_where_usage_is_lost_every_sum_says_so_and_why(make_app, capsys):
    app = make_app("simple", prices=PRICES, log=True)
    with app.span("agent", {"agent_report.kind": "agent"}):
        app.tracer.start_span("chat m", attributes=chat_attributes(500, 0)).end()
        with app.span("chat m", chat_attributes()) as span:
            span.set_attributes(
                FILLER[0] | {"gen_ai.usage.input_tokens": 1000} | FILLER[1] | chat_attributes()
            )
    assert app.report()["data"]["callsOverLimit"] == 1
    assert app.records()[1]["dropped_attributes"] > 100
    outputs = {name: command(name, "--dir", app.path).stdout for name in ("show", "list", "stats")}
    outputs["records"] = command("list", *app.path.glob("steps/*.jsonl")).stdout
    for name, text in (outputs | {"terminal": capsys.readouterr().err}).items():
        assert "≥500" in text and "≥$0.50" in text, name
        assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in text and "price" not in text, name


@pytest.mark.parametrize("variable", [None, "OTEL_ATTRIBUTE_COUNT_LIMIT"])
def test_a_provider_of_ours_has_room_unless_a_variable_says_otherwise(tmp_path, variable):
    source = f"""
        otel_agent_report.install()
        with agent() as span:
            span.set_attributes({{f"key{{number}}": number for number in range(2000)}})
            assert len(span.attributes) == {50 if variable else 2002}
    """
    run_program(tmp_path, source, environment={variable: "50"} if variable else {})
