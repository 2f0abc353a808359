"""What the report says for the transcript, the graph and the context chart."""

import json

import pytest
from conversations import usage
from support import agent_attributes, chat_attributes, message, nodes, span, tool_attributes

SYSTEM, QUESTION = message("system", "Be brief."), message("user", "Is it raining?")


def asks(name, arguments, **id):
    return {"role": "assistant", "parts": [{"type": "tool_call", "name": name, "arguments": arguments, **id}]}


def told(response, **id):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "response": response, **id}]}


def chat(number, parent, start, prompt=None, reply=None, tokens=10):
    return span(
        number, parent, "c", start, start + 5, chat_attributes(tokens, 1, "m", prompt, reply and [reply])
    )


def data_of(app, kind, *spans):
    return [node["data"] for node in nodes(app.send(*spans, span(1, None, "w", 0, 99)).report(), kind)]


def test_question_that_is_asked_again_is_new(app):
    prompts = [[SYSTEM, QUESTION], [SYSTEM, message("user", "Is it cold?")], [SYSTEM, QUESTION]]
    chats = [chat(at + 2, 1, at * 10, each, message("assistant", f"{at}")) for at, each in enumerate(prompts)]
    assert [data["newMessages"] for data in data_of(app, "chat", *chats)] == [[0, 1], [1], [1]]


def test_assistant_message_is_history_only_if_it_echoes_the_last_reply(app):
    echo, other = message("assistant", "Hello  there"), message("assistant", "Put in by the framework")
    first = chat(2, 1, 0, [QUESTION], message("assistant", "Hello there"))
    assert data_of(app, "chat", first, chat(3, 1, 10, [QUESTION, echo, other]))[1]["newMessages"] == [2]


def test_another_agents_system_prompt_is_new_and_no_change(app):
    reply = message("assistant", "Ask billing.")
    chats = [
        chat(4, 2, 0, [SYSTEM, QUESTION], reply),
        chat(5, 3, 10, [message("system", "Bill."), QUESTION, reply]),
    ]
    agents = [
        span(2, 1, "a", 0, 6, agent_attributes("triage")),
        span(3, 1, "a", 9, 16, agent_attributes("billing")),
    ]
    second = data_of(app, "chat", *chats, *agents)[1]
    assert (second["newMessages"], "systemChanged" in second, "continues" in second) == ([0], False, True)


@pytest.mark.parametrize("id", [{"id": "c1"}, {}], ids=["by id", "by order"])
@pytest.mark.parametrize(
    ("asked", "heard", "marks"),
    [
        ({"city": "Oslo"}, '{"mm": 3, "wind": 9}', set()),
        ({"city": "Oslo"}, {"result": {"mm": 3, "wind": 9}}, set()),
        ({"city": "Oslo"}, "{'mm': 3, 'wind': 9}", set()),
        ({"city": "oslo!"}, '{"mm": 3, "wi…', {"argumentsDiffer", "resultDiffers"}),
    ],
)
def test_tool_points_to_what_the_model_said_and_heard(app, id, asked, heard, marks):
    call = asks("rain", asked, **id)
    tool = span(3, 1, "t", 6, 7, tool_attributes("rain", {"city": "Oslo"}, json.dumps({"mm": 3, "wind": 9})))
    chats = [chat(2, 1, 0, [QUESTION], call), chat(4, 1, 10, [QUESTION, call, told(heard, **id)])]
    (data,) = data_of(app, "tool", tool, *chats)
    assert (data["callAt"], data["answeredIn"], data["answerAt"]) == (0, f"{4:016x}", [2, 0])
    assert data.keys() & {"argumentsDiffer", "resultDiffers"} == marks


def test_tool_around_a_sub_agent_has_its_totals(app):
    inside = [chat(4, 3, 1), chat(5, 3, 10, tokens=None), span(6, 3, "c", 20, 21, chat_attributes())]
    (tool,) = data_of(app, "tool", *inside, span(3, 2, "s", 0, 30), span(2, 1, "t", 0, 30, tool_attributes()))
    assert tool["nestedTotals"] == {"tokens": 12, "callsWithoutUsage": 2}  # One has half of its usage.
    assert {node["data"]["calledBy"] for node in nodes(app.report(), "chat")} == {f"{2:016x}"}


def test_agents_cost_lacks_an_embedding_without_a_price(app):
    embedding = span(3, 1, "e", 0, 1, {"gen_ai.operation.name": "embeddings"})
    paid = span(2, 1, "c", 2, 3, chat_attributes(5, 1, **{"gen_ai.usage.cost": 0.5}))
    (agent,) = nodes(
        app.send(embedding, paid, span(1, None, "a", 0, 9, agent_attributes())).report(), "agent"
    )
    assert (agent["data"]["costUsd"], agent["data"]["callsWithoutCost"]) == (0.5, 1)


