"""One call is counted once, with the right tokens and cost."""

import pytest
from support import (
    WAYS,
    agent_attributes,
    assert_outputs_agree,
    chat_attributes,
    message,
    nodes,
    span,
    tool_attributes,
)

from otel_agent_report import Price, load_run

ROOT = span(1, None, "a", 0, 1000, agent_attributes())


@pytest.fixture(params=WAYS)
def totals(request, make_app):
    """Sends spans in the order that they end, and gives (calls, tokens in, tokens out)."""

    def send(*spans):
        app = send.app = make_app(request.param)
        app.send(*sorted(spans, key=lambda each: each.end_time))
        app.provider.shutdown()
        assert_outputs_agree(app.disk)
        data = app.disk.report()["data"]
        return data["chatCalls"], data.get("promptTokens"), data.get("completionTokens")

    return send


def usage(prefix="gen_ai.usage.", **counts):
    return {prefix + name.replace("__", "."): value for name, value in counts.items()}


@pytest.mark.parametrize(
    "roll_up",
    [
        usage(input_tokens=300, output_tokens=30),
        usage(input_tokens=9000, output_tokens=900),
        usage("gen_ai.aggregated_usage.", input_tokens=300, output_tokens=30),
    ],
)
def test_an_agents_roll_up_is_never_added(totals, roll_up):
    calls = span(2, 1, "c", 1, 2, chat_attributes(100, 10)), span(3, 1, "c", 3, 4, chat_attributes(200, 20))
    assert totals(span(1, None, "a", 0, 9, agent_attributes(**roll_up)), *calls) == (2, 300, 30)


def test_a_remote_agents_usage_counts_once(totals):
    stated = agent_attributes(**usage(input_tokens=70, output_tokens=7))
    assert totals(span(1, None, "a", 0, 9, stated), span(2, 1, "a", 1, 8, stated)) == (1, 70, 7)
    assert [node["data"].get("reportedByAgent") for node in nodes(totals.app.disk.report(), "agent")] == [
        None,
        True,
    ]


def test_nested_layers_are_one_call_with_the_fullest_counts(totals):
    inner = chat_attributes(100, 10, **usage(cache_read__input_tokens=60))
    assert totals(
        ROOT, span(2, 1, "c", 1, 9, chat_attributes(100, 10)), span(3, 2, "c", 2, 8, inner, scope="sdk")
    ) == (1, 100, 10)
    assert totals.app.disk.report()["data"]["cachedTokens"] == 60


def test_a_chat_under_a_tool_under_a_chat_is_another_call(totals):
    assert totals(
        ROOT,
        span(2, 1, "c", 1, 90, chat_attributes(100, 10)),
        span(3, 2, "t", 10, 80, tool_attributes()),
        span(4, 3, "a", 11, 79, agent_attributes()),
        span(5, 4, "c", 12, 78, chat_attributes(100, 10), scope="other"),
    ) == (2, 200, 20)


def test_a_model_span_around_several_calls_is_only_a_wrapper(totals):
    inner = span(3, 2, "c", 2, 3, chat_attributes(10, 1)), span(4, 2, "c", 4, 5, chat_attributes(20, 2))
    assert totals(ROOT, span(2, 1, "c", 1, 9, chat_attributes(30, 3)), *inner) == (2, 30, 3)


def test_one_response_id_is_one_call(totals):
    same = {"gen_ai.response.id": "r1"}
    copies = [
        span(n, 1, "c", n, 50, chat_attributes(5, out, **same)) for n, out in ((2, 9), (3, 9), (4, 159))
    ]
    assert totals(ROOT, *copies) == (1, 5, 159)


def test_a_mock_that_repeats_its_id_keeps_its_calls(totals):
    same = chat_attributes(5, 1, **{"gen_ai.response.id": "mock"})
    assert totals(ROOT, *(span(n, 1, "c", n * 10, n * 10 + 10, same) for n in (2, 3, 4))) == (3, 15, 3)


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_concurrent_samples_stay_apart_however_many_layers_trace_them(totals, layers):
    samples = [
        span(
            10 + 10 * layer + n,
            1,
            "c",
            10 + n + layer / 10,
            90 - n - layer / 10,
            chat_attributes(50, 5),
            scope=f"s{layer}",
        )
        for n in range(5)
        for layer in range(layers)
    ]
    assert totals(ROOT, *samples) == (5, 250, 25)


def test_overlapping_calls_of_two_clients_stay_apart(totals):
    one, other = chat_attributes(50, 5, "alpha"), chat_attributes(50, 5, "beta")
    assert totals(ROOT, span(2, 1, "c", 1, 90, one), span(3, 1, "c", 2, 80, other, scope="other")) == (
        2,
        100,
        10,
    )


def test_the_providers_own_client_settles_a_disagreement(totals):
    client = span(3, 1, "c", 2, 8, chat_attributes(50, 5), scope="com.anthropic.sdk.python")
    assert totals(ROOT, span(2, 1, "c", 1, 9, chat_attributes(50, 6)), client) == (1, 50, 5)


