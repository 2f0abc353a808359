"""A record that is written while its run goes on is the one that the finished run would give."""

import random
from itertools import count

import pytest
from support import START_NS, Folder, agent_attributes, assert_outputs_agree, chat_attributes, tool_attributes

from otel_agent_report.model.span import Span
from otel_agent_report.options import resolve_options
from otel_agent_report.recorder.recorder import Recorder

REQUEST = {"http.request.method": "POST", "url.full": "http://127.0.0.1/v1/chat"}
CLAUDE_CODE = "com.anthropic.claude_code.tracing"


def step(start, end, attributes, *children, name="step", scope="test", failed=False):
    return name, start, end, attributes, scope, failed, children


def asking(call_id):
    call = {"type": "tool_call", "id": call_id, "name": "lookup", "arguments": {"q": 1}}
    return chat_attributes(1, 1, reply=[{"role": "assistant", "parts": [call]}])


# Each takes 1,000 ms, which leaves room for many other calls in its middle.
SCENES = {
    "requests under a chat": [
        step(
            0,
            1000,
            chat_attributes(10, 2),
            step(1, 2, REQUEST | {"http.response.status_code": 429}, failed=True),
            step(990, 999, REQUEST | {"http.response.status_code": 200}),
        )
    ],
    "a failed sibling": [
        step(0, 1, chat_attributes(**{"error.type": "RateLimitError"}), failed=True),
        step(2, 1000, chat_attributes(10, 2)),
    ],
    "a failed attempt inside": [
        step(
            0,
            1000,
            chat_attributes(10, 2),
            step(1, 2, chat_attributes(), failed=True),
            step(990, 999, chat_attributes(10, 2)),
        )
    ],
    "a wrapper": [
        step(
            0,
            1000,
            chat_attributes(20, 2),
            step(1, 2, chat_attributes(9, 1)),
            step(990, 999, chat_attributes(11, 1)),
        )
    ],
    "twins side by side": [
        step(0, 1000, chat_attributes(7, 1, **{"gen_ai.response.id": "r"}), scope="outer"),
        step(1, 2, chat_attributes(7, 1, **{"gen_ai.response.id": "r"}), scope="inner"),
    ],
    "a tool whose execution fails": [
        step(
            0,
            1000,
            {"tool_name": "Bash"},
            step(1, 2, {"success": False}, name="claude_code.tool.execution", scope=CLAUDE_CODE),
            name="claude_code.tool",
            scope=CLAUDE_CODE,
        )
    ],
    "a tool with no call id": [step(0, 1, asking("c1")), step(2, 1000, tool_attributes("lookup"))],
}


def events_of(top):
    """Each span as it starts and as it ends, in order of time."""
    events, numbers, stack = [], count(1), [(top, None)]
    while stack:
        (name, start, end, attributes, scope, failed, children), parent = stack.pop()
        ids = "1" * 32, f"{next(numbers):016x}", parent
        start_ns, end_ns = (START_NS + round(ms * 10**6) for ms in (start, end))
        events += [
            (start, Span(*ids, name, start_ns, None, dict(attributes), scope)),
            (end, Span(*ids, name, start_ns, end_ns, dict(attributes), scope, failed=failed)),
        ]
        stack += [(child, ids[1]) for child in children]
    return [span for _, span in sorted(events, key=lambda event: event[0])]


def records_of(top, path, should_commit):
    recorder = Recorder(resolve_options(dir=path, format="json", quiet=True), sees_starts=True)
    for span in events_of(top):
        recorder.add([span])
        if should_commit():
            recorder.commit()
            recorder.commit()  # The next tick, which records what was fresh.
    assert recorder.close()
    assert_outputs_agree(Folder(path))
    return sorted(Folder(path).records(), key=lambda record: record["step_id"])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scene", SCENES)
def test_however_many_other_calls_come_between(tmp_path, scene, seed):
    generator = random.Random(seed)
    others = [
        step(start, start + 1, tool_attributes() if start % 20 else chat_attributes(start, 1, model="other"))
        for start in range(10, 900, 10)
    ]
    agents = (step(-1, 1001, agent_attributes(), *steps) for steps in (SCENES[scene], others))
    top = step(-2, 1002, agent_attributes("top"), *agents)
    as_it_goes = records_of(top, tmp_path / "a", lambda: generator.random() < 1 / (1 + seed))
    assert as_it_goes == records_of(top, tmp_path / "b", lambda: False)
