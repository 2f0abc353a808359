"""`compare`: variants set against a baseline, case by case."""

import itertools
import random

import pytest
from browser import chromium, visit  # noqa: F401
from evals import PRICES, call_model, trial, trials
from step_records import answer, command, refusal
from support import App

from otel_agent_report import Price, agent, chat, load_run, meta, score, workflow
from otel_agent_report.analysis import compare
from otel_agent_report.analysis.significance import signed_rank_p

NASTY = "a|b `x` <img src=x onerror=alert(1)> [l](http://example.com) @all"


@pytest.fixture
def app(make_app):
    return make_app(prices=PRICES, format="json")


@pytest.fixture(scope="module")
def three_variants(tmp_path_factory):
    app = App(dir=tmp_path_factory.mktemp("variants") / "report", prices=PRICES)
    trials(app, "v1", "+++++++++-", judged=True)
    trials(app, "lean", "+++++++++-", judged=True, tokens=600)
    trials(app, NASTY, "+--------+", judged=True, tokens=100)
    app.provider.shutdown()
    return app.path


def by_variant(app, **options):
    app.provider.force_flush()
    return compare(app.path, by="meta.variant", **options)


def test_the_figures_leave_the_judging_out(three_variants):
    result = answer("compare", three_variants, "--by", "meta.variant", code=1)
    fields = ("variant", "runs", "scores", "cost_usd", "tokens", "turns", "judging_cost_usd", "verdict")
    assert [[variant[field] for field in fields] for variant in result["variants"]] == [
        ["v1", 10, {"correct": 0.9}, 0.01, 10_000, 10, 0.5, "baseline"],
        ["lean", 10, {"correct": 0.9}, 0.006, 6_000, 10, 0.5, "as good"],
        [NASTY, 10, {"correct": 0.2}, 0.001, 1_000, 10, 0.5, "worse"],
    ]
    assert result["cheapest"] == {"variant": "lean", "measure": "cost_usd", "share_of_baseline": 0.6}
    assert [entry["case"] for entry in result["regressions"]] == [f"c{number}" for number in range(1, 9)]
    assert [entry["case"] for entry in result["improvements"]] == ["c9"]
    assert result["variants"][2]["changes"][0]["p"] == pytest.approx(20 / 512, abs=1e-4)


def test_the_first_difference_is_in_behaviour_and_not_the_changed_prompt(three_variants):
    entry = compare(three_variants, by="variant")["regressions"][0]
    place = entry["first_difference"]
    assert (place["field"], place["before"], place["after"]) == ("argument table", '"orders"', '"refunds"')
    old, new = (load_run(three_variants, run_id) for run_id in entry["runs"])
    assert (old.meta["variant"], new.nodes[place["step_id"]].name) == ("v1", "lookup")


def test_the_baseline_can_be_chosen(three_variants):
    result = answer("compare", three_variants, "--by", "variant", "--baseline", NASTY)
    assert [variant["verdict"] for variant in result["variants"]] == ["baseline", "better", "better"]
    assert answer("compare", three_variants, "--by", "variant", "--where", "variant!=a|*")["ok"]


@pytest.mark.parametrize(
    ("before", "after", "verdict", "said"),
    [
        ("++++++++", "+++++---", "worse", "correct fell in 3 cases and rose in none (too few to tell)"),
        ("++++++++", "+++++xxx", "worse", "failed runs rose in 3 cases"),
        ("++++++++", "+++++++-", "unclear", "correct fell in 1 case (too few to tell)"),
        ("++++++--", "++----++", "unclear", "(within chance, p = 0.69)"),
        ("+++++++-", "-+++++++", "as good", "b is as good as a"),
        ("+++", "+++", "unclear", "the cases are too few to tell"),
        ("++++++++", "++++++  ", "unclear", "it ran 6 of the 8 cases"),
        ("++++++", "      ------", "worse", "tested unpaired"),
    ],
)
def test_verdicts(app, before, after, verdict, said):
    trials(app, "a", before)
    trials(app, "b", after)
    done = command("compare", app.path, "--by", "meta.variant")
    assert (by_variant(app)["variants"][1]["verdict"], done.returncode) == (verdict, verdict == "worse")
    assert said in done.stdout


def test_repeated_runs_are_one_case_and_a_flaky_case_is_no_regression(app):
    for before, after in (("+++", "--+"), ("+-+", "-++"), ("+++", "--+")):
        trials(app, "a", before)
        trials(app, "b", after)
    for _ in range(6):  # Many runs of one case are still one case.
        trials(app, "b", "-")
    result = by_variant(app)
    assert [entry["case"] for entry in result["regressions"]] == ["c0"]
    assert result["ok"] and result["variants"][1]["changes"][0]["test"] == "too few to tell"


