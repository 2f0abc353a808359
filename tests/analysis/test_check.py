"""The gate: limits, baselines, and what it cannot judge."""

import gzip
import random
from contextlib import suppress

import pytest
from evals import PRICES, call_model, trial, trials
from step_records import Log, answer, command, refusal
from support import agent_attributes, assert_outputs_agree, chat_attributes, span

from otel_agent_report import agent, evaluation, score, workflow
from otel_agent_report.analysis import check, compare, list_runs, stats


def unmet(result):
    return [
        (each["check"], each["status"], each["runs"])
        for each in result["checks"]
        if each["status"] != "passed"
    ]


@pytest.fixture
def three_runs(log, saved):
    log.run("small").model(1000, cost_usd=0.1).tool("t")
    log.run("large").model(9000, ms=8000, cost_usd=0.2)
    log.run("broken").tool("t", error="no")
    return saved()


@pytest.mark.parametrize(
    ("limit", "holds", "breaks", "runs"),
    [
        ("max_cost", 0.3, 0.29, ["large", "small"]),
        ("max_run_cost", 0.2, 0.15, ["large"]),
        ("max_tokens", 10_000, 9_999, ["large", "small"]),
        ("max_run_tokens", 9000, 1000, ["large"]),
        ("max_error_rate", 0.25, 0, ["broken"]),
        ("max_p95_ms", 7650, 7000, ["large"]),
    ],
)
def test_each_limit_names_the_runs_at_fault(three_runs, limit, holds, breaks, runs):
    assert check(three_runs, **{limit: holds})["ok"]
    result = check(three_runs, **{limit: breaks})
    assert not result["ok"] and unmet(result) == [(limit, "failed", runs)]


def test_the_command(three_runs):
    limits = ["--max-cost", "$0.30", "--max-tokens", "10,000", "--max-error-rate", "25%", "--max-p95", "8s"]
    assert answer("check", three_runs, *limits)["ok"]
    done = command("check", three_runs, "--max-run-tokens", "5k")
    assert done.returncode == 1 and "runs: large" in done.stdout
    assert "such as 5%" in refusal("check", three_runs, "--max-error-rate", "5")
    assert "with its unit" in refusal("check", three_runs, "--max-p95", "5")


def test_no_limit_and_no_data_are_not_a_pass(three_runs, tmp_path):
    assert "no default limits" in refusal("check", three_runs)
    assert "no data is not a pass" in refusal("check", three_runs, "--max-cost", "9", "--since", "2030-01-01")
    assert "no data is not a pass" in refusal("check", "-", "--max-cost", "9", input="")
    (tmp_path / "empty.jsonl").touch()
    assert "baseline has no calls" in refusal("check", three_runs, "--baseline", tmp_path / "empty.jsonl")


def test_a_sum_that_lacks_calls_can_fail_but_not_pass(log, saved):
    log.run("priced").model(cost_usd=2).model(None, error="HTTP 429")
    assert check(saved(), max_cost=5, max_tokens=10**6)["ok"]
    log.run("unpriced").model(None)
    assert unmet(answer("check", saved(), "--max-cost", "5", code=2)) == [
        ("max_cost", "unknown", ["unpriced"])
    ]
    assert unmet(check(saved(), max_run_tokens=10**6)) == [("max_run_tokens", "unknown", ["unpriced"])]
    assert unmet(answer("check", saved(), "--max-cost", "1", code=1)) == [("max_cost", "failed", ["priced"])]


def test_a_damaged_file_cannot_pass_and_a_bad_line_of_another_program_is_named(log, saved, app):
    log.run("a").model(cost_usd=2)
    (path := saved()).write_bytes(path.read_bytes() + b'{"type": "model_call", "cost_usd": 9')
    assert answer("check", path, "--max-cost", "5")["unjudged"] == ["1 bad line"]
    (packed := path.with_suffix(".jsonl.gz")).write_bytes(gzip.compress(saved().read_bytes())[:-4])
    assert unmet(answer("check", packed, "--max-cost", "5", code=2)) == [("records", "unknown", [])]
    app.send(*(span(n, None, "chat", n, n + 1, chat_attributes(10, 1)) for n in (1, 5))).provider.shutdown()
    (day,) = app.path.glob("steps/*")
    day.write_bytes(day.read_bytes()[1:])
    assert unmet(answer("check", app.path, "--max-tokens", "15", code=2)) == [("records", "unknown", [])]


