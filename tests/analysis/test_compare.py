"""`compare`: variants set against a baseline, case by case."""

import itertools

import pytest
from browser import chromium, visit  # noqa: F401
from conversations import Call, Turn, conversation
from evals import PRICES, call_model, trial, trials
from step_records import answer, command, refusal
from support import App

from otel_agent_report import Price, agent, chat, load_run, meta, score, tool, workflow
from otel_agent_report.analysis import compare, list_runs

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
    result = answer("compare", three_variants, "--by", "meta.variant", "--margin", "30%", code=1)
    fields = ("variant", "runs", "scores", "cost_usd", "tokens", "turns", "judging_cost_usd", "verdict")
    assert [[variant[field] for field in fields] for variant in result["variants"]] == [
        ["v1", 10, {"correct": 0.9}, 0.01, 10_000, 10, 0.5, "baseline"],
        ["lean", 10, {"correct": 0.9}, 0.006, 6_000, 10, 0.5, "as good"],
        [NASTY, 10, {"correct": 0.2}, 0.001, 1_000, 10, 0.5, "worse"],
    ]
    assert result["cheapest"] == {"variant": "lean", "measure": "cost_usd", "share_of_baseline": 0.6}
    assert [entry["case"] for entry in result["regressions"]] == [f"c{number}" for number in range(1, 9)]
    assert [entry["case"] for entry in result["improvements"]] == ["c9"]
    change = result["variants"][2]["changes"][0]
    assert (change["worse_cases"], change["better_cases"]) == (8, 1) and change["interval"][1] < 0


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
    ("before", "after", "margin", "verdict", "code", "said"),
    [
        ("+" * 30, "+" * 23 + "-" * 7, None, "worse", 1, "worse in 7 cases and better in 0"),
        ("+" * 30, "+" * 23 + "x" * 7, None, "worse", 1, "failed runs 0% → 23.3%"),
        (
            "+" * 30,
            "+" * 30,
            None,
            "unclear",
            0,
            "a loss of 8.7 points is possible (about 63 cases would halve",
        ),
        ("+" * 30, "+" * 30, "5%", "unclear", 2, "(about 55 cases would settle it)"),
        ("+" * 60, "+" * 60, "10%", "as good", 0, "b is as good as a within 10%"),
        ("+" * 8, "+++++---", None, "unclear", 0, "correct 100% → 62.5% (-69.7 to +9.7 points)"),
        ("-" * 8, "+" * 8, None, "better", 0, "The best is b."),
        ("-" * 8, "++++++  ", None, "unknown", 2, "only 6 of the 8 cases ran"),
        ("---", "+" * 8, "90%", "unknown", 2, "the baseline has only 3 of the 8 cases"),
        ("+" * 6, "++++++--", None, "unclear", 0, "; not judged: 2 runs of no case that the baseline has."),
        (
            "++++xx",
            "++++--",
            None,
            "unclear",
            0,
            "; not judged: correct, which the baseline lacks in 2 cases.",
        ),
        ("+" * 8, "------  ", None, "worse", 1, "only 6 of the 8 cases ran"),
        ("++++++", "      ++++++", "50%", "unknown", 2, "none of the 6 cases ran"),
    ],
)
def test_verdicts(app, before, after, margin, verdict, code, said):
    trials(app, "a", before)
    trials(app, "b", after)
    words = ["compare", app.path, *(["--margin", margin] if margin else [])]
    result = answer(*words, code=code)
    assert (result["variants"][1]["verdict"], result["ok"]) == (verdict, code == 0)
    assert said in command(*words).stdout
    assert (result["cheapest"] or {}).get("variant", "a") == "a" or verdict in ("as good", "better")
    assert verdict != "worse" or result["regressions"]


def test_a_variant_that_lacks_scores_is_unknown_however_good_the_rest(app):
    trials(app, "a", "-" * 12)
    trials(app, "b", "+" * 11)
    trial(app, "b", "c11")
    for case in range(12):
        trial(app, "c", f"c{case}", tokens=1)
    result = by_variant(app, margin=0.5)
    assert [(each["verdict"], each["missing"]) for each in result["variants"][1:]] == [
        ("unknown", ["correct is missing in 1 of 12 runs"]),
        ("unknown", ["correct is missing in 12 of 12 runs"]),
    ]
    assert (result["best"], result["cheapest"]["variant"]) == (None, "a")


def test_a_run_that_pauses_need_not_have_the_score_of_its_resumption(app):
    for variant in "ab":
        trials(app, variant, "+++")
    labels = {"agent_report.meta.variant": "b", "agent_report.meta.case": "c0"}
    app.send(*conversation([Turn("Asking.", Call("approve", error="GraphInterrupt()"), **labels)]))
    assert [each.get("missing") for each in by_variant(app, baseline="a")["variants"]] == [None, []]


