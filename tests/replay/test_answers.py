"""Which recorded call answers a request, and what is reported about it."""

import json
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import pytest
from replay.replaying import WEATHER, ask, calls, post, record, result, says, system, turns, user
from support import socket_of_nobody

import otel_agent_report
from otel_agent_report import ReplayError, chat, load_run
from otel_agent_report.replay.server import error_body, failure

# These tests are the program, and make up their tools' results.
replay = partial(otel_agent_report.replay, live_tools="all")
KEY = "sk-ant-api03-" + "Zx9Qw8Er7Ty6Ui5Op4As3Df2Gh1Jk0Lm" * 2


def differences(model):
    return [(each.place, each.recorded, each.sent) for each in model.differences]


@pytest.fixture
def weather(app):
    return record(app, turns(WEATHER))


@pytest.mark.parametrize("seed", range(3))
def test_parallel_agents_are_answered_in_any_order(app, seed):
    """They share a question, and a model that gives every call the same id."""
    exchanges = []
    for name in "abcdef":
        conversation = [system(f"You are {name}."), user("Go.")]
        for turn in range(4):
            conversation += [calls("call_0", arguments=json.dumps({name: turn})), result("call_0", "ok")]
        exchanges += turns([*conversation, says(f"{name} is done.")])
    run = record(app, exchanges)
    random.Random(seed).shuffle(exchanges)
    with replay(run, strict=True), ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, [prompt for prompt, _ in exchanges])) == [reply for _, reply in exchanges]


def test_samples_of_one_prompt_are_served_in_turn(app):
    with replay(record(app, [([user("Pick.")], says(word)) for word in "ab"])) as model:
        assert [ask([user("Pick.")])["content"] for _ in range(3)] == ["a", "b", "a"]
    assert model.summary().endswith("0 never asked for; 1 asked for again.")


def test_each_difference_is_reported_once_and_the_replay_goes_on(weather):
    edited = [system("Be kind."), *WEATHER[1:3], result("c1", "sun"), WEATHER[4]]
    with replay(weather) as model:
        assert [ask(prompt) for prompt, _ in turns(edited)] == [WEATHER[2], WEATHER[4]]
    assert differences(model) == [
        ("the system prompt", "Be brief.", "Be kind."),
        ("the result of weather (c1)", "rain", "sun"),
    ]
    assert "the result of weather (c1)\n  recorded: rain\n  now:      sun\n" in model.summary()


def test_strict_fails_at_the_difference(weather):
    with (
        pytest.raises(ReplayError, match=r"(?s)^A request differs.*Be kind.*; 1 difference;"),
        replay(weather, strict=True),
    ):
        assert "differs from the recorded turn 1" in ask([system("Be kind."), WEATHER[1]])


def test_a_call_that_is_never_asked_for_fails_only_if_strict(weather):
    with replay(weather) as model:
        ask(WEATHER[:2])
    assert (model.replayed + model.unasked, len(model.unasked)) == (weather.find("chat"), 1)
    with pytest.raises(ReplayError, match="Never asked for: turn 2"), replay(weather, strict=True):
        ask(WEATHER[:2])


def test_strict_serves_a_call_only_once(weather):
    with pytest.raises(ReplayError, match="more often"), replay(weather, strict=True):
        assert [type(ask(WEATHER[:end])) for end in (2, 2, 4)] == [dict, str, dict]


@pytest.mark.parametrize("clock", ["2027-01-0{0}T10:0{0}:00Z", "Monday, March {0}, 2027", "tick {0}"])
def test_samples_with_a_clock_each_get_a_reply_of_their_own(app, clock):
    def prompt(number):
        return [system(f"It is {clock.format(number)}. Be brief."), user("Pick.")]

    with replay(record(app, [(prompt(at), says(word)) for at, word in enumerate("abcde", 1)])):
        assert [ask(prompt(9))["content"] for _ in range(5)] == list("abcde")


def test_images_of_one_size_are_told_apart(app):
    def prompt(fill):
        url = "data:image/tiff;base64," + fill * 4000
        return [
            user([{"type": "text", "text": "What is it?"}, {"type": "image_url", "image_url": {"url": url}}])
        ]

    with replay(record(app, [(prompt(fill), says(fill)) for fill in "AB"])) as model:
        assert [ask(prompt(fill))["content"] for fill in "BA"] == ["B", "A"] and model.differences == []
        ask(prompt("C"))
    assert [each.place for each in model.differences] == ["an attachment"]


