"""clients.py URL FILE PROGRAM [MODULE:INSTRUMENTOR]: the conversation whole, then streamed if it can be."""

import asyncio
import inspect
import json
import sys
from importlib import import_module

from opentelemetry import _logs, trace
from opentelemetry.exporter.otlp.json.file._log_exporter import FileLogExporter
from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

URL, FILE, PROGRAM, *INSTRUMENTOR = sys.argv[1:]
QUESTION = "Weather in Oslo?"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
tracer = trace.get_tracer("app")


def weather(city: str) -> str:
    """The weather in a city."""
    return "drizzle"


def traced_weather():
    """The application's own span, which names the tool and no operation."""
    attributes = {"gen_ai.tool.name": "weather", "gen_ai.tool.call.arguments": json.dumps({"city": "Oslo"})}
    with tracer.start_as_current_span("look up", attributes=attributes):
        return weather("Oslo")


def bedrock(streams):
    import boto3

    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    client = boto3.client("bedrock-runtime", region_name="us-east-1", endpoint_url=URL, **keys)
    messages = [{"role": "user", "content": [{"text": QUESTION}]}]
    tools = {"tools": [{"toolSpec": {"name": "weather", "inputSchema": {"json": SCHEMA}}}]}
    request = {"modelId": "us.anthropic.claude-sonnet-4-5-v1:0", "messages": messages, "toolConfig": tools}

    def ask():
        return list(client.converse_stream(**request)["stream"]) if streams else client.converse(**request)

    ask()
    call = {"toolUseId": "tooluse_1", "name": "weather", "input": {"city": "Oslo"}}
    result = {"toolUseId": "tooluse_1", "content": [{"text": traced_weather()}]}
    messages.append({"role": "assistant", "content": [{"toolUse": call}]})
    messages.append({"role": "user", "content": [{"toolResult": result}]})
    ask()


def gemini(streams):
    from google import genai
    from google.genai import types

    client = genai.Client(vertexai=False, api_key="dummy", http_options={"base_url": URL})
    contents = [types.UserContent(QUESTION)]
    tools = [{"function_declarations": [{"name": "weather", "parameters_json_schema": SCHEMA}]}]
    request = {"model": "gemini-2.5-flash", "contents": contents, "config": {"tools": tools}}

    def ask():
        if streams:
            return list(client.models.generate_content_stream(**request))[-1]
        return client.models.generate_content(**request)

    contents.append(ask().candidates[0].content)
    result = types.Part.from_function_response(name="weather", response={"result": traced_weather()})
    contents.append(types.UserContent(result))
    ask()


def anthropic(streams):
    from anthropic import Anthropic

    client = Anthropic(base_url=URL, api_key="dummy")
    messages = [{"role": "user", "content": QUESTION}]
    tools = [{"name": "weather", "input_schema": SCHEMA}]
    request = {"model": "claude-sonnet-4-6", "max_tokens": 1000, "messages": messages, "tools": tools}

    def ask():
        if not streams:
            return client.messages.create(**request)
        with client.messages.stream(**request) as stream:
            return stream.get_final_message()

    messages.append({"role": "assistant", "content": ask().content})
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": traced_weather()}
    messages.append({"role": "user", "content": [result]})
    ask()


def agents_sdk(streams):
    import agents
    from openai import AsyncOpenAI

    model = agents.OpenAIChatCompletionsModel("gpt-5", AsyncOpenAI(base_url=URL, api_key="dummy"))
    agent = agents.Agent(name="guide", model=model, tools=[agents.function_tool(weather)])

    async def stream():
        async for _ in agents.Runner.run_streamed(agent, QUESTION).stream_events():
            pass

    asyncio.run(stream() if streams else agents.Runner.run(agent, QUESTION))


def embeddings(_):
    from openai import OpenAI

    client = OpenAI(base_url=URL, api_key="dummy")
    client.embeddings.create(model="text-embedding-3-small", input="Oslo", encoding_format="float")


