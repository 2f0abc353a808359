"""The filter language: --since, --until and --where."""

import json
from datetime import UTC, date, datetime, timedelta

import pytest
from step_records import command, refusal
from support import ROOT

from otel_agent_report.analysis import Source, list_runs, stats

SHARED_WITH_THE_INDEX = json.loads((ROOT / "tests" / "filter_cases.json").read_bytes())


@pytest.fixture
def indexed(tmp_path):
    (tmp_path / ".agent-report").mkdir()
    source = Source(tmp_path)
    source.rows = {row["id"]: row for row in SHARED_WITH_THE_INDEX["rows"]}
    return source


def test_the_commands_select_what_the_index_does(indexed):
    for case in SHARED_WITH_THE_INDEX["cases"]:
        found = list_runs(indexed, where=case["where"])["runs"]
        assert "".join(run["name"] for run in reversed(found)) == case["runs"], case
    for condition in SHARED_WITH_THE_INDEX["refused"]:
        with pytest.raises(ValueError, match="got '"):
            list_runs(indexed, where=condition)


def test_a_misspelt_name_is_told_with_the_right_ones(indexed):
    indexed.on_problem = (said := []).append
    assert list_runs(indexed, where="score.corect=true")["runs"] == []
    assert said == [
        "no record has the field 'score.corect'; the runs have score.correct, score.helpful, score.tone"
    ]
    for wrong, right in (("outcom=failed", "outcome"), ("cost>1", "cost_usd")):
        assert list_runs(indexed, where=wrong)["runs"] == []
        assert said[-1].endswith(f"did you mean {right}?")
    with pytest.raises(ValueError, match="a signal is one of errors, error_result"):
        list_runs(indexed, where="signals=error_results")


@pytest.mark.parametrize(
    ("selection", "runs"),
    [
        ({"since": "2027-03-06"}, "bc"),
        ({"until": "2027-03-06"}, "ab"),
        ({"since": date(2027, 3, 6), "until": "20270306"}, "b"),
        ({"until": "2027-03-06T15:03+01:00"}, "a"),
        ({"since": datetime(2027, 3, 6, 14, 3, tzinfo=UTC)}, "bc"),
        ({"where": "meta.tier=2"}, "b"),
        ({"where": {"meta.tier": [1, 2]}}, "ab"),
        ({"where": ["meta.app.beta=true"]}, "a"),
        ({"where": ["meta.tier="]}, "c"),
        ({"where": ["tool = x", "tool=y*", "meta.tier!=1"]}, "b"),
        ({"where": "tier>=1.5"}, "b"),
        ({"where": ["tier!=1", "duration_ms<200"]}, "bc"),
        ({"where": "error!="}, "c"),
        ({"where": "day=2027-03-07"}, "c"),
    ],
)
def test_selection(log, saved, selection, runs):
    log.run("a", meta={"tier": 1, "app.beta": True}).tool("x")
    log.run("b", day=1, meta={"tier": 2.0}).tool("yes")
    log.run("c", day=2).tool("z", error="no")
    groups = stats(saved(), by="prompt_id", **selection)["groups"]
    assert "".join(group["prompt_id"] for group in groups) == runs
    assert "".join(run["prompt_id"] for run in list_runs(saved(), **selection)["runs"]) == runs[::-1]


def test_an_age_counts_back_from_now(log, saved):
    for days in (3, 10):
        log.tool(f"{days} days", ts=(datetime.now(UTC) - timedelta(days=days)).isoformat())
    assert [group["tool"] for group in stats(saved(), since="7d")["groups"]] == ["3 days"]
    assert [group["tool"] for group in stats(saved(), until="1 week")["groups"]] == ["10 days"]


def test_mistakes_are_named(log, saved, tmp_path):
    log.tool("t")
    clean = saved()
    assert "there is no folder or file" in refusal("stats", tmp_path / "nowhere")
    assert "2027-01-31" in refusal("stats", clean, "--since", "03/05/2027")
    assert "field=value" in refusal("stalled", clean, "--where", "slow")
    assert "takes a number" in refusal("stats", clean, "--where", "duration_ms>5s")
    assert "window is empty" in refusal("list", clean, "--since", "1d", "--until", "7d")
    assert "no record has the field 'tol'" in command("stalled", clean, "--where", "tol=x").stderr
    assert "no record has the field 'modle'" in command("stats", clean, "--by", "modle").stderr
    before = clean.read_bytes()
    assert "ending in .html" in refusal("stats", "--html", clean)
    assert clean.read_bytes() == before
