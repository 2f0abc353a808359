"""A scripted model and its tools, called through the step helpers as a hand-written agent would."""

import random
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from opentelemetry.trace import TracerProvider

from ..._json import to_text
from ...helpers.chats import chat
from ...helpers.tools import tool
from ...prices import Price
from .clock import Clock

LARGE, SMALL = "scripted-large", "scripted-small"
PRICES = {
    LARGE: Price.per_1m(input=4, output=20, cache_read=0.4),
    SMALL: Price.per_1m(input=1, output=5, cache_read=0.1),
}
_TOKENS_PER_SECOND = {LARGE: 55, SMALL: 130}
_CACHE_BLOCK = 64


@dataclass
class Demo:
    """What the scenarios share."""

    provider: TracerProvider
    clock: Clock
    rng: random.Random = field(default_factory=lambda: random.Random(7))
    sessions: dict[str, "Conversation"] = field(default_factory=dict)


@dataclass
class ToolRequest:
    """A tool call that the model will ask for, and how it will go."""

    name: str
    arguments: dict[str, Any]
    result: Any = None  # Or a function that gives it.
    seconds: float = 0.2
    error: str | None = None
    id: str = ""


def define(name: str, description: str, /, **parameters: str) -> dict[str, Any]:
    """A tool definition. Each parameter is "type: description", and optional if its type ends in "?"."""
    typed = {key: text.partition(": ") for key, text in parameters.items()}
    schema = {
        "type": "object",
        "properties": {
            key: {"type": t.rstrip("?"), "description": about} for key, (t, _, about) in typed.items()
        },
        "required": [key for key, (kind, _, _) in typed.items() if not kind.endswith("?")],
    }
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


class Conversation:
    def __init__(
        self, demo: Demo, model: str, system: str, tools: list[dict[str, Any]] | None = None
    ) -> None:
        self._demo, self._model, self._tools = demo, model, tools
        self._messages: list[dict[str, Any]] = [{"role": "system", "content": system}]
        self._cached = 0

    def add_user_message(self, text: str) -> None:
        self._messages.append({"role": "user", "content": text})

    def change_system_prompt(self, text: str) -> None:
        """Nothing after the change can be read from the cache."""
        self._messages[0] = {"role": "system", "content": text}
        self._cached = 0

    def answer(self, text: str, *, thought: str | None = None, cut: bool = False) -> str:
        self._call({"content": text, "reasoning_content": thought}, "length" if cut else "stop")
        return text

    def use(self, *uses: ToolRequest, thought: str | None = None, as_text: bool = False) -> None:
        """The model asks for tools, which then run side by side."""
        for each in uses:
            each.id = f"call_{self._demo.rng.getrandbits(48):012x}"
        if as_text:
            written = to_text({"name": uses[0].name, "arguments": uses[0].arguments})
            self._call({"content": f"<tool_call>\n{written}\n</tool_call>"}, "stop", rescued=uses[0])
        else:
            calls = [
                {
                    "id": u.id,
                    "type": "function",
                    "function": {"name": u.name, "arguments": to_text(u.arguments)},
                }
                for u in uses
            ]
            self._call({"reasoning_content": thought, "tool_calls": calls}, "tool_calls")
        self._demo.clock.in_parallel(*(partial(self._run, each) for each in uses))

    def be_rate_limited(self) -> None:
        """A request that is refused, and the wait before the next."""
        with chat(self._model, self._messages, tools=self._tools, provider="scripted") as call:
            self._demo.clock.wait(0.18)
            call.fail("429 Too Many Requests: rate limit reached for tokens per minute. Retry after 2s.")
        self._demo.clock.wait(2)

    def _call(self, reply: dict[str, Any], finish_reason: str, rescued: ToolRequest | None = None) -> None:
        rng = self._demo.rng
        prompt, completion = _tokens([self._messages, self._tools]), _tokens(reply)
        usage = {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "prompt_tokens_details": {"cached_tokens": self._cached},
        }
        if thought := reply.get("reasoning_content"):
            usage["completion_tokens_details"] = {"reasoning_tokens": _tokens(thought)}
        choice = {"message": (message := {"role": "assistant", **reply}), "finish_reason": finish_reason}
        with chat(self._model, self._messages, tools=self._tools, provider="scripted") as call:
            reading = rng.uniform(0.3, 0.6) + (prompt - self._cached) / 6000
            self._demo.clock.wait(reading + completion / _TOKENS_PER_SECOND[self._model])
            # Not seeded, or the calls of two demos would count as duplicates.
            response_id = f"resp_{random.SystemRandom().getrandbits(64):016x}"
            call.response({"id": response_id, "model": self._model, "choices": [choice], "usage": usage})
            if rescued is not None:
                call.rescued(rescued.name, rescued.arguments, call_id=rescued.id)
                message["tool_calls"] = [
                    {"id": rescued.id, "name": rescued.name, "arguments": rescued.arguments}
                ]
        self._messages.append(message)
        self._cached = prompt // _CACHE_BLOCK * _CACHE_BLOCK

    def _run(self, use: ToolRequest) -> None:
        about = {each["function"]["name"]: each["function"]["description"] for each in self._tools or ()}
        with tool(use.name, use.arguments, call_id=use.id, description=about[use.name]) as step:
            self._demo.clock.wait(use.seconds * self._demo.rng.uniform(0.9, 1.1))
            result = use.result() if callable(use.result) else use.result
            if use.error is not None:
                step.fail(use.error)
                result = {"error": use.error}
            step.result(result)
        self._messages.append({"role": "tool", "tool_call_id": use.id, "content": to_text(result)})


def _tokens(value: Any) -> int:
    return len(to_text(value)) * 2 // 7
