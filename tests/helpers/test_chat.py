"""`chat` on plain values: what it emits, and streams that end oddly."""

import json
import random
from itertools import pairwise

import pytest
from support import nodes

from otel_agent_report import agent, chat, current_chat, tool

SPECIAL_RATE = "agent_report.chat.special_rate"
USAGE = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2}}


def delta(finish_reason=None, index=0, **fields):
    return {"id": "r", "choices": [{"index": index, "delta": fields, "finish_reason": finish_reason}]}


def chunks():
    yield from (delta(content="Hel"), delta(content="lo"), delta("stop"), USAGE)


def call_data(app):
    (node,) = nodes(app.report(), "chat")
    return node["data"]


def emitted(span, name):
    return json.loads(span.attributes[f"gen_ai.{name}"])


def test_the_span_is_in_the_conventions(app):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    document = {"type": "document", "source": {"type": "url", "url": "https://example.com/a.pdf"}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Look"}, picture, document]},
        {"role": "tool", "tool_call_id": "c0", "content": None},
    ]
    tools = [{"name": "look", "input_schema": {"type": "object"}}]
    with chat("m", messages, system="Be brief", tools=tools, provider="acme", max_tokens=5, user="u") as call:
        call.response({"role": "assistant", "content": "Seen", "stop_reason": "end_turn"})
    (span,) = app.spans()
    assert (span.name, span.kind.name) == ("chat m", "CLIENT")
    assert (span.attributes["gen_ai.provider.name"], span.attributes["gen_ai.request.max_tokens"]) == (
        "acme",
        5,
    )
    assert emitted(span, "system_instructions") == [{"type": "text", "content": "Be brief"}]
    assert emitted(span, "tool.definitions") == [
        {"type": "function", "name": "look", "parameters": {"type": "object"}}
    ]
    assert [message["parts"] for message in emitted(span, "input.messages")] == [
        [
            {"type": "text", "content": "Look"},
            {"type": "blob", "bytes": 3, "content": "AAAA", "mime_type": "image/png", "modality": "image"},
            {"type": "uri", "uri": "https://example.com/a.pdf", "modality": "document"},
        ],
        [{"type": "tool_call_response", "id": "c0", "response": None}],
    ]
    assert emitted(span, "output.messages") == [
        {"role": "assistant", "parts": [{"type": "text", "content": "Seen"}], "finish_reason": "stop"}
    ]


def anthropic(**usage):
    usage |= {"input_tokens": 9, "output_tokens": 2}
    return {"type": "message", "role": "assistant", "content": [], "usage": usage}


@pytest.mark.parametrize(
    ("response", "stated"),
    [
        (USAGE | {"usage": USAGE["usage"] | {"cost": 0.5}}, {"gen_ai.usage.cost": 0.5}),
        (USAGE | {"service_tier": "priority"}, {SPECIAL_RATE: True}),
        (USAGE | {"service_tier": "default"}, {SPECIAL_RATE: None}),
        (anthropic(speed="fast"), {SPECIAL_RATE: True}),
        (anthropic(server_tool_use={"web_search_requests": 2}), {"gen_ai.usage.web_searches": 2}),
        (anthropic(server_tool_use={"web_search_requests": 0}), {SPECIAL_RATE: None}),
        (
            anthropic(cache_creation={"ephemeral_1h_input_tokens": 5}),
            {"gen_ai.usage.cache_write_1h_tokens": 5},
        ),
        (
            anthropic(output_tokens_details={"thinking_tokens": 1}),
            {"gen_ai.usage.reasoning.output_tokens": 1},
        ),
        (
            anthropic(iterations=[{"type": "compaction", "input_tokens": 100, "output_tokens": 30}]),
            {"gen_ai.usage.input_tokens": 109, "gen_ai.usage.output_tokens": 32},
        ),
    ],
)
def test_what_a_response_says_about_its_bill_is_stated(app, response, stated):
    with chat("m") as call:
        call.response(response)
    assert {key: app.spans()[0].attributes.get(key) for key in stated} == stated


@pytest.mark.parametrize("streamed", [False, True])
def test_a_custom_tool_call_keeps_its_text(app, streamed):
    calls = [{"index": 0, "id": "c", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}]
    with chat("m") as call:
        if streamed:
            list(call.stream([delta("tool_calls", tool_calls=calls)]))
        else:
            call.response({"choices": [{"message": {"role": "assistant", "tool_calls": calls}}]})
    (part,) = call_data(app)["reply"][0]["parts"]
    assert (part["name"], part["arguments"]) == ("sql", "SELECT 1")


def test_a_later_prompt_starts_with_the_earlier_one(app):
    messages = []
    for text in ("é", "\ud800", '{"a": 1}', "last"):
        messages.append({"role": "user", "content": text})
        with chat("m", messages):
            pass
    texts = [span.attributes["gen_ai.input.messages"] for span in app.spans()]
    assert all(later.startswith(earlier[:-1] + ",") for earlier, later in pairwise(texts))


def test_text_that_is_json_stays_text(app):
    with chat("m", '{"question": 1}') as call:
        call.response('{"content": "an answer"}')
    assert app.report()["data"]["firstMessage"] == '{"question": 1}'
    assert app.report()["data"]["lastReply"] == '{"content": "an answer"}'


def test_a_rescued_call_is_tied_to_its_tool(app):
    with agent("a"):
        with chat("m") as call:
            call.response("<tool>search(q=1)</tool>")
            call.rescued("search", {"q": 1})
        with tool("search", {"q": 1}):
            pass
    (asked,), (answered,) = nodes(app.report(), "chat"), nodes(app.report(), "tool")
    assert (asked["data"]["toolCallSource"], answered["data"]["askedBy"]) == ("rescued", asked["id"])


