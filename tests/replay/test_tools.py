"""Tools give their recorded results, or the replay stops before them."""

import asyncio
import inspect
import json
import sys
from dataclasses import dataclass
from datetime import date
from pkgutil import resolve_name
from typing import Annotated, Literal

import pytest
from replay import programs
from replay.programs import PROGRAMS, QUESTION, agents_model, ran, run_agent
from replay.replaying import WEATHER, ask, calls, record, result, says, script, turns, user
from support import nodes, span

from otel_agent_report import ReplayError, agent, chat, current_tool, load_run, load_runs, replay, tool
from otel_agent_report.ingest.sdk.agents_sdk import mark_approvals
from otel_agent_report.replay.wire import ToolCall


@pytest.fixture(params=PROGRAMS)
def program(request, scripted, app):
    pytest.importorskip(request.param)
    return lambda **options: PROGRAMS[request.param](scripted.url, provider=app.provider, **options)


def recorded(app, run_program):
    answer = run_program()
    ran.clear()
    return load_run(app.path), answer


def tool_steps(report):
    steps = nodes(report, "tool")
    return sorted((each["name"], str(each["data"]["input"]), each["status"]) for each in steps)


def test_no_tool_runs_and_the_model_hears_the_same(program, app, scripted):
    run, answer = recorded(app, program)
    served = scripted.ledger.copy()
    with replay(run, strict=True) as model:
        assert program() == answer
    assert (ran, scripted.ledger, model.cautions) == ([], served, [])
    original, replayed = app.reports()
    assert tool_steps(replayed) == tool_steps(original) and len(tool_steps(original)) == 3

    with replay(run, strict=True, live_tools="track_parcel"):
        program()
    assert ran == ["track_parcel A-1001"]
    program()
    assert len(ran) == 4


def test_an_error_that_ended_the_run_is_raised_with_the_way_to_run_the_tool(program, app, monkeypatch):
    def track_parcel(order_id: str) -> str:
        """Track it."""
        ran.append("track_parcel")
        raise KeyError("tracking")

    monkeypatch.setattr(programs, "track_parcel", track_parcel)
    try:
        program()
    except KeyError:
        ran.clear()
    else:
        pytest.skip("this framework hands every error to the model")
    with pytest.raises(KeyError) as raised, replay(load_run(app.path)):
        program()
    assert (raised.value.args, ran) == (("tracking",), [])
    assert "To run it for real: --live-tools track_parcel" in raised.value.__notes__[-1]


@pytest.mark.parametrize("is_one_run", [True, False])
def test_tools_that_were_not_traced_are_answered_from_the_prompts(app, is_one_run):
    @tool
    def weather(city):
        ran.append(city)

    conversation = [user("Go."), calls("a"), result("a", '{"sky": "grey"}'), calls("b"), result("b", "sun")]
    exchanges = turns([*conversation, says("Done.")])
    groups = [exchanges] if is_one_run else [[each] for each in exchanges]
    with replay([record(app, group, trace) for trace, group in enumerate(groups, 1)], strict=True):
        for end, expected in ((1, {"sky": "grey"}), (3, "sun")):
            ask(conversation[:end], shim=True)
            assert weather("Oslo") == expected
        ask(conversation, shim=True)
    assert ran == []


def test_a_reply_that_asks_for_an_unknown_tool_is_held_back(app):
    conversation = [user("Go."), calls("c", name="send_email"), result("c", "sent"), says("Done.")]
    run = record(app, turns(conversation))
    with pytest.raises(ReplayError, match="--live-tools send_email"), replay(run):
        try:
            ask(conversation[:1], shim=True)
        except Exception:
            pytest.fail("the program could go on")


def test_a_program_without_the_shim_is_not_trusted_with_a_covered_tool(app):
    tool("weather")(lambda: None)
    with pytest.raises(ReplayError), replay(record(app, turns(WEATHER))):
        ask([WEATHER[0], user("Hi")], path="/messages/count_tokens", shim=True)
        assert "Stopped before the tool weather" in ask(WEATHER[:2])


@pytest.mark.parametrize(
    ("name", "choice"), [("Invoice", {"function": {"name": "Invoice"}}), ("made_up", "auto")]
)
def test_a_call_for_which_nothing_ran_needs_no_flag(app, name, choice):
    tools = [{"type": "function", "function": {"name": "Invoice"}}]
    with replay(record(app, [([user("Read it.")], calls("c", name=name))])):
        assert ask([user("Read it.")], tools=tools, tool_choice=choice, shim=True) == calls("c", name=name)


