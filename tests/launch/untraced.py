"""Programs with no tracing code; each argument names one. Each asks a question of its own."""

import asyncio
import sys

MODEL = "gpt-4.1-mini"


def get_order(order_id: str) -> dict:
    """Get an order's status."""
    return {"status": "shipped"}


def user(text):
    return [{"role": "user", "content": text}]


def langgraph():
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from openai import OpenAI

    def get_order(order_id: str) -> str:
        """A tool that calls a model behind the framework's back."""
        return OpenAI().chat.completions.create(model=MODEL, messages=user("Hi")).choices[0].message.content

    model = ChatOpenAI(model=MODEL, stream_usage=True)
    agent = create_agent(model, [get_order])

    async def together():
        await asyncio.gather(*(agent.ainvoke({"messages": user(f"langgraph async A-{n}")}) for n in (1, 2)))

    agent.invoke({"messages": user("langgraph A-1")})
    list(agent.stream({"messages": user("langgraph streamed A-1")}, stream_mode="messages"))
    asyncio.run(together())
    list(model.stream("langchain alone"))


def agents_sdk():
    from agents import Agent, Runner, function_tool, set_trace_processors

    set_trace_processors([])  # No upload.
    Runner.run_sync(Agent("support", model=MODEL, tools=[function_tool(get_order)]), "agents_sdk A-1")


def approval():
    from agents import Agent, Runner, function_tool, set_trace_processors

    set_trace_processors([])
    agent = Agent("support", model=MODEL, tools=[function_tool(get_order, needs_approval=True)])
    state = (paused := Runner.run_sync(agent, "approval A-1")).to_state()
    state.approve(paused.interruptions[0])
    Runner.run_sync(agent, state)


def pydantic_ai():
    from pydantic_ai import Agent

    Agent(f"openai-chat:{MODEL}", tools=[get_order]).run_sync("pydantic_ai A-1")


def openai():
    from openai import OpenAI

    OpenAI().chat.completions.create(model=MODEL, messages=user("openai"))


def loops():
    """Two on the client at once, then one on a LangChain model, whose spans start with no prompt."""
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI
    from openai import AsyncOpenAI, pydantic_function_tool

    order = tool(get_order)
    tools = [pydantic_function_tool(order.args_schema)]

    async def loop(messages):
        create = AsyncOpenAI().chat.completions.create
        while (
            reply := (await create(model=MODEL, messages=messages, tools=tools)).choices[0].message
        ).tool_calls:
            messages += [reply, {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "{}"}]

    async def together():
        await asyncio.gather(*(loop(user(f"loop A-{n}")) for n in (1, 2)))

    asyncio.run(together())
    model, messages = ChatOpenAI(model=MODEL).bind_tools([order]), user("langchain loop A-1")
    while (reply := model.invoke(messages)).tool_calls:
        messages += [reply, *map(order.invoke, reply.tool_calls)]


def anthropic():
    from anthropic import Anthropic

    messages, request = Anthropic().messages, {"model": "claude-haiku-4-5", "max_tokens": 99}
    messages.create(**request, messages=user("anthropic"))
    with messages.stream(**request, messages=user("anthropic streamed")) as stream:
        stream.get_final_message()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
