"""The marks by which a run is known to be a replay. Any one is enough, since each can get lost.

- A resource attribute, which reaches a program in any language through OTEL_RESOURCE_ATTRIBUTES.
- The ids of the replay server's responses, for a program whose resource ignores that variable.
- The periods in which this process replays, in which its spans are given the attribute.
"""

import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from typing import Any
from zlib import crc32

ATTRIBUTE = "agent_report.replay_of"
RESPONSE_PREFIX = "replay_"
LIVE_META = "live_replay_of"
_LIVE_FROM = re.compile(r"_live(\d{1,9})(?!\d)")
_OTHER_PROVIDERS = re.compile("bedrock|sagemaker|cohere|watsonx|ollama", re.IGNORECASE)
_OTHER_MODELS = re.compile(r"(?:bedrock|cohere|watsonx|ollama)\w*/|(?:\w+\.)?(?:anthropic|amazon)\.\w")
_ORIGINAL = re.compile(r"[0-9a-f]{1,32}(?:-\d{1,9})?")


@dataclass
class _Period:
    mark: str
    start_ns: float
    end_ns: float = inf


_inherited = re.findall(rf"{ATTRIBUTE}=([\w-]+)", os.environ.get("OTEL_RESOURCE_ATTRIBUTES", ""))
periods = [_Period(mark, 0) for mark in _inherited[-1:]]


@contextmanager
def period(mark: str) -> Iterator[None]:
    periods.append(current := _Period(mark, time.time_ns()))
    try:
        yield
    finally:
        current.end_ns = time.time_ns()


def resource_at(time_ns: int, resource: dict[str, Any]) -> dict[str, Any]:
    """*resource*, with the attribute if a replay was going on at *time_ns*, and otherwise without it.

    A tracer provider that was made during a replay keeps the attribute afterwards.
    """
    mark = next((each.mark for each in reversed(periods) if each.start_ns <= time_ns <= each.end_ns), None)
    if resource.get(ATTRIBUTE) == mark:
        return resource
    return {name: value for name, value in (resource | {ATTRIBUTE: mark}).items() if value is not None}


def response_id(run_id: str) -> str:
    """Unique, since calls that share a response id count as one."""
    return f"{RESPONSE_PREFIX}{run_id}_{os.urandom(6).hex()}"


def mark_of(run_id: str, live_from: int | None, live_tools: Iterable[str]) -> str:
    """The attribute's value."""
    return "".join([run_id, "" if live_from is None else f"_live{live_from}", *map(_tool_mark, live_tools)])


def _tool_mark(name: str) -> str:
    """A checksum, since the variable cannot hold every name."""
    return f"_tool{crc32(name.encode(errors='replace')):08x}"


def live_from_in(mark: object) -> int | None:
    return int(match[1]) if (match := _LIVE_FROM.search(str(mark))) else None


def is_live_tool(mark: object, tool: str) -> bool:
    """Whether the replay let this tool really run."""
    return any(_tool_mark(name) in str(mark) for name in (tool, "all"))


def has_own_api(call: Mapping[str, Any]) -> bool:
    """Whether the model call with this `data` went through an API that a replay does not serve."""
    provider, model = str(call.get("provider", "")), str(call.get("model", ""))
    if provider == "ollama" and str(call.get("responseId")).startswith(("chatcmpl-", RESPONSE_PREFIX)):
        return False  # It has OpenAI's API too.
    # Frameworks state their own name, and then only the model tells.
    return bool(_OTHER_PROVIDERS.search(provider) or (provider != "openai" and _OTHER_MODELS.match(model)))


def has_spent(data: Mapping[str, Any]) -> bool:
    """Whether a call's `data`, or a run's, shows real usage. What is played back has 0 of each.

    A replay that has spent went live, and counts as a run in every figure. Any other is left out.
    """
    return any(map(data.get, ("tokens", "embeddingTokens", "costUsd", "callsWithoutUsage")))


def original_in(mark: object) -> str | None:
    """The run id in the attribute's value or in a response id."""
    match = _ORIGINAL.fullmatch(str(mark).removeprefix(RESPONSE_PREFIX).partition("_")[0])
    return match[0] if match else None
