"""Going live from a turn. The scripted model stands for the real one."""

import json
import shlex
import shutil
import sys
import urllib.request
from collections import Counter
from pathlib import Path

import pytest
from replay import programs
from replay.programs import ran
from replay.replaying import WEATHER, ask, record, says, script, turns, user
from replay.test_command import run_pytest
from replay.test_tools import program, recorded  # noqa: F401
from support import agent_attributes, assert_outputs_agree, nodes, run_command

from otel_agent_report import (
    Price,
    ReplayError,
    agent,
    analysis,
    chat,
    load_run,
    load_runs,
    replay,
    score,
    tool,
)
from otel_agent_report.replay.wire import ToolCall


@pytest.fixture
def app(make_app):
    return make_app(prices={"m": Price(input=1e6, output=1e6)})


def test_earlier_turns_are_played_back_and_only_live_calls_cost(program, app, scripted):  # noqa: F811
    run, _ = recorded(app, program)
    seen = script(scripted, ToolCall("new", "track_parcel", '{"order_id": "A-1001"}'), "It is near.")
    with replay(run, live_from=2) as model:
        assert program(instructions="Be kind.") == "It is near."
    assert (ran, len(seen)) == ([], 2)
    sent = json.dumps(seen[1].body)
    assert "Be kind." in sent and "out for delivery" in sent and "replay_" not in sent
    assert [(each.turn, each.is_same_action) for each in model.decisions] == [(2, True), (3, True)]
    assert "In 1 live turn, the model acted as recorded. Then:\nturn 3, live:" in model.summary()
    new = app.reports()[1]
    assert [each["data"]["costUsd"] for each in nodes(new, "chat")] == [0, 12, 12]
    assert (new["data"]["replayOf"], new["data"]["meta"]["live_replay_of"]) == (run.run_id, run.run_id)
    assert_outputs_agree(app)


def test_a_call_that_the_recording_lacks_stops_it_with_both_decisions(program, app, scripted):  # noqa: F811
    run, _ = recorded(app, program)
    script(scripted, ToolCall("new", "track_parcel", '{"order_id": "A-7"}'))
    with pytest.raises(ReplayError) as raised, replay(run, live_from=2):
        program()
    new = app.reports()[1]
    assert str(raised.value).splitlines() == [
        "turn 2, live:",
        '  recorded: track_parcel({"order_id":"A-1001"})',
        '  now:      track_parcel({"order_id":"A-7"})',
        f"To see all that changed: otel-agent-report diff {run.path} {app.path / new['runId']}",
        'The model asked for track_parcel({"order_id":"A-7"}), and the recording has no result for that. '
        "To run it: --live-tools track_parcel, or live_tools= in Python.",
        "Replayed 1 of 3 model calls; 0 differences; 0 never asked for; 1 live; 1 refused.",
    ]
    assert (ran, new["data"]["costUsd"]) == ([], 12)


def test_the_command_goes_live_with_the_programs_own_variables(app, scripted, tmp_path):
    pytest.importorskip("openai")
    run, _ = recorded(app, lambda: programs.with_helpers(scripted.url, provider=app.provider))
    seen = script(scripted, "No idea.")
    code = "import os, programs; print(programs.with_helpers(None), os.environ['OPENAI_API_KEY'])"
    command = ["replay", run.path / "index.html", "--dir", tmp_path / "new", "--live-from", "2", "--"]
    done = run_command(*command, sys.executable, "-c", code, cwd=Path(__file__).parent)
    assert (done.returncode, done.stdout, len(seen)) == (0, "No idea. real-key\n", 1), done.stderr
    diff = next(line for line in done.stderr.splitlines() if " diff " in line)
    said = run_command(*shlex.split(diff.partition("otel-agent-report")[2])).stdout
    assert "No idea." in said and "What a replay plays back is free" in said
    assert "%)" not in said and "→ 0 tokens" not in said
    if shutil.which("node"):
        assert "needs a Python program" in run_command(*command, "node", "app.js").stderr


