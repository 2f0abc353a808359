"""The providers' own clients get from a replay what they got when it was recorded."""

import asyncio
import json

import pytest
from replay.replaying import ask, record, says, script, user
from support import agent_attributes, chat_attributes

from otel_agent_report import agent, chat, load_run, replay, tool
from otel_agent_report.replay.server import failure
from otel_agent_report.replay.wire import ToolCall

openai, anthropic, pydantic = map(pytest.importorskip, ("openai", "anthropic", "pydantic"))
HI = [user("Hi")]


class Name(pydantic.BaseModel):
    name: str


class Age(pydantic.BaseModel):
    age: int


@pytest.fixture
def twice(app, scripted):
    """Records a program on these replies, and returns what it gives then and in a strict replay."""

    def run(program, *replies, again=None, **options):
        if replies:
            script(scripted, *replies)
        with agent("a", tracer_provider=app.provider):
            recorded = program(chat(tracer_provider=app.provider))
        scripted.stop()
        with replay(load_run(app.path), strict=True, **options) as model:
            replayed = (again or program)(lambda create: create)
        assert (replayed, model.cautions) == (recorded, [])
        return recorded

    return run


@pytest.mark.parametrize(
    ("requests", "replies"),
    [
        ([{"model": "gpt-4o"}, {"model": "gpt-4o-mini"}], ["big", "small"]),
        ([{"response_format": Name}, {"response_format": Age}], ['{"name":"Ann"}', '{"age":7}']),
        ([{"temperature": 0}, {"temperature": 1}], ["cold", "hot"]),
    ],
)
def test_one_prompt_with_other_settings_gets_its_own_reply(twice, requests, replies):
    def program(traced, order=(0, 1)):
        parse = traced(openai.OpenAI().chat.completions.parse)
        return {
            at: parse(**{"model": "m", "messages": HI} | requests[at]).choices[0].message.content
            for at in order
        }

    assert twice(program, *replies, again=lambda traced: program(traced, (1, 0))) == dict(enumerate(replies))


def test_another_schema_is_a_difference(app, scripted):
    script(scripted, '{"name":"Ann"}')
    chat(tracer_provider=app.provider)(openai.OpenAI().chat.completions.parse)(
        model="m", messages=HI, response_format=Name
    )
    with replay(load_run(app.path)) as model:
        ask(HI, response_format={"json_schema": {"schema": Age.model_json_schema()}})
    assert [(each.recorded, each.sent) for each in model.differences] == [("name", "age")]


def test_a_refusal_is_a_refusal(twice):
    def program(traced):
        client = openai.OpenAI()
        message = (
            traced(client.chat.completions.parse)(model="m", messages=HI, response_format=Name)
            .choices[0]
            .message
        )
        response = traced(client.responses.parse)(model="m", input="Hello", text_format=Name)
        events = list(traced(client.responses.create)(model="m", input="Hey", stream=True))
        return (
            message.refusal,
            response.output[0].content[0].refusal,
            events[-1].response.output[0].content[0].refusal,
        )

    assert twice(program, *[{"parts": ["No."], "is_refusal": True}] * 3) == ("No.",) * 3


def test_a_custom_tool_call_keeps_its_kind(twice):
    def program(traced):
        client = openai.OpenAI()
        whole = traced(client.chat.completions.create)(
            model="m", messages=HI, tools=[{"type": "custom", "custom": {"name": "sql"}}]
        )
        events = traced(client.responses.create)(
            model="m", input="Go", tools=[{"type": "custom", "name": "sql"}], stream=True
        )
        item = list(events)[-1].response.output[0]
        return whole.choices[0].message.tool_calls[0].custom.input, item.type, item.input

    replies = [ToolCall("c", "sql", "SELECT 1")] * 2
    assert twice(program, *replies, live_tools="sql") == ("SELECT 1", "custom_tool_call", "SELECT 1")


def test_the_providers_own_tools_come_back_as_they_were(twice):
    use = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "tea"}}
    found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
    search = {
        "type": "web_search_call",
        "id": "ws_1",
        "status": "completed",
        "action": {"type": "search", "query": "tea"},
    }

    def program(traced):
        tools = [{"type": "web_search_20250305", "name": "web_search"}]
        message = traced(anthropic.Anthropic().messages.create)(
            model="m", messages=HI, tools=tools, max_tokens=9
        )
        response = traced(openai.OpenAI().responses.create)(
            model="m", input="Go", tools=[{"type": "web_search"}]
        )
        return [each.to_dict() for each in (*message.content[:2], response.output[0])], message.stop_reason

    replies = {"parts": [use, found, "Tea."]}, {"parts": [search, "Tea."]}
    assert twice(program, *replies) == ([use, found, search], "end_turn")


