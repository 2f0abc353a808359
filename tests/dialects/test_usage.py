"""One usage from all the counts that a span states, and when its priced cost is only approximate."""

import random

import pytest
from support import agent_attributes, chat_attributes, nodes, span
from weather import KIND, J, figures, only

from otel_agent_report import Price, chat

PRICES = {"m": Price.per_1m(input=1, output=10, cache_read=0.1, cache_write=2)}


def usage(**counts):
    return {f"gen_ai.usage.{name}": number for name, number in counts.items()}


def anthropic(**fields):
    response = {"type": "message", "role": "assistant", "usage": {"input_tokens": 50, "output_tokens": 4}}
    return {KIND: "LLM", "output.value": J(response | fields)}


def gemini(**counts):
    return {KIND: "LLM", "output.value": J({"candidates": [], "usage_metadata": counts})}


@pytest.mark.parametrize(
    ("scope", "attributes", "expected"),
    [
        ("any", chat_attributes(10, 20) | usage(total_tokens=100), (10, 90, None)),
        ("any", chat_attributes(10) | usage(total_tokens=100), (10, 90, None)),
        ("any", chat_attributes(10, 20, model="claude-x") | usage(total_tokens=100), (80, 20, None)),
        ("any", chat_attributes(50, 20) | usage(total_tokens=100, cache_read_tokens=30), (80, 20, 30)),
        ("any", chat_attributes(50, 20) | usage(total_tokens=70, cache_read_tokens=30), (50, 20, 30)),
        ("any", chat_attributes(0, 20), (None, 20, None)),
        ("any", anthropic(stop_reason="end_turn") | {"litellm.cache_hit": True}, (0, 0, None)),
        ("any", anthropic(stop_reason=None), (50, None, None)),
        ("any", anthropic(stop_reason="end_turn"), (50, 4, None)),
        ("any", chat_attributes(50, 1, model="claude-x"), (50, None, None)),
        (
            "any",
            chat_attributes(50, 1, model="claude-x") | {"gen_ai.response.finish_reasons": ["max_tokens"]},
            (50, 1, None),
        ),
        (
            "litellm",
            chat_attributes(50, 4) | {"litellm.call_id": "c", "litellm.cache_hit": True},
            (0, 0, None),
        ),
        (
            "pipecat",
            chat_attributes(50, 20) | usage(reasoning_tokens=5) | {"gen_ai.system": "gcp.gemini"},
            (50, 25, None),
        ),
        ("any", chat_attributes(0, 0) | usage(total_tokens=0), (None, None, None)),
        (
            "any",
            gemini(prompt_token_count=10, candidates_token_count=5, tool_use_prompt_token_count=70)
            | usage(total_tokens=100),
            (80, 20, None),
        ),
        (
            "any",
            chat_attributes(50, 20)
            | {KIND: "LLM", "llm.token_count.prompt": 80, "llm.token_count.prompt_details.cache_read": 30},
            (80, 20, 30),
        ),
        (
            "pipecat",
            chat_attributes(50, 20) | usage(cache_read_tokens=30) | {"gen_ai.system": "anthropic"},
            (80, 20, 30),
        ),
        (
            "pipecat",
            chat_attributes(50, 20) | usage(cache_read_tokens=30) | {"gen_ai.system": "openai"},
            (50, 20, 30),
        ),
    ],
)
def test_counts_are_reconciled(app, scope, attributes, expected):
    assert figures(app.send(span(1, None, "call", 0, 1, attributes, scope=scope)).report()) == expected


def test_any_mix_of_partial_statements_gives_the_true_usage(app):
    chance, truths = random.Random(5), []
    for number in range(2, 150):
        uncached, cached, answer, thinking = (chance.randrange(1, 9000) for _ in range(4))
        prompt, completion = uncached + cached, answer + thinking
        bare = chat_attributes(chance.choice([uncached, prompt]), chance.choice([answer, completion]))
        fuller = {
            "prompt": chance.choice([uncached, prompt]),
            "completion": chance.choice([answer, completion]),
            "prompt_details.cache_read": cached,
            "completion_details.reasoning": thinking,
            "total": prompt + completion,
        }
        attributes = bare | {f"llm.token_count.{name}": count for name, count in fuller.items()}
        app.send(span(number, 1, "call", 2 * number, 2 * number + 1, attributes))
        truths.append((prompt, completion, cached))
    report = app.send(span(1, None, "a", 0, 999, agent_attributes())).report()
    assert list(map(figures, nodes(report, "chat"))) == truths


@pytest.mark.parametrize(
    "parts",
    [
        {KIND: "LLM", "llm.cost.prompt": 0.25, "llm.cost.completion": 0.5},
        {KIND: "LLM", "llm.cost.prompt": 0.25, "llm.cost.total": 0.75},
        usage(input_cost="0.25", output_cost="0.5"),
        {
            "ai.operationId": "ai.streamText.doStream",
            "ai.response.providerMetadata": J({"gateway": {"cost": "0.75"}}),
        },
    ],
)
def test_a_cost_in_parts_is_summed(app, parts):
    report = app.send(span(1, None, "call", 0, 1, chat_attributes(9, 9) | parts)).report()
    assert report["data"]["costUsd"] == 0.75


