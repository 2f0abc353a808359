"""The JSONL records: their fields, and when they are written."""

import time
import zlib

import pytest
from opentelemetry import trace
from support import (
    agent_attributes,
    assert_outputs_agree,
    chat_attributes,
    span,
    tool_attributes,
    wait_until,
)

from otel_agent_report.recorder import run_writer


def test_the_fields_of_both_types(app):
    workflow = {
        "gen_ai.operation.name": "invoke_workflow",
        "session.id": "s1",
        "agent_report.meta.tenant": "acme",
    }
    chat = chat_attributes(
        9, 2, **{"gen_ai.response.finish_reasons": ["stop"], "agent_report.chat.attempts": 2}
    )
    tool = tool_attributes(
        "read", {"path": "é"}, "日本", **{"gen_ai.tool.call.id": "c1", "agent_report.meta.n": 1}
    )
    app.send(span(3, 2, "c", 1.5, 4, chat), span(4, 2, "t", 5, 6, tool, error="boom"))
    app.send(span(2, 1, "a", 1, 8, agent_attributes()), span(1, None, "invoke_workflow job", 0, 9, workflow))
    common = {"session_id": "s1", "prompt_id": f"{1:032x}", "parent_id": f"{2:016x}", "v": 1}
    common |= {"workflow": "job", "agent": "helper", "service": "shop"}
    model_call, tool_call = app.records()
    assert model_call == common | {
        "ts": "2027-01-01T00:00:00.001Z",
        "type": "model_call",
        "step_id": f"{3:016x}",
        "duration_ms": 2.5,
        "meta": {"tenant": "acme"},
        "model": "m",
        "stop_reason": "stop",
        "input_tokens": 9,
        "output_tokens": 2,
        "attempts": 2,
        "instrumentation": zlib.crc32(b'"test"'),
    }
    assert tool_call == common | {
        "ts": "2027-01-01T00:00:00.005Z",
        "type": "tool_call",
        "step_id": f"{4:016x}",
        "duration_ms": 1,
        "meta": {"tenant": "acme", "n": 1},
        "tool": "read",
        "tool_use_id": "c1",
        "input_bytes": 18,
        "output_bytes": 6,
        "error": "boom",
    }


def test_changed_arguments_and_repeats_survive_a_reload_and_need_no_content(make_app, tmp_path):
    inputs = [{"q": "a", "offset": 0}, {"q": "a", "offset": 10}, {"offset": 0, "q": "a"}, {"q": "b"}]
    for number, given in enumerate(inputs, 2):
        app = make_app(dir=tmp_path / "shared", content=False)
        app.send(
            span(number, 1, "t", number, number + 1, tool_attributes("search", given))
        ).provider.shutdown()
    assert [(record.get("changed_args"), record.get("repeat_of")) for record in app.disk.records()] == [
        (None, None),
        (["offset"], None),
        (["offset"], f"{2:016x}"),
        (["offset", "q"], None),
    ]


def test_a_run_across_midnight_is_in_both_days(app):
    app.send(
        span(2, 1, "t", -5, -4, tool_attributes()),
        span(3, 1, "t", 1, 2, tool_attributes()),
        span(1, None, "j", -9, 9),
    )
    assert len(app.records()) == 2
    assert sorted(path.name for path in app.path.glob("steps/*")) == ["2026-12-31.jsonl", "2027-01-01.jsonl"]


def test_records_and_the_page_appear_with_no_flush_while_the_run_goes_on(app, monkeypatch):
    monkeypatch.setattr(run_writer, "_WAIT_SECONDS", 0.1)
    with app.span("a", agent_attributes()) as root:
        wait_until(lambda: list(app.path.glob("*/.journal")))
        root.set_attribute("agent_report.meta.late", True)
        with app.span("t", tool_attributes()):
            pass
        (record,) = wait_until(app.disk.records)
        assert (record["agent"], record["meta"]) == ("helper", {"late": True})
        assert wait_until(app.disk.reports)[0]["data"]["state"] == "running"
    wait_until(lambda: app.disk.report()["data"]["outcome"] == "ok")
    assert len(app.disk.records()) == 1


