"""A span that states usage or names a tool is a call, unless it sums or wraps others."""

import pytest
from support import (
    agent_attributes,
    assert_outputs_agree,
    chat_attributes,
    message,
    nodes,
    outline,
    span,
    tool_attributes,
)
from weather import J, figures, only

NAMES_TOOL = {"gen_ai.tool.name": "search"}


def usage(tokens_in, tokens_out, **more):
    return {"gen_ai.usage.input_tokens": tokens_in, "gen_ai.usage.output_tokens": tokens_out, **more}


def test_the_applications_root_with_a_sum_stays_the_root(app):
    app.send(span(2, 1, "ask", 1, 2, usage(10, 1)), span(3, 1, "ask", 3, 4, usage(20, 2)))
    report = app.send(span(1, None, "job", 0, 9, usage(30, 3))).report()
    assert (outline(report), figures(report)) == (["workflow job", "  chat ask", "  chat ask"], (30, 3, None))
    assert_outputs_agree(app)


@pytest.mark.parametrize(("name", "calls"), [("summary", 2), ("ask", 3)])
def test_a_sum_beside_the_calls(app, name, calls):
    app.send(span(2, 1, "ask", 1, 2, usage(10, 1)), span(3, 1, "ask", 3, 4, usage(20, 2)))
    app.send(span(4, 1, name, 5, 6, usage(30, 3)), span(1, None, "job", 0, 9))
    assert app.report()["data"]["chatCalls"] == calls


def test_a_wrapper_keeps_what_it_stated(app):
    stated = {
        "gen_ai.usage.cost": 0.5,
        "gen_ai.system_instructions": "Be brief.",
        "gen_ai.output.messages": J([message("assistant", "Rain.")]),
    }
    app.send(
        span(3, 2, "chat m", 2, 3, chat_attributes(10, 1)), span(2, 1, "turn", 1, 8, usage(10, 1) | stated)
    )
    data = only(app.send(span(1, None, "job", 0, 9)).report(), "step")["data"]
    assert (data["instructions"], data["output"]) == ("Be brief.", "Rain.")
    assert data["usage"] == {"promptTokens": 10, "completionTokens": 1, "costUsd": 0.5}


def test_a_created_agent_keeps_its_instructions_and_model(app):
    stated = {"gen_ai.system_instructions": "Be brief.", "gen_ai.request.model": "m"}
    app.send(span(2, 1, "create_agent a", 1, 2, stated | {"gen_ai.operation.name": "create_agent"}))
    data = only(app.send(span(1, None, "a", 0, 9, agent_attributes())).report(), "step")["data"]
    assert (data["instructions"], data["usage"]) == ("Be brief.", {"model": "m"})


@pytest.mark.parametrize(
    "spans",
    [
        [(2, 1, "dispatch", NAMES_TOOL), (3, 2, "run", NAMES_TOOL)],
        [(2, 1, "approve", NAMES_TOOL), (3, 1, "run", tool_attributes())],
        [(2, 1, "run", tool_attributes()), (3, 2, "sandbox", NAMES_TOOL)],
        [
            (number, 1, name, NAMES_TOOL | {"gen_ai.tool.call.id": "c1"})
            for number, name in ((2, "approve"), (3, "run"))
        ],
    ],
)
def test_the_phases_of_a_tool_call_are_one_call(app, spans):
    app.send(
        *(span(number, parent, name, number, 8, attributes) for number, parent, name, attributes in spans)
    )
    assert only(app.send(span(1, None, "job", 0, 9)).report(), "tool")["data"]["spanName"] == "run"


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [
        (chat_attributes(), chat_attributes(20, 2), (20, 2, None)),
        (chat_attributes(20, 2), chat_attributes(20, 2), (20, 2, None)),
        (chat_attributes(20, 2), {}, (20, 2, None)),  # The agent beneath reports the same usage.
        (chat_attributes(7, 1), chat_attributes(20, 2), (27, 3, None)),  # A call that handed over.
    ],
)
def test_a_model_span_above_an_agent(app, outer, inner, expected):
    app.send(span(3, 2, "c", 2, 7, inner), span(2, 1, "a", 1, 8, agent_attributes() | usage(20, 2)))
    assert figures(app.send(span(1, None, "c", 0, 9, outer)).report()) == expected


@pytest.mark.parametrize(("start", "tokens_in"), [(2, 30), (20, 60)])
def test_calls_whose_parent_was_lost_belong_to_the_agent_around_them_in_time(app, start, tokens_in):
    app.send(span(3, 99, "chat m", start, start + 1, chat_attributes(30, 3)))
    app.send(span(2, 1, "a", 1, 8, agent_attributes() | usage(30, 3)), span(1, None, "job", 0, 30))
    assert app.report()["data"]["promptTokens"] == tokens_in


