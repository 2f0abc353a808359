"""The marks by which a run is known to be a replay. Any one is enough, since each can get lost.

- A resource attribute, which reaches a program in any language through OTEL_RESOURCE_ATTRIBUTES.
- The ids of the replay server's responses, for a program whose resource ignores that variable.
- The periods in which this process replays, in which its spans are given the attribute.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from typing import Any

ATTRIBUTE = "agent_report.replay_of"
RESPONSE_PREFIX = "replay_"
# Google's ADK states gcp.vertex.agent, whichever provider it calls.
_OTHER_APIS = re.compile(
    r"(?!gcp\.vertex\.agent).*?(?:gemini|vertex|google|gcp|bedrock|aws|azure|cohere|mistral|groq|ollama|watsonx)",
    re.IGNORECASE,
)
_ORIGINAL = re.compile(r"[0-9a-f]{1,32}(?:-\d{1,9})?")


@dataclass
class _Period:
    run_id: str
    start_ns: float
    end_ns: float = inf


_inherited = re.findall(rf"{ATTRIBUTE}=([\w-]+)", os.environ.get("OTEL_RESOURCE_ATTRIBUTES", ""))
periods = [_Period(run_id, 0) for run_id in _inherited[-1:]]


@contextmanager
def period(run_id: str) -> Iterator[None]:
    periods.append(current := _Period(run_id, time.time_ns()))
    try:
        yield
    finally:
        current.end_ns = time.time_ns()


def resource_at(time_ns: int, resource: dict[str, Any]) -> dict[str, Any]:
    """*resource*, with the attribute if a replay was going on at *time_ns*, and otherwise without it.

    A tracer provider that was made during a replay keeps the attribute afterwards.
    """
    run_id = next(
        (each.run_id for each in reversed(periods) if each.start_ns <= time_ns <= each.end_ns), None
    )
    if resource.get(ATTRIBUTE) == run_id:
        return resource
    return {name: value for name, value in (resource | {ATTRIBUTE: run_id}).items() if value is not None}


def response_id(run_id: str) -> str:
    """Unique, since calls that share a response id count as one."""
    return f"{RESPONSE_PREFIX}{run_id}_{os.urandom(6).hex()}"


def has_own_api(provider: str) -> bool:
    """Whether this provider's clients have an address of their own, which a replay does not redirect."""
    return _OTHER_APIS.match(provider) is not None


def original_in(mark: object) -> str | None:
    """The run id in the attribute's value or in a response id."""
    match = _ORIGINAL.fullmatch(str(mark).removeprefix(RESPONSE_PREFIX).partition("_")[0])
    return match[0] if match else None