def test_loops_are_known_from_a_folder_alone(demo_folder):
    (audit,) = list_runs(demo_folder, where="name=audit-catalog")["runs"]
    assert unmet(check(demo_folder, max_exhausted=0)) == [("max_exhausted", "failed", [audit["prompt_id"]])]
    assert check(demo_folder, max_exhausted=1)["ok"]
    assert unmet(check(demo_folder / "steps", max_exhausted=1)) == [("max_exhausted", "unknown", [])]


def test_runs_with_no_records_are_not_passed_over(make_app, tmp_path):
    for trace, records in ((1, True), (2, False)):
        app = make_app(dir=tmp_path / "both", records=records)
        app.send(span(2, 1, "c", 1, 2, chat_attributes(5, 5), trace=trace))
        app.send(span(1, 0, "a", 0, 3, agent_attributes(), trace=trace)).reports()
    assert unmet(check(app.path, max_tokens=15)) == [("records", "unknown", [f"{2:032x}"])]


def test_nor_are_spans_that_were_lost(app):
    app.send(span(2, 1, "c", 1, 2, chat_attributes(5, 5)), span(1, 0, "a", 0, 3, agent_attributes()))
    app.provider.shutdown()
    assert check(app.path, max_tokens=15)["ok"]
    rows = app.path / ".agent-report" / "runs"
    rows.write_text(rows.read_text().replace('"outcome"', '"lostSpans":3,"outcome"'))
    assert unmet(check(app.path, max_tokens=15)) == [
        ("records", "unknown", [f"{1:032x}"]),
        ("max_tokens", "unknown", [f"{1:032x}"]),
    ]
    printed = command("stats", app.path).stdout
    assert "≥10 tokens" in printed and "leave out 3 spans that could not be written" in printed


def suite(seed, runs, *, tokens=1.0, tool=1.0, runaway=False, errors=0, error_results=0):
    generator, log = random.Random(seed), Log()
    for number in range(runs):
        size = (
            1000
            * (1 + number % 4)
            * generator.uniform(0.97, 1.03)
            * (500 if runaway and number == 1 else tokens)
        )
        log.run(f"r{number}").model(round(size), ms=generator.lognormvariate(7, 0.15))
        problems = {"error": number < errors, "error_result": number < error_results}
        ms = generator.lognormvariate(5, 0.15) * tool
        log.tool("search", ms, **{name: "no" for name, applies in problems.items() if applies})
    return log


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({}, None),
        ({"errors": 1}, None),
        ({"tokens": 0.5, "tool": 0.5}, None),
        ({"tokens": 1.3}, "tokens a run"),
        ({"tokens": 3, "runaway": True}, "tokens of the median run"),
        ({"tool": 4}, "p50 of search"),
        ({"error_results": 1}, None),
        ({"error_results": 15}, "error results of search"),
        ({"errors": 15}, "error rate of all calls"),
    ],
)
def test_regressions(tmp_path, change, complaint):
    before, after = suite(1, 60).save(tmp_path / "a"), suite(2, 60, **change).save(tmp_path / "b")
    failed = [each for each in check(after, baseline=before)["checks"] if each["status"] != "passed"]
    if complaint is None:
        assert failed == []
    else:
        (verdict,) = [each for each in failed if each["message"].startswith(complaint)]
        assert verdict["runs"] and (verdict["runs"][0] == "r1" or "runaway" not in change)


def test_a_tolerance_replaces_the_test_of_chance(tmp_path):
    before, after = suite(1, 8).save(tmp_path / "a"), suite(1, 8, tokens=1.05).save(tmp_path / "b")
    assert answer("check", after, "--baseline", before)["ok"]
    assert answer("check", after, "--baseline", before, "--tolerance", "6%")["ok"]
    assert not answer("check", after, "--baseline", before, "--tolerance", "2%", code=1)["ok"]


def test_a_call_that_lost_its_input_count_cannot_pass_a_limit(log, saved):
    log.run("cut").model(None, output_tokens=80)
    assert unmet(check(saved(), max_tokens=100)) == [("max_tokens", "unknown", ["cut"])]
    assert (
        "tokens of all runs: ≥80, over the limit of 50"
        in command("check", saved(), "--max-tokens", 50).stdout
    )


def test_an_approximate_cost_is_marked(log, saved, tmp_path):
    before = log.model(cost_usd=0.5).save(tmp_path / "before.jsonl")
    log.records[0]["cost_approximate"] = True
    printed = command("check", saved(), "--max-cost", 1, "--max-run-cost", 1, "--baseline", before).stdout
    assert printed.count("≈$0.5000") == 3


