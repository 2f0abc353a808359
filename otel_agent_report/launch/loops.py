"""Making one run of a hand-written tool loop, whose calls would each start a trace.

A model call that asks for tools leaves its trace open. Those tools and the next call of the loop join it.
"""

import sys
import threading
from copy import copy
from types import SimpleNamespace
from typing import Any, NamedTuple

from opentelemetry.sdk.trace import ReadableSpan, Tracer

from ..ingest.sdk.convert import read_reply
from ..ingest.sdk.snapshot import snapshot

_MOST_LOOPS = 1000  # A program may never answer a call.
_PROMPTS = ("input.value", "gen_ai.input.messages")


class _Loop(NamedTuple):
    call_name: str
    place: object
    call_ids: list[str]
    tools: list[str]


_open: dict[int, _Loop] = {}  # By trace id.


def note_end(span: ReadableSpan) -> None:
    """*span* has no parent."""
    if reply := read_reply(snapshot(span)):  # Otherwise it is no model call, or may be tried again.
        _open.pop(span.context.trace_id, None)
        if calls := [part for message in reply for part in message["parts"] if part["type"] == "tool_call"]:
            ids, tools = ([str(call.get(key)) for call in calls] for key in ("id", "name"))
            _open[span.context.trace_id] = _Loop(span.name, _place(), ids, tools)
            if len(_open) > _MOST_LOOPS:
                del _open[next(iter(_open))]


def in_loop(tracer: Tracer, name: str, attributes: Any) -> Tracer:
    """The tracer for a span with no parent: *tracer*, or a copy that puts it in the one loop that it fits."""
    prompt = next((attributes[key] for key in _PROMPTS if key in (attributes or ())), None)
    place = _place()

    def fits(loop: _Loop) -> bool:
        if name != loop.call_name:
            return name.removeprefix("execute_tool ") in loop.tools
        return loop.place == place if prompt is None else f'"{loop.call_ids[0]}"' in prompt

    found = {trace_id: loop for trace_id, loop in _open.copy().items() if fits(loop)}
    chosen = [trace_id for trace_id, loop in found.items() if len(found) == 1 or loop.place == place]
    if len(chosen) == 1:
        ids, tracer = tracer.id_generator, copy(tracer)
        tracer.id_generator = SimpleNamespace(  # type: ignore[assignment]
            generate_trace_id=chosen.pop,
            generate_span_id=ids.generate_span_id,
            is_trace_id_random=lambda: False,
        )
    return tracer


def _place() -> object:
    """The task or the thread that is running."""
    asyncio = sys.modules.get("asyncio")
    return (asyncio and asyncio._get_running_loop() and asyncio.current_task()) or threading.current_thread()