def test_a_variant_that_is_still_running_is_unknown(app):
    trials(app, "a", "-" * 8)
    trials(app, "b", "+" * 8)
    with workflow("eval", tracer_provider=app.provider) as run:
        run.meta(variant="b", case="c0")
        call_model("m", 1, "One moment.")
        assert by_variant(app)["variants"][1]["missing"] == ["1 run still running"]


def test_many_small_falls_and_two_large_rises_are_no_gain(app):
    for case in range(19):
        trial(app, "a", case, points=10)
        trial(app, "b", case, points=9 if case < 17 else 40)
    variant = by_variant(app)["variants"][1]
    low, high = variant["changes"][0]["interval"]
    assert variant["verdict"] == "unclear" and low < 0 < high


def test_a_gain_in_one_score_does_not_cover_a_fall_in_another(app):
    for case in range(12):
        trial(app, "a", case, correct=False, honest=True)
        trial(app, "b", case, correct=True, honest=case > 2)
    result = by_variant(app)
    assert (result["variants"][1]["verdict"], result["best"]) == ("unclear", None)


def test_the_closing_line_names_a_better_variant_before_a_cheaper_one(app):
    trials(app, "a", "+" * 10 + "-" * 10)
    trials(app, "cheap", "+" * 10 + "-" * 10, tokens=100)
    trials(app, "good", "+" * 20, tokens=2000)
    assert command("compare", app.path, "--margin", "20%").stdout.splitlines()[-1] == (
        "The best is good. The cheapest that is as good is cheap, at 10% of a's cost."
    )


def test_the_first_folder_is_the_baseline_whichever_ran_first(make_app, tmp_path):
    for folder, verdicts in (("pr", "+++------"), ("base", "+++++++++")):
        trials(make_app(dir=tmp_path / folder, format="json"), folder, verdicts)

    def compared(*words, code):
        result = answer("compare", *words, cwd=tmp_path, code=code)
        return [(each["variant"], each["verdict"]) for each in result["variants"]]

    assert compared("base", "pr", "--by", "folder", code=1) == [("base", "baseline"), ("pr", "worse")]
    assert compared("base", "pr", code=1) == [("base", "baseline"), ("pr", "worse")]
    assert compared("pr", "base", "--by", "folder", "--baseline", "./base/", code=1) == [
        ("base", "baseline"),
        ("pr", "worse"),
    ]
    why = refusal("compare", "base", "pr", "--by", "folder", "--where", "score.correct=false", cwd=tmp_path)
    assert "no finished runs to compare in base" in why


def test_runs_with_no_case_are_judged_unpaired_and_a_worse_verdict_lists_them(app):
    for number in range(12):
        trial(app, "a", correct=True)
        trial(app, "b", correct=number < 3)
    result = by_variant(app)
    assert result["variants"][1]["verdict"] == "worse"
    assert [entry["runs"][0] for entry in result["regressions"]] == [None] * 9
    assert "judged unpaired" in command("compare", app.path).stdout


def test_a_worse_verdict_lists_cases_that_are_also_flaky(app):
    for before, after in ("++", "++", "+-", "--"):
        trials(app, "a", before * 15)
        trials(app, "b", after * 15)
    result = by_variant(app)
    assert (result["variants"][1]["verdict"], len(result["regressions"])) == ("worse", 15)
    details = result["variants"][1]["score_details"]["correct"]
    assert details["pass_k"] == {"2": pytest.approx(1 / 6, abs=1e-6), "3": 0, "4": 0}
    assert details["cases"] == {"always": 0, "sometimes": 15, "never": 0}


def test_live_replays_are_paired_with_their_originals(make_app, tmp_path):
    production, evals = (make_app(dir=tmp_path / name, format="json") for name in ("report", "evals"))
    for number in range(12):
        trial(production, None, honest=number >= 8)
    production.provider.force_flush()
    for number, run in enumerate(list_runs(production.path, where="score.honest=false")["runs"]):
        with workflow("test", tracer_provider=evals.provider) as replay:
            replay.meta(live_replay_of=run["prompt_id"], case=f"test_honest[{number}]")
            call_model("m", 10, "I could not.")
            with tool("lookup"):
                pass
            score("honest", True)
    evals.provider.force_flush()
    for by in (None, "folder"):
        result = compare([production.path, evals.path], by=by)
        assert [(each["runs"], each["verdict"]) for each in result["variants"]] == [
            (8, "baseline"),
            (8, "better"),
        ]
        assert result["left_out"] == {"with no live replay": 4}
        assert "duration_ms" not in [change["measure"] for change in result["variants"][1]["changes"]]
    assert "some replays pass by chance" in command("compare", production.path, evals.path).stdout
    types = answer("stats", evals.path, "--against", production.path)["types"]
    assert {each["type"]: "p50" in each["changes"] for each in types} == {
        "model_call": True,
        "tool_call": False,
    }
    assert "also give the folder of their originals" in refusal("compare", evals.path)


