"""The figures of `stats`, alone and against a baseline."""

import csv
import io
import random

import pytest
from corpus import CORPUS
from step_records import Log, answer, command, refusal
from support import Folder, needs_extra_traces

from otel_agent_report.analysis import stats
from otel_agent_report.analysis.stats.tables import stats_tables
from otel_agent_report.render.metrics import METRICS


def test_every_figure(log, saved):
    log.model(1100, ms=100, cached_tokens=500, cost_usd=0.1, attempts=3, agent="lead")
    log.model(3100, ms=300, cost_usd=0.2, agent="lead").model(None, ms=200, error="HTTP 500").tool("t", 0)
    result = stats(saved())
    model, tool = result["groups"]
    assert model.pop("slowest")["step_id"] == "s1"
    assert model == {
        "type": "model_call", "tool": None, "model": "m", "retriever": None,
        "calls": 3, "errors": 1, "error_rate": 0.333333, "retries": 2,
        "duration_ms": {"total": 600, "p50": 200, "p95": 290, "p99": 298, "max": 300},
        "input_tokens": 4000, "output_tokens": 200, "cached_tokens": 500, "tokens": 4200,
        "tokens_per_call": 2100, "cache_share": 0.125, "cost_usd": 0.3,
        "calls_without_usage": 1, "calls_without_cost": 1, "calls_refused": 1,
    }  # fmt: skip
    assert tool["duration_ms"]["max"] == 0 and not {"tokens", "input_tokens", "cost_usd"} & tool.keys()
    assert [(entry["agent"], entry.get("tokens")) for entry in result["agents"]] == [
        ("lead", 4200),
        (None, None),
    ]
    assert [(entry["count"], entry["error"]) for entry in result["failures"]] == [(1, "HTTP 500")]
    assert [(step["duration_ms"], step["prompt_id"]) for step in result["slowest"][:2]] == [
        (300, "run-1"),
        (200, "run-1"),
    ]


@pytest.mark.parametrize("by", ["type", "tool,model", "day,agent", "hour", "session_id", "meta.tier"])
def test_figures_agree_with_duckdb(log, saved, by):
    duckdb = pytest.importorskip("duckdb")
    generator = random.Random(by)
    for _ in range(400):
        log.run(
            day=generator.randrange(3),
            session_id=f"s{generator.randrange(90)}",
            meta={"tier": generator.randrange(3)},
        )
        for _ in range(generator.randrange(12)):
            common = {
                "ms": round(generator.lognormvariate(5, 2), 3),
                "agent": generator.choice(["a", "b", None]),
            }
            common["error"] = "e" if generator.random() < 0.1 else None
            if generator.random() < 0.5:
                log.model(generator.choice([None, generator.randrange(200, 9000)]), **common)
            else:
                log.tool(generator.choice("xyz"), **common)
    keys = {"day": "strftime(ts, '%Y-%m-%d')", "hour": "strftime(ts, '%Y-%m-%dT%H:00Z')"}
    fields = by.split(",")
    rows = duckdb.execute(
        f"""select {", ".join(keys.get(field, field) for field in fields)}, count(*), count(error),
            sum(input_tokens), sum(duration_ms), quantile_cont(duration_ms, [0.5, 0.95, 0.99]),
            max(duration_ms)
            from (select * replace (ts::timestamp as ts) from read_json(?)) group by all""",
        [str(saved())],
    ).fetchall()
    groups = {tuple(group[field] for field in fields): group for group in stats(saved(), by=by)["groups"]}
    assert len(groups) == len(rows)
    for *key, calls, errors, tokens, total, quantiles, longest in rows:
        group = groups[tuple(key)]
        assert (group["calls"], group["errors"], group.get("input_tokens")) == (calls, errors, tokens)
        assert list(group["duration_ms"].values()) == pytest.approx([total, *quantiles, longest], abs=1e-3)


def test_totals_are_those_of_the_reports(demo_folder):
    result, reports = stats(demo_folder), [report["data"] for report in Folder(demo_folder).reports()]
    assert result["runs"] == len(reports)
    assert result["total"]["calls"] == sum(data["chatCalls"] + data["toolCalls"] for data in reports)
    for ours, theirs in (("tokens", "tokens"), ("cached_tokens", "cachedTokens"), ("cost_usd", "costUsd")):
        assert result["total"][ours] == pytest.approx(sum(data.get(theirs, 0) for data in reports))


def test_a_folder_knows_each_run_s_name_and_outcome(demo_folder):
    assert stats(demo_folder, where="outcome=failed")["total"]["calls"] == 4
    assert stats(demo_folder, where=["name=support*", "outcome!=ok"])["runs"] == 1
    assert stats(demo_folder, where="name=nothing")["runs"] == 0


def test_prompts_are_counted_within_their_session(log, saved):
    log.run("p-1", session_id="a").model().run("p-1", session_id="b").model()
    log.run("f" * 32, session_id=None).model().model(session_id="learnt later")
    assert stats(saved())["runs"] == 3


def calls_counted(log, saved):
    forward = stats(saved())["total"]["calls"]
    log.records.reverse()
    assert stats(saved())["total"]["calls"] == forward
    return forward


def test_a_call_traced_twice_counts_once(log, saved):
    log.model(response_id="r1", agent="a").model(at=2, ms=990, response_id="r1", solo=True, prompt_id="other")
    log.model(at=2000, response_id="r2", solo=True).model(
        at=2001, response_id="r2", solo=True, prompt_id="other"
    )
    assert calls_counted(log, saved) == 2
    assert stats(saved(), where="agent=a")["total"]["calls"] == 1