def test_nothing_passes_while_a_run_is_going_on(app):
    trials(app, "a", "+++")
    with workflow("hung", tracer_provider=app.provider) as run:
        for made_a_call in (False, True):
            if made_a_call:
                call_model("m", 10, "One moment.")
            app.provider.force_flush()
            result = answer("check", app.path, "--max-error-rate", "50%", code=2)
            assert unmet(result) == [("outcomes", "unknown", [run.run_id])]
    app.provider.force_flush()
    assert check(app.path, max_error_rate=0.5)["ok"]


@pytest.fixture
def sides(make_app, tmp_path):
    return [make_app(dir=tmp_path / name, prices=PRICES, format="json") for name in ("base", "pr")]


@pytest.mark.parametrize(
    ("after", "words", "code"),
    [
        ("+" * 23 + "-" * 7, [], 1),
        ("+++" + "x" * 27, [], 1),
        ("+" * 29 + "x", [], 2),
        ("+++", [], 2),
        ("+" * 29 + "-", [], 0),
        ("+" * 29 + "-", ["--margin", "5%"], 2),
        ("+" * 29 + "-", ["--margin", "20%"], 0),
    ],
)
def test_check_compare_and_stats_agree(sides, after, words, code):
    base, pr = sides
    trials(base, "v", "+" * 30)
    trials(pr, "v", after)
    answer("check", pr.path, "--baseline", base.path, *words, code=code)
    answer("compare", base.path, pr.path, *words, code=code)
    assert any(change["moved"] for change in stats(pr.path, against=base.path)["changes"]) == (code == 1)


def test_one_low_rating_among_ten_is_chance(sides):
    base, pr = sides
    for app, ratings in ((base, [5] * 100), (pr, [4] + [5] * 9)):
        for rating in ratings:
            trial(app, "v", stars=rating)
        app.provider.force_flush()
    assert check(pr.path, baseline=base.path)["ok"] and compare([base.path, pr.path])["ok"]


def test_the_calls_of_one_run_that_fail_together_are_one_event(tmp_path):
    before, after = suite(1, 30), suite(2, 30)
    for _ in range(20):
        after.tool("search", 9000, error="down")
    assert check(after.save(tmp_path / "b"), baseline=before.save(tmp_path / "a"))["ok"]


def test_records_alone_do_not_pass_against_a_baseline_with_scores(sides):
    for app in sides:
        trial(app, "v", correct=True)
        app.provider.force_flush()
    assert unmet(check(sides[1].path / "steps", baseline=sides[0].path)) == [("baseline", "unknown", [])]


def test_a_pass_says_what_was_not_judged_and_a_margin_needs_a_score(make_app):
    old, new = make_app(), make_app()
    for app in (old, new):
        trials(app, "v", "xx")
    assert command("check", new.path, "--max-error-rate", "0").stdout.splitlines()[-2:] == [
        "Not judged: that 2 runs failed.",
        "Passed: 2 runs checked.",
    ]
    assert check(new.path, baseline=old.path)["ok"]
    assert unmet(check(new.path, baseline=old.path, margin=0.9)) == [("baseline", "unknown", [])]


def test_some_very_slow_calls_fail_where_there_are_too_few_for_a_p95(tmp_path):
    for name, slow in (("old", 1000), ("new", 30_000)):
        log = Log()
        for number in range(40):
            log.run(f"{name}{number}").model(100, ms=number + (1000 if number % 4 else slow))
        log.save(tmp_path / f"{name}.jsonl")
    checks = check(tmp_path / "new.jsonl", baseline=tmp_path / "old.jsonl")["checks"]
    failed = [each["message"].partition(" (")[0] for each in checks if each["status"] != "passed"]
    assert failed == ["mean duration of model calls: 1.0 s → 8.3 s"]


@pytest.mark.parametrize("kind", [workflow, agent])
@pytest.mark.parametrize(("crashes", "status"), [(False, "failed"), (True, "unknown")])
def test_each_case_of_one_trace_is_judged(app, kind, crashes, status):
    with workflow("suite", tracer_provider=app.provider):
        for case in range(4):
            with suppress(KeyError), kind("case", tracer_provider=app.provider) as step:
                step.meta(case=case)
                if crashes and case < 3:
                    raise KeyError("template")
                score("correct", case == 3)
    (verdict,) = check(app.path, min_score={"correct": 0.9})["checks"]
    assert (verdict["status"], verdict.get("value")) == (status, None if crashes else 0.25)
    assert app.report()["data"]["scores"] == {"correct": True if crashes else 0.25}