def test_numbers_labels_and_scores_where_lower_is_better(app):
    for case in range(6):
        trial(app, 1, case, toxicity=0.1, tone="warm")
        trial(app, 2, case, toxicity=0.2 + case / 10, tone="curt" if case else "warm")
    assert by_variant(app)["variants"][1]["verdict"] == "better"
    result = by_variant(app, lower_is_better=["toxicity"], baseline=1)
    assert result["variants"][1]["scores"] == {"tone": {"curt": 5, "warm": 1}, "toxicity": 0.45}
    assert not result["ok"] and [entry["case"] for entry in result["regressions"]] == [5, 4, 3, 2, 1, 0]


def test_a_trace_that_holds_a_whole_dataset_is_split_into_its_cases(app):
    for variant, verdicts in (("a", "+++"), ("b", "+-+")):
        with workflow("dataset", tracer_provider=app.provider):
            for case, mark in enumerate(verdicts):
                trial(app, variant, case, judged=True, correct=mark == "+")
    result = by_variant(app, prices=PRICES | {"m": Price.per_1m(input=2, output=0)})
    fields = ("runs", "tokens", "cost_usd", "judging_cost_usd")
    assert [[variant[field] for field in fields] for variant in result["variants"]] == [
        [3, 3000, 0.006, 0.15]
    ] * 2
    (entry,) = result["regressions"]
    assert (entry["case"], entry["first_difference"]["after"]) == (1, '"refunds"')


def test_a_run_whose_calls_differ_in_the_field_is_not_split(app):
    for version in ("1", "2"):
        with workflow("eval", tracer_provider=app.provider), agent("support"):
            for each in (version, "router"):
                with chat("m", "Hi"):
                    meta(variant=each)
            call_model("m", 10, "Done.")
            score("correct", True)
    assert [(each["variant"], each["turns"]) for each in by_variant(app)["variants"]] == [("1", 3), ("2", 3)]


def test_without_scores_nothing_is_called_as_good(app):
    for case, variant in itertools.product(range(6), "ab"):
        trial(app, variant, case, tokens=1000 if variant == "a" else 10)
    result = by_variant(app)
    assert (result["variants"][1]["verdict"], result["cheapest"]["variant"]) == ("unclear", "a")


def test_what_cannot_be_compared_is_named(three_variants):
    def why(*words):
        return refusal("compare", three_variants, *words)

    assert "the runs have meta.case, meta.variant" in why("--by", "meta.varient")
    assert "must be a value of variant: v1, lean" in why("--by", "variant", "--baseline", "v0")
    assert "is v1 in every run" in why("--by", "variant", "--where", "variant=v1")
    assert "meta.variant is v1 in every run" in why("--where", "variant=v1")
    assert "field of calls" in why("--by", "tool")
    assert "give the report folder" in refusal("compare", three_variants / "steps", "--by", "variant")


def test_markdown_keeps_text_as_code(three_variants):
    text = command("compare", three_variants, "--by", "variant", "--markdown").stdout
    rows = [line for line in text.splitlines() if "| 10 | `20%`" in line]
    assert rows[0].startswith(
        "| `` a\\|b `x` <img src=x onerror=alert(1)> [l](http://example.com) @all `` | 10 |"
    )
    assert text.count("<img") == text.count("`` a")


def test_the_page_has_a_grid_that_links_to_the_runs(three_variants, tmp_path, visit):  # noqa: F811
    assert command("compare", three_variants, "--by", "variant", "--html", cwd=tmp_path).returncode == 1
    page = visit(tmp_path / "compare.html", width=390)
    assert page.locator("img").count() == 0 and NASTY in page.inner_text(".conclusions")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert [page.locator(f"#grid {cells}").count() for cells in ("a", ".worse", ".better")] == [30, 8, 1]
    page.locator("#grid .worse a").first.click()
    page.wait_for_url("**/index.html")
    assert "eval" in page.title()


def test_the_paired_test_counts_every_way_that_the_signs_could_fall():
    generator = random.Random(3)
    for count in range(1, 11):
        differences = [generator.choice([-1, 1, 1]) * generator.randint(1, 4) for _ in range(count)]
        sizes = sorted(map(abs, differences))
        ranks = [sizes.index(abs(each)) + (sizes.count(abs(each)) + 1) / 2 for each in differences]
        seen = abs(sum(rank if each > 0 else -rank for rank, each in zip(ranks, differences, strict=True)))
        sums = [abs(sum(signed)) for signed in itertools.product(*((rank, -rank) for rank in ranks))]
        assert signed_rank_p(differences) == pytest.approx(sum(each >= seen for each in sums) / len(sums))
    assert signed_rank_p([1] * 120 + [-1] * 80) == pytest.approx(0.0047, abs=1e-4)  # McNemar's χ² is 8.