@pytest.mark.parametrize(("operation", "own"), [("framework", [10, 15, 20]), ("execute_tool", [10, 25, 45])])
def test_spring_ai_1_states_running_totals_and_2_does_not(app, operation, own):
    tool = {
        "gen_ai.operation.name": operation,
        "spring.ai.kind": "tool_call",
        "spring.ai.tool.definition.name": "f",
    }
    for number, tokens_in in ((2, 10), (4, 25), (6, 45)):
        app.send(span(number, 1, "chat m", number, number + 0.5, chat_attributes(tokens_in, number)))
        app.send(span(number + 1, 1, "tool_call f", number + 1, number + 1.5, tool))
    report = app.send(span(1, None, "call", 0, 9, {"spring.ai.kind": "advisor"})).report()
    assert [chat["data"]["promptTokens"] for chat in nodes(report, "chat")] == own
    assert_outputs_agree(app)


def test_spans_with_no_scope_are_told_apart_by_name(app):
    for number, name in ((2, "ChatOpenAI"), (3, "ChatOpenAI"), (4, "ChatCompletion"), (5, "ChatCompletion")):
        app.send(span(number, 1, name, number, 20 - number, chat_attributes(10, 1), scope=""))
    assert app.send(span(1, None, "job", 0, 30, scope="")).report()["data"]["chatCalls"] == 2


@pytest.mark.parametrize(
    ("outer", "error"), [(chat_attributes(), "overloaded"), (chat_attributes(9, 9), None)]
)
def test_a_framework_that_swallows_its_clients_error(app, outer, error):
    app.send(span(2, 1, "chat m", 1, 2, chat_attributes(), scope="client", error="overloaded"))
    assert only(app.send(span(1, None, "llm", 0, 3, outer)).report(), "chat").get("error") == error


@pytest.mark.parametrize("caller", [agent_attributes(), {}])
@pytest.mark.parametrize(("stated", "tokens_in"), [(500, 509), (9, 9)])
def test_the_calls_of_a_tool_are_not_its_callers(app, caller, stated, tokens_in):
    app.send(span(4, 3, "chat m", 3, 4, chat_attributes(9, 9)), span(3, 2, "t", 2, 8, tool_attributes()))
    app.send(span(2, 1, "a", 1, 9, caller | usage(stated, 9)), span(1, None, "job", 0, 9))
    assert app.report()["data"]["promptTokens"] == tokens_in


def test_a_summary_after_each_turn(app):
    for turn, tokens in ((2, 5), (4, 9)):
        app.send(span(turn, 1, "chat m", turn, turn + 1, chat_attributes(tokens, 1)))
        app.send(span(turn + 1, 1, "summary", turn + 1.5, turn + 1.5, usage(tokens, 1)))
    assert figures(app.send(span(1, None, "job", 0, 9)).report()) == (14, 2, None)


@pytest.mark.parametrize(
    ("name", "attributes", "calls"),
    [
        ("generate", {"llm.model": "x", "llm.usage.prompt_tokens": 7}, 2),
        ("judge", usage(9, 9, **{"gen_ai.request.model": "x"}), 2),
        ("stream", {"gen_ai.request.model": "x", "gen_ai.response.id": "r1"}, 2),
        ("count_tokens", {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 700}, 1),
    ],
)
def test_a_span_with_no_operation_beside_a_call(app, name, attributes, calls):
    app.send(span(2, 1, "chat m", 1, 2, chat_attributes(9, 9)), span(3, 1, name, 3, 4, attributes))
    assert app.send(span(1, None, "job", 0, 9)).report()["data"]["chatCalls"] == calls


@pytest.mark.parametrize(("traced", "kinds"), [(True, ["workflow", "chat"]), (False, ["workflow", "agent"])])
def test_a_workflows_usage_counts_if_no_call_is_traced(app, traced, kinds):
    app.send(*[span(2, 1, "chat m", 1, 2, chat_attributes(50, 5))] * traced)
    workflow = usage(50, 5, **{"gen_ai.operation.name": "invoke_workflow"})
    report = app.send(span(1, None, "flow", 0, 9, workflow)).report()
    assert ([node["kind"] for node in nodes(report)], figures(report)) == (kinds, (50, 5, None))
    assert_outputs_agree(app)


@pytest.mark.parametrize(
    ("start", "inner"),
    [
        (2, chat_attributes(10, 2)),
        (2, chat_attributes(10, 1, prompt=[message("user", "Rome?")])),
        (2, chat_attributes(10, 1, reply=[message("assistant", "Sun")])),
        (400, chat_attributes(10, 1)),
    ],
)
def test_with_no_scopes_a_name_and_an_input_count_do_not_make_a_duplicate(app, start, inner):
    outer = chat_attributes(10, 1, prompt=[message("user", "Oslo?")], reply=[message("assistant", "Rain")])
    app.send(
        span(2, 1, "classify", 1, 900, outer, scope=""), span(3, 1, "guard", start, 899, inner, scope="")
    )
    assert app.send(span(1, None, "job", 0, 999, scope="")).report()["data"]["chatCalls"] == 2