def test_failed_siblings_become_attempts(totals):
    failures = [
        span(n, 1, "c", n * 10, n * 10 + 5, chat_attributes(), error="429 rate limit") for n in (2, 3)
    ]
    assert totals(ROOT, *failures, span(4, 1, "c", 40, 45, chat_attributes(50, 5))) == (1, 50, 5)
    report = totals.app.disk.report()
    (chat,) = nodes(report, "chat")
    assert (chat["data"]["attempts"], chat["durationMs"], len(chat["children"])) == (3, 25, 2)
    assert (report["data"]["outcome"], report["data"]["signals"]) == ("ok", {"retries": [chat["id"]]})


@pytest.mark.parametrize(
    ("error", "second"),
    [
        ("400 bad request", chat_attributes(50, 5)),
        ("429", chat_attributes(50, 5, "fallback")),
        ("429", chat_attributes(50, 5, prompt=[message("user", "something else")])),
    ],
)
def test_a_failure_that_was_not_retried_is_a_call(totals, error, second):
    failed = span(2, 1, "c", 1, 2, chat_attributes(prompt=[message("user", "hi")]), error=error)
    assert totals(ROOT, failed, span(3, 1, "c", 3, 4, second)) == (2, 50, 5)
    assert totals.app.disk.report()["data"]["callsWithoutUsage"] == 1


def test_http_requests_beneath_a_chat_are_attempts(totals):
    def request(number, status):
        attributes = {
            "http.request.method": "POST",
            "url.full": "http://x",
            "http.response.status_code": status,
        }
        return span(number, 2, "POST", number, number + 1, attributes, error="" if status > 200 else None)

    assert totals(ROOT, span(2, 1, "c", 1, 9, chat_attributes(5, 1)), request(3, 429), request(5, 200)) == (
        1,
        5,
        1,
    )
    (chat,) = nodes(report := totals.app.disk.report(), "chat")
    assert (chat["data"]["attempts"], chat["children"][0]["error"], report["data"]["outcome"]) == (
        2,
        "HTTP 429",
        "ok",
    )


def test_embeddings_are_in_no_total(totals):
    embedding = {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "e", **usage(input_tokens=9)}
    assert totals(ROOT, span(2, 1, "embeddings e", 1, 2, embedding)) == (0, None, None)


def chat_data(app, attributes):
    return app.send(span(1, None, "c", 0, 1, attributes)).report()["children"][0]["data"]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        (usage(input_tokens=1012, cache_read__input_tokens=1000), (1012, None, 1000, None)),
        (usage(input_tokens=12, cache_read__input_tokens=1000), (1012, None, 1000, None)),
        (usage(input_tokens=0, cache_read_input_tokens=5000), (5000, None, 5000, None)),
        (
            usage(input_tokens=500, output_tokens=1, cache_read_input_tokens=100, total_tokens=601),
            (600, 1, 100, None),
        ),
        (
            usage(
                input_tokens=90,
                cache_write_tokens=7,
                cache_creation__input_tokens=7,
                details__cache_write_tokens=7,
            ),
            (90, None, None, 7),
        ),
        (
            usage(prompt_tokens=9, input_tokens=9, output_tokens=1970, reasoning__output_tokens=956),
            (9, 1970, None, None),
        ),
        (
            usage(input_tokens=9, output_tokens=100, reasoning__output_tokens=50, total_tokens=159),
            (9, 150, None, None),
        ),
        (usage(input_tokens="25", output_tokens=3.0), (25, 3, None, None)),
        (usage(input_tokens=0, output_tokens=0), (None, None, None, None)),
        (usage(input_tokens=-1, output_tokens="many"), (None, None, None, None)),
    ],
)
def test_token_counts_have_one_meaning(app, counts, expected):
    data = chat_data(app, chat_attributes(**counts))
    assert (
        tuple(map(data.get, ("promptTokens", "completionTokens", "cachedTokens", "cacheWriteTokens")))
        == expected
    )


def test_cost_uses_cache_rates_and_never_adds_a_stated_cost(make_app):
    app = make_app(prices={"m": Price.per_1m(input=2, output=10, cache_read=0.5, cache_write=4)})
    counts = usage(cache_read__input_tokens=600, cache_write__input_tokens=100)
    data = chat_data(app, chat_attributes(1000, 50, **counts, **{"operation.cost": 9.0}))
    assert data["costUsd"] == pytest.approx((300 * 2 + 600 * 0.5 + 100 * 4 + 50 * 10) / 1e6)
    assert (data["price"]["row"], "costApproximate" in data) == ("m", False)