@pytest.mark.parametrize("live_from", [None, 1])
def test_the_function_behind_a_forced_call_does_not_run(app, scripted, live_from):
    def send_mail(city):
        ran.append(city)

    def classify(name="classify", **how):
        """It has the name of the tool that it forces."""
        choice = {"type": "function", "function": {"name": name}}
        return ask([user(name)], tools=[choice], tool_choice=choice, **how)

    names = ("classify", "classify", "send_mail")
    run = record(app, [([user(name)], calls("c", name=name)) for name in names])
    script(scripted, *(ToolCall("c", name, "{}") for name in names))
    with (
        pytest.raises(ReplayError, match="send_mail, since the program called its function directly"),
        replay(run, live_from=live_from),
    ):
        for name in names:
            classify(name, shim=True)
        send_mail("Oslo")
    with pytest.raises(ReplayError, match="Stopped before the tool send_mail"), replay(run):
        classify("send_mail")  # With no shim, nothing could block the function.
    send_mail("Rome")
    assert ran == ["Rome"]


def test_a_loop_that_calls_the_bare_functions_of_its_tools_is_stopped(app, scripted):
    pytest.importorskip("openai")
    run, _ = recorded(app, lambda: programs.with_helpers(scripted.url, provider=app.provider))
    with (
        pytest.raises(ReplayError, match="Stopped before the tool get_order, since the program"),
        replay(run),
    ):
        programs.with_helpers(scripted.url, decorate=False)
    assert ran == []


def test_a_librarys_function_is_not_blocked_but_its_result_is_noticed(app):
    conversation = [user("Go."), calls("c", name="dumps"), result("c", "1"), says("Done.")]
    with (
        pytest.raises(ReplayError, match="dumps that the replay did not give"),
        replay(record(app, turns(conversation))),
    ):
        tool(json.dumps)
        ask(conversation[:1], shim=True)
        ask([*conversation[:2], result("c", json.dumps(1))], shim=True)


@pytest.mark.parametrize("is_early", [True, False])
@pytest.mark.parametrize(
    "declarer",
    ["otel_agent_report:tool", "langchain_core.tools:tool", "agents:function_tool", "pydantic_ai:Tool"],
)
def test_a_tools_function_is_blocked_only_while_it_is_replayed_and_looks_the_same(app, declarer, is_early):
    pytest.importorskip(declarer.partition(":")[0])
    run, noted = record(app, turns([user("Hi"), says("Hello")])), []

    async def refund(amount: int, *, note: str = "") -> None:
        """Refund."""
        noted.append(amount)

    def looks():
        return inspect.signature(refund), inspect.iscoroutinefunction(refund), inspect.getsource(refund)

    before, declared = looks(), [resolve_name(declarer)(refund)] if is_early else []
    with pytest.raises(ReplayError, match="Stopped before the tool refund, since the program"), replay(run):
        declared = declared or resolve_name(declarer)(refund)
        assert looks() == before
        asyncio.run(refund(1))
    with replay(run, live_tools="refund"):
        ask([user("Hi")])
        asyncio.run(refund(2))
    asyncio.run(refund(3))
    assert noted == [2, 3]


def test_methods_and_generators_are_blocked_too(app):
    class Mail:
        def send(self, /, *to, **more):
            ran.append(super())

    def rows():
        yield ran.append("rows")

    async def words():
        yield ran.append("words")

    run = record(app, turns([user("Hi"), says("Hello")]))
    declared = list(map(tool, (Mail().send, rows, words)))
    for call in (Mail().send, lambda: list(rows()), lambda: anext(words()).send(None)):
        with pytest.raises(ReplayError, match="called its function directly"), replay(run):
            call()
    assert declared and ran == []


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("kind", ["block", "span"])
def test_a_tool_that_no_model_asked_for_is_stopped_too(app, kind, place):
    def send():
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "notify"}
        step = tool("notify", tracer_provider=app.provider)
        with step if kind == "block" else app.span("execute_tool notify", attributes):
            ran.append("notify")

    def program(answer):
        with agent("a", tracer_provider=app.provider):
            if place == "before":
                send()
            with chat(model="m", messages=[user("Hi")], tracer_provider=app.provider) as call:
                call.response(answer())
            if place == "after":
                send()

    run, _ = recorded(app, lambda: program(lambda: "Hello"))
    with pytest.raises(ReplayError, match="Stopped before the tool notify"), replay(run):
        program(lambda: ask([user("Hi")], shim=True))
    with pytest.raises(ReplayError, match="Stopped before the tool notify"), replay(run, live_from=1):
        program(lambda: ask([user("Hi")], "http://127.0.0.1:9", shim=True))
    assert ran == []