def one_trace(app, is_gold_right=True, tokens=100):
    """One trace of 24 cases. Every fourth is gold, and the last is never scored."""
    with workflow("suite", tracer_provider=app.provider):
        for case in range(24):
            with workflow("case", tracer_provider=app.provider) as step:
                step.meta(case=case, tier="free" if case % 4 else "gold")
                app.tracer.start_span("chat", attributes=chat_attributes(tokens + case, 1)).end()
                if case < 23:
                    score("correct", is_gold_right or case % 4 > 0)
    return app.path


def test_conditions_and_groups_select_the_cases_of_one_trace(make_app):
    old, new = one_trace(make_app()), one_trace(make_app(), is_gold_right=False)

    def judged(where):
        (verdict,) = check(new, min_score={"correct": 0.5}, where=where)["checks"]
        return verdict["status"], verdict.get("value")

    assert list(map(judged, ("tier=gold", "tier=free", ["tier=free", "score.correct!="]))) == [
        ("failed", 0),
        ("unknown", None),
        ("passed", 1),
    ]
    assert compare([old, new], margin=0.5, where="tier=gold")["variants"][1]["scores"] == {"correct": 0}
    groups = stats(new, by="tier")["groups"]
    assert {each["tier"]: each["scores"]["correct"]["pass_rate"] for each in groups} == {"gold": 0, "free": 1}


def test_a_judge_of_the_whole_trace_scores_the_run_and_not_its_cases(app):
    with workflow("suite", tracer_provider=app.provider):
        for case in range(2):
            with workflow("case", tracer_provider=app.provider) as step:
                step.meta(case=case)
        with evaluation("judge", tracer_provider=app.provider):
            score("consistent", True)
    assert check(app.path, min_score={"consistent": 1})["ok"]


def test_a_rise_in_the_tokens_of_every_case_of_one_trace_fails(make_app):
    old, new = one_trace(make_app()), one_trace(make_app(), tokens=900)
    failed = [each["message"] for each in check(new, baseline=old)["checks"] if each["status"] == "failed"]
    assert any(message.startswith("tokens a run") for message in failed)


def test_a_window_does_not_cut_the_run_that_a_limit_is_for(app):
    early, late = (
        span(n, 1, "chat", at, at + 1, chat_attributes(size, 0))
        for n, at, size in ((2, 0, 9000), (3, 90_000_000, 10))
    )
    app.send(early, late, span(1, None, "agent", 0, 90_000_001, agent_attributes()))
    (first, last) = (record["ts"] for record in app.records())
    for window, inside in (({"since": last}, 10), ({"since": first, "until": last}, 9000)):
        checks = check(app.path, max_tokens=9005, max_run_tokens=9005, **window)["checks"]
        assert [(each["status"], each["value"]) for each in checks] == [("passed", inside), ("failed", 9010)]


@pytest.mark.parametrize(
    ("error", "status"), [("APITimeoutError: Request timed out.", "unknown"), ("429 rate limit", "passed")]
)
def test_a_retry_does_not_hide_an_attempt_that_may_have_been_billed(app, error, status):
    failed = span(2, 1, "chat", 0, 1, chat_attributes(), error=error)
    app.send(
        failed,
        span(3, 1, "chat", 2, 3, chat_attributes(10, 2)),
        span(1, None, "agent", 0, 4, agent_attributes()),
    )
    assert [each["attempts"] for each in app.records()] == [2]
    assert [each["status"] for each in check(app.path, max_tokens=20)["checks"]] == [status]
    assert list_runs(app.path)["runs"][0].get("calls_without_usage") == (1 if status == "unknown" else None)
    assert_outputs_agree(app)


@pytest.mark.parametrize(
    ("name", "is_ok"),
    [("failed", False), ("error_rate", False), ("hallucination_count", False), ("toxicity", True)],
)
def test_a_rise_in_a_fault_fails_or_names_the_assumption(make_app, name, is_ok):
    old, new = make_app(), make_app()
    for case in range(8):
        for app in (old, new):
            trial(app, "v", case, **{name: app is new})
    (verdict,) = (each for each in check(new.path, baseline=old.path)["checks"] if name in each["message"])
    assert (verdict["status"] == "passed") == ("taking higher to be better" in verdict["message"]) == is_ok
