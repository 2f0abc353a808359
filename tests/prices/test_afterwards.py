"""Prices give the same figures whether they come before the runs, with a question, or with `rebuild`."""

import json
import sys
import tomllib

import pytest
from support import agent_attributes, assert_outputs_agree, chat_attributes, span

from otel_agent_report import Price, analysis, evaluation, load_run, load_runs, workflow
from otel_agent_report.cli.main import main

TABLE = """unit = "per_1m"
["groq/big"]
input = 2
output = 8
cache_read = 0.5
[deployment]
input = 1
output = 1
[vectors]
input = 0.1
"""
CALLS = [
    chat_attributes(
        1000, 100, "big", **{"gen_ai.provider.name": "groq", "gen_ai.usage.cache_read.input_tokens": 400}
    ),
    chat_attributes(1000, 100, "big", **{"gen_ai.provider.name": "ollama"}),
    chat_attributes(500, 500, "deployment", **{"gen_ai.response.model": "gpt-4o", "operation.cost": 9.0}),
    chat_attributes(5, 5, "other", **{"operation.cost": 0.5}),
    chat_attributes(10_000, None, "vectors", **{"gen_ai.operation.name": "embeddings"}),
]
TOTAL = (600 * 2 + 400 * 0.5 + 100 * 8 + 1000 + 1000) / 1e6 + 0.5


def record(app):
    for trace in (1, 2):
        calls = [span(n, 1, "call", n, n + 0.5, each, trace=trace) for n, each in enumerate(CALLS, 2)]
        app.send(*calls, span(1, None, "a", 0, 9, agent_attributes(f"v{trace}"), trace=trace))
    app.reports()
    return app


@pytest.fixture
def table(tmp_path):
    (tmp_path / "prices.toml").write_text(TABLE)
    return tmp_path / "prices.toml"


@pytest.fixture
def printed(capsys):
    def run(*words):
        assert main(list(map(str, words))) in ((2,) if words[0] == "compare" else (0, 1))  # No scores.
        return capsys.readouterr().out

    return run


def test_every_command_gives_the_figures_of_runs_recorded_with_the_prices(make_app, table, printed):
    before, after = record(make_app(prices=table)), record(make_app())
    assert before.reports()[0]["data"]["costUsd"] == pytest.approx(TOTAL)
    unchanged = after.all_bytes()
    commands = [["stats"], ["list"], ["show"], ["diff"], ["findings"], ["compare", "--by", "name"]]
    commands += [["check", "--max-run-cost", "0.1"], ["list", "--where", "cost_usd<1"]]
    commands += [["stats", "--where", "run.cost_usd<1"], ["show", "--where", "cost_usd<1"]]
    commands += [["sql", "SELECT sum(cost_usd) FROM steps"], ["sql", "SELECT max(cost_usd) FROM runs"]]
    for words in commands:
        expected = printed(*words, "--json", "--dir", before.path).replace(str(before.path), "")
        found = printed(*words, "--json", "--dir", after.path, "--prices", table)
        assert json.loads(found.replace(str(after.path), "")) == json.loads(expected), words
    assert after.all_bytes() == unchanged


@pytest.mark.parametrize("records", [True, False])
def test_runs_are_repriced_whole_with_their_judges_and_budgets(make_app, table, records):
    def listed(app, **prices):
        for budget in ({}, {"max_cost_usd": 0.001}):
            with workflow("w", budget=budget or None, tracer_provider=app.provider):
                for each in (*CALLS[:2], CALLS[4]):
                    app.tracer.start_span("call", attributes=each).end()
                with evaluation("judge"):
                    app.tracer.start_span("call", attributes=CALLS[2]).end()
        fields = ("cost_usd", "calls_without_cost", "cost_approximate", "signals")
        runs = analysis.list_runs(app.path, **prices)["runs"]
        return [[run["judging"]["cost_usd"], *map(run.get, fields)] for run in runs]

    expected = listed(make_app(prices=table))
    assert listed(make_app(records=records), prices=table) == expected
    assert expected[0][0] == 0.001 and expected[0][-1] != expected[1][-1]


