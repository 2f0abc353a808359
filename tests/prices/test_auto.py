"""`prices="auto"` equals the package's own `calc_price`, whenever and however the prices are applied."""

import json
import random
import sys
import tomllib
from datetime import UTC, datetime

import pytest
from support import START_NS, agent_attributes, assert_outputs_agree, chat_attributes, nodes, span

from otel_agent_report import Price, ReportProcessor, analysis, load_runs
from otel_agent_report.cli.main import main
from otel_agent_report.model_names import Model
from otel_agent_report.prices import price_table
from otel_agent_report.tree.cost import cost_of

package = pytest.importorskip("genai_prices")
SONNET = "claude-sonnet-4-5"


def at(day):
    return datetime.fromisoformat(day).replace(tzinfo=UTC)


def call(model, provider, tokens_in=1000, *, day="2026-06-01T20:00", by=None, more=(), **usage):
    """A span's attributes, its time, and its cost as the package has it."""
    attributes = chat_attributes(tokens_in, 100, model, **{"gen_ai.provider.name": provider}, **dict(more))
    used = package.Usage(input_tokens=tokens_in, output_tokens=100, **usage)
    cost = package.calc_price(used, model, provider_id=by or provider, genai_request_timestamp=at(day))
    return attributes, at(day), float(cost.total_price)


CALLS = {
    "plain": call("gpt-4o-2024-08-06", "openai"),
    "local proxy": call("gpt-4o", "openai", more={"server.address": "127.0.0.1"}),
    "on a tier": call(SONNET, "anthropic", 200_000),
    "above it": call(SONNET, "anthropic", 200_001),
    "request fee": call("sonar", "perplexity"),
    "before a change": call("o3", "openai", day="2025-05-01"),
    "after it": call("o3", "openai"),
    "another host": call("openai/gpt-oss-120b", "openai", by="groq", more={"server.address": "api.groq.com"}),
    "a base URL": call(
        "llama-3.3-70b-versatile",
        "openai",
        by="groq",
        more={"gen_ai.openai.api_base": "https://api.groq.com/openai/v1/"},
    ),
    "bedrock": call("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws.bedrock", by="aws"),
    "an hour's cache and a search": call(
        SONNET,
        "anthropic",
        5000,
        more={
            "gen_ai.usage.cache_creation.ephemeral_5m_input_tokens": 1000,
            "gen_ai.usage.cache_creation.ephemeral_1h_input_tokens": 2000,
            "gen_ai.usage.server_tool_use.web_search_requests": 2,
        },
        cache_write_tokens=3000,
        cache_write_1h_tokens=2000,
        web_searches=2,
    ),
}
EXPECTED = {name: pytest.approx(cost) for name, (_, _, cost) in CALLS.items()}


def record(app, calls=CALLS):
    for trace, (name, (attributes, time, _)) in enumerate(calls.items(), 1):
        start = (time.timestamp() * 10**9 - START_NS) / 10**6
        app.send(span(2, 1, "call", start, start + 1, attributes, trace=trace))
        app.send(span(1, None, name, start, start + 1, agent_attributes(name), trace=trace))
    app.reports()
    return app


def costs(reports):
    return {report["name"]: report["data"].get("costUsd") for report in reports}


def marked(reports):
    return {report["name"] for report in reports if report["data"].get("costApproximate")}


@pytest.mark.parametrize("way", ["processor", "simple"])
def test_each_call_costs_what_the_package_says(make_app, way):
    app = record(make_app(way, prices="auto", content=way == "processor"))
    assert costs(app.reports()) == EXPECTED and not marked(app.reports())
    sources = {chat["data"]["price"]["source"] for report in app.reports() for chat in nodes(report, "chat")}
    assert sources == {f"genai-prices {package.__version__}"}
    assert_outputs_agree(app)


def test_the_figures_are_the_same_afterwards(app, make_app):
    before, path = record(make_app(prices="auto")), record(app).path
    assert set(costs(app.reports()).values()) == {None}
    assert {run.name: run.cost_usd for run in load_runs(path, prices="auto")} == EXPECTED
    assert {run["name"]: run["cost_usd"] for run in analysis.runs(path, prices="auto")} == EXPECTED
    assert analysis.stats(path, prices="auto")["total"] == analysis.stats(before.path)["total"]
    assert main(["rebuild", str(path), "--prices", "auto"]) == 0
    assert app.reports() == before.reports()
    assert sorted(app.records(), key=str) == sorted(before.records(), key=str)


def test_the_users_rows_stand_over_it(app, tmp_path, monkeypatch):
    (table := tmp_path / "mine.toml").write_text('unit = "per_1m"\n[o3]\ninput = 1000\noutput = 0')
    path, expected = record(app).path, EXPECTED | {"before a change": 1, "after it": 1}
    for prices in (f"{table},auto", [{"o3": Price.per_1m(input=1000, output=0)}, "auto"]):
        assert {run["name"]: run["cost_usd"] for run in analysis.runs(path, prices=prices)} == expected
    for prices in ("auto", table):  # The later `rebuild` wins.
        main(["rebuild", str(path), "--prices", str(prices)])
    assert costs(app.reports()) == expected