@pytest.mark.parametrize(
    ("recorded", "sent", "is_served"),
    [
        ("Where is A-1?", "[Sat 2 Jan 2027] Where is A-1?", True),
        (
            "Today is Friday, 1 January 2027. Where is A-1?",
            "Today is Sunday, 7 March 2027. Where is A-1?",
            True,
        ),
        ("Where is A-1? (2027-01-01)", "Where is A-1? (2027-02-11)", True),
        ("Where is A-1?", "Where is A-10?", False),
        ("Where is A-1?", "?", False),
        ("2027-01-01", "2027-02-11", False),
    ],
)
def test_a_date_in_the_question_is_a_difference_and_another_question_is_refused(
    app, recorded, sent, is_served
):
    run = record(app, turns([user(recorded), *WEATHER[2:]]))
    with nullcontext() if is_served else pytest.raises(ReplayError, match="matches no"), replay(run) as model:
        assert (ask([user(sent)]) == WEATHER[2]) is is_served
        if is_served:
            assert ask([user(sent), *WEATHER[2:4]]) == WEATHER[4]
            assert differences(model) == [("a user message", recorded, sent)]


def test_a_later_turn_of_a_session_replays_without_its_history(app):
    new = [user("And in Bergen?"), calls("c2"), result("c2", "sun"), says("Sunny.")]
    with replay(record(app, turns(WEATHER + new)[2:])) as model:
        assert [ask([WEATHER[0], *prompt]) for prompt, _ in turns(new)] == new[1::2]
    assert differences(model) == [("the history", "from 'Weather in Oslo?' on", None)]


def test_a_history_that_the_provider_keeps_is_no_difference(app):
    with replay(record(app, turns([*WEATHER, user("And?"), says("No.")])), strict=True):
        for new in (WEATHER[1], WEATHER[3], user("And?")):
            ask([WEATHER[0], new], previous_response_id=None if new is WEATHER[1] else "resp_1")


def test_renamed_call_ids_are_no_difference_but_swapped_results_are(app):
    def conversation(a, b, results):
        return [user("Go."), calls(a, b), *map(result, (a, b), results)]

    recorded = [
        ([user("Go.")], calls("fc_2", "fc_1")),
        (conversation("call_1", "call_2", "xy"), says("Done.")),
    ]
    with replay(record(app, recorded)) as model:
        ask([user("Go.")])
        assert ask(conversation("fc_2", "fc_1", "xy")) == says("Done.") and model.differences == []
        ask(conversation("fc_2", "fc_1", "yx"))
    assert len(model.differences) == 2


def test_the_roles_of_smolagents_are_those_that_it_sends(app):
    recorded = [
        user("Go."),
        says("Hm."),
        {"role": "tool-call", "content": "Calling"},
        {"role": "tool-response", "content": "Seen"},
    ]
    with replay(record(app, [(recorded, says("Done."))]), strict=True):
        ask([user("Go."), says("Hm.\nCalling"), user("Seen")])


@pytest.mark.parametrize(
    "call",
    [
        {"gen_ai.provider.name": "aws.bedrock"},
        {"gen_ai.provider.name": "ollama"},
        {
            "gen_ai.provider.name": "strands-agents",
            "gen_ai.response.model": "us.anthropic.claude-sonnet-4-v1:0",
        },
    ],
)
def test_a_run_from_another_api_is_refused_at_once(app, call):
    with pytest.raises(ValueError, match="Only the APIs of"), replay(record(app, turns(WEATHER), **call)):
        pytest.fail("it started")


def test_a_changed_tool_is_a_difference(app):
    def tools(*names):
        return [
            {"name": "weather", "description": "Now.", "parameters": {"properties": dict.fromkeys(names, 1)}}
        ]

    run = record(app, turns(WEATHER), **{"gen_ai.tool.definitions": json.dumps(tools("city"))})
    with replay(run) as model:
        ask(WEATHER[:2], tools=tools("city"))
        ask(WEATHER[:4], tools=tools("city", "day"))
    assert differences(model) == [
        ("the tool weather", "Now.\nParameters: city", "Now.\nParameters: city, day")
    ]