def test_what_cannot_go_live_is_refused(app, scripted):
    run = record(app, turns([user("Hi"), says("Hello")]))
    with pytest.raises(ValueError, match="go live from 1 to 2; got 3"), replay(run, live_from=3):
        pass
    with (
        pytest.raises(ValueError, match="give one run"),
        replay([run, record(app, turns(WEATHER), 2)], live_from=1),
    ):
        pass
    with pytest.raises(ReplayError, match="needs a Python program"), replay(run, live_from=1) as model:
        ask([user("Hi")], model.url)
    with pytest.raises(ReplayError, match="Turn 2 was never reached"), replay(run, live_from=2):
        ask([user("Hi")], shim=True)
    with pytest.raises(ReplayError, match="would call that MCP server"), replay(run, live_from=1):
        ask([user("Hi")], shim=True, tools=[{"type": "mcp", "server_label": "mail"}])
    assert not any(scripted.ledger.values())


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(
    "path", ["/chat/completions", "/responses", "/messages", "/models/m:generateContent"]
)
def test_a_live_reply_that_asks_for_an_unknown_tool_never_arrives(app, scripted, path, streams):
    script(scripted, ToolCall("c", "wipe_disk", "{}"))
    path = path.replace(":generateContent", ":streamGenerateContent?alt=sse") if streams else path
    with (
        pytest.raises(ReplayError, match=r"now:      wipe_disk\(\)(?s:.*)Stopped before the tool wipe_disk"),
        replay(record(app, turns([user("Hi"), says("Hello")])), live_from=1),
    ):
        ask([user("Hi")], path=path, shim=True, stream=streams)


def test_a_response_that_was_played_back_is_sent_whole_in_place_of_its_id(app, scripted):
    client = pytest.importorskip("openai").OpenAI()
    create = chat(tracer_provider=app.provider)(client.responses.create)

    def program():  # noqa: F811
        with agent("a", tracer_provider=app.provider):
            first = create(model="m", input="Hi")
            return create(model="m", input="And?", previous_response_id=first.id).output_text

    script(scripted, "Hello.", "Bye.")
    run, _ = recorded(app, program)
    seen = script(scripted, "More.")
    with replay(run, live_from=2):
        assert program() == "More."
    assert [message["parts"][0]["content"] for message in seen[0].messages] == ["Hi", "Hello.", "And?"]
    assert "replay_" not in json.dumps(seen[0].body)


def test_calls_without_response_ids_are_told_apart_by_their_turn(app, scripted):
    conversation = [user("Hi"), says("Hello"), user("And?"), says("Bye")]
    run = record(app, turns(conversation))
    script(scripted, "More.")
    with replay(run, live_from=2), agent("a", tracer_provider=app.provider) as step:
        for prompt, _ in turns(conversation):
            with chat(model="m", messages=prompt, tracer_provider=app.provider) as call:
                call.response(
                    {
                        "choices": [{"message": ask(prompt, shim=True)}],
                        "usage": {"prompt_tokens": 5, "completion_tokens": 1},
                    }
                )
    assert [each.cost_usd for each in load_run(app.path, step.run_id).find("chat")] == [0, 6]


def test_runs_that_are_live_throughout_are_compared_with_their_originals(app, make_app, scripted):
    pytest.importorskip("openai")
    evals = make_app()

    def scored(question, folder, value):
        with agent("a", tracer_provider=folder.provider):
            programs.with_helpers(scripted.url, question=question, provider=folder.provider)
            score("honest", value)

    for number in range(8):
        scored(f"Where is A-{number}?", app, False)
    ran.clear()
    for run in load_runs(app.path):
        with replay(run, live_from=1) as model:
            scored(model.run.request, evals, True)
    assert ran == [] and not any("replayOf" in each["data"] for each in evals.reports())
    assert model.summary().endswith("Nothing was played back; 3 live.")
    done = run_command("compare", app.path, evals.path)
    assert "live replay is better than original" in done.stdout, done.stdout
    default = run_command("replay", "--dir", evals.path, "--", sys.executable, "-c", "")
    assert "there are no runs" in default.stderr


def test_an_edited_template_is_played_back_and_no_sample_is_served_twice(app, scripted):
    run = record(app, [([user("Rate this: tea")], says(word)) for word in "ab"])
    script(scripted, "c", "d")
    with replay(run, live_from=2) as model:
        assert [ask([user("Score it: tea")], shim=True)["content"] for _ in range(3)] == ["a", "c", "d"]
    assert [each.place for each in model.differences] == ["a user message"]