@dataclass
class Order:
    id: str
    items: list[str]


def test_each_kind_of_decorated_function_gives_what_it_gave(app):
    traced, attempts = tool(tracer_provider=app.provider), iter([TimeoutError("slow"), None])

    @traced
    def order(id: str) -> Order:
        ran.append(id)
        return Order(id, ["tent"])

    @traced
    async def as_text() -> str:
        ran.append("text")
        return '{"a":1}'

    @traced
    def rows():
        ran.append("rows")
        yield from ({"n": 1}, {"n": 2})

    @traced
    async def words():
        ran.append("words")
        yield "one"

    @traced
    def flaky():
        ran.append("flaky")
        if error := next(attempts):
            raise error

    @traced
    def soft():
        ran.append("soft")
        current_tool().fail("no stock")
        return 0

    async def waited():
        return await as_text(), [each async for each in words()]

    def program(answer):
        with agent("a", tracer_provider=app.provider):
            with pytest.raises(TimeoutError, match=r"^slow$"):
                flaky()
            values = [flaky(), order("B"), order("A"), list(rows()), soft(), asyncio.run(waited())]
            with chat(model="m", messages=[user("Hi")], tracer_provider=app.provider) as call:
                call.response(answer())
        return values

    run, values = recorded(app, lambda: program(lambda: "Hello"))
    with replay(run, strict=True):
        assert program(lambda: ask([user("Hi")])) == values
    assert ran == [] and tool_steps(app.reports()[1]) == tool_steps(app.reports()[0])

    with replay(run) as model:
        ask([user("Hi")])
        assert [order("A").id, order("C").id, order("A").id] == ["A", "B", "A"]
    assert [(each.place, each.recorded, each.sent) for each in model.differences[:2]] == [
        ("its arguments", '{"id":"B"}', '{"id":"C"}'),
        ("a further call", None, '{"id":"A"}'),
    ]
    with (
        pytest.raises(ReplayError, match=r'called order\({"id":"C"}\), and the recording has no result'),
        replay(run),
    ):
        [order(each) for each in "ABC"]


def test_a_masked_result_is_a_caution_that_is_shown(app, shown):
    conversation = [*WEATHER[:3], result("c1", "password=hunter2hunter2"), WEATHER[4]]
    with replay(record(app, turns(conversation))):
        assert shown() == ["Tool results held masked secrets. The program gets [redacted] in their place."]
        ask(conversation[:4])


@pytest.mark.parametrize("how", ["command", "interrupt", "artifact", "handled"])
def test_langchain_tools_that_do_more_than_return(app, scripted, how):
    pytest.importorskip("langgraph")
    from langchain.agents import create_agent
    from langchain.tools import ToolRuntime
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import StructuredTool, ToolException
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt
    from openinference.instrumentation.langchain import LangChainInstrumentor

    async def get_order(order_id: str, runtime: ToolRuntime):
        """Get an order."""
        ran.append(order_id)
        if how == "handled":
            raise ToolException("Closed.")
        if how == "command":
            return Command(update={"messages": [ToolMessage("ok", tool_call_id=runtime.tool_call_id)]})
        return interrupt("May I?") if how == "interrupt" else ("ok", b"file")

    options = {"response_format": "content_and_artifact"} if how == "artifact" else {}
    tools = [StructuredTool.from_function(coroutine=get_order, handle_tool_error=True, **options)]

    def program():
        graph = create_agent(
            ChatOpenAI(base_url=scripted.url, streaming=True), tools, checkpointer=InMemorySaver()
        )
        with programs.traced_by(LangChainInstrumentor(), app.provider):
            state = asyncio.run(graph.ainvoke({"messages": [("user", "A-1?")]}, {"thread_id": "t"}))
        return [(each.content, getattr(each, "status", None)) for each in state["messages"]]

    run, messages = recorded(app, program)
    if how in ("artifact", "handled"):
        with replay(run, strict=True):
            assert program() == messages
    else:
        with pytest.raises(ReplayError, match="Command" if how == "command" else "paused"), replay(run):
            program()
    assert ran == []


def test_the_agents_sdk_hands_off_and_runs_a_sub_agent_whose_tools_are_recorded(app, scripted):
    agents = pytest.importorskip("agents")
    lookup = json.dumps({"order_id": "A-1001"})
    script(
        scripted,
        ToolCall("a", "transfer_to_support", "{}"),
        ToolCall("b", "expert", '{"input":"Look."}'),
        ToolCall("c", "get_order", lookup),
        "Shipped.",
        "Done.",
    )

    def program():
        model = agents_model(scripted.url)
        expert = agents.Agent("expert", model=model, tools=[agents.function_tool(programs.get_order)])
        support = agents.Agent("support", model=model, tools=[expert.as_tool("expert", "Knows.")])
        return run_agent(
            agents.Agent("triage", model=model, handoffs=[support]), QUESTION, app.provider
        ).final_output

    run, answer = recorded(app, program)
    with replay(run, strict=True) as model:
        assert program() == answer == "Done."
    assert (ran, len(model.replayed)) == ([], 5)


