"""The application's own attributes and metadata become meta, in the records and in every command."""

import json

import pytest
from step_records import answer
from support import agent_attributes, assert_outputs_agree, chat_attributes, span, tool_attributes

from otel_agent_report import analysis, load_run

METADATA = {"customer": "initech", "rows": 3, "long": "x" * 121, "nested": {"a": 1}, "langgraph_step": 2}


def one_call(app, root=None, agent=None, call=None, trace=1):
    return app.send(
        span(3, 2, "chat", 2, 3, chat_attributes(5, 5) | (call or {}), trace=trace),
        span(2, 1, "agent", 1, 4, agent_attributes() | (agent or {}), trace=trace),
        span(1, 0, "GET /ask", 0, 5, root, trace=trace),
    )


@pytest.mark.parametrize(
    ("attributes", "meta"),
    [
        (
            {"customer": "initech", "app.beta": True, "n": 0},
            {"customer": "initech", "app.beta": True, "n": 0},
        ),
        ({"metadata": json.dumps(METADATA)}, {"customer": "initech", "rows": 3}),
        ({"langsmith.metadata.plan": "pro", "langsmith.metadata.ls_provider": "x"}, {"plan": "pro"}),
        ({"enduser.id": "u1", "tag.tags": ["a", "seq:step:1"]}, {"user_id": "u1", "tags": ["a"]}),
        (
            {"gen_ai.prompt.name": "p", "gen_ai.prompt.version": "7"},
            {"prompt_name": "p", "prompt_version": "7"},
        ),
        ({"http.route": "/ask", "note": "two\nlines", "body": '{"a": 1}', "ids": [1, 2]}, None),
    ],
)
@pytest.mark.parametrize("place", ["root", "agent", "call"])
def test_what_becomes_meta(app, place, attributes, meta):
    (record,) = one_call(app, **{place: attributes}).records()
    assert (record.get("meta"), analysis.list_runs(app.path)["runs"][0].get("meta")) == (meta, meta)
    assert_outputs_agree(app)


def test_a_run_whose_root_span_is_an_agent_has_its_meta(app):
    app.send(span(1, 0, "agent", 0, 5, agent_attributes() | {"customer": "initech"})).reports()
    assert load_run(app.path).meta == {"customer": "initech"}


def test_the_nearest_value_holds_but_no_attribute_overrides_meta(app):
    one_call(app, {"tier": 1, "agent_report.meta.plan": "pro"}, call={"tier": 2, "plan": "free"})
    assert app.records()[0]["meta"] == {"tier": 2, "plan": "pro"}
    assert [name for name in app.report()["data"] if name.endswith("tier")] == ["tier"]
    for tier in (1, 2):
        assert analysis.list_runs(app.path, where={"tier": tier})["runs"][0]["meta"]["tier"] == 1


def test_every_command_filters_and_groups_by_an_attribute(app):
    for trace, customer in enumerate(("initech", "initech", "zeta"), 1):
        one_call(app, {"customer": customer, "seats": trace * 5}, trace=trace).reports()
    groups = answer("stats", app.path, "--by", "meta.customer")["groups"]
    assert [(each["meta.customer"], each["runs"]) for each in groups] == [("initech", 2), ("zeta", 1)]
    assert len(answer("list", app.path, "--where", "seats>5", "--where", "customer=initech")["runs"]) == 1
    assert [row["meta.seats"] for row in analysis.steps(app.path, where="customer=zeta")] == [15]


def test_without_content_only_numbers_booleans_and_explicit_meta_are_kept(make_app):
    root = {"customer": "initech", "seats": 5, "agent_report.meta.plan": "pro"}
    app = one_call(make_app(content=False), root, {"metadata": json.dumps(METADATA)})
    assert app.records()[0]["meta"] == {"seats": 5, "plan": "pro", "rows": 3}
    assert b"initech" not in app.all_bytes()


def test_a_secret_is_masked_in_meta(app):
    one_call(app, {"api_key": "Xq7vR2pL9sT4", "metadata": '{"password": "Zk8wN3mB6yH1"}'})
    assert b"Xq7vR2pL9sT4" not in app.all_bytes() and b"Zk8wN3mB6yH1" not in app.all_bytes()


def test_a_judge_does_not_label_the_run(app):
    app.send(
        span(4, 1, "judge", 6, 9, {"agent_report.evaluation": "judge"}),
        span(5, 4, "chat", 7, 8, chat_attributes(1, 1, **{"gen_ai.prompt.version": "judge-1"})),
        span(6, 2, "node", 1, 4),
        span(3, 6, "chat", 2, 3, chat_attributes(5, 5, **{"gen_ai.prompt.version": "agent-2"})),
        span(2, 1, "agent", 1, 4, agent_attributes()),
        span(1, 0, "eval", 0, 9),
    )
    assert analysis.runs(app.path)[0]["meta.prompt_version"] == "agent-2"


@pytest.mark.parametrize("label", ["item", "item_{}"])
def test_what_an_index_row_has_no_room_for_is_found_in_the_records(app, label):
    calls = (span(n, 1, "t", n, n + 1, tool_attributes(**{label.format(n): n})) for n in range(2, 150))
    app.send(*calls, span(1, 0, "agent", 0, 200, agent_attributes()))
    assert load_run(app.path).tool_calls == 148
    assert len(analysis.list_runs(app.path, where={label.format(140): 140})["runs"]) == 1