@pytest.mark.parametrize(("at", "tokens", "calls"), [(2, 4000, 1), (2, 4001, 2), (500, 4000, 2)])
def test_a_duplicate_of_a_call_that_has_no_response_id(log, saved, at, tokens, calls):
    log.model().model(tokens, at=at, ms=990, response_id="r1", solo=True, prompt_id="other")
    assert calls_counted(log, saved) == calls


@pytest.mark.parametrize("solo", [True, None])
def test_a_mock_s_one_id_collapses_nothing(log, saved, solo):
    for number in range(5):
        log.model(at=number * 1000, ms=1000.4, response_id="mock", solo=True if number % 2 else solo)
    assert calls_counted(log, saved) == 5


def test_nor_when_its_calls_run_side_by_side(log, saved):
    for _ in range(5):
        log.model(at=0, response_id="mock", solo=True)
    log.model(700, at=0, response_id="mock")
    assert calls_counted(log, saved) == 6


def test_but_its_calls_that_were_traced_twice_count_once(log, saved):
    for number in range(5):
        log.model(at=number * 2000, response_id="mock").model(
            at=number * 2000 + 1, response_id="mock", solo=True
        )
    assert calls_counted(log, saved) == 5


@needs_extra_traces
def test_a_real_recording_with_calls_traced_twice(tmp_path):
    command("import", CORPUS / "unscored-duplicates-across-traces.otlp.jsonl", "--dir", tmp_path)
    result = stats(tmp_path, by="type")
    assert (result["groups"][0]["calls"], result["runs"]) == (6, 1)
    assert answer("check", tmp_path, "--max-run-tokens", "20k")["ok"]


def add_day(log, day, *, model=1.0, slow_reads=0, failing=0):
    generator = random.Random(day)
    for number in range(100):
        log.run(day=day).model(ms=round(generator.lognormvariate(7, 0.3) * model))
        log.tool("read", 9000 if number < slow_reads else round(generator.lognormvariate(5, 0.3)))
        log.tool("write", round(generator.lognormvariate(5, 0.3)), error="no" if number < failing else None)
    return log


def moved(result):
    return {
        group["tool"] or group["model"]: group["moved"] for group in result["groups"] if group.get("moved")
    }


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, {}),
        ({"model": 2}, {"m": {"p50": 1, "p95": 1}}),
        ({"model": 0.5}, {"m": {"p50": -1, "p95": -1}}),
        ({"slow_reads": 10}, {"read": {"p95": 1}}),
        ({"failing": 12}, {"write": {"error_rate": 1}}),
        ({"failing": 1}, {}),
    ],
)
def test_against_tells_what_moved(log, saved, tmp_path, change, expected):
    before = add_day(Log(), 0).save(tmp_path / "before.jsonl")
    add_day(log, 1, **change)
    assert moved(stats(saved(), against=before)) == expected
    both = [before, saved()]
    assert moved(stats(both, against="2027-03-05")) == expected
    assert moved(stats(both, since="2027-03-06", until="2027-03-06", against="previous")) == expected
    assert moved(stats(both, since="2027-03-06", against="..2027-03-05T23:00")) == expected


def test_against_from_a_pipe_names_what_is_new_and_gone(log):
    add_day(add_day(log, 0).tool("old"), 1, model=2).tool("fresh")
    lines = command("stats", "-", "--against", "2027-03-05", input=log.text()).stdout.splitlines()
    assert "Model calls as a whole: p50 rose, p95 rose." in lines
    assert "Tool calls as a whole: no change beyond chance." in lines
    assert [line.split()[0] for line in lines if line.endswith((" new", " gone"))] == ["fresh", "old"]
    assert "both ends" in refusal("stats", "-", "--against", "7d", input=log.text())
    assert "no records to set" in refusal("stats", "-", "--against", "2020-01-01", input=log.text())


def test_a_change_has_its_interval_and_its_column_sorts_by_the_figure(log, saved):
    add_day(add_day(log, 0), 1, model=2)
    result = stats(saved(), against="2027-03-05")
    change = result["groups"][0]["changes"]["p50"]
    low, high = change["interval"]
    assert 0 < low < change["after"] - change["before"] < high
    durations = stats_tables(result)[0]
    assert all(cell.number is not None for row in durations.rows for cell in row if "→" in cell.text)


def test_the_overview_answers_four_questions_with_retries_beside_errors(demo_folder):
    text = command("stats", demo_folder).stdout
    lines = text.splitlines()
    assert {"Tools", "Model requests", "Tokens by model", "Failures", "Slowest steps"} <= set(lines)
    assert all("retries" in line for line in lines if "errors" in line.split() and "calls" in line.split())
    assert "est. cost" in text and "estimated cost" in text and "mean" not in text


def test_csv(log, saved):
    log.model(1100, ms=250, cost_usd=0.5).tool('a,"b"')
    model, tool = csv.DictReader(io.StringIO(command("stats", saved(), "--csv").stdout))
    assert (model["p95_ms"], model["tokens"], model["cost_usd"], model["slowest_run"]) == (
        "250",
        "1100",
        "0.5",
        "run-1",
    )
    assert (tool["tool"], tool["tokens"]) == ('a,"b"', "")


def test_the_metric_sentences_are_the_same_everywhere(demo_folder, tmp_path):
    command("stats", demo_folder, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8").replace("&#39;", "'")
    explained = command("stats", "--explain", cwd=tmp_path).stdout
    assert all(sentence in page and sentence in explained for sentence in METRICS.values())


def test_a_tiny_cost_that_lacks_calls_reads_as_a_lower_bound(log, saved):
    log.model(cost_usd=0.00001).model(cost_usd=None)
    assert "≥$0.0000 estimated cost" in command("stats", saved()).stdout