def test_however_a_reply_is_cut_up_it_reads_the_same(app):
    def pieces(text):
        cuts = sorted(dice.choices(range(len(text)), k=4))
        return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]

    dice = random.Random(3)
    for _ in range(30):
        lanes = [[delta(content=piece) for piece in pieces("Grüße, 世界")]]
        lanes.append([delta(index=1, content=piece) for piece in pieces("The other choice")])
        for index in range(2):
            first = {"index": index, "id": f"c{index}", "function": {"name": "f", "arguments": ""}}
            rest = [
                {"index": index, "function": {"arguments": piece}} for piece in pieces(f'{{"n": {index}}}')
            ]
            lanes.append([delta(tool_calls=[each]) for each in (first, *rest)])
        order = [lane for lane in lanes for _ in lane]
        dice.shuffle(order)
        with chat("m") as call:
            list(call.stream([lane.pop(0) for lane in order]))
        one, other = emitted(app.spans()[-1], "output.messages")
        assert (one["parts"][0]["content"], other["parts"][0]["content"]) == (
            "Grüße, 世界",
            "The other choice",
        )
        assert {part["id"]: json.loads(part["arguments"]) for part in one["parts"][1:]} == {
            "c0": {"n": 0},
            "c1": {"n": 1},
        }


def test_a_stream_left_early_keeps_its_text_and_has_no_usage(app):
    with chat("m") as call:
        for _ in call.stream(chunks()):
            break
    data = call_data(app)
    assert (data["state"], data["reply"][0]["parts"][0]["content"]) == ("cancelled", "Hel")
    assert "promptTokens" not in data


def test_a_stream_that_outlives_its_block_ends_the_step(app):
    with chat("m") as call:
        stream = call.stream(chunks())
    assert not app.spans()
    assert len(list(stream)) == 4
    assert call_data(app)["tokens"] == 11


def test_a_stream_that_nobody_reads_does_not_stay_open(app):
    chat("m")(lambda: chunks())()
    assert call_data(app)["state"] == "cancelled"


def test_a_stream_that_breaks_fails_the_step(app):
    def broken():
        yield delta(content="Hel")
        raise ConnectionError("reset")

    with pytest.raises(ConnectionError):
        list(chat("m")(lambda: broken())())
    assert nodes(app.report(), "chat")[0]["error"] == "ConnectionError: reset"
    assert call_data(app)["reply"][0]["parts"][0]["content"] == "Hel"


@pytest.mark.parametrize("again", [False, True])
def test_a_break_that_the_block_catches_fails_the_step_unless_it_tries_again(app, again):
    with chat("m") as call:
        try:
            list(call.stream(map(int, ["not a number"])))
        except ValueError:
            list(call.stream(chunks())) if again else None
    (node,) = nodes(app.report(), "chat")
    assert (node["status"], node["data"].get("tokens")) == (("ok", 11) if again else ("error", None))


@pytest.mark.parametrize("yields", ["chunks", "text", "text of a watched stream"])
def test_a_decorated_generator_is_a_stream(app, yields):
    @chat
    def ask(prompt, model="m"):
        if yields == "chunks":
            yield from chunks()
        elif yields == "text":
            yield from ("Hel", "lo")
        else:
            yield from (str(chunk) for chunk in current_chat().stream(chunks()))

    list(ask("Hi"))
    data = call_data(app)
    assert (data["model"], app.report()["data"]["lastReply"], data.get("state")) == ("m", "Hello", None)
    assert data.get("tokens") == (None if yields == "text" else 11)


@pytest.mark.parametrize(
    "odd", [7, b"\xff", [None], {"choices": 3}, {"usage": "x"}, {"type": "message_start"}, object()]
)
def test_strange_values_never_raise(app, notices_logged, odd):
    with chat("m", odd, system=odd, tools=odd) as call:
        assert call.response(odd) is odd
        assert list(call.stream([odd])) == [odd]
        call.usage(3, 4)
    assert call_data(app)["tokens"] == 7
    notices_logged.clear()


def test_a_stream_that_cannot_be_put_together_does_not_raise(app, notices_logged):
    chunk = {"choices": [{"index": 1, "delta": {"content": "a"}}, {"index": "b", "delta": {"content": "b"}}]}
    with chat("m", "hi") as call:
        assert list(call.stream([chunk])) == [chunk]
    assert call_data(app)["model"] == "m"
    assert "could not be recorded" in notices_logged.pop()


def test_each_response_of_one_block_counts_once(app):
    def response(name):
        return USAGE | {"id": name, "choices": [{"message": {"role": "assistant", "content": name}}]}

    with chat("m", "Hi", tracer_provider=app.provider) as call:
        for name in ("a", "b", "b"):
            call.response(response(name))
        list(call.stream(chunks()))
        call.response(response("last"))
    data = call_data(app)
    assert (data["promptTokens"], data["completionTokens"], data["responseId"]) == (36, 8, "last")


def test_a_response_with_no_output_count_leaves_the_block_s_unknown(app):
    with chat("m", "Hi", tracer_provider=app.provider) as call:
        call.response({"id": "broken", "choices": [], "usage": {"prompt_tokens": 9}})
        call.response(USAGE)
    assert (call_data(app)["promptTokens"], "completionTokens" in call_data(app)) == (18, False)
