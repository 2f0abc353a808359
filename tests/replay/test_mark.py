"""A replayed run is marked, links to its original, and is never counted as spend."""

from uuid import uuid4

import pytest
from browser import chromium, visit  # noqa: F401
from replay.replaying import WEATHER, ask, record, turns
from support import (
    agent_attributes,
    assert_outputs_agree,
    chat_attributes,
    nodes,
    run_command,
    tool_attributes,
)

from otel_agent_report import Price, analysis, load_run, replay, score

PRICES = {"m": Price(input=1e6, output=1e6)}


def work(app, variant, **of_call):
    with app.span(
        "agent", agent_attributes(**{"agent_report.meta.variant": variant, "gen_ai.conversation.id": "s"})
    ):
        app.tracer.start_span("chat", attributes=chat_attributes(10, 2, **of_call)).end()
        app.tracer.start_span("tool", attributes=tool_attributes()).end()


@pytest.fixture
def original(make_app):
    return record(make_app(prices=PRICES), turns(WEATHER))


@pytest.fixture
def app(make_app, original):
    """Beside the original, a replay of it, and then two real runs."""
    app = make_app(dir=original.path.parent, prices=PRICES)
    with replay(original, live_tools="weather"):
        ask(WEATHER[:2])
        work(app, "replayed")
    work(app, "a")
    work(app, "b")
    return app


def replay_in(app):
    (found,) = [report for report in app.reports() if "replayOf" in report["data"]]
    return found


def test_its_model_calls_are_free_in_every_file(app, original):
    report = replay_in(app)
    assert [report["data"][name] for name in ("replayOf", "tokens", "costUsd")] == [original.run_id, 0, 0]
    assert [each["data"].get("sessionId") for each in app.reports()].count("s") == 2
    assert nodes(report, "chat")[0]["data"]["usage"] == {"promptTokens": 10, "completionTokens": 2}
    assert [each["prompt_id"] for each in app.records() if "replay_of" in each] == [report["runId"]] * 2
    assert sum(each.get("cost_usd", 0) for each in app.records()) == 4 * 12
    assert load_run(app.path, report["runId"], prices=PRICES).cost_usd == 0
    assert_outputs_agree(app)


def test_its_records_are_not_in_the_original_s_session(make_app, original):
    app = make_app()
    with replay(original, live_tools="weather"), app.span("POST /ask"):
        ask(WEATHER[:2])
        work(app, "replayed")
    assert {each["session_id"] for each in app.records()} == {"s (replay)"}


def test_figures_leave_it_out_unless_it_is_asked_for(app):
    app.provider.force_flush()
    said = []
    source = analysis.Source(app.path, on_problem=said.append)
    assert analysis.check(source, max_cost=48)["runs"] == 3
    assert analysis.check(source, max_cost=0, where="replay_of=*")["ok"]
    groups = analysis.stats(source, by="type", prices=PRICES)["groups"]
    assert {each["type"]: each["calls"] for each in groups} == {"model_call": 4, "tool_call": 2}
    assert [each["variant"] for each in analysis.compare(source, by="variant")["variants"]] == ["a", "b"]
    assert set(said) == {"replayed runs are left out; --where 'replay_of=*' selects them"}


def test_the_terminal_names_it(app, original):
    run_id = replay_in(app)["runId"]
    assert run_command("list", app.path).stdout.count("ok (replay)") == 1
    assert f"a replay of {original.run_id}" in run_command("show", app.path / run_id).stdout


@pytest.mark.parametrize("sign", [{"gen_ai.response.id": "resp_1"}, {"gen_ai.provider.name": "aws.bedrock"}])
def test_a_call_that_a_real_provider_answered_is_still_spend(make_app, original, sign):
    app = make_app(prices=PRICES)
    with replay(original, live_tools="weather"):
        ask(WEATHER[:2])
        work(app, "elsewhere", **sign)
    assert app.report()["data"]["costUsd"] == 12


def test_a_replay_that_went_live_counts_as_a_run_but_is_no_whole_trial(app, original):
    with replay(original, live_tools="weather"), app.span("agent", agent_attributes()):
        ask(WEATHER[:2])
        work(app, "partly")
        work(app, "partly", **{"gen_ai.response.id": "resp_1"})
    source = analysis.Source(app.path, on_problem=lambda _: None)
    assert analysis.stats(source, where="went_live=true")["total"]["cost_usd"] == 12
    assert analysis.compare(source, by="variant")["left_out"]["partly played back"] == 1


def test_replays_that_went_live_do_not_dilute_a_gate(make_app, original):
    def run(app, tokens, correct, *, replayed=False):
        with app.span("agent", agent_attributes()):
            if replayed:
                ask(WEATHER[:2])
                app.tracer.start_span("chat", attributes=chat_attributes(10, 2)).end()
            real = chat_attributes(tokens, 2, **{"gen_ai.response.id": f"resp_{uuid4()}"})
            app.tracer.start_span("chat", attributes=real).end()
            score("correct", correct)

    def judged(app, **limits):
        checks = analysis.check(analysis.Source(app.path, on_problem=lambda _: None), **limits)["checks"]
        return [(each["status"], each.get("value")) for each in checks if each["status"] != "passed"]

    before, after, alone = make_app(), make_app(), make_app()
    run(before, 100, False)
    run(after, 200, False)
    gates = {"baseline": before.path, "tolerance": 0.5}, {"min_score": {"correct": 0.5}}
    failures = [judged(after, **gate) for gate in gates]
    for app in (after, after, alone):
        with replay(original, live_tools="weather"):
            run(app, 10, True, replayed=True)
    assert all(failures) and [judged(after, **gate) for gate in gates] == failures
    assert judged(after, max_tokens=225) == [("failed", 226)]
    assert analysis.stats(analysis.Source(after.path, on_problem=print))["scores"]["correct"]["runs"] == 1
    assert [{status for status, _ in judged(alone, **gate)} for gate in gates] == [{"unknown"}] * 2


def test_the_mark_is_kept_without_content(make_app, original):
    app = make_app(content=False)
    with replay(original, live_tools="weather"):
        ask(WEATHER[:2])
        work(app, "replayed")
    assert app.report()["data"]["replayOf"] == original.run_id


def test_the_pages_lead_to_the_original(app, original, visit):  # noqa: F811
    app.provider.force_flush()
    page = visit(app.path / "index.html")
    page.locator("a.run", has=page.get_by_text("replay", exact=True)).click()
    page.get_by_role("link", name="replay of 00000000").click()
    page.wait_for_url(f"**/{original.run_id}/index.html*")
