"""A span that states the sum of the calls beside it is not counted again. A call that only looks so is."""

import random

import pytest
from support import agent_attributes, assert_outputs_agree, chat_attributes, message, nodes, span
from weather import only

ID = "gen_ai.response.id"
TWO = [(100, 400, 10, 1), (500, 900, 20, 2)]  # Start, end, input and output.


def usage(tokens_in, tokens_out):
    return {"gen_ai.usage.input_tokens": tokens_in, "gen_ai.usage.output_tokens": tokens_out}


def totals(app, calls, *others, parent=1):
    for number, (start, end, *counts) in enumerate(calls, 10):
        app.send(span(number, parent, "chat m", start, end, chat_attributes(*counts, **{ID: f"r{number}"})))
    data = app.send(*others, span(1, None, "job", 0, 9000)).report()["data"]
    assert_outputs_agree(app)
    return data["chatCalls"], data["promptTokens"]


@pytest.mark.parametrize(
    ("stated", "start", "end", "expected"),
    [
        (agent_attributes() | usage(30, 3), 50, 950, (2, 30)),
        (agent_attributes() | usage(20, 2), 50, 950, (2, 30)),  # Only its last call's.
        (agent_attributes() | usage(700, 70) | {ID: "r11"}, 50, 950, (2, 30)),  # The conversation's so far.
        ({"gen_ai.operation.name": "invoke_workflow"} | usage(30, 3), 50, 950, (2, 30)),
        (chat_attributes(30, 3), 50, 950, (2, 30)),
        (chat_attributes(30, 3, **{ID: "r11"}), 50, 950, (2, 30)),
        (chat_attributes(30, 3), 900, 900, (2, 30)),  # Written when the turn is over.
        (chat_attributes(30, 3), 901, 901.1, (2, 30)),
        (chat_attributes(20, 2), 450, 950, (2, 30)),  # A turn of one call.
        # Each of these is a call of its own.
        (agent_attributes() | usage(31, 3), 50, 950, (3, 61)),
        (agent_attributes() | usage(30, 3), 1000, 1900, (3, 60)),
        (chat_attributes(30, 3), 1000, 1900, (3, 60)),
        (chat_attributes(30, 3), 200, 950, (3, 60)),
        (chat_attributes(30, 4), 50, 950, (3, 60)),
        (chat_attributes(30, 3, model="other"), 50, 950, (3, 60)),
        (chat_attributes(30, 3, **{ID: "own"}), 50, 950, (3, 60)),
    ],
)
@pytest.mark.parametrize("scope", ["test", "other"])
def test_a_span_beside_two_calls(app, stated, start, end, scope, expected):
    assert totals(app, TWO, span(2, 1, "turn", start, end, stated, scope=scope)) == expected


@pytest.mark.parametrize(
    ("ids", "scope", "calls"), [(False, "test", 3), (True, "test", 2), (False, "other", 2)]
)
def test_a_span_named_like_its_calls_is_their_sum_only_if_it_differs_in_form(app, ids, scope, calls):
    for number, (start, end, *counts) in enumerate(TWO, 10):
        stated = chat_attributes(*counts) | ({ID: f"r{number}"} if ids else {})
        app.send(span(number, 1, "chat m", start, end, stated))
    assert totals(app, [], span(2, 1, "chat m", 50, 950, chat_attributes(30, 3), scope=scope))[0] == calls


def test_concurrent_agents_each_sum_their_own_calls(app):
    calls = [*TWO, (110, 410, 13, 5), (510, 910, 27, 6)]
    agents = [
        span(2, 1, "a", 50, 950, agent_attributes("a") | usage(30, 3)),
        span(3, 1, "b", 60, 960, agent_attributes("b") | usage(40, 11)),
        span(4, 1, "remote", 70, 970, agent_attributes("remote") | usage(500, 9)),
    ]
    assert totals(app, calls, *agents) == (5, 570)


def test_no_call_among_hundreds_at_once_is_a_sum_by_chance(app):
    rng = random.Random(1)
    for number in range(2, 502):
        counts = chat_attributes(rng.randrange(100, 5000), rng.randrange(10, 500))
        app.send(span(number, 1, f"ask {number % 7}", rng.randrange(50), rng.randrange(1000, 9000), counts))
    assert totals(app, [])[0] == 500