@pytest.mark.parametrize("kind", ["function", "custom"])
@pytest.mark.parametrize("waits", [True, False])
def test_an_agents_sdk_call_that_awaits_approval_is_paused_and_replays(app, scripted, kind, waits):
    agents = pytest.importorskip("agents")
    mark_approvals()  # As `run` does.
    script(scripted, ToolCall("a", "notify", "{}"), "Done.")

    def notify(*_) -> None:
        ran.append("notify")

    def program():
        if kind == "custom":
            offered = agents.CustomTool("notify", "Tell.", notify, needs_approval=waits)
        else:
            offered = agents.function_tool(lambda: notify(), name_override="notify", needs_approval=waits)
        model = agents_model(scripted.url)
        support = agents.Agent("a", model=model, tools=[offered], tool_use_behavior="stop_on_first_tool")
        return len(run_agent(support, QUESTION, app.provider).interruptions)

    run, interruptions = recorded(app, program)
    (step,) = run.find("tool")
    assert (interruptions, run.outcome, step.state) == ((1, "paused", "paused") if waits else (0, "ok", None))
    assert "meta" not in step.data
    if waits:
        with replay(run, strict=True):
            assert program() == 1


def test_pydantic_ai_runs_its_output_tool_and_not_a_tool_with_an_agent_inside(app, scripted, monkeypatch):
    pytest.importorskip("pydantic_ai")
    output = ToolCall("b", "final_result", '{"id":"A-1001","items":["tent"]}')
    script(scripted, ToolCall("a", "track_parcel", '{"order_id":"A-1001"}'), "Near.", output)

    def track_parcel(order_id: str) -> str:
        ran.append(order_id)
        return programs.with_pydantic_ai(scripted.url, question="Track it.", provider=app.provider)

    def program():
        return programs.with_pydantic_ai(scripted.url, provider=app.provider, output_type=Order)

    monkeypatch.setattr(programs, "track_parcel", track_parcel)
    run, order = recorded(app, program)
    with replay(run, strict=True) as model:
        assert program() == order == Order("A-1001", ["tent"])
    assert (ran, model.summary()) == ([], "Replayed 2 of 3 model calls; 0 differences; 0 never asked for.")
    script(scripted, output)
    with replay(run, live_from=2) as model:
        program()
    assert model.summary().startswith("Turn 2 is inside a tool that did not run.")


def test_an_output_function_of_pydantic_ai_does_not_run(app, scripted):
    pytest.importorskip("pydantic_ai")
    script(scripted, ToolCall("a", "final_result", '{"order_id":"A-1001"}'))
    options = {"provider": app.provider, "output_type": programs.get_order}
    run, _ = recorded(app, lambda: programs.with_pydantic_ai(scripted.url, **options))
    with pytest.raises(ReplayError, match="Stopped before the tool final_result"), replay(run):
        programs.with_pydantic_ai(scripted.url, **options)
    assert ran == []


def test_a_langchain_tool_that_the_program_calls_in_its_own_way(app, scripted):
    pytest.importorskip("langgraph")
    from langchain_core import runnables, tools
    from langchain_openai import ChatOpenAI
    from openinference.instrumentation.langchain import LangChainInstrumentor

    get_order, track_parcel = map(tools.tool, (programs.get_order, programs.track_parcel))

    @runnables.chain
    def loop(tracked):
        model, messages = ChatOpenAI(base_url=scripted.url).bind_tools([get_order]), [user("A-1001?")]
        while (reply := model.invoke(messages)).tool_calls:
            (call,) = reply.tool_calls
            messages += [reply, result(call["id"], json.dumps(get_order.func(**call["args"])))]
        return [track_parcel.invoke({"order_id": each}) for each in tracked]

    with programs.traced_by(LangChainInstrumentor(), app.provider):
        run, _ = recorded(app, lambda: loop.invoke(["A-1001"]))
    with replay(run, strict=True):
        loop.invoke(["A-1001"])
    with pytest.raises(ReplayError, match="the tool track_parcel: a call\n"), replay(run, strict=True):
        loop.invoke([])
    assert ran == []


