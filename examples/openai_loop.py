"""A hand-written agent loop on the `openai` client, traced with the step helpers."""

import json

import shop
from model_server import choose_model
from openai import OpenAI

from otel_agent_report import agent, chat, install, loop, tool, workflow

MODEL = choose_model()
client = OpenAI()


def define(function):
    """The definition of a tool whose arguments are all text."""
    names = [name for name in function.__annotations__ if name != "return"]
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in names}, "required": names}
    about = {"name": function.__name__, "description": function.__doc__, "parameters": schema}
    return {"type": "function", "function": about}


@agent("support", omit=["functions"])
def answer(question, functions=(shop.get_order,)):
    messages = [{"role": "system", "content": shop.INSTRUCTIONS}, {"role": "user", "content": question}]
    request = {"model": MODEL, "messages": messages, "tools": [define(each) for each in functions]}
    with loop("turns", max_iterations=5) as turns:
        for _ in turns:
            with chat(**request) as call:
                raw = client.chat.completions.with_raw_response.create(**request)
                call.attempts(raw.retries_taken + 1)  # The client retries by itself, out of our sight.
                reply = call.response(raw.parse()).choices[0].message
            if not reply.tool_calls:
                return reply.content
            messages.append(reply)
            messages += [run_tool(asked, functions) for asked in reply.tool_calls]
    return "Sorry, I could not work that out."


def run_tool(asked, functions):
    with tool(asked.function.name, asked.function.arguments, call_id=asked.id) as step:
        try:
            function = {each.__name__: each for each in functions}[asked.function.name]
            result = function(**json.loads(asked.function.arguments))
        except Exception as error:  # The model hears of it, and goes on.
            step.fail(error)
            result = {"error": str(error)}
        return {"role": "tool", "tool_call_id": asked.id, "content": step.result(json.dumps(result))}


if __name__ == "__main__":
    install(prices=shop.PRICES)
    with workflow("answer-customer", session_id="chat-1", budget={"max_tokens": 2_000}):
        print(answer(shop.QUESTION))