def test_a_summary_of_each_turn_and_one_of_the_run(app):
    summaries = [
        span(2, 1, "turn", 50, 950, chat_attributes(30, 3)),
        span(3, 1, "turn", 1000, 2000, chat_attributes(40, 4)),
        span(4, 1, "total", 10, 3000, chat_attributes(70, 7)),
        span(5, 1, "run", 20, 2500),
    ]
    assert totals(app, [*TWO, (1100, 1900, 40, 4)], *summaries, parent=5) == (3, 70)


def test_the_sum_of_many_calls_that_two_layers_traced(app):
    calls = [(10 * n, 10 * n + 5, 100 + n * n, n) for n in range(1, 61)]
    inner = [
        span(100 + n, 10 + n, "client", start, end, chat_attributes(*counts), scope="client")
        for n, (start, end, *counts) in enumerate(calls)
    ]
    total = [sum(call[at] for call in calls) for at in (2, 3)]
    agent = span(2, 1, "a", 1, 999, agent_attributes() | usage(*total))
    assert totals(app, calls, agent, *inner) == (60, total[0])


def test_equal_counts_with_another_reply_or_under_another_agent_are_no_summary(app):
    def said(text):
        return chat_attributes(10, 1, reply=[message("assistant", text)])

    others = [
        span(2, 1, "draft", 50, 950, said("Rain.")),
        span(3, 1, "critic", 100, 900, said("Sun.")),
        span(4, 1, "remote", 2000, 2900, agent_attributes("remote") | usage(10, 1)),
        span(5, 1, "local", 2010, 2800, agent_attributes("local")),
    ]
    assert totals(app, [(2100, 2700, 10, 1)], *others, parent=5) == (4, 40)


COST = {"gen_ai.usage.cost": 0.5}


@pytest.mark.parametrize(
    ("wrapper", "calls", "cost"),
    [
        (COST, [{}], 0.5),
        (COST | agent_attributes(), [{}], 0.5),
        (COST | usage(10, 1), [{}], 0.5),
        (COST, [{"gen_ai.usage.cost": 0.2}], 0.2),
        (COST, [{"gen_ai.usage.cost": 0.2}] * 2, 0.4),
        (COST, [{}, {}, {}], 0.5),
        (COST | usage(20, 2), [{}, {"gen_ai.usage.cost": 0.2}], 0.5),
        (COST | agent_attributes() | usage(90, 9), [{}], None),  # It covers calls that are not here.
    ],
)
def test_a_cost_on_a_wrapper(app, wrapper, calls, cost):
    for number, more in enumerate(calls, 4):
        app.send(span(number, 3, "chat m", number, number + 0.5, chat_attributes(10, 1) | more))
    app.send(span(3, 2, "retry", 2, 8), span(2, 1, "llm", 1, 9, wrapper), span(1, None, "job", 0, 10))
    assert app.report()["data"].get("costUsd") == cost
    assert_outputs_agree(app)


@pytest.mark.parametrize("parent", [1, 2], ids=["beside", "beneath"])
def test_a_cost_of_several_calls_is_divided_by_their_tokens(app, parent):
    app.send(span(3, parent, "chat m", 2, 3, chat_attributes(9, 1)))
    app.send(span(4, parent, "chat m", 4, 5, chat_attributes(36, 4)))
    app.send(span(2, 1, "a", 1, 9, COST | agent_attributes() | usage(45, 5)), span(1, None, "job", 0, 10))
    assert [(each["cost_usd"], each["cost_approximate"]) for each in app.records()] == [
        (0.1, True),
        (0.4, True),
    ]


def test_a_summary_of_one_call_gives_it_its_cost(app):
    totals(app, TWO[:1], span(2, 1, "turn", 50, 950, chat_attributes(10, 1) | COST))
    assert only(app.report(), "chat")["data"]["costUsd"] == 0.5
    assert [node["name"] for node in nodes(app.report(), "step")] == ["turn"]