def approval(_):
    from pydantic_ai import Agent, DeferredToolRequests, Tool
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    Agent.instrument_all()
    model = OpenAIChatModel("gpt-5", provider=OpenAIProvider(base_url=URL, api_key="dummy"))
    tools = [Tool(weather, requires_approval=True)]
    Agent(model, name="guide", tools=tools, output_type=[str, DeferredToolRequests]).run_sync(QUESTION)


def adk(_):
    from google.adk import Agent
    from google.adk.models import Gemini
    from google.adk.runners import InMemoryRunner

    agent = Agent(name="guide", model=Gemini(model="gemini-2.5-flash", base_url=URL), tools=[weather])
    asyncio.run(InMemoryRunner(agent).run_debug(QUESTION, quiet=True))


def agentcore(_):
    """Strands, with the part of AWS's exporter that moves content to log records."""
    from amazon.opentelemetry.distro.llo_handler import LLOHandler
    from strands import Agent, tool
    from strands.models import BedrockModel

    export, handler = FileSpanExporter.export, LLOHandler(_logs.get_logger_provider())
    FileSpanExporter.export = lambda self, spans: export(self, handler.process_spans(spans))
    model = BedrockModel(model_id="us.anthropic.claude-sonnet-4-5-v1:0", endpoint_url=URL)
    Agent(model=model, tools=[tool(weather)], callback_handler=None)(QUESTION)


def any_agent(_):
    from any_agent import AgentConfig, AnyAgent

    config = AgentConfig(model_id="openai:gpt-5", api_base=URL, tools=[weather], callbacks=[])
    AnyAgent.create("tinyagent", config).run(QUESTION)


def chroma(_):
    import chromadb

    client = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))
    notes = client.create_collection("notes", embedding_function=None)
    notes.add(ids=["a", "b"], documents=["Wet.", "Dry."], embeddings=[[1.0, 0.0], [0.0, 1.0]])
    notes.query(query_embeddings=[[1.0, 0.0]], n_results=2)


def langchain(streams):
    from langchain.agents import create_agent
    from langchain_anthropic import ChatAnthropic

    agent = create_agent(ChatAnthropic(model="claude-sonnet-4-6", base_url=URL), [weather])
    list(agent.stream({"messages": QUESTION}, stream_mode="messages" if streams else "values"))


def livekit(_):
    from livekit.agents import Agent, AgentSession, function_tool, telemetry
    from livekit.plugins import openai

    @function_tool(name="weather")
    async def look_up(city: str):
        return weather(city)

    async def talk():
        handling = {"turn_detection": None}
        llm = openai.LLM(model="gpt-5", base_url=URL)
        async with AgentSession(llm=llm, vad=None, turn_handling=handling) as session:
            await session.start(Agent(instructions="Be brief.", tools=[look_up]), record=False)
            await session.run(user_input=QUESTION)

    telemetry.set_tracer_provider(trace.get_tracer_provider())
    asyncio.run(talk())


def main():
    resource = Resource({"service.name": "guide"})
    trace.set_tracer_provider(spans := TracerProvider(resource=resource))
    _logs.set_logger_provider(logs := LoggerProvider(resource=resource))
    spans.add_span_processor(BatchSpanProcessor(FileSpanExporter(path=FILE)))
    logs.add_log_record_processor(BatchLogRecordProcessor(FileLogExporter(path=FILE)))
    if PROGRAM == "agents_sdk":
        import_module("agents").set_trace_processors([])  # The default one uploads to OpenAI.
    for module, _, name in (each.partition(":") for each in INSTRUMENTOR):
        getattr(import_module(module), name)().instrument()
    can_stream = "streams" in inspect.signature(globals()[PROGRAM]).parameters
    for streams in (False, True) if can_stream else (False,):
        with tracer.start_as_current_span("guide"):
            globals()[PROGRAM](streams)
    spans.shutdown()


main()