def test_a_result_that_is_a_word_of_the_recorded_error_is_a_difference(app):
    conversation = [user("Go."), calls("c"), result("c", "Failed: it was not sent"), says("Done.")]
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "weather"}
    app.send(
        span(9, 1, "tool", 1002.6, 1002.9, attributes | {"gen_ai.tool.call.id": "c"}, error="it was not sent")
    )
    run = record(app, turns(conversation))
    for now, count in (("it was not sent", 0), ("Oh. Failed: it was not sent", 0), ("sent", 1)):
        with replay(run, live_tools="all") as model:
            ask([*conversation[:2], result("c", now)])
        assert len(model.differences) == count


def test_a_tool_that_a_framework_leaves_to_the_program_is_not_covered(app, scripted):
    pydantic_ai = pytest.importorskip("pydantic_ai")
    external = pydantic_ai.ExternalToolset([pydantic_ai.ToolDefinition(name="pay")])
    options = {"toolsets": [external], "output_type": [str, pydantic_ai.DeferredToolRequests]}
    script(scripted, ToolCall("a", "pay", "{}"))
    programs.with_pydantic_ai(scripted.url, provider=app.provider, **options)
    with pytest.raises(ReplayError, match="Stopped before the tool pay"), replay(load_run(app.path)):
        programs.with_pydantic_ai(scripted.url, **options)


def test_where_users_cannot_be_told_apart_the_address_is_a_secret(app, scripted, monkeypatch):
    pytest.importorskip("openai")
    monkeypatch.setattr(sys.modules["otel_agent_report.replay.server"], "can_tell_users", lambda _: False)
    run, answer = recorded(app, lambda: programs.with_helpers(scripted.url, provider=app.provider))
    with replay(run, strict=True) as model:
        guessed = f"http://127.0.0.1:{model.server_port}/v1"
        assert ask([user("What was asked?")], guessed) == "Use the whole base URL that the replay gave."
        assert programs.with_helpers(None, provider=app.provider) == answer
    with replay(record(app, turns(WEATHER), trace=2), live_tools="all"):
        assert ask(WEATHER[:2]) == WEATHER[2]


def test_a_schema_that_the_framework_rewrites_is_no_difference(program, app, scripted, monkeypatch):
    pydantic = pytest.importorskip("pydantic")

    class Address(pydantic.BaseModel):
        """Where it goes."""

        zip: Annotated[str, pydantic.Field(min_length=4, description="The postcode")]
        kind: Literal["home"]

    def track_parcel(
        order_id: Annotated[str, pydantic.Field(min_length=1, pattern="^A")],
        to: Address | None,
        speeds: list[Literal["slow", "fast"]],
        stops: list[Address],
        days: Annotated[int, pydantic.Field(gt=0, description="At most")] = 3,
    ) -> str:
        """Get the carrier's latest scan."""

    monkeypatch.setattr(programs, "track_parcel", track_parcel)
    script(scripted, "No idea.")
    run, answer = recorded(app, program)
    with replay(run, strict=True):
        assert program() == answer


def test_arguments_that_an_approval_changes_are_a_difference(app, scripted):
    ai = pytest.importorskip("pydantic_ai")
    from pydantic_ai.models.instrumented import InstrumentationSettings

    def refund(amount: float, on: date, to: str) -> str:
        return "done"

    def work(**replaced):
        support = ai.Agent(
            "openai-chat:m",
            output_type=[str, ai.DeferredToolRequests],
            tools=[ai.Tool(refund, requires_approval=True)],
        )
        support.instrument = InstrumentationSettings(tracer_provider=app.provider)
        first = asyncio.run(support.run("Refund it"))
        approval = ai.ToolApproved(override_args={"amount": 5, "on": "2027-01-02", "to": "Ann"} | replaced)
        results = ai.DeferredToolResults(approvals={"c1": approval})
        asyncio.run(support.run(message_history=first.all_messages(), deferred_tool_results=results))

    script(scripted, ToolCall("c1", "refund", '{"amount": 9, "on": "2027-01-02", "to": "Ann"}'), "Done.")
    work()
    runs = list(load_runs(app.path))
    with replay(runs, strict=True):
        work()
    for replaced, sent in (
        ({"amount": 500}, '{"amount":500.0,"on":"2027-01-02","to":"Ann"}'),
        ({"amount": 9}, '{"amount":9.0,"on":"2027-01-02","to":"Ann"}'),  # As the model had asked.
        ({"to": "Bo <bo@example.com>"}, '{"amount":5,"on":"2027-01-02","to":"Bo <bo@example.com>"}'),
    ):
        with replay(runs) as model:
            work(**replaced)
        assert [each.sent for each in model.differences] == [sent]