@pytest.mark.parametrize(
    ("calls", "error", "said"),
    [
        ([Call("refund", {"usd": 400})], None, "it calls refund with other arguments: usd 40 → 400"),
        (
            [],
            "OSError: full",
            'it is missing a call that the baseline made, refund({"usd":40}); OSError: full',
        ),
        ([Call("refund", {"usd": 40})], "OSError: full", "failed: OSError: full"),
    ],
)
def test_the_first_difference_is_an_action_or_else_a_crash(app, calls, error, said):
    runs = (("I need a moment.", [Call("refund", {"usd": 40})], None), ("I'd like a moment.", calls, error))
    for trace, (words, asked, failure) in enumerate(runs, 1):
        labels = {"agent_report.meta.variant": trace, "agent_report.meta.case": "c"}
        app.send(*conversation([Turn(words, *asked, **labels)], trace=trace, error=failure)).reports()
        score("correct", trace == 1, run=f"{trace:032x}", dir=app.path)
    assert said in command("compare", app.path).stdout


def test_repeated_runs_are_one_case_and_a_flaky_case_is_no_regression(app):
    for before, after in (("+++", "--+"), ("+-+", "-++"), ("+++", "--+")):
        trials(app, "a", before)
        trials(app, "b", after)
    for _ in range(6):  # Many runs of one case are still one case.
        trials(app, "b", "-")
    result = by_variant(app)
    assert [entry["case"] for entry in result["regressions"]] == ["c0"]
    assert result["ok"] and result["variants"][1]["verdict"] == "unclear"


def test_numbers_labels_and_scores_where_lower_is_better(app):
    for case in range(6):
        trial(app, 1, case, toxicity=0.1, tone="warm")
        trial(app, 2, case, toxicity=0.5 + case / 50, tone="curt" if case else "warm")
    assert by_variant(app)["variants"][1]["verdict"] == "better"
    result = by_variant(app, lower_is_better=["toxicity"], baseline=1)
    assert result["variants"][1]["scores"] == {"tone": {"curt": 5, "warm": 1}, "toxicity": 0.55}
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
    assert (result["variants"][1]["verdict"], result["cheapest"]["variant"]) == ("unknown", "a")
    assert not result["ok"]


def test_too_few_cases_to_fail_do_not_pass_when_all_their_runs_broke(app):
    for _ in range(10):
        trials(app, "a", "++")
        trials(app, "b", "--")
        trials(app, "c", "++")
    assert [(each["verdict"], each["missing"]) for each in by_variant(app)["variants"][1:]] == [
        ("unknown", ["correct got worse in every case, but a verdict takes 4 cases"]),
        ("unclear", []),
    ]


def test_as_good_and_cheapest_say_what_they_do_not_cover(app):
    for case in range(8):
        trial(app, "a", case, tokens=40, correct=True, tone="warm", style="plain")
        trial(app, "b", case, tokens=30 + case % 2 * 18, correct=True, tone="rude", style="plain")
    app.provider.force_flush()
    said = command("compare", app.path, "--margin", "40%").stdout
    assert said.splitlines()[-2:] == [
        "b is as good as a within 40%: correct 100% → 100% (-27.7 to +27.7 points); "
        "not judged: the label tone, whose counts changed.",
        "The cheapest that is as good is b, at 97.5% of a's cost, a saving that chance can explain.",
    ]
    assert "$0.00004 → $0.000039 -$0.000014 to +$0.000013" in " ".join(said.split())


def test_what_cannot_be_compared_is_named(three_variants):
    def why(*words):
        return refusal("compare", three_variants, *words)

    assert "the runs have meta.case, meta.variant" in why("--by", "meta.varient")
    assert "must be a value of variant: v1, lean" in why("--by", "variant", "--baseline", "v0")
    assert "is v1 in every run" in why("--by", "variant", "--where", "variant=v1")
    assert "meta.variant is v1 in every run" in why("--where", "variant=v1")
    assert "such as 5%" in why("--margin", "5")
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


def test_the_page_draws_a_lower_is_better_boolean_and_links_to_each_side_s_step(make_app, tmp_path, visit):  # noqa: F811
    app = make_app()
    with workflow("dataset", tracer_provider=app.provider):
        for variant, case in itertools.product("ab", range(2)):
            trial(app, variant, case, toxic=variant == "b" and case == 0, leaked=False, correct=True)
    app.provider.force_flush()
    command("compare", app.path, "--lower-is-better", "toxic, score.leaked", "--html", cwd=tmp_path)
    page = visit(tmp_path / "compare.html")
    assert page.locator("#grid a.error").all_inner_texts() == ["toxic yes, leaked no, correct pass"]
    assert page.locator("#grid a.ok").count() == 3
    row = page.locator("section:has(h2:text('Cases that got worse')) tbody tr")
    assert "no → yes" in row.inner_text()
    run = load_run(app.path)
    steps = [run.nodes[link.get_attribute("href").partition("#step=")[2]] for link in row.locator("a").all()]
    assert [step.meta for step in steps] == [{"variant": "a", "case": 0}, {"variant": "b", "case": 0}]