@pytest.mark.parametrize(
    ("stated", "approximate"),
    [
        (usage(input_audio_tokens=5), True),
        (usage(input_audio_tokens=0), False),
        ({"llm.token_count.completion_details.audio": 5}, True),
        ({"openai.response.service_tier": "flex"}, True),
        ({"openai.response.service_tier": "default"}, False),
        ({KIND: "LLM", "llm.invocation_parameters": J({"service_tier": "priority"})}, True),
        ({KIND: "LLM", "output.value": J({"output": [{"type": "web_search_call"}]})}, True),
        (gemini(prompt_tokens_details=[{"modality": "AUDIO", "token_count": 5}]), True),
        (gemini(prompt_tokens_details=[{"modality": "IMAGE"}], traffic_type="ON_DEMAND"), False),
        (
            {"gen_ai.output.messages": J([{"parts": [{"type": "server_tool_call", "name": "web_search"}]}])},
            True,
        ),
    ],
)
def test_what_a_price_row_cannot_express(make_app, stated, approximate):
    report = (
        make_app(prices=PRICES).send(span(1, None, "call", 0, 1, chat_attributes(9, 9) | stated)).report()
    )
    assert report["data"].get("costApproximate", False) == approximate


def through_helper(app, response):
    with chat("m", "Hi", tracer_provider=app.provider) as call:
        call.response(response)
    return only(app.report(), "chat")["data"]


ANTHROPIC = {"input_tokens": 10, "output_tokens": 20, "service_tier": "standard", "speed": "standard"}


@pytest.mark.parametrize(
    ("response", "approximate"),
    [
        (
            {"usage": ANTHROPIC | {"server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 2}}},
            False,
        ),
        ({"usage": ANTHROPIC | {"server_tool_use": {"web_search_requests": 1}}}, True),
        ({"usage": ANTHROPIC | {"cache_creation": {"ephemeral_1h_input_tokens": 5}}}, True),
        ({"usage": ANTHROPIC | {"speed": "fast"}}, True),
        ({"usage": {"prompt_tokens": 10, "completion_tokens": 20}, "service_tier": "priority"}, True),
    ],
)
def test_the_helper_passes_on_special_rates(make_app, response, approximate):
    data = through_helper(make_app(prices=PRICES), {"role": "assistant", "content": "Hello"} | response)
    assert data.get("costApproximate", False) == approximate


def test_the_helper_counts_thinking_and_compaction(app):
    iterations = [
        {"type": "compaction", "input_tokens": 500, "output_tokens": 30, "cache_read_input_tokens": 100},
        {"type": "message", "input_tokens": 10, "output_tokens": 20},
    ]
    counts = ANTHROPIC | {"iterations": iterations, "output_tokens_details": {"thinking_tokens": 7}}
    data = through_helper(app, {"role": "assistant", "content": "Hello", "usage": counts})
    assert (figures({"data": data}), data["reasoningTokens"]) == ((610, 50, 100), 7)


def test_the_helper_reads_openrouters_cost_and_a_custom_tool_call(app):
    call = {"id": "c1", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}
    choices = [{"message": {"role": "assistant", "tool_calls": [call]}}]
    data = through_helper(app, {"choices": choices, "usage": {"prompt_tokens": 9, "cost": 0.5}})
    assert (data["costUsd"], data["costSource"]) == (0.5, "stated")
    assert data["reply"][0]["parts"] == [
        {"type": "tool_call", "id": "c1", "name": "sql", "arguments": "SELECT 1"}
    ]


def test_a_clients_own_span_beats_the_output_that_adk_doubles_over_litellm(app):
    doubled = chat_attributes(100, 149, model="openai/m") | usage(reasoning_tokens=55)
    true = {
        KIND: "LLM",
        "llm.model_name": "m",
        "llm.token_count.prompt": 100,
        "llm.token_count.completion": 94,
    }
    app.send(
        span(2, 1, "acompletion", 1, 8, true, scope="openinference.instrumentation.litellm"),
        span(1, None, "generate_content", 0, 9, doubled, scope="gcp.vertex.agent"),
    )
    assert [app.report()["data"][field] for field in ("chatCalls", "completionTokens")] == [1, 94]


def test_the_searches_of_a_langchain_stream_are_counted_from_their_results(app):
    results = [{"type": "web_search_tool_result", "content": each} for each in ([], [], {"error_code": "x"})]
    fields = {"type": "ai", "content": results, "usage_metadata": {"input_tokens": 9, "output_tokens": 2}}
    output = J({"generations": [[{"message": fields}]]})
    app.send(span(1, None, "ChatAnthropic", 0, 1, {KIND: "LLM", "output.value": output}))
    assert nodes(app.report(), "chat")[0]["data"]["webSearches"] == 2


def test_a_request_that_the_client_refuses_to_send_is_no_attempt(app):
    scope, error = (
        "openinference.instrumentation.anthropic",
        "ValueError: Streaming is required for operations",
    )
    refused = span(2, 1, "Messages", 0, 1, {KIND: "LLM"}, scope=scope, error=error)
    sent = span(3, 1, "Messages", 2, 3, anthropic(stop_reason="end_turn"), scope=scope)
    app.send(refused, sent, span(1, None, "agent", 0, 4, agent_attributes()))
    data = app.report()["data"]
    assert (data["chatCalls"], data["signals"], data["outcome"]) == (1, {}, "ok")


def test_a_langchain_tool_is_read_alike_with_no_scope(app):
    result = J({"type": "tool", "data": {"content": '{"error": "gone"}', "tool_call_id": "c1"}})
    attributes = {
        KIND: "TOOL",
        "tool.name": "look",
        "output.value": result,
        "metadata": J({"langgraph_node": "tools"}),
    }
    app.send(span(1, None, "look", 0, 1, attributes, scope=""))
    assert nodes(app.report(), "tool")[0]["data"]["output"] == {"error": "gone"}