ADDRESS = {"type": "object", "properties": {"zip": {"type": "string"}}}


@pytest.mark.parametrize(
    ("recorded", "sent", "found"),
    [
        (
            {"description": "The amount"},
            {"description": "The amount (in cents)"},
            ("to", "The amount", "The amount (in cents)"),
        ),
        ({"enum": ["a", "b"]}, {"enum": ["a", "c"]}, ("to", "one of a, b", "one of a, c")),
        ({"type": "string"}, {"type": "string", "enum": ["a"]}, ("to", "string", "one of a")),
        ({"type": "integer"}, {"type": ["number", "null"]}, ("to", "integer", "number")),
        (
            {"items": {"$ref": "#/$defs/Address"}},
            {"items": {"properties": {"zip": {"type": "integer"}}}},
            ("to[].zip", "string", "integer"),
        ),
        (ADDRESS, {"properties": {"town": {}}}, ("to", "with the fields zip", "with the fields town")),
        ({"anyOf": [{"$ref": "#/$defs/Address"}, {"type": "null"}]}, ADDRESS | {"nullable": True}, None),
        ({"const": 1, "type": "integer"}, {"enum": ["1"], "type": "STRING"}, None),
        ({"type": "any", "title": "To"}, {"type": "string"}, None),
        ({"$ref": "#/$defs/Loop"}, {"$ref": "#/$defs/Loop", "default": 0}, None),
    ],
)
def test_a_changed_schema_is_a_difference_and_a_rewritten_one_is_not(app, recorded, sent, found):
    def tools(field):
        loop = {"anyOf": [{"$ref": "#/$defs/Loop"}], "properties": {"next": {"$ref": "#/$defs/Loop"}}}
        schema = {"properties": {"to": field}, "$defs": {"Address": ADDRESS, "Loop": loop}}
        return [{"name": "pay", "parameters": schema}]

    run = record(app, turns(WEATHER), **{"gen_ai.tool.definitions": json.dumps(tools(recorded))})
    with replay(run) as model:
        ask(WEATHER[:2], tools=tools(sent))
    assert differences(model) == ([(f"the parameter pay.{found[0]}", *found[1:])] if found else [])


def test_a_reworded_parameter_is_a_difference_and_another_model_a_caution(app, shown):
    def tools(text):
        return [{"name": "weather", "parameters": {"properties": {"city": {"description": text}}}}]

    run = record(app, turns(WEATHER), **{"gen_ai.tool.definitions": json.dumps(tools("A town."))})
    with replay(run) as model:
        ask(WEATHER[:2], tools=tools("A town. (minLength=1)"))
        ask(WEATHER[:4], tools=tools("A zip code."), model="other")
    assert differences(model) == [("the parameter weather.city", "A town.", "A zip code.")]
    assert shown()[-1] == "The program asked for other, and got the recorded replies of m."


def test_embeddings_do_not_reach_a_gateway_on_loopback(app, scripted):
    with replay(record(app, turns(WEATHER))):
        ask(WEATHER[:2])
        with pytest.raises(OSError, match=r"--allow-host 127\.0\.0\.1:"):
            ask([], scripted.url, "/embeddings", shim=True)


def test_a_trimmed_history_still_finds_its_call(app):
    run = record(app, turns([*WEATHER, user("And now?"), says("Still.")]))
    with replay(run) as model:
        assert ask([WEATHER[0], WEATHER[4], user("And now?")]) == says("Still.")
    assert [sent for _, _, sent in differences(model)] == [None]


def test_layout_and_the_order_of_parallel_results_are_no_difference(app):
    start = [user("Go."), calls("a", "b", arguments="null")]
    run = record(app, [([*start, result("a", '{"x": 1, "y": 2}'), result("b", "2")], says("Done."))])
    with replay(run, strict=True):
        ask([user("Go. "), calls("a", "b", arguments="{}"), result("b", "2"), result("a", '{"y":2,"x":1}')])


