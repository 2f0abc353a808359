"""A scripted model behind the APIs that a replay serves, on loopback, with a ledger of what it served.

It looks up each order that a question names, then uses the other tools that it was offered, then answers.
It obeys two instructions that compare_prompts.py tries out, and acts as that example's judge.
Its first request gets a 429, which clients retry. Run this file to use it from a program of your own.
"""

import atexit
import json
import os
import re
import sys
import uuid
from collections import Counter

from otel_agent_report.replay.server import ModelEndpoint, error_body, failure
from otel_agent_report.replay.wire import Reply, ToolCall
from otel_agent_report.steps.messages.parse import read_tool_definitions

MODEL = "scripted-model"
TOOL_FAILURE = "There is no order"  # How the ledger knows a failed tool from its result.
FIGURES = ("calls", "refused", "input_tokens", "cached_tokens", "output_tokens", "tool_calls", "tool_errors")


def choose_model():
    """The model to ask for. Unless a real one is set up, start ours and point OpenAI's clients at it."""
    if os.environ.get("OPENAI_API_KEY") and os.environ.get("OPENAI_MODEL"):
        return os.environ["OPENAI_MODEL"]
    if os.environ.get("OPENAI_API_KEY") == "replay":  # Under `otel-agent-report replay`, which answers.
        return MODEL
    server = ModelServer()
    server.start()
    os.environ.update(OPENAI_BASE_URL=server.url, OPENAI_API_BASE=server.url, OPENAI_API_KEY="none")
    print("The model is scripted. For a real one, set OPENAI_API_KEY and OPENAI_MODEL.", file=sys.stderr)
    atexit.register(lambda: print(f"The scripted model served {json.dumps(server.ledger)}", file=sys.stderr))
    return MODEL


def reply_to(messages, tools):
    """The script: the assistant's next text, or its tool calls."""
    start = max(index for index, message in enumerate(messages) if message["role"] == "user")
    question = text_of(messages[start : start + 1])
    system = text_of(message for message in messages if message["role"] == "system")
    if judged := re.fullmatch(r"Expected: (.*)\nAnswer: (.*)", question, re.DOTALL):
        return ["yes" if judged[1] in judged[2] else "no"]
    used = {call["name"] for call in parts_of(messages[start:], "tool_call")}
    orders = [{"order_id": order_id} for order_id in re.findall(r"A-\d+", question)]
    plan = {"get_order": orders, "search_policies": [{"query": "returns"}], "track_parcel": orders[:1]}
    if "policies only for" in system and "return" not in question:
        del plan["search_policies"]
    if "one tool call at most" in system:
        plan = {"get_order": orders[:1]}
    for name, calls in plan.items():
        if calls and name in tools and name not in used:
            return [ToolCall(f"call_{uuid.uuid4().hex[:12]}", name, json.dumps(each)) for each in calls]
    results = str(parts_of(messages[start:], "tool_call_response"))
    sentences = [
        f"I can't find {order_id}; please check the number."
        if f"{TOOL_FAILURE} {order_id}" in results
        else f"{order_id} is on its way, and you can return it within 30 days."
        for order_id in (order["order_id"] for order in orders)
    ]
    return [" ".join(sentences) or "Which order is this about?"]


def parts_of(messages, kind):
    return [part for message in messages for part in message["parts"] if part["type"] == kind]


def text_of(messages):
    return " ".join(part["content"] for part in parts_of(messages, "text"))


def tokens_in(value):
    return len(json.dumps(value)) // 4


class ModelServer(ModelEndpoint):
    def __init__(self, port=0, script=reply_to):
        super().__init__(port)
        self.script = script
        self.ledger = Counter(dict.fromkeys(FIGURES, 0))

    def answer(self, request):
        if not self.ledger["refused"]:
            self.ledger["refused"] = 1
            return failure(429, error_body("Rate limit reached. Try again."), {"Retry-After-Ms": "50"})
        messages, tools = request.messages, request.tools
        parts = self.script(messages, {tool["name"] for tool in read_tool_definitions(tools)})
        # What came before the model's last message was the previous prompt, so it is in the cache.
        last = max((index for index, each in enumerate(messages) if each["role"] == "assistant"), default=0)
        prompt, completion = tokens_in([tools, messages]), tokens_in(parts)
        cached = tokens_in([tools, messages[:last]]) // 32 * 32 if last else 0
        usage = {"promptTokens": prompt, "cachedTokens": cached, "completionTokens": completion}
        reply = Reply(f"reply-{uuid.uuid4().hex}", request.model, parts, usage=usage)
        results = parts_of(messages[last:], "tool_call_response")
        self.ledger.update(
            calls=1,
            input_tokens=prompt,
            cached_tokens=cached,
            output_tokens=completion,
            tool_calls=len(reply.calls),
            tool_errors=sum(TOOL_FAILURE in str(result) for result in results),
        )
        return reply


def serve(script):
    """Until Ctrl-C, on the port that the command line gives."""
    with ModelServer(int(sys.argv[1]) if sys.argv[1:] else 0, script) as server:
        print(f"OPENAI_BASE_URL={server.url} OPENAI_API_KEY=none OPENAI_MODEL={MODEL}", flush=True)
        try:
            server.serve_forever()
        except KeyboardInterrupt:
            print(json.dumps(server.ledger))


if __name__ == "__main__":
    serve(reply_to)
