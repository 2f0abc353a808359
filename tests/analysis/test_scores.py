"""Scores, outcomes and the cost of judging in `stats`, `check`, `list`, `sql` and the flat rows."""

import shutil

import pytest
from evals import PRICES, trial, trials
from step_records import answer, command, refusal
from support import App

from otel_agent_report import analysis, workflow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    app = App(dir=tmp_path_factory.mktemp("scored") / "report", prices=PRICES, format="json")
    trials(app, "v1", "++++", judged=True, helpful=4)
    trials(app, "v2", "+--", judged=True, helpful=2.5, tokens=3000)
    with workflow("eval", tracer_provider=app.provider) as run:  # It fails before its first call.
        run.meta(variant="v2", case="c3")
        run.fail("no such prompt")
    app.provider.shutdown()
    return app.path


def test_stats_by_variant_counts_runs_and_keeps_the_judging_apart(folder):
    result = analysis.stats(folder, by="meta.variant")
    fields = ("runs", "failed_runs", "cost_usd", "cost_per_run", "tokens")
    assert {group["meta.variant"]: [group[field] for field in fields] for group in result["groups"]} == {
        "v1": [4, 0, 0.004, 0.001, 4000],
        "v2": [4, 1, 0.009, 0.00225, 9000],
    }
    assert (result["total"]["cost_usd"], result["judging"]["cost_usd"]) == (0.363, 0.35)
    assert result["outcomes"] == {"ok": 7, "failed": 1}
    assert result["scores"] == {
        "correct": {"runs": 7, "pass_rate": 0.714286},
        "helpful": {"runs": 7, "mean": 3.357143},
    }
    text = command("stats", folder, "--by", "variant").stdout
    assert "8 runs (7 ok, 1 failed)" in text and "33.3% (3 of 4 runs)" in text and "\nJudging\n" in text


def test_a_score_is_a_field(folder):
    groups = analysis.stats(folder, by="score.correct")["groups"]
    assert {group["score.correct"]: group["runs"] for group in groups} == {True: 5, False: 2}
    assert analysis.stats(folder, where="score.helpful<3")["runs"] == 3
    assert "correct fail, helpful 2.5" in command(
        "list", folder, "--where", "score.correct=false"
    ).stdout.replace("helpful 2.5, correct fail", "correct fail, helpful 2.5")


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("--min-score correct=100% --where variant=v1", 0, "100%, meeting the minimum of 100%"),
        ("--min-score correct=0.9", 1, "71.4%, under the minimum of 90%"),
        ("--min-score correct=50%", 2, "1 run with no such score"),
        ("--min-score correct=50% --where score.correct!=", 0, "(7 runs)"),
        ("--max-score helpful=3 --where variant=v1", 1, "mean of helpful (4 runs): 4, over the maximum of 3"),
        ("--min-score corect=50%", 2, "they have correct, helpful"),
        ("--max-run-cost 0.003", 0, "largest run: $0.0030"),
        ("--max-cost 0.3", 1, "(judging is $0.3500 of it): $0.3630"),
    ],
)
def test_check(folder, words, code, said):
    done = command("check", folder, *words.split())
    assert (done.returncode, said in done.stdout) == (code, True), done.stdout


def test_a_pass_rate_is_at_most_one(folder):
    assert "from 0% to 100%" in refusal("check", folder, "--min-score", "correct=90")


def test_a_baseline_that_is_the_runs_under_test_is_refused(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    for baseline in (folder, folder / "steps", copy):
        assert "runs under test" in refusal("check", folder, "--where", "variant=v2", "--baseline", baseline)
    assert "runs under test" in refusal("stats", folder, "--against", folder)


def test_earlier_runs_of_the_same_folder_are_a_baseline(make_app):
    app = make_app(prices=PRICES, format="json")
    trials(app, "old", "++++++")
    trial(app, "gap", tokens=1000, correct=True)
    trials(app, "new", "------", tokens=9000)
    since = analysis.runs(app.path, where="variant=new")[0]["ts"]
    checks = answer("check", app.path, "--since", since, "--baseline", app.path, code=1)["checks"]
    failed = [each["message"].partition(":")[0] for each in checks if each["status"] == "failed"]
    assert failed[:3] == ["score correct", "estimated cost a run", "tokens a run"]


def test_flat_rows(folder):
    runs, steps = analysis.runs(folder), analysis.steps(folder, where="variant=v2")
    assert not any(isinstance(value, list | dict) for row in runs + steps for value in row.values())
    assert [(run["meta.case"], run["score.correct"]) for run in runs[4:6]] == [("c0", True), ("c1", False)]
    assert runs[0]["judging.cost_usd"] == pytest.approx(0.05)
    assert len(steps) == 9 and {(step["meta.variant"], step["score.helpful"]) for step in steps} == {
        ("v2", 2.5)
    }


def test_sql_takes_the_same_names(folder):
    pytest.importorskip("duckdb")
    query = """select meta.variant, count_if(score.correct) as passed, max(score.helpful) as best
        from runs where meta->>'case' != 'c0' group by all order by 1"""
    assert analysis.sql(query, folder)["rows"] == [
        {"variant": "v1", "passed": 3, "best": 4},
        {"variant": "v2", "passed": 0, "best": 2.5},
    ]


def test_pass_k_counts_the_repeats_of_a_case_under_one_variant(make_app):
    app = make_app(format="json")
    trials(app, "a", "++-")
    trials(app, "b", "---")
    assert "pass_k" not in analysis.stats(app.path)["scores"]["correct"]
    trials(app, "a", "++-")
    trials(app, "a", "+x-")  # A run that crashed before it was scored did not pass.
    correct = analysis.stats(app.path, where="variant=a")["scores"]["correct"]
    assert correct["pass_k"] == pytest.approx({"2": 4 / 9, "3": 1 / 3}, abs=1e-6)
    assert correct["cases"] == {"always": 1, "sometimes": 1, "never": 1}
    assert "pass^3" in command("stats", app.path, "--by", "variant").stdout


def test_a_boolean_for_which_false_is_good(make_app):
    old, new = make_app(format="json"), make_app(format="json")
    for app in (old, new):
        for case in range(8):
            trial(app, "v", case, hallucinated=app is new, escalated=app is new)
        app.provider.force_flush()

    def failed_scores(app, *words):
        return [
            each["evidence"].partition(":")[0] for each in answer("findings", app.path, *words)["findings"]
        ]

    assert failed_scores(old, "--lower-is-better", "escalated") == []
    assert failed_scores(new) == ["They fail hallucinated"]
    assert failed_scores(new, "--lower-is-better", "escalated") == ["They fail escalated or hallucinated"]
    assert "hallucinated no" in command("list", old.path).stdout
    assert answer("compare", old.path, new.path, code=1)["lower_is_better"] == ["hallucinated"]
    checks = answer("check", new.path, "--baseline", old.path, code=1)["checks"]
    assert [each["message"][:18] for each in checks if each["status"] == "failed"] == ["score hallucinated"]
    assert "--max-score hallucinated" in refusal("check", new.path, "--min-score", "hallucinated=90%")


def test_a_fault_that_is_scored_0_or_1(make_app):
    old, new = make_app(format="json"), make_app(format="json")
    for app in (old, new):
        for case in range(8):
            trial(app, "v", case, hallucinated=int(app is new))
    assert analysis.compare([old.path, new.path])["variants"][1]["verdict"] == "worse"