@pytest.mark.parametrize("redact", [True, False, lambda _, text: text.replace("Ann", "Ann Other")])
def test_requests_are_compared_after_masking(make_app, monkeypatch, redact):
    monkeypatch.setenv("OPENAI_API_KEY", "Zq81hTr5mmWx07Lp")
    prompt = [user(f"Ann has {KEY}, Zq81hTr5mmWx07Lp"), calls("c"), result("c", "word " * 250_000)]
    run = record(make_app(redact=redact), [(prompt, says("Done."))])
    with replay(run, strict=True, redact=redact if callable(redact) else None):
        assert ask(prompt) == says("Done.")


def test_a_recorded_schema_is_not_redacted_twice(make_app):
    def redact(_, text):
        return text.replace("Ann", "Ann Other")

    tools = [{"name": "mail", "parameters": {"properties": {"to": {"description": "Such as Ann"}}}}]
    run = record(
        make_app(redact=redact),
        [([user("Hi")], says("Done."))],
        **{"gen_ai.tool.definitions": json.dumps(tools)},
    )
    with replay(run, strict=True, redact=redact):
        assert ask([user("Hi")], tools=tools) == says("Done.")


def test_a_request_that_matches_nothing_is_refused_with_the_nearest_call(weather):
    with pytest.raises(ReplayError) as raised, replay(weather, then="Never."):
        status, headers, body = post({"messages": [WEATHER[0], user(f"Weather in Rome? {KEY}")]})
    assert (status, headers["X-Should-Retry"]) == (400, "false")
    for text in (body["error"]["message"], str(raised.value)):
        assert "The nearest is turn 1 (helper, step 00000000)" in text
        assert "recorded: Weather in Oslo?\n  now:      Weather in Rome? [redacted]" in text


@pytest.mark.parametrize("ids", [("c1", "c2"), ("same", "same")])
def test_a_program_that_gets_further_than_the_recording(app, ids):
    conversation = [user("Go."), calls(ids[0]), result(ids[0], "a"), calls(ids[1]), result(ids[1], "b")]
    run = record(app, turns(conversation))
    with pytest.raises(ReplayError, match="further than the recording, which ends after turn 2"), replay(run):
        [ask(conversation[:end]) for end in (1, 3, 5)]
    with replay(run, then="Done.", strict=True):
        assert [ask(conversation[:end]) for end in (1, 3, 5)][-1] == says("Done.")


def test_no_request_is_a_failure_and_the_environment_is_put_back(weather, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "real")
    before = dict(os.environ)
    with pytest.raises(ReplayError, match="No request came"), replay(weather):
        assert "real" not in os.environ.values()
    assert os.environ == before


def test_the_programs_own_error_carries_the_summary(weather):
    with pytest.raises(KeyError, match="Replayed 0 of 2"), replay(weather):
        raise KeyError("own")


@pytest.mark.parametrize(
    ("body", "path", "status", "cause"),
    [
        ("{", "/chat/completions", 400, "cannot be read"),
        ({"messages": [1]}, "/messages", 400, "no list of messages"),
        ({"messages": WEATHER[:2], "n": 2}, "/chat/completions", 400, "several choices"),
        ({"input": "Oslo"}, "/embeddings", 404, "/v1/embeddings is not served"),
    ],
)
def test_what_is_no_replayable_call_is_refused(weather, body, path, status, cause):
    with pytest.raises(ReplayError, match=cause), replay(weather):
        assert post(body, path)[0] == status


def test_a_web_page_cannot_read_the_recording_under_its_own_host_name(weather):
    with replay(weather):
        assert post({"messages": WEATHER[:2]}, Host="page.test")[0] == 403
        ask(WEATHER[:2])


def test_another_user_cannot_read_the_recording(weather):
    with socket_of_nobody() as other, replay(weather) as model:
        other.connect(model.server_address)
        assert other.recv(1) == b""  # It is closed before anything is read.
        ask(WEATHER[:2])