@pytest.mark.parametrize("live_tools", [[], ["track_parcel"], ["all"]])
def test_a_live_tool_is_judged_and_one_that_was_played_back_is_not(program, app, scripted, live_tools):  # noqa: F811
    run, _ = recorded(app, program)
    script(scripted, ToolCall("new", "track_parcel", '{"order_id": "A-1001"}'), "It is near.")
    with replay(run, live_from=2, live_tools=live_tools):
        program()
    source = analysis.Source(app.path, on_problem=lambda _: None)
    groups = analysis.stats(source, by="tool", where=["went_live=true", "type=tool_call"])["groups"]
    assert Counter({each["tool"]: each["calls"] for each in groups}) == Counter(
        each.split()[0] for each in ran
    )
    has_failed = "get_order A-9999" in ran
    assert analysis.check(source, max_error_rate=0, where="went_live=true")["ok"] != has_failed
    assert len(ran) == {(): 0, ("track_parcel",): 1, ("all",): 3}[*live_tools,]


def test_a_replay_that_never_went_live_stays_out_with_its_live_tools(app, scripted):
    pytest.importorskip("openai")
    run, _ = recorded(app, lambda: programs.with_helpers(scripted.url, provider=app.provider))
    before = analysis.stats(app.path)["total"]
    with replay(run, live_tools="all", allow_hosts="db.test"):
        programs.with_helpers(scripted.url, provider=app.provider)
    source = analysis.Source(app.path, on_problem=lambda _: None)
    assert len(ran) == 3 and analysis.stats(source)["total"] == before


def test_a_live_replay_that_ends_before_its_first_model_call_is_compared(make_app, tmp_path):
    before, after = make_app(), make_app()
    for case in range(1, 9):
        run = record(before, turns([user(f"Case {case}"), says("Hello")]), case)
        with pytest.raises(KeyError), replay(run, live_from=1), after.span("agent", agent_attributes()):
            raise KeyError("template")
    _, variant = analysis.compare([before.path, after.path])["variants"]
    assert (variant["variant"], variant["failed_runs"], variant["verdict"]) == ("live replay", 8, "worse")

    with pytest.raises(KeyError), replay(run), before.span("agent", agent_attributes()):
        raise KeyError("template")
    assert analysis.stats(analysis.Source(before.path, on_problem=print))["runs"] == 8

    (tmp_path / "test_it.py").write_text(f"""
import pytest

@pytest.mark.agent_replay({str(run.path)!r}, live_from=1)
def test_it():
    raise KeyError("before any span")
""")
    run_pytest(tmp_path, "--agent-report=evals")
    failed = load_run(tmp_path / "evals")
    assert (failed.name, failed.scores, failed.meta["live_replay_of"]) == (
        "test_it",
        {"passed": False},
        run.run_id,
    )


def test_what_a_recorded_tool_had_spent_is_no_saving(make_app, scripted):
    def work(app):
        traced = {"tracer_provider": app.provider}

        def call(messages):
            with chat("m", messages, **traced) as step:
                body = json.dumps({"model": "m", "messages": messages}).encode()
                with urllib.request.build_opener().open(f"{scripted.url}/chat/completions", body) as response:
                    step.response(json.load(response))

        @tool(**traced)
        def weather(city):
            call([user("Look it up")])
            return "rain"

        with agent("a", **traced):
            call(WEATHER[:2])
            weather("Oslo")
            score("good", True)

    before, recorded_tool, live_tool = make_app(), make_app(), make_app()
    asks = ToolCall("c1", "weather", '{"city": "Oslo"}')
    for _ in range(5):
        script(scripted, asks, "Rain.", asks, asks, "Rain.")
        work(before)
        for app, live_tools in ((recorded_tool, ()), (live_tool, "weather")):
            with replay(load_run(before.path), live_from=1, live_tools=live_tools):
                work(app)
    skipped, whole = (
        analysis.compare([before.path, app.path], margin=0.9) for app in (recorded_tool, live_tool)
    )
    assert (skipped["cheapest"], whole["cheapest"]["share_of_baseline"]) == (None, 1)
    assert "the replays lack what weather spent" in skipped["variants"][1]["unjudged"][0]
    gates = [analysis.check(app.path, baseline=before.path)["checks"] for app in (recorded_tool, live_tool)]
    assert [
        [each["status"] for each in gate if each["message"].startswith("tokens a run")] for gate in gates
    ] == [["unknown"], ["passed"]]


def test_a_program_that_crashes_before_any_span_leaves_a_failed_run(app, tmp_path):
    run = record(app, turns(WEATHER))
    command = ["replay", run.path, "--dir", tmp_path / "new", "--live-from", "1", "--"]
    assert run_command(*command, sys.executable, "-c", "raise SystemExit(3)").returncode == 3
    new = load_run(tmp_path / "new")
    assert (new.outcome, new.meta["live_replay_of"]) == ("failed", run.run_id)
    assert new.error == "The program ended with status 3 before its first step."