def test_agents_of_one_name_share_a_lane_only_one_after_another(app):
    spans = []
    for number, start in ((2, 0), (4, 2), (6, 20)):
        spans += [span(number, 1, "a", start, start + 9, agent_attributes()), chat(number + 1, number, start)]
    assert [data.get("parallelLane") for data in data_of(app, "chat", *spans)] == [None, 2, None]


def loop_of(first, parent, start, task):
    """Three calls whose system prompt changes each time, 10 ms apart."""
    history, spans = [message("user", task)], []
    for at in range(3):
        prompt, reply = [message("system", f"It is {at}."), *history], message("assistant", f"Step {at}")
        attributes = chat_attributes(3000, 1, "m", prompt, [reply]) | usage(3000, 0)
        spans.append(span(first + at, parent, "c", start + at * 10, start + at * 10 + 8, attributes))
        history += [reply, message("user", "Go on.")]
    return spans


@pytest.mark.parametrize("tasks", ["abc", "aaa"])
@pytest.mark.parametrize("stagger", [0, 3, 9])
def test_parallel_agents_of_one_name_each_have_a_conversation(app, tasks, stagger):
    spans = []
    for at, task in enumerate(tasks):
        spans += [span(at + 2, 1, "a", at, 90, agent_attributes())]
        spans += loop_of(10 * (at + 1), at + 2, 3 + at * stagger, task)
    chats = data_of(app, "chat", *spans)
    before = [each and f"{each:016x}" for first in (10, 20, 30) for each in (None, first, first + 1)]
    assert [data.get("continues") for data in chats] == before
    assert [data.get("cacheBreak", {}).get("previous") for data in chats] == before
    assert [data["turn"] for data in chats] == list(range(1, 10))
    assert sorted(filter(None, (each.get("continues") for each in app.records()))) == [*filter(None, before)]


def test_a_side_call_on_the_history_does_not_hide_a_cache_break(app):
    first, second, _ = loop_of(10, 1, 0, "a")
    history = [message("user", "a"), message("assistant", "Step 0"), message("user", "Sum up.")]
    side = span(5, 1, "c", 8.5, 9, chat_attributes(50, 1, "small", history))
    assert data_of(app, "chat", first, side, second)[2]["cacheBreak"]["previous"] == f"{10:016x}"


def test_a_system_prompt_that_is_recorded_once_has_not_changed(app):
    reply = message("assistant", "No.")
    chats = [chat(2, 1, 0, [SYSTEM, QUESTION], reply), chat(3, 1, 10, [QUESTION, reply, QUESTION])]
    second = data_of(app, "chat", *chats)[1]
    assert "continues" in second and "systemChanged" not in second


@pytest.mark.parametrize(
    ("given", "ids"),
    [
        ([{"n": 2, "on": True}, {"n": 1.0, "on": True}], ["c2", "c1"]),  # Converted.
        ([{"n": 20, "on": True}, {"n": 10, "on": True}], [None, None]),  # Which is which would be a guess.
        ([None, None], [None, None]),
    ],
)
def test_parallel_calls_of_one_tool_are_paired_only_on_evidence(app, given, ids):
    parts = [asks("get", {"n": str(n), "on": "true"}, id=f"c{n}")["parts"][0] for n in (1, 2)]
    call = {"role": "assistant", "parts": parts}
    tools = [
        span(3 + at, 1, "t", 6 + at, 9, tool_attributes("get", each, f"item {2 - at}"))
        for at, each in enumerate(given)
    ]
    results = [told(f"item {n}", id=f"c{n}") for n in (1, 2)]
    found = data_of(
        app, "tool", chat(2, 1, 0, [QUESTION], call), *tools, chat(5, 1, 10, [QUESTION, call, *results])
    )
    assert [(data.get("callId"), data.get("input")) for data in found] == list(zip(ids, given, strict=True))
    assert [(data["askedBy"], data["answerAt"][0]) for data in found] == [(f"{2:016x}", 3), (f"{2:016x}", 2)]
    assert not any(data.keys() & {"argumentsDiffer", "resultDiffers"} for data in found)


@pytest.mark.parametrize(("reason", "asker"), [("tool_calls", f"{2:016x}"), ("stop", None)])
def test_without_a_reply_only_the_stop_reason_shows_who_asked(app, reason, asker):
    call = span(2, 1, "c", 0, 5, chat_attributes(5, 5) | {"gen_ai.response.finish_reasons": [reason]})
    assert data_of(app, "tool", call, span(3, 1, "t", 6, 7, tool_attributes()))[0].get("askedBy") == asker
    assert [each.get("asked_by") for each in app.records() if "tool" in each] == [asker]
