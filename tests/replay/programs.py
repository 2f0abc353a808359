"""One support agent in each of the four frameworks, with a fixed address and key. Its tools note each run.

`python programs.py URL NAME...` runs those agents.
"""

import asyncio
import json
import sys

import otel_agent_report
from otel_agent_report import agent, chat, tool

INSTRUCTIONS = "Look up each order."
QUESTION = "Where are A-1001 and A-9999?"
ran = []


class NoSuchOrder(LookupError):
    def __init__(self, order_id):
        super().__init__(f"There is no order {order_id}")


def get_order(order_id: str) -> dict:
    """Get an order's status."""
    ran.append(f"get_order {order_id}")
    if order_id == "A-9999":
        raise NoSuchOrder(order_id)
    return {"item": "Théière", "status": "shipped"}


def track_parcel(order_id: str) -> str:
    """Get the carrier's latest scan."""
    ran.append(f"track_parcel {order_id}")
    return "out for delivery"


def with_helpers(url, instructions=INSTRUCTIONS, question=QUESTION, provider=None, decorate=True):
    from openai import OpenAI

    client, traced = OpenAI(base_url=url, api_key="real-key"), {"tracer_provider": provider}
    functions = {each.__name__: each for each in (get_order, track_parcel)}
    decorated = {name: tool(**traced)(each) for name, each in functions.items()}
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": question}]
    tools = [{"type": "function", "function": {"name": name}} for name in functions]
    create = chat(**traced)(client.chat.completions.create)
    with agent("support", **traced):
        while (reply := create(model="m", messages=messages, tools=tools).choices[0].message).tool_calls:
            messages.append(reply)
            for call in reply.tool_calls:
                try:
                    function = (decorated if decorate else functions)[call.function.name]
                    result = json.dumps(function(**json.loads(call.function.arguments)))
                except NoSuchOrder as error:
                    result = str(error)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return reply.content


def with_langgraph(url, instructions=INSTRUCTIONS, question=QUESTION, provider=None):
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition
    from openinference.instrumentation.langchain import LangChainInstrumentor

    tools = [get_order, track_parcel]
    model = ChatOpenAI(model="m", base_url=url, api_key="real-key").bind_tools(tools)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(tools, handle_tool_errors=NoSuchOrder))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    with traced_by(LangChainInstrumentor(), provider):
        state = graph.compile().invoke({"messages": [("system", instructions), ("user", question)]})
    return state["messages"][-1].content


def with_agents_sdk(url, instructions=INSTRUCTIONS, question=QUESTION, provider=None):
    from agents import Agent, function_tool

    tools = [
        function_tool(each, failure_error_function=lambda _, e: str(e)) for each in (get_order, track_parcel)
    ]
    support = Agent("support", instructions=instructions, model=agents_model(url), tools=tools)
    return run_agent(support, question, provider).final_output


def agents_model(url):
    from agents import OpenAIResponsesModel
    from openai import AsyncOpenAI

    return OpenAIResponsesModel("m", AsyncOpenAI(base_url=url, api_key="real-key"))


def run_agent(first, question, provider, **options):
    from agents import Runner, set_trace_processors
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    set_trace_processors([])  # The default one uploads.
    with traced_by(OpenAIAgentsInstrumentor(), provider):
        return asyncio.run(Runner.run(first, question, **options))


def with_pydantic_ai(url, instructions=INSTRUCTIONS, question=QUESTION, provider=None, **options):
    from pydantic_ai import Agent, ModelRetry
    from pydantic_ai.models.instrumented import InstrumentationSettings
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="real-key"))
    support = Agent(model, name="support", instructions=instructions, tools=[track_parcel], **options)
    support.instrument = InstrumentationSettings(tracer_provider=provider)

    @support.tool_plain(name="get_order")
    def look_up(order_id: str) -> dict:
        try:
            return get_order(order_id)
        except NoSuchOrder as error:
            raise ModelRetry(str(error)) from error

    return asyncio.run(support.run(question)).output


class traced_by:
    def __init__(self, instrumentor, provider):
        self.instrumentor, self.provider = instrumentor, provider

    def __enter__(self):
        if self.instrumentor.is_instrumented_by_opentelemetry:
            self.instrumentor.uninstrument()
        self.instrumentor.instrument(tracer_provider=self.provider)

    def __exit__(self, *_):
        self.instrumentor.uninstrument()


PROGRAMS = {
    "openai": with_helpers,
    "langgraph": with_langgraph,
    "agents": with_agents_sdk,
    "pydantic_ai": with_pydantic_ai,
}

if __name__ == "__main__":
    otel_agent_report.install()
    for name in sys.argv[2:]:
        print(PROGRAMS[name](sys.argv[1]))
    print("ran:", ran)