def test_a_missing_cache_rate_makes_the_cost_approximate(make_app):
    app = make_app(prices={"m": Price.per_1k(input=0.002, output=0.01)})
    data = chat_data(app, chat_attributes(1000, 100, **usage(cache_read__input_tokens=600)))
    assert (data["costUsd"], data["costApproximate"], app.report()["data"]["costApproximate"]) == (
        0.003,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("stated", "cost"),
    [
        ({}, None),
        ({"operation.cost": 0.25}, 0.25),
        ({"operation.cost": 0}, None),
        ({"agent_report.cost_usd": 0}, 0),
    ],
)
def test_with_no_price_only_a_stated_cost_counts(app, stated, cost):
    assert chat_data(app, chat_attributes(5, 1, **stated)).get("costUsd") == cost
    assert app.report()["data"].get("callsWithoutCost") == (1 if cost is None else None)


@pytest.mark.parametrize(
    ("model", "row"),
    [
        ("us.anthropic.claude-x-20260101-v1:0", "claude-x"),
        ("openrouter/openai/gpt-4.1", "gpt-4.1"),
        ("openai:gpt-4.1", "gpt-4.1"),
        ("GPT-4.1-2026-04-14", "gpt-4.1"),
        ("claude-x@20260101", "claude-x"),
        ("gpt-4.1-mini", None),
        ("gpt-4.1-mini-2026-04-14", None),
        ("llama3:latest", "llama3"),
        ("llama3:70b", None),
    ],
)
def test_a_model_finds_its_price_row(make_app, model, row):
    prices = dict.fromkeys(("claude-x", "gpt-4.1", "llama3", "70b"), Price.per_1m(input=1, output=1))
    assert chat_data(make_app(prices=prices), chat_attributes(5, 1, model)).get("price", {}).get("row") == row


@pytest.mark.parametrize("nested", [True, False])
def test_a_tool_that_two_instrumentations_trace_is_one_call(totals, nested):
    outer = [span(n, 1, "t", n, 90, tool_attributes("read", f"file {n}"), scope="framework") for n in (2, 3)]
    inner = [
        span(n + 2, n if nested else 1, "t", 10, 80, tool_attributes("read", {"path": f"file {n}"}))
        for n in (2, 3)
    ]
    totals(ROOT, *outer, *inner)
    tools = nodes(totals.app.disk.report(), "tool")
    assert [tool["data"]["mergedSpans"] for tool in tools] == [[f"{4:016x}"], [f"{5:016x}"]]


@pytest.mark.parametrize("content", [True, False])
def test_retries_are_found_although_other_calls_start_between(make_app, content):
    """100 calls, five at a time, of which every tenth is refused once and then waits for its turn again."""
    app, spans = make_app(content=content), [ROOT]
    for slot, number in enumerate([*range(100), *range(0, 100, 10)]):
        start, prompt = slot // 5 * 10, [message("user", f"question {number}")]
        is_refused = slot < 100 and number % 10 == 0
        attributes = chat_attributes(*(() if is_refused else (5, 1)), prompt=prompt)
        spans.append(
            span(slot + 2, 1, "c", start, start + 9, attributes, error="429" if is_refused else None)
        )
    data = app.send(*spans).report()["data"]
    assert (data["chatCalls"], data["outcome"], len(data["signals"]["retries"])) == (100, "ok", 10)
    assert_outputs_agree(app)


@pytest.mark.parametrize("identified", [{}, {"gen_ai.tool.call.id": "c1"}])
def test_a_tool_that_pauses_and_resumes_is_one_call(app, identified):
    refund = tool_attributes("refund", {"order": 1}, **identified)
    app.send(ROOT, span(2, 1, "t", 1, 2, refund, error="GraphInterrupt"), span(3, 1, "t", 500, 501, refund))
    data = app.report()["data"]
    assert (data["toolCalls"], data["outcome"], data["signals"]) == (1, "ok", {})
    assert [node["name"] for node in nodes(app.report(), "step")] == ["refund (paused)"]


def test_overlapping_repeats_point_the_same_way_in_the_report_and_the_records(app):
    search = tool_attributes("search", {"q": "a"})
    app.send(ROOT, span(3, 1, "t", 2, 3, search)).reports()
    app.send(span(2, 1, "t", 1, 9, search))
    assert [tool["data"].get("repeatOf") for tool in nodes(app.report(), "tool")] == [None, f"{2:016x}"]
    assert {record["step_id"][-1]: record.get("repeat_of") for record in app.records()} == {
        "2": None,
        "3": f"{2:016x}",
    }


def test_a_merged_call_has_the_system_prompt_that_only_the_client_recorded(app):
    question, reply = message("user", "Hi"), [message("assistant", "Hello")]
    client = chat_attributes(10, 2, prompt=[message("system", "Be kind."), question], reply=reply)
    app.send(
        span(2, 1, "client", 1.1, 1.9, client),
        span(1, None, "framework", 1, 2, chat_attributes(10, 2, prompt=[question], reply=reply)),
    ).provider.force_flush()
    (call,) = load_run(app.path).find("chat")
    assert [each.text for each in call.prompt] == ["Be kind.", "Hi"]