@pytest.mark.parametrize(
    ("model", "outcome"),
    [
        (Model("no-such-model", None, "openai"), None),
        (Model("gpt-4.1", None, "ollama", "ollama"), None),
        (Model("gpt-oss-120b", None, "openai", "localhost"), None),
        (Model("deepseek-chat", None, "openai", "localhost"), None),
        (Model("gpt-4o", None, "openai", "api.groq.com"), None),
        (Model("gpt-4o", None, "openai", "gateway.example.com"), "approximate"),
        (Model("deepseek-chat", None, "openai"), "approximate"),
        (Model("gpt-4o-2024-08-06", "my-deployment", "openai", "acme.openai.azure.com"), "exact"),
        (Model("openai:gpt-4o", None, "langchain"), "exact"),
        (Model("models/gemini-2.5-flash", None, "gcp.gemini"), "exact"),
        (Model("openai/gpt-4o", None, "openai", "openrouter.ai"), "exact"),
        (Model(SONNET), "exact"),
    ],
)
def test_a_price_is_right_or_marked_or_absent(model, outcome):
    rates = price_table("auto").rates(model, 0)
    assert (rates and ("approximate" if "approximate" in rates else "exact")) == outcome


def test_the_layer_that_knows_the_host_decides(make_app):
    app, (inner, _, cost) = make_app(prices="auto"), CALLS["a base URL"]
    outer = {name: value for name, value in inner.items() if "api_base" not in name}
    app.send(span(2, 1, "client", 0, 1, inner), span(1, None, "framework", 0, 1, outer))
    assert app.report()["data"]["costUsd"] == pytest.approx(cost)
    assert analysis.stats(app.path, prices="auto")["total"]["cost_usd"] == pytest.approx(cost)


SEARCH = {"type": "tool_call", "id": "srvtoolu_1", "name": "web_search"}
TEXT = {"type": "text", "content": "Sunny."}


@pytest.mark.parametrize(
    ("scope", "parts", "more", "searches", "is_marked"),
    [
        ("com.anthropic.sdk.python", [SEARCH, SEARCH | {"id": "srvtoolu_2"}], {}, 2, False),
        ("test", [SEARCH | {"type": "server_tool_call", "id": "ws_1"}], {}, 1, False),
        ("test", [SEARCH | {"id": "the program's own tool"}], {}, 0, False),
        ("test", [SEARCH | {"name": "code_execution"}], {}, 0, True),
        ("opentelemetry.instrumentation.openai.v1", [TEXT], {}, 0, False),
        (
            "opentelemetry.instrumentation.openai.v1",
            [TEXT],
            {"gen_ai.response.finish_reasons": ["tool_call"]},
            0,
            True,
        ),
        (
            "opentelemetry.instrumentation.anthropic",
            [TEXT],
            {"gen_ai.tool.definitions": '[{"name": "web_search"}]'},
            0,
            True,
        ),
    ],
)
def test_a_web_search_is_priced_or_else_marked(make_app, scope, parts, more, searches, is_marked):
    app, (attributes, _, cost) = (
        make_app(prices="auto"),
        call(SONNET, "anthropic", more=more, web_searches=searches),
    )
    reply = {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}])}
    data = app.send(span(1, None, "call", 0, 1, attributes | reply, scope=scope)).report()["data"]
    assert (data["costUsd"], "costApproximate" in data) == (pytest.approx(cost), is_marked)


def test_every_listed_model_at_any_size_and_time():
    from genai_prices.data import providers

    table, chance = price_table("auto"), random.Random(1)
    listed = [(provider, model) for provider in providers for model in provider.models]
    compared = 0
    for provider, model in chance.sample(listed, 400):
        prompt, when = (
            chance.choice([900, 100_001, 150_000, 600_000]),
            chance.randrange(17 * 10**8, 18 * 10**8),
        )
        rates = table.rates(Model(model.id, None, provider.id), when * 10**9)
        counts = {
            "promptTokens": prompt,
            "completionTokens": 70,
            "cachedTokens": 200,
            "cacheWriteTokens": 300,
        }
        if (
            model.is_match(model.id)
            and rates
            and "approximate" not in rates
            and (cost := cost_of(counts, rates, None))
        ):
            used = package.Usage(
                input_tokens=prompt, output_tokens=70, cache_read_tokens=200, cache_write_tokens=300
            )
            time = datetime.fromtimestamp(when, UTC)
            right = package.calc_price(used, model.id, provider_id=provider.id, genai_request_timestamp=time)
            assert cost["costUsd"] == pytest.approx(float(right.total_price)), (provider.id, model.id)
            compared += 1
    assert compared > 300


def test_data_that_the_program_downloaded_is_not_used(monkeypatch):
    snapshot = package.data_snapshot
    monkeypatch.setattr(snapshot, "_custom_snapshot", snapshot.DataSnapshot([], from_auto_update=True))
    assert price_table("auto").rates(Model("gpt-4o"), 0)["input"] > 0


def test_without_the_package_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    monkeypatch.setenv("OTEL_AGENT_REPORT_PRICES", "auto")
    with pytest.raises(ValueError, match="OTEL_AGENT_REPORT_PRICES=auto needs the prices extra"):
        ReportProcessor()


def test_a_printed_file_gives_each_cost_right_or_marked(app, tmp_path, capsys):
    main(["prices", str(record(app).path)])
    (table := tmp_path / "printed.toml").write_text(text := capsys.readouterr().out)
    assert {key for key, row in tomllib.loads(text)["models"].items() if row.get("approximate")} >= {
        SONNET,
        "sonar",
        "o3",
    }
    main(["prices", str(app.path), "--prices", str(table)])
    assert tomllib.loads(capsys.readouterr().out) == tomllib.loads(text)
    main(["list", str(app.path), "--prices", str(table), "--json"])
    runs = json.loads(capsys.readouterr().out)["runs"]
    exact = {run["name"]: run["cost_usd"] for run in runs if not run.get("cost_approximate")}
    assert exact == {name: EXPECTED[name] for name in ("plain", "local proxy", "bedrock", "a base URL")}