def test_the_functions_take_prices(app, table):
    path = record(app).path
    assert load_run(path, prices=table).cost_usd == pytest.approx(TOTAL)
    assert load_runs(path, prices={"deployment": Price.per_1m(input=0, output=0)})[0].cost_usd == 0.5
    assert analysis.stats(path, prices=table)["total"]["cost_usd"] == pytest.approx(2 * TOTAL)
    assert analysis.findings(path, prices=table)["runs"] == 2
    assert analysis.runs(path, prices=table)[0]["cost_usd"] == pytest.approx(TOTAL)
    assert analysis.list_runs(path, prices=table)["runs"][0]["cost_usd"] == pytest.approx(TOTAL)
    assert "$0.50" in analysis.show(load_run(path), prices=table)


def test_rebuild_stores_the_costs_for_good(make_app, table, printed):
    before, after = record(make_app(prices=table)), record(make_app())
    printed("rebuild", after.path, "--prices", table)
    once = after.all_bytes()
    for more in (["--prices", table], []):
        printed("rebuild", after.path, *more)
        assert after.reports() == before.reports()
        assert sorted(after.records(), key=str) == sorted(before.records(), key=str)
        assert len(after.all_bytes()) == len(once)
    after.send(span(9, 1, "late", 8, 8.5, CALLS[2]))
    assert after.reports()[0]["data"]["costUsd"] == pytest.approx(TOTAL + 0.001)
    assert_outputs_agree(after)


def test_the_printed_file_is_blank_without_the_package_and_keeps_the_users_rows(
    app, table, printed, monkeypatch
):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    odd = 'a "b"\n\x7f😀'
    record(app).send(span(1, None, "call", 0, 1, chat_attributes(1, 1, odd), trace=3)).reports()
    text = printed("prices", app.path)
    models = {"groq/big", "ollama/big", "gpt-4o", "other", "vectors", app.reports()[2]["data"]["models"][0]}
    assert tomllib.loads(text)["models"] == {model: {} for model in models}
    rows = tomllib.loads(printed("prices", app.path, "--prices", table))["models"]
    assert (rows["groq/big"], rows["vectors"]) == (
        {"input": 2, "output": 8, "cache_read": 0.5},
        {"input": 0.1},
    )
    assert rows["ollama/big"] == {}
    table.write_text(text)
    assert printed("stats", app.path, "--prices", table) == printed("stats", app.path)
    table.write_text(text + '["deployment"]\ninput = 0\noutput = 0\n')  # A row added by hand.
    assert load_runs(app.path, prices=table)[1].cost_usd == 0.5


def test_the_package_fills_in_rates_but_never_another_hosts(app, table, printed):
    prices = pytest.importorskip("genai_prices")
    for number, (model, provider) in enumerate([("gpt-4o-2024-08-06", "openai"), ("gpt-4.1", "ollama")], 1):
        attributes = chat_attributes(1000, 100, model, **{"gen_ai.provider.name": provider})
        app.send(span(1, None, "call", number, number + 1, attributes, trace=number))
    assert "costUsd" not in app.reports()[0]["data"]
    assert "otel-agent-report prices" in printed("stats", app.path)
    table.write_text(printed("prices", app.path))
    expected = prices.calc_price(prices.Usage(input_tokens=1000, output_tokens=100), "gpt-4o").total_price
    assert [run.cost_usd for run in load_runs(app.path, prices=table)] == [
        pytest.approx(float(expected)),
        None,
    ]


def test_the_statistics_page_takes_prices(app, table, tmp_path):
    result = analysis.stats_page(record(app).path, tmp_path / "stats.html", prices=table)
    assert result["total"]["cost_usd"] == pytest.approx(2 * TOTAL)