@pytest.mark.parametrize(
    "part",
    [
        {"type": "tool_call", "id": "ws_1"},
        {"type": "tool_call", "id": "c1"},
        {"type": "server_tool_call", "id": "x"},
    ],
)
def test_a_web_search_in_another_form_is_left_out_with_a_caution(app, part, shown):
    reply = {
        "role": "assistant",
        "parts": [{**part, "name": "web_search"}, {"type": "text", "content": "Tea."}],
    }
    with replay(record(app, [(HI, reply)])):
        response = openai.OpenAI().responses.create(model="m", input="Hi", tools=[{"type": "web_search"}])
    assert [item.type for item in response.output] == ["message"] and "web search" in shown()[0]


def test_stop_reasons_are_the_providers_own(twice):
    words = ["stop_sequence", "pause_turn", "model_context_window_exceeded"]

    def program(traced):
        create = traced(anthropic.Anthropic().messages.create)
        replies = [
            create(model="m", messages=[user(str(at))], max_tokens=9, stop_sequences=["END"])
            for at in range(5)
        ]
        return [each.stop_reason for each in replies], replies[0].stop_sequence

    replies = [{"parts": ["a"], "stop_reason": each} for each in (*words, "length", "content_filter")]
    assert twice(program, *replies) == ([*words, "max_tokens", "refusal"], "END")


def test_an_error_keeps_its_code_and_type(twice, scripted):
    fields = {
        "message": "Too long.",
        "type": "invalid_request_error",
        "code": "context_length_exceeded",
        "param": "messages",
    }
    scripted.answer = lambda _: failure(400, {"error": fields})

    def program(traced):
        with pytest.raises(openai.BadRequestError) as raised:
            traced(openai.OpenAI().chat.completions.create)(model="m", messages=HI)
        return raised.value.body

    assert twice(program) == fields


def test_tokens_are_counted_from_the_recording(app, shown):
    with replay(record(app, [(HI, says("Hello"))]), strict=True):
        client = anthropic.Anthropic()
        assert client.messages.count_tokens(model="m", messages=HI).input_tokens == 10
        assert openai.OpenAI().responses.input_tokens.count(model="m", input="Hi").input_tokens == 10
        assert client.messages.count_tokens(model="m", messages=[user("word " * 80)]).input_tokens > 80
        client.messages.create(model="m", messages=HI, max_tokens=9)
    assert "estimate" in shown()[0]


def test_gemini_with_its_automatic_function_calls(app, scripted):
    genai = pytest.importorskip("google.genai")

    @tool
    def weather(city: str) -> str:
        """The weather."""
        pytest.fail("it ran")

    call = {"role": "model", "parts": [{"function_call": {"name": "weather", "args": {"city": "Oslo"}}}]}
    told = {
        "role": "user",
        "parts": [{"function_response": {"name": "weather", "response": {"result": "rain"}}}],
    }
    start = [{"role": "system", "content": "Be brief."}, *HI]
    with app.span("agent", agent_attributes()):
        for prompt, reply in ((start, call), ([*start, call, told], says("It rains."))):
            more = {"gen_ai.provider.name": "gcp.gemini"}
            app.tracer.start_span(
                "chat", attributes=chat_attributes(10, 2, "gemini-3", prompt, [reply], **more)
            ).end()
    run = load_run(app.path)
    client = genai.Client(api_key="real-key", http_options={"base_url": scripted.url})
    request = {
        "model": "gemini-3",
        "contents": "Hi",
        "config": {"system_instruction": "Be brief.", "tools": [weather]},
    }

    async def streamed():
        return [chunk async for chunk in await client.aio.models.generate_content_stream(**request)][-1]

    for generate in (lambda: client.models.generate_content(**request), lambda: asyncio.run(streamed())):
        with replay(run, strict=True):
            whole = generate()
        assert (whole.text, whole.usage_metadata.prompt_token_count) == ("It rains.", 10)
    assert not any(scripted.ledger.values())

    seen = script(scripted, "Wet.")
    with replay(run, live_from=2):
        assert client.models.generate_content(**request).text == "Wet."
    assert "skip_thought_signature_validator" in json.dumps(seen[0].body)