@pytest.mark.parametrize("error", ["429", "ThrottlingException", "boom"])
def test_a_retry_replaces_the_record_of_its_failed_attempt(app, error):
    with app.span("a", agent_attributes()):
        with app.span("c", chat_attributes()) as failed:
            failed.set_status(trace.StatusCode.ERROR, error)
        assert [record["error"] for record in app.records()] == [error]
        with app.span("c", chat_attributes(5, 1)):
            pass
        assert [(record["attempts"], "error" in record) for record in app.records()] == [(2, False)]
    assert (app.report()["data"]["chatCalls"], app.report()["data"]["outcome"]) == (1, "ok")


def test_a_long_run_is_recorded_as_it_goes_with_the_same_result(app):
    with app.span("a", agent_attributes(**{"gen_ai.conversation.id": "s1"})):
        for turn in range(200):
            reply = [
                {"role": "assistant", "parts": [{"type": "tool_call", "id": f"c{turn}", "name": "search"}]}
            ]
            with app.span("c", chat_attributes(5, 1, reply=reply)), app.span("inner", chat_attributes(5, 1)):
                pass
            with app.span("t", tool_attributes("search", {"page": turn})):
                pass
            if turn % 70 == 69:
                assert len(app.records()) == 2 * turn + 2
            time.sleep(0)
    tools = [record for record in app.records() if record["type"] == "tool_call"]
    assert [(tool["tool_use_id"], tool["session_id"]) for tool in tools] == [
        (f"c{n}", "s1") for n in range(200)
    ]
    assert all(tool["changed_args"] == ["page"] for tool in tools[1:])
    assert_outputs_agree(app)


def test_an_agents_record_is_withdrawn_if_its_model_calls_come_late(app):
    app.send(span(1, None, "a", 0, 9, agent_attributes(**{"gen_ai.usage.input_tokens": 300})))
    assert wait_until(app.disk.records)[0]["reported_by_agent"] is True
    app.send(span(2, 1, "c", 1, 2, chat_attributes(300, 30)))
    assert [record["step_id"] for record in app.records()] == [f"{2:016x}"]


def test_each_turn_of_a_shared_trace_has_its_own_session(app):
    for number in (2, 4):
        session = agent_attributes(**{"gen_ai.conversation.id": f"s{number}"})
        app.send(
            span(number + 1, number, "t", number, 9, tool_attributes()),
            span(number, 1, "a", number, 9, session),
        )
    assert [record["session_id"] for record in app.records()] == ["s2", "s4"]


def test_inputs_that_differ_only_in_a_secret_are_not_repeats(app):
    app.send(*(span(n, 1, "t", n, 9, tool_attributes("login", {"password": f"secret{n}"})) for n in (2, 3)))
    assert {key: app.records()[1].get(key) for key in ("changed_args", "repeat_of")} == {
        "changed_args": ["password"],
        "repeat_of": None,
    }


def test_an_export_leaves_a_large_report_current(make_app):
    app = make_app("batch")
    for last in (300, 305):
        app.send(*(span(n, 999, "t", n, n, tool_attributes(), remote=True) for n in range(1, last + 1)))
        assert app.report()["data"]["toolCalls"] == last


def test_a_rate_limit_that_was_given_up_has_its_record_when_the_run_ends(app):
    app.send(
        span(2, 1, "c", 1, 2, chat_attributes(), error="429"), span(1, None, "a", 0, 9, agent_attributes())
    )
    assert [record["error"] for record in app.records()] == ["429"]


def test_a_bare_input_does_not_repeat_an_argument_called_input(app):
    for number, arguments in enumerate(([1], {"input": [1]}, {"input": [1]})):
        app.send(span(number + 2, 1, "t", number, number + 1, tool_attributes(arguments=arguments)))
    app.send(span(1, None, "a", 0, 9, agent_attributes()))
    assert ["repeat_of" in record for record in app.records()] == [False, False, True]
