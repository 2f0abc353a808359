"""The work that is measured: agent runs as an instrumentation would emit them.

The standard run is a workflow over 10 turns; a turn is an agent with a chat and a tool, so 31 spans.
Each chat resends the whole history: 2 KB of system prompt, then about 2 KB more a turn.
"""

import asyncio
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass

from opentelemetry.trace import Tracer

# With words that a masker must look at twice, and some that are not ASCII.
_WORDS = """the of and to in a is that for it as with was on be by at this from or an are not which request
    result query index value error status deploy limit long function import return path called check report
    order customer invoice shipment refund warehouse policy token key: password session cache usage
    https://example.com/docs für ação naïve 注文 2027 42 1,204 (see "notes")""".split()

_SECONDS = {"chat": (0.5, 1.5), "tool": (0.02, 0.4)}
Attributes = dict[str, object]


@dataclass
class Turn:
    chat: Attributes
    tool: Attributes


def text(generator: random.Random, size: int) -> str:
    return " ".join(generator.choices(_WORDS, k=size // 6))[:size]


def make_run(seed: int, turns: int = 10, *, content: bool = True, flattened: bool = False) -> list[Turn]:
    """One run's attributes, made ahead so that making them is not measured. *flattened* is OpenInference."""
    generator = random.Random(seed)
    history = [_message("system", text(generator, 2000)), _message("user", text(generator, 200))]
    made = []
    for turn in range(turns):
        call_id, arguments = f"call_{seed}_{turn}", {"query": text(generator, 40), "offset": turn}
        result = text(generator, 1500)
        reply = _message("assistant", text(generator, 200))
        reply["parts"].append({"type": "tool_call", "id": call_id, "name": "search", "arguments": arguments})
        chat: Attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "gpt-test",
            "gen_ai.response.model": "gpt-test",
            "gen_ai.response.finish_reasons": ["tool_calls"],
            "gen_ai.usage.input_tokens": 600 + 500 * turn,
            "gen_ai.usage.output_tokens": 80,
        }
        tool: Attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "search",
            "gen_ai.tool.call.id": call_id,
        }
        if flattened:
            chat = {"openinference.span.kind": "LLM", "llm.model_name": "gpt-test"}
            chat |= {"llm.token_count.prompt": 600 + 500 * turn, "llm.token_count.completion": 80}
            chat |= _flatten("llm.input_messages", history) | _flatten("llm.output_messages", [reply])
        elif content:
            chat |= {"gen_ai.input.messages": _json(history), "gen_ai.output.messages": _json([reply])}
        if content:
            tool |= {"gen_ai.tool.call.arguments": _json(arguments), "gen_ai.tool.call.result": result}
        made.append(Turn(chat, tool))
        history += [
            reply,
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": result}]},
        ]
    return made


def emit_run(tracer: Tracer, run: list[Turn]) -> int:
    """Emit *run* as fast as possible, and return how many spans that was."""
    for _ in _calls(tracer, run):
        pass
    return 1 + 3 * len(run)


async def emit_at_pace(tracer: Tracer, run: list[Turn], seed: int, speed: float) -> int:
    """The same, with model calls of 0.5 to 1.5 s and tools of 20 to 400 ms, divided by *speed*."""
    generator = random.Random(seed)
    for kind in _calls(tracer, run):
        await asyncio.sleep(generator.uniform(*_SECONDS[kind]) / speed)
    return 1 + 3 * len(run)


def _calls(tracer: Tracer, run: list[Turn]) -> Iterator[str]:
    """Yield inside each call's span."""
    workflow = {"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": "research"}
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "researcher"}
    with tracer.start_as_current_span("invoke_workflow research", attributes=workflow):
        for turn in run:
            with tracer.start_as_current_span("invoke_agent researcher", attributes=agent):
                with tracer.start_as_current_span("chat gpt-test", attributes=turn.chat):
                    yield "chat"
                with tracer.start_as_current_span("execute_tool search", attributes=turn.tool):
                    yield "tool"


def emit_request(tracer: Tracer) -> int:
    """A web request with no agent step."""
    request = {"http.request.method": "GET", "http.route": "/orders/{id}", "http.response.status_code": 200}
    query = {"db.system.name": "postgresql", "db.query.text": "SELECT * FROM orders WHERE id = $1"}
    with tracer.start_as_current_span("GET /orders/{id}", attributes=request):
        for _ in range(4):
            with tracer.start_as_current_span("SELECT orders", attributes=query):
                pass
    return 5


def _message(role: str, content: str) -> dict:
    return {"role": role, "parts": [{"type": "text", "content": content}]}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _flatten(prefix: str, messages: list[dict]) -> Attributes:
    flat: Attributes = {}
    for index, message in enumerate(messages):
        stem = f"{prefix}.{index}.message"
        flat[f"{stem}.role"] = message["role"]
        for part in message["parts"]:
            if part["type"] == "tool_call":
                flat[f"{stem}.tool_calls.0.tool_call.id"] = part["id"]
                flat[f"{stem}.tool_calls.0.tool_call.function.name"] = part["name"]
                flat[f"{stem}.tool_calls.0.tool_call.function.arguments"] = _json(part["arguments"])
            elif part["type"] == "text":
                flat[f"{stem}.content"] = part["content"]
            else:
                flat[f"{stem}.content"], flat[f"{stem}.tool_call_id"] = part["response"], part["id"]
    return flat
