"""A prompt keeps the text that was sent, at little cost in disk, and without getting round the masking."""

import json
import random
from pathlib import Path

import pytest
from support import chat_attributes, message, nodes, span, tool_attributes

from otel_agent_report import load_run
from otel_agent_report.model.json_text import describe_text, text_as_sent

ODD = '{"total": 10.0, "rate": 1.10, "ranked": {"907": "a", "15": "b"}}'
MARKER = {"type": "ephemeral"}


def exchange(arguments, result):
    call = {"id": "c1", "type": "function", "function": {"name": "sum", "arguments": arguments}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": result},
    ]


def chats_of(app, *prompts, **attributes):
    for turn, prompt in enumerate(prompts):
        app.send(span(turn + 2, 1, "c", turn, turn + 0.5, chat_attributes(prompt=prompt, **attributes)))
    return nodes(app.send(span(1, None, "w", 0, len(prompts))).report(), "chat")


def test_layouts_are_those_that_the_viewer_applies():
    cases = json.loads((Path(__file__).parents[1] / "pages" / "layouts.json").read_bytes())
    for layout, text in cases.items():
        assert text_as_sent(json.loads(text), layout) == text
        assert (describe_text(text, json.loads(text)) or "compact") == layout


def test_any_json_text_comes_back():
    generator = random.Random(1)
    pieces = [10.0, 1e-7, "é\n, ", " : ", None, [], {}, {"9": [1, {"1": "\u2028"}], "2": " x"}]
    for _ in range(300):
        text = json.dumps(
            generator.choices(pieces, k=3),
            indent=generator.choice([None, 1, 2, 4, "\t"]),
            ensure_ascii=generator.random() < 0.5,
        )
        value = json.loads(text)
        assert text_as_sent(value, describe_text(text, value)) == text


@pytest.mark.parametrize("text", [ODD, '{"a": 1}', '"quoted"', "[not JSON", f'{{"n": {2**70}}}', "[1,2]\n"])
def test_arguments_and_results_keep_their_text(app, text):
    (chat,) = chats_of(app, exchange(text, text))
    call, result = (message["parts"][0] for message in chat["data"]["promptDelta"])
    assert text_as_sent(call["arguments"], call.get("sentAs")) == text
    assert text_as_sent(result["response"], result.get("sentAs")) == text


def test_usual_json_is_stored_once(app):
    chats_of(app, exchange("{}", json.dumps({"note": "quayside é", "price": 10.0})))
    assert (app.path / app.report()["runId"] / "report.json").read_bytes().count(b"quayside") == 1


@pytest.mark.parametrize(
    "text",
    [
        '{"password": "hunter2hunter2", "rate": 1.10}',
        '{"password": "hunter2hunter2", "password": "", "rate": 1.10}',
        '{"pass\\u0077ord": "hunter2hunter2", "rate": 1.10}',
        "[denied] password=hunter2hunter2",
    ],
)
def test_verbatim_text_holds_no_secret(app, text):
    app.send(span(9, 1, "t", 0, 1, tool_attributes(result=text)))
    chats_of(app, exchange(text, text))
    assert b"hunter2" not in app.all_bytes()


def test_redact_function_covers_verbatim_text_and_names_but_not_layouts(make_app):
    app = make_app(redact=lambda field, text: "x" if text in ("Ada Byron", "spaced") else text)
    prompt = [
        {"role": "user", "name": "Ada Byron", "content": "Hi"},
        *exchange('{"a": 1}', '["Ada Byron", 1.10]'),
    ]
    (chat,) = chats_of(app, prompt)
    assert b"Ada Byron" not in app.all_bytes()
    assert chat["data"]["promptDelta"][1]["parts"][0]["sentAs"] == "spaced"


def test_name_role_error_flag_and_parameters_are_kept(app):
    failure = {"type": "tool_result", "tool_use_id": "c1", "content": "no", "is_error": True}
    prompt = [
        {"role": "developer", "name": "ops", "content": "Be brief"},
        {"role": "user", "content": [failure]},
    ]
    settings = {
        "gen_ai.request.max_tokens": 9,
        "llm.invocation_parameters": '{"temperature": "0.0", "max_completion_tokens": "Infinity"}',
    }
    (chat,) = chats_of(app, prompt, **settings)
    system, result = load_run(app.path / app.report()["runId"]).find("chat")[0].prompt
    assert (system.role, system.sent_role, system.name) == ("system", "developer", "ops")
    assert result.parts[0]["is_error"] is True
    assert chat["data"]["parameters"] == {"max_tokens": 9, "temperature": 0.0}


def test_cache_marker_that_moves_leaves_the_history_shared(app):
    def says(role, text, **marker):
        return {"role": role, "content": [{"type": "text", "text": text, **marker}]}

    system = says("system", "Rules", cache_control=MARKER)
    later = [system, says("user", "A"), says("assistant", "B"), says("user", "C", cache_control=MARKER)]
    chats = chats_of(app, [system, says("user", "A", cache_control=MARKER)], later, later)
    marked = [[marker["message"] for marker in chat["data"]["cacheControl"]] for chat in chats]
    assert marked == [[0, 1], [0, 3], [0, 3]]
    assert chats[1]["data"]["promptDelta"][0] == {"from": chats[0]["id"], "start": 0, "count": 2}


def test_a_clients_body_wins_over_the_settings_of_the_framework_around_it(app):
    prompt, reply = [message("user", "Hi")], [message("assistant", "Hello")]
    tools = {"gen_ai.tool.definitions": '[{"name": "web_search"}]'}
    framework = chat_attributes(1, 1, "m", prompt, reply, **tools, **{"gen_ai.request.max_tokens": 9})
    client = chat_attributes(1, 1, "m", prompt, reply) | {
        "agent_report.chat.parameters": '{"max_output_tokens": 9, "input": ""}',
        "gen_ai.tool.definitions": '[{"type": "web_search"}]',
    }
    app.send(span(2, 1, "chat", 1, 9, client), span(1, None, "chat", 0, 10, framework))
    (chat,) = nodes(app.report(), "chat")
    assert [chat["data"][field] for field in ("api", "parameters", "toolDefinitions")] == [
        "responses",
        {"max_output_tokens": 9},
        [{"name": "web_search", "type": "web_search"}],
    ]
