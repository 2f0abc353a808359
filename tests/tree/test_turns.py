"""A turn's number, and a run's request and answer."""

import json

import pytest
from conversations import Call, Turn, record
from support import agent_attributes, chat_attributes, message, span, tool_attributes

from otel_agent_report import analysis, load_run

QUESTION = "Where is my parcel?"


def chat(number, parent, start, asked="Classify this.", said="shipping"):
    attributes = chat_attributes(10, 1, "m", [message("user", asked)], [message("assistant", said)])
    return span(number, parent, "chat", start, start + 5, attributes)


def loaded(app, *spans):
    app.send(*spans).provider.force_flush()
    return load_run(app.path)


def test_turns_are_numbered_over_the_run_also_in_an_older_report(app, tmp_path):
    run = loaded(
        app,
        span(1, 0, "root", 0, 100),
        *(span(number, 1, "agent", number, 90, agent_attributes()) for number in (2, 3)),
        *(chat(number, 2 + number % 2, number * 10) for number in range(4, 8)),
        span(8, 1, "tool", 92, 95, tool_attributes("save")),
    )
    report = json.loads((run.path / "report.json").read_bytes())
    agents = report["children"][:2]
    assert [[each["data"]["turn"] for each in agent["children"]] for agent in agents] == [[1, 2], [3, 4]]
    assert run.find("tool")[0].turn == 5
    assert f"({agents[1]['children'][0]['id']})" in analysis.show(run, steps="3")
    for number, each in enumerate(agents[1]["children"], 1):
        each["data"]["turn"] = number
    (older := tmp_path / "older.json").write_text(json.dumps(report))
    assert [each.turn for each in load_run(older).find("chat")] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("given", "request_text"),
    [
        (QUESTION, QUESTION),
        ({"text": QUESTION, "session_id": "s"}, QUESTION),
        ({"k": 3, "question": QUESTION}, QUESTION),
        ({"order": 7}, '{"order":7}'),
        ({"history": ["Hi", "Classify this."]}, "Classify this."),
    ],
)
def test_a_stated_input_comes_before_the_first_prompt(app, given, request_text):
    text = given if isinstance(given, str) else json.dumps(given)
    stated = {"agent_report.kind": "workflow", "agent_report.input": text, "agent_report.output": "In Oslo."}
    run = loaded(app, span(1, 0, "rag", 0, 100, stated), chat(2, 1, 10))
    assert (run.request, run.answer) == (request_text, "In Oslo.")


@pytest.mark.parametrize(
    ("given", "request_text"),
    [
        (json.dumps({"messages": [["user", QUESTION]]}), QUESTION),
        (json.dumps({"task": QUESTION, "stream": False}), QUESTION),
        ("<Message object at 0x10>", "Classify this."),
        (json.dumps({"state": 1}), "Classify this."),
    ],
)
def test_the_input_of_a_framework_counts_only_if_it_holds_words(app, given, request_text):
    agent = {"openinference.span.kind": "AGENT", "input.value": given}
    assert loaded(app, span(1, 0, "graph", 0, 100, agent), chat(2, 1, 10)).request == request_text


def test_the_question_of_a_pydantic_ai_run_whose_first_call_failed(app):
    agent = agent_attributes() | {"pydantic_ai.all_messages": json.dumps([message("user", QUESTION)])}
    run = loaded(
        app,
        span(1, 0, "agent", 0, 100, agent, error="503", scope="pydantic-ai"),
        span(2, 1, "chat", 1, 9, chat_attributes(None, None), error="503", scope="pydantic-ai"),
    )
    assert (run.request, run.answer) == (QUESTION, None)


def test_long_texts_are_whole_also_in_an_older_report(app, tmp_path):
    asked, said = "Why? " * 100, "Because. " * 100
    run = record(app, [Turn(said)], ask=asked)
    report = json.loads((run.path / "report.json").read_bytes())
    del report["data"]["wholeRequest"], report["data"]["wholeReply"]
    (older := tmp_path / "older.json").write_text(json.dumps(report))
    assert [(each.request, each.answer) for each in (run, load_run(older))] == [(asked, said)] * 2


def test_a_run_that_stopped_early_has_a_last_reply_and_no_answer(app):
    turns = [Turn("Let me check.", Call("look")), Turn("", Call("look", 2))]
    run = record(app, turns, error="Boom", session="s")
    assert (run.answer, run.last_reply) == (None, "Let me check.")
    assert "answer" not in analysis.session(app.path, "s")["runs"][0]


@pytest.mark.parametrize("as_agent", [False, True])
@pytest.mark.parametrize("is_stated", [False, True])
@pytest.mark.parametrize(
    ("prompt", "reply", "given", "is_agents"),
    [
        ("Classify this: Where is my parcel?", "shipping", "Where is my parcel?", True),
        ("Tell me of Trondheim and Rome", '["Trondheim", "Rome"]', "Trondheim", False),
        ("And the other one?", "Where is parcel 2?", "Answer this: Where is parcel 2?", False),
    ],
)
def test_the_request_when_a_call_comes_before_the_agent(
    app, as_agent, is_stated, prompt, reply, given, is_agents
):
    def asked(text):
        return agent_attributes(**{"gen_ai.input.messages": json.dumps([message("user", text)])})

    first = chat_attributes(5, 1, prompt=[message("user", prompt)], reply=[message("assistant", reply)])
    around = asked(prompt) if is_stated else agent_attributes()
    app.send(span(2, 1, "first", 1, 4, around if as_agent else {}), span(3, 2, "chat m", 2, 3, first))
    app.send(span(4, 1, "second", 5, 8, asked(given) if is_stated else agent_attributes()))
    app.send(span(5, 4, "chat m", 6, 7, chat_attributes(9, 1, prompt=[message("user", given)])))
    report = app.send(span(1, None, "POST /chat", 0, 9)).report()
    assert report["data"]["firstMessage"] == (given if is_agents else prompt)
