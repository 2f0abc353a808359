"""Each framework's departures from its convention, in a few spans."""

import pytest
from support import (
    START_NS,
    agent_attributes,
    assert_outputs_agree,
    chat_attributes,
    nodes,
    outline,
    run_program,
    span,
)
from weather import (
    ARGUMENTS,
    ASKED,
    ASKS,
    CALL,
    KIND,
    QUESTION,
    TOOL_MESSAGE,
    USAGE,
    J,
    figures,
    oi,
    only,
    parsed,
    send_log,
)

from otel_agent_report.model.span import Log


def litellm_call(**more):
    return chat_attributes(90, 9) | {
        "litellm.call_id": "x",
        "llm.request.type": "acompletion",
        "metadata.usage_object": repr(USAGE),
        "metadata.team_id": "",
        **more,
    }


def litellm_exchange(number, start):
    choices = [{"finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [CALL]}}]
    fields = {"messages": [QUESTION], "choices": choices, "usage": USAGE, "id": f"r{number}", "model": "m"}
    attributes = {f"llm.openai.{key}": str(value) for key, value in fields.items()}
    return span(number, 1, "raw_gen_ai_request", start, start + 1, attributes, scope="litellm")


@pytest.mark.parametrize("name, kind", [("answer", "step"), ("invoke_agent answer", "agent")])
def test_litellm_writes_several_calls_over_one_span_of_the_application(app, name, kind):
    app.send(litellm_exchange(2, 1), litellm_exchange(3, 4), span(1, None, name, 0, 9, litellm_call()))
    report = app.report()
    assert outline(report) == ["workflow answer", f"  {kind} answer", "    chat m", "    chat m"]
    assert figures(report) == (180, 18, 80)
    assert parsed(nodes(report, "chat")[0]["data"]["reply"]) == ASKS
    assert_outputs_agree(app)


@pytest.mark.parametrize("with_exchange", [False, True])
def test_litellm_with_a_span_of_its_own(app, with_exchange):
    history = [
        {"role": "assistant", "parts": [{"type": "text", "content": ""}], "tool_calls": [CALL]},
        {"role": "tool", "parts": [{"type": "text", "content": "rain"}], "tool_call_id": "c1"},
    ]
    content = {
        "gen_ai.input.messages": J(history),
        "gen_ai.output.messages": J([{"role": "assistant", "parts": []}]),
        "gen_ai.completion.0.function_call.name": "forecast",
    }
    request = span(1, None, "litellm_request", 0, 3, litellm_call(**content), scope="litellm")
    report = app.send(*[litellm_exchange(2, 1)] * with_exchange, request).report()
    chat = only(report, "chat")["data"]
    assert figures(report) == (90, 9, 40)
    assert parsed(chat["promptDelta"])[0] == ASKS[0]
    assert chat["promptDelta"][1]["parts"] == [{"type": "tool_call_response", "id": "c1", "response": "rain"}]
    assert chat["reply"][0]["parts"] == [{"type": "tool_call", "name": "forecast"}]
    assert "metadata.team_id" not in chat


def assert_is_the_graph_run(report):
    assert outline(report) == [
        "workflow guide",
        "  agent guide",
        "    step plan",
        "      chat m",
        "    tool weather !",
    ]
    chat, tool = only(report, "chat")["data"], only(report, "tool")["data"]
    assert (figures(report), report["data"]["sessionId"]) == ((90, 9, 40), "s1")
    assert (chat["promptDelta"], parsed(chat["reply"])) == (ASKED, ASKS)
    assert (tool["input"], tool["output"], tool["callId"]) == (ARGUMENTS, "no such city", "c1")
    assert "plumbing" not in only(report, "step")["data"]
    assert "langgraph_node" not in J(report)


def test_langsmith(app):
    def run(kind, given, result, **metadata):
        return {
            "langsmith.span.kind": kind,
            "gen_ai.operation.name": {"llm": "chat", "tool": "execute_tool"}.get(kind, kind),
            "gen_ai.prompt": J(given),
            "gen_ai.completion": J(result),
            **{f"langsmith.metadata.{key}": value for key, value in metadata.items()},
        }

    reply = {"lc": 1, "kwargs": {"type": "ai", "content": "", "tool_calls": [CALL]}}
    usage = J({"input_tokens": 90, "output_tokens": 9, "input_token_details": {"cache_read": 40}})
    result = {"generations": [[{"message": reply}]]}
    chat = run("llm", {"messages": [[QUESTION]]}, result, usage_metadata=usage, ls_model_name="m")
    app.send(
        span(3, 2, "ChatOpenAI", 2, 3, chat),
        span(2, 1, "plan", 1, 4, run("chain", {}, {}, langgraph_node="plan")),
        span(4, 1, "weather", 5, 6, run("tool", ARGUMENTS, {"output": TOOL_MESSAGE})),
        span(1, None, "guide", 0, 9, run("chain", {}, {}, lc_agent_name="guide", thread_id="s1")),
    )
    assert_is_the_graph_run(app.report())


@pytest.mark.parametrize("encode", [J, str])
def test_langchain_through_langfuse(app, encode):
    def observation(kind, fields=None, **metadata):
        stated = {"type": kind, **(fields or {})}
        for key, value in (metadata | {"ls_integration": "langchain"}).items():
            stated[f"metadata.{key}"] = encode(value)
        return {f"langfuse.observation.{key}": value for key, value in stated.items()}

    definition = {"role": "tool", "content": {"type": "function", "function": {"name": "weather"}}}
    chat = {
        "input": J([QUESTION, definition]),
        "output": J({"role": "assistant", "tool_calls": [CALL]}),
        "model.name": "m",
        "usage_details": J({"input": 50, "input_cache_read": 40, "output": 9}),
    }
    app.send(
        span(3, 2, "ChatOpenAI", 2, 3, observation("generation", chat)),
        span(2, 1, "plan", 1, 4, observation("chain", langgraph_node="plan")),
        span(4, 1, "weather", 5, 6, observation("tool", {"input": J(ARGUMENTS), "output": J(TOOL_MESSAGE)})),
        span(1, None, "guide", 0, 9, observation("chain", lc_agent_name="guide", thread_id="s1")),
    )
    assert_is_the_graph_run(app.report())


def test_haystack(app):
    call = {"tool_name": "weather", "arguments": ARGUMENTS, "id": "c1"}
    reply = {"role": "assistant", "meta": {"model": "m", "usage": USAGE}, "content": [{"tool_call": call}]}
    told = {"role": "tool", "content": [{"tool_call_result": {"result": "snow", "origin": call}}]}
    chat = {
        "haystack.agent.step.llm.input": J({"messages": [told]}),
        "haystack.agent.step.llm.output": J({"replies": [reply]}),
    }
    generator = {
        "haystack.component.type": "OpenAIGenerator",
        "haystack.component.input": J({"prompt": "Sum up."}),
        "haystack.component.output": J({"replies": ["Wet."], "meta": [{"model": "n", "usage": USAGE}]}),
    }
    tool = {"haystack.tool.name": "weather", "haystack.tool.error": True}
    report = app.send(
        span(3, 2, "haystack.agent.step.llm", 2, 3, chat),
        span(4, 2, "haystack.agent.step.tool", 4, 5, tool),
        span(2, 1, "haystack.agent.run", 1, 6),
        span(5, 1, "haystack.component.run", 7, 8, generator),
        span(1, None, "haystack.pipeline.run", 0, 9),
    ).report()
    assert outline(report) == [
        "workflow pipeline",
        "  agent agent",
        "    chat m",
        "    tool weather !",
        "  chat n",
    ]
    first = nodes(report, "chat")[0]["data"]
    assert (figures(report), first["reply"]) == ((180, 18, 80), ASKS)
    assert first["promptDelta"][0]["parts"] == [
        {"type": "tool_call_response", "id": "c1", "name": "weather", "response": "snow"}
    ]


def test_haystack_through_openinference(app):
    asked = "ChatMessage(_role=<ChatRole.USER: 'user'>, _content=[TextContent(text='Weather in Oslo?')])"
    reply = (
        "ChatMessage(_role=<ChatRole.ASSISTANT: 'assistant'>, _content=[ToolCall(tool_name='weather', "
        f"arguments={ARGUMENTS}, id='c1')], _meta={{'model': 'm', 'usage': {USAGE}}})"
    )
    chat = {KIND: "LLM", "input.value": J({"messages": [asked]}), "output.value": J({"replies": [reply]})}
    report = app.send(
        span(2, 1, "OpenAIChatGenerator.run", 1, 2, chat, scope=oi("haystack")),
        span(1, None, "Agent.run", 0, 3, {KIND: "CHAIN"}, scope=oi("haystack")),
    ).report()
    data = only(only(report, "agent"), "chat")["data"]
    assert (figures(report), data["promptDelta"], data["reply"]) == ((90, 9, 40), ASKED, ASKS)


def test_dspy(app):
    request = (
        "Request(model='m', messages=(Message(role='user', parts=(TextPart(text='Weather in Oslo?'),)),))"
    )
    response = (
        "Response(\n  text='Rain <today>',\n  usage=Usage(input_tokens=90, output_tokens=9, total_tokens=99, "
        "cache_read_tokens=40),\n  provider_data=<dict: 9 keys>,\n)"
    )
    chat = {KIND: "LLM", "input.value": J({"prompt": request}), "output.value": J(response)}
    tool = {KIND: "TOOL", "input.value": J({"kwargs": ARGUMENTS})}
    report = app.send(
        span(3, 2, "LM.__call__", 2, 3, chat, scope=oi("dspy")),
        span(2, 1, "ChatAdapter.__call__", 1, 4, {KIND: "CHAIN", "input.value": "so far"}, scope=oi("dspy")),
        span(4, 1, "weather.__call__", 5, 6, tool, scope=oi("dspy")),
        span(1, None, "ReAct.forward", 0, 9, {KIND: "CHAIN"}, scope=oi("dspy")),
    ).report()
    data = only(report, "chat")["data"]
    assert (only(report, "agent")["name"], only(report, "tool")["name"]) == ("ReAct", "weather")
    assert (figures(report), data["promptDelta"]) == ((90, 9, 40), ASKED)
    assert data["reply"][0]["parts"] == [{"type": "text", "content": "Rain <today>"}]
    assert only(report, "step")["data"]["plumbing"] and "so far" not in J(report)


def test_smolagents(app):
    raw = f"ChatCompletion(id='r1', choices=[Choice(finish_reason='length')], usage={USAGE})"
    counts = {"llm.token_count.prompt": 90, "llm.token_count.completion": 9}
    chat = {KIND: "LLM", "output.value": J({"role": "assistant", "content": "Hm", "raw": raw}), **counts}
    given = J({"args": [], "sanitize_inputs_outputs": True, "kwargs": ARGUMENTS})
    scope = oi("smolagents")
    report = app.send(
        span(2, 1, "Model.generate", 1, 2, chat, scope=scope),
        span(
            3,
            1,
            "SimpleTool",
            3,
            4,
            {KIND: "TOOL", "tool.name": "weather", "input.value": given},
            scope=scope,
        ),
        span(1, None, "guide.run", 0, 9, {KIND: "AGENT", **counts}, scope=scope),
    ).report()
    assert (report["name"], figures(report)) == ("guide", (90, 9, 40))
    assert only(report, "chat")["data"]["stopReason"] == "length"
    assert only(report, "tool")["data"]["input"] == ARGUMENTS


def test_crewai_through_openinference(app):
    agent = {KIND: "AGENT", "crew_id": "1", "graph.node.id": "guide"}
    report = app.send(
        span(2, 1, "guide._execute_core", 1, 2, agent, scope=oi("crewai")),
        span(1, None, "tours.kickoff", 0, 3, {KIND: "CHAIN"}, scope=oi("crewai")),
    ).report()
    assert outline(report) == ["workflow tours", "  agent guide"]


@pytest.mark.parametrize("content, task", [(True, "Plan Zelda's trip"), (False, "task")])
def test_a_crewai_task_is_named_by_its_description_only_with_content(make_app, content, task):
    app, invoked = make_app(content=content), {"gen_ai.operation.name": "invoke_agent"}
    report = app.send(
        span(3, 2, "guide.agent", 2, 3, agent_attributes("guide", **{"crewai.agent.role": "guide"})),
        span(2, 1, "Plan Zelda's trip.task", 1, 4, invoked | {"crewai.task.id": "1"}),
        span(1, None, "crewai.workflow", 0, 5, invoked | {"crewai.crew.name": "tours"}),
    ).report()
    assert outline(report) == ["workflow tours", f"  step {task}", "    agent guide"]
    assert (b"Zelda" in app.all_bytes()) == content


def test_install_joins_a_provider_with_no_hash(tmp_path):
    source = """
    from opentelemetry.sdk.trace import TracerProvider

    class LikeLogfires(TracerProvider):
        __hash__ = None

    trace.set_tracer_provider(LikeLogfires())
    assert otel_agent_report.install() is otel_agent_report.install()
    run()
    """
    run_program(tmp_path, source)
    assert len(list(tmp_path.glob("report/*/report.json"))) == 1


def test_claude_code(app):
    request = {"model": "m", "input_tokens": 500, "output_tokens": 9, "cache_read_tokens": 40, "attempt": 2}
    tool = {"tool_name": "Read", "tool_use_id": "t1", "file_path": "/a", "user.email": "a@example.com"}
    send_log(app, 1, "api_request", 2, "claude_code.api_request", request | {"cost_usd": 0.5})
    send_log(app, 1, "assistant_response", 2, "claude_code.assistant_response", {"response": "Done."})
    report = app.send(
        span(2, 1, "claude_code.llm_request", 1, 2, request),
        span(4, 3, "claude_code.tool.execution", 4, 5, {"success": False, "error": "no such file"}),
        span(3, 1, "claude_code.tool", 3, 6, tool),
        span(1, None, "claude_code.interaction", 0, 9, {"user_prompt": "<REDACTED>", "session.id": "s1"}),
    ).report()
    data = report["data"]
    assert (data["promptTokens"], data["costUsd"], data["toolCalls"], data["toolErrors"]) == (540, 0.5, 1, 1)
    assert (data["lastReply"], data["sessionId"], len(data["signals"]["errors"])) == ("Done.", "s1", 1)
    assert [record.get("attempts") or record["error"] for record in app.records()] == [2, "no such file"]
    assert b"REDACTED" not in J(report).encode() and b"a@example" not in app.all_bytes()


def assert_asks_for_the_weather(report, counts=(90, 9, 40)):
    chat, tool = only(report, "chat"), only(report, "tool")["data"]
    assert (figures(report), chat["data"]["promptDelta"]) == (counts, ASKED)
    (call,) = chat["data"]["reply"][0]["parts"]
    assert (call["name"], call["arguments"]) == ("weather", ARGUMENTS)
    assert (tool["input"], tool["output"], tool["askedBy"]) == (ARGUMENTS, "rain", chat["id"])


def test_genkit(app):
    def action(subtype, name, given, result):
        stated = {
            "type": "action",
            "metadata:subtype": subtype,
            "name": name,
            "input": J(given),
            "output": J(result),
        }
        return {f"genkit:{key}": value for key, value in stated.items()}

    request = {"messages": [{"role": "user", "content": [{"text": QUESTION["content"]}]}]}
    reply = {
        "role": "model",
        "content": [{"toolRequest": {"name": "weather", "ref": "c1", "input": ARGUMENTS}}],
    }
    usage = {
        "inputTokens": 90,
        "outputTokens": 4,
        "thoughtsTokens": 5,
        "totalTokens": 99,
        "cachedContentTokens": 40,
    }
    app.send(
        span(2, 1, "m", 1, 2, action("model", "googleai/m", request, {"message": reply, "usage": usage}))
    )
    app.send(span(3, 1, "weather", 3, 4, action("tool", "weather", ARGUMENTS, "rain")))
    assert_asks_for_the_weather(
        app.send(span(1, None, "guide", 0, 9, action("flow", "guide", "", ""))).report()
    )


def test_monocle(app):
    def send(number, kind, entities, given, result, **counts):
        events = [
            ("data.input", {"input": given}),
            ("data.output", {"response": result}),
            ("metadata", counts),
        ]
        stated = {"span.type": kind, **{f"entity.{key}": value for key, value in entities.items()}}
        app.send(span(number, 1, "x", number, number + 1, stated, scope="monocle_apptrace", events=events))

    reply = J({"assistant": [{"tool_id": "c1", "tool_name": "weather", "tool_arguments": J(ARGUMENTS)}]})
    model = {"1.type": "inference.anthropic", "2.type": "model.llm.m", "2.name": "m"}
    counts = {"prompt_tokens": 50, "completion_tokens": 9, "total_tokens": 59, "cache_read_input_tokens": 40}
    send(2, "inference", model, [J({"user": QUESTION["content"]})], reply, **counts)
    send(4, "agentic.tool.invocation", {"1.name": "weather"}, J(ARGUMENTS), "rain")
    assert_asks_for_the_weather(app.send(span(1, None, "workflow", 0, 9)).report())


def test_livekit(app):
    events = [
        ("gen_ai.user.message", {"content": QUESTION["content"]}),
        ("gen_ai.choice", {"tool_calls": [J(CALL)]}),
    ]
    tool = {
        "lk.function_tool.name": "weather",
        "lk.pii.function_tool.arguments": J(ARGUMENTS),
        "lk.pii.function_tool.output": "rain",
    }
    app.send(
        span(2, 1, "llm_request", 1, 2, chat_attributes(90, 9), events=events),
        span(3, 1, "function_tool", 3, 4, tool),
    )
    assert_asks_for_the_weather(app.send(span(1, None, "agent_turn", 0, 9)).report(), (90, 9, None))


def test_pipecats_messages(app):
    stated = chat_attributes(90, 9) | {"input": J([QUESTION]), "output": "Rain."}
    data = app.send(span(1, None, "llm", 0, 1, stated, scope="pipecat")).report()["data"]
    assert (data["firstMessage"], data["lastReply"]) == (QUESTION["content"], "Rain.")


def test_gemini_clis_usage_finds_a_call_beneath_a_prompt(app):
    session = {"gen_ai.conversation.id": "00000000-0000-0000-0000-00000000000a"}
    counts = {
        "input_token_count": 90,
        "output_token_count": 9,
        "thoughts_token_count": 4,
        "total_token_count": 103,
    }
    stated = counts | {"session.id": session["gen_ai.conversation.id"]}
    app.sink.writer.put_log(Log("", "", "gemini_cli.api_response", START_NS, None, stated))
    app.send(span(2, 1, "llm_call", 1, 2, chat_attributes(90, 9) | session, scope="gemini-cli"))
    report = app.send(span(1, None, "user_prompt", 0, 3, session, scope="gemini-cli")).report()
    assert (report["runId"], report["data"]["completionTokens"]) == (f"{10:032x}", 13)
