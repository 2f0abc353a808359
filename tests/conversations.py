"""An agent's whole conversation as spans, for the tests of signals and of the commands that debug a run."""

import json
from typing import Any, NamedTuple

from support import agent_attributes, chat_attributes, message, span, tool_attributes

from otel_agent_report import load_run


class Call(NamedTuple):
    name: str
    arguments: Any = None
    result: Any = "ok"
    error: str | None = None
    traced: bool = True


class Turn:
    """What the model says and asks for. *system* and *tools* hold for this call alone."""

    def __init__(self, said="", *calls, system=None, tools=None, edit=None, wait_ms=0, **attributes):
        self.said, self.calls, self.attributes = said, calls, attributes
        self.system, self.tools, self.edit, self.wait_ms = system, tools, edit, wait_ms


def usage(sent, cached=None):
    stated = {"gen_ai.usage.input_tokens": sent, "gen_ai.usage.cache_read.input_tokens": cached}
    return {name: count for name, count in stated.items() if count is not None}


def conversation(
    turns, *, trace=1, system="Be brief.", tools=(), ask="Help?", session=None, error=None, scope="test"
):
    spans, history, clock = [], [message("user", ask)], trace * 10**6
    for number, turn in enumerate(turns):
        clock += turn.wait_ms
        history = turn.edit(history) if turn.edit else history
        ids = [f"call_{trace}_{number}_{at}" for at in range(len(turn.calls))]
        reply = message("assistant", turn.said)
        reply["parts"] = reply["parts"] * (bool(turn.said) or not turn.calls) + [
            {"type": "tool_call", "id": call_id, "name": call.name, "arguments": call.arguments}
            for call_id, call in zip(ids, turn.calls, strict=True)
        ]
        prompt = [message("system", turn.system or system), *history]
        attributes = chat_attributes(100, 10 if turn.said or turn.calls else 0, "m", prompt, [reply])
        if offered := turn.tools or tools:
            definitions = [each if isinstance(each, dict) else {"name": each} for each in offered]
            attributes["gen_ai.tool.definitions"] = json.dumps(definitions)
        attributes |= turn.attributes | ({"logfire.msg": "chat"} if scope == "pydantic-ai" else {})
        spans.append(span(len(spans) + 2, 1, "chat", clock, clock + 40, attributes, trace=trace, scope=scope))
        history, clock = [*history, reply], clock + 50
        for call_id, call in zip(ids, turn.calls, strict=True):
            text = call.result if isinstance(call.result, str | None) else json.dumps(call.result)
            attributes = tool_attributes(call.name, call.arguments, None if call.error else text)
            attributes["gen_ai.tool.call.id"] = call_id
            if call.traced:
                times = (clock, clock + 10)
                spans.append(
                    span(len(spans) + 2, 1, call.name, *times, attributes, trace=trace, error=call.error)
                )
            if call.error or text is not None:
                part = {"type": "tool_call_response", "id": call_id, "response": call.error or text}
                history = [*history, {"role": "tool", "parts": [part]}]
            clock += 20
    about = agent_attributes(**{"gen_ai.conversation.id": session} if session else {})
    return [*spans, span(1, 0, "agent", trace * 10**6, clock, about, trace=trace, error=error)]


def record(app, turns, **options):
    app.send(*conversation(turns, **options)).provider.force_flush()
    return load_run(app.path / f"{options.get('trace', 1):032x}")


def paused_and_resumed(app, trace, session, **options):
    approval = Call("approve", {"amount": 40}, error="GraphInterrupt(Refund 40?)")
    first = record(app, [Turn("Asking.", approval)], trace=trace, session=session, **options)
    return first, record(app, [Turn("Refunded.")], trace=trace + 1, session=session, **options)