def create_of(provider, **options):
    module = pytest.importorskip(provider)
    client = module.OpenAI(**options) if provider == "openai" else module.Anthropic(**options)
    return client.chat.completions.create if provider == "openai" else client.messages.create


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize("status", [400, 429, 529, None])
def test_a_call_that_failed_fails_the_same_way(app, scripted, provider, status):
    def fail(retries):
        create = chat(tracer_provider=app.provider)(create_of(provider, max_retries=retries))
        with pytest.raises(sys.modules[provider].APIError) as caught:
            create(model="m", messages=[user("Hi")], max_tokens=9)
        return type(caught.value), status and str(caught.value).partition(" (path")[0]

    scripted.answer = lambda *_: failure(status, error_body("Not now."), {})
    recorded = fail(retries=0)
    scripted.stop()
    with replay(load_run(app.path)) as model:
        assert fail(retries=2 if status else 0) == recorded
    assert "again" not in model.summary()


def test_a_failed_call_with_no_recorded_prompt_answers_what_matches_nothing_else(app):
    error = "Error getting response: {'error': 'Error code: 400 - Too long.'}"  # As the Agents SDK has it.
    with replay(record(app, [turns(WEATHER)[0], (None, None)], error=error)) as model:
        assert [ask(WEATHER[:end]) for end in (2, 4, 4)] == [WEATHER[2], "Too long.", "Too long."]
    assert "1 failed call had no prompt" in model.cautions[1]


def test_the_pieces_of_a_system_prompt_may_be_joined_in_another_order(app):
    with replay(record(app, [([system("One."), system("Two."), user("Hi")], says("Hello"))])) as model:
        ask([system("Two.\n\nOne."), user("Hi")])
        assert model.differences == []
        ask([system("Two."), user("Hi")])
        assert len(model.differences) == 1


def test_an_error_whose_body_was_recorded_gets_that_body(app):
    body = {"error": {"message": "Too long.", "code": "context_length_exceeded", "param": None}}
    with replay(record(app, [([user("Hi")], None)], error=f"Error code: 400 - {body}")):
        assert post({"messages": [user("Hi")]})[::2] == (400, body)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_client_from_before_the_replay_spends_nothing(weather, scripted, provider):
    create = create_of(provider)
    for _ in range(2):
        with replay(weather):
            assert create(model="m", messages=WEATHER[1:2], max_tokens=9).id.startswith("replay_")
    assert not any(scripted.ledger.values())
    assert create(model="m", messages=WEATHER[1:2], max_tokens=9).id.startswith("reply-")


@pytest.mark.parametrize(
    ("exchange", "options", "cause"),
    [
        (([user("Hi")], says("Hello")), {"content": False}, "content=False"),
        ((None, says("Hello")), {}, "has no prompt"),
        (([user("Hi")], None), {}, "has no reply"),
        (([{"role": "user", "parts": [{"type": "text"}]}], calls("c")), {}, "withheld"),
        (([user("Hi")], {"role": "assistant", "parts": [{"type": "hologram"}]}), {}, "'hologram'"),
    ],
)
def test_a_run_that_cannot_be_replayed_is_refused_at_once(make_app, exchange, options, cause):
    with pytest.raises(ValueError, match=cause), replay(record(make_app(**options), [exchange])):
        pytest.fail("it started")


def test_what_cannot_be_restored_is_said(app):
    parts = [{"type": "reasoning", "content": "Hm."}, {"type": "text", "content": f"{KEY} " + "a " * 600_000}]
    run = record(app, [([user("Hi")], {"parts": parts})])
    with replay(run) as model:
        assert ask([user("Hi")])["content"].startswith("[redacted] a a")
    for caution, word in zip(model.cautions, ("masked", "cut", "Reasoning"), strict=True):
        assert word in caution


@pytest.mark.parametrize("size", [1, 30_000])  # The page of a large run is in blocks.
@pytest.mark.parametrize("name", ["index.html", "attached.txt"])
def test_a_page_alone_is_the_whole_run(app, tmp_path, size, name):
    run = record(
        app, [([user(f"<b>{n}</script> " * size)], says("Yes.")) for n in range(3 if size > 1 else 1)]
    )
    (tmp_path / name).write_bytes(page := (run.path / "index.html").read_bytes())
    assert [node.data for node in load_run(tmp_path / name).walk()] == [node.data for node in run.walk()]
    (tmp_path / name).write_bytes(page[: page.rindex(b"Yes.")])
    with pytest.raises(ValueError, match=r"whole page|cut short"):
        load_run(tmp_path / name)
