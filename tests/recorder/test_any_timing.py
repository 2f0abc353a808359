"""The same spans give the same report, records and row, whatever their order, timing or way in."""

import json
import random
from copy import deepcopy
from itertools import count

import pytest
from corpus import every_case, files_of
from msgspec.structs import replace
from support import (
    START_NS,
    Folder,
    agent_attributes,
    as_sdk_span,
    assert_outputs_agree,
    chat_attributes,
    message,
    tool_attributes,
)

from otel_agent_report.ingest.otlp.decode import decode_request
from otel_agent_report.model.span import Log, Span
from otel_agent_report.options import resolve_options
from otel_agent_report.prices import Price
from otel_agent_report.recorder.flush_mode import FlushMode
from otel_agent_report.recorder.recorder import Recorder
from otel_agent_report.store import folder as layout
from otel_agent_report.store.index_rows import read_rows

OPTIONS = {"format": "json", "quiet": True, "records": "content", "prices": {"m": Price(input=1, output=2)}}
# How each way in sets the recorder up, and commits.
WAYS = {
    "processor": ({"sees_starts": True}, FlushMode.TICK),
    "exporter": ({}, FlushMode.EXPORT),
    "serve": ({"durable": True}, FlushMode.TICK),
    "import": ({"importing": True}, FlushMode.JOURNAL),
}
REQUEST = {"http.request.method": "POST", "url.full": "http://127.0.0.1/v1/chat"}
CLAUDE_CODE = "com.anthropic.claude_code.tracing"


def step(start, end, attributes, *children, name="step", scope="test", error=None):
    return name, start, end, attributes, scope, error, children


def scenes(generator):
    """Steps whose figures depend on their neighbours. Each scene fits in 1,000 ms."""
    prompt, call_id = [message("user", f"question {generator.random()}")], f"c{generator.randrange(10**6)}"
    query = {"q": generator.randrange(3), "page": generator.randrange(2)}
    asks = [{"role": "assistant", "parts": [{"type": "tool_call", "id": call_id, "name": "search"}]}]
    identified = {"gen_ai.tool.call.id": call_id}
    mcp = {"mcp.method.name": "tools/call"} | tool_attributes("read", query)
    answered = chat_attributes(7, 1, **{"gen_ai.response.id": call_id})
    return [
        [
            step(
                0,
                999,
                chat_attributes(10, 2),
                step(1, 2, REQUEST | {"http.response.status_code": 429}, error=""),
                step(990, 998, REQUEST | {"http.response.status_code": 200}),
            )
        ],
        [
            step(0, 1, chat_attributes(prompt=prompt), error="ThrottlingException"),
            step(2, 3, chat_attributes(3, 1, prompt=[message("user", "another")])),
            step(500, 999, chat_attributes(10, 2, prompt=prompt)),
        ],
        [step(0, 999, chat_attributes(20, 2), *(step(n, n + 9, chat_attributes(n, 1)) for n in (9, 900)))],
        [step(0, 999, answered, scope="outer"), step(1, 2, answered, scope="inner")],
        [step(0, 999, mcp, step(1, 998, mcp, scope="server", error="no such file"), scope="client")],
        [
            step(
                0,
                999,
                {"tool_name": "Bash"},
                step(1, 2, {"success": False}, name="claude_code.tool.execution", scope=CLAUDE_CODE),
                name="claude_code.tool",
                scope=CLAUDE_CODE,
            )
        ],
        [
            step(0, 1, chat_attributes(1, 1, prompt=prompt, reply=asks)),
            step(2, 999, tool_attributes(result="a")),
        ],
        [step(n, 999 - n, tool_attributes("search", query | {"page": n % 2}, f"hit {n}")) for n in range(4)],
        [
            step(0, 9, tool_attributes("refund", query, **identified), error="GraphInterrupt"),
            step(900, 999, tool_attributes("refund", query, "done", **identified)),
        ],
        [step(0, 999, agent_attributes("remote", **{"gen_ai.usage.input_tokens": 30}))],
        [
            step(
                0,
                999,
                agent_attributes("inner", **{"gen_ai.usage.input_tokens": 9}),
                step(1, 9, chat_attributes(9, 1)),
            )
        ],
    ]


def generated_run(generator, trace):
    """Spans of a run made of random scenes. It may cross midnight, and its root span may be missing."""
    numbers, spans, logs = count(1), [], []
    start_ns = START_NS - generator.choice((0, 2 * 10**9))

    def add(each, parent, offset):
        name, start, end, attributes, scope, error, children = each
        times = (start_ns + (offset + ms) * 10**6 for ms in (start, end))
        ids = f"{trace:032x}", f"{next(numbers):016x}", parent
        resource = {"service.name": "shop"}
        spans.append(
            Span(*ids, name, *times, dict(attributes), scope, resource, error is not None, error or None)
        )
        for child in children:
            add(child, ids[1], offset)
        return ids[1]

    outer = agent_attributes(
        "planner", **{"gen_ai.conversation.id": "s1", "agent_report.meta.tenant": "acme"}
    )
    root = add(step(0, 9000, outer), None, 0)
    for turn in range(generator.randrange(1, 9)):
        parent = add(step(0, 1000, agent_attributes("coder")), root, turn * 1000)
        for each in generator.choice(scenes(generator)):
            add(each, parent, turn * 1000)
    call = add(step(0, 9, chat_attributes(model="logged")), root, 8500)
    usage = {"gen_ai.usage.input_tokens": 7}
    logs.append(
        Log(f"{trace:032x}", call, "gen_ai.client.inference.operation.details", start_ns, None, usage)
    )
    return spans[generator.random() < 0.2 :], logs


def generated(seed):
    generator = random.Random(seed)
    runs = [generated_run(generator, trace) for trace in (1, 2)]
    return [span for spans, _ in runs for span in spans], [log for _, logs in runs for log in logs]


def recorded(case):
    lines = [line for file in files_of(case) for line in file.read_bytes().splitlines()]
    requests = [decode_request(json.loads(line)) for line in lines]
    return [span for spans, _ in requests for span in spans], [log for _, logs in requests for log in logs]


def outputs(path):
    folder = Folder(path)
    assert_outputs_agree(folder)
    records = sorted(folder.records(), key=lambda record: (record["prompt_id"], record["step_id"]))
    reports = sorted(folder.reports(), key=lambda report: report["runId"])
    return reports, records, [row | {"revision": 0} for row in read_rows(layout.Folder(path))[0]]


def imported_whole(path, spans, logs):
    recorder = Recorder(resolve_options(dir=path, **OPTIONS), importing=True)
    recorder.add(deepcopy(spans), deepcopy(logs))
    assert recorder.close()
    return outputs(path)


def shuffled(generator, spans, logs, *, with_starts):
    """Some spans come twice. Log records keep their order, which is all that orders a prompt's messages."""
    items = deepcopy(spans) + deepcopy(spans[::5])
    if with_starts:  # An open span may not have its attributes yet.
        for span in deepcopy(spans):
            attributes = span.attributes if generator.random() < 0.5 else {}
            items.append(replace(span, end_ns=None, failed=False, attributes=attributes))
    items += [None] * len(logs)
    generator.shuffle(items)
    if generator.random() < 0.5:  # As they would really come.
        items.sort(key=lambda span: (span.end_ns or span.start_ns) if span else generator.random() * 2**62)
    remaining = iter(deepcopy(logs))
    return [item or next(remaining) for item in items]


def delivered(path, way, generator, spans, logs):
    """In random batches, with pauses from nothing to minutes, and now and then to a new process."""
    settings, mode = WAYS[way]
    now = 0.0

    def start():
        return Recorder(resolve_options(dir=path, **OPTIONS), clock=lambda: now, **settings)

    recorder, items = start(), shuffled(generator, spans, logs, with_starts=way == "processor")
    while items:
        size = generator.randint(1, 8)
        batch, items = items[:size], items[size:]
        recorder.add(*([item for item in batch if type(item) is kind] for kind in (Span, Log)))
        assert recorder.commit(mode)
        until = now + generator.choice((0, 0.3, 2, 5, 200))
        while way != "import" and (due := recorder.due()) is not None and due <= until:
            now = max(due, now + 0.01)
            assert recorder.commit()
        now = until
        # A process forgets the traces that it holds, so it stops only once each has its run on disk.
        if generator.random() < 0.1 and all((path / span.trace_id).exists() for span in spans):
            assert recorder.close()
            recorder = start()
    assert recorder.close()
    return outputs(path)


@pytest.mark.parametrize("seed", range(12))
def test_generated_runs(tmp_path, seed):
    spans, logs = generated(seed)
    expected = imported_whole(tmp_path / "whole", spans, logs)
    for way in WAYS:
        assert delivered(tmp_path / way, way, random.Random(seed), spans, logs) == expected, way


@every_case
def test_recorded_runs(tmp_path, case):
    spans, logs = recorded(case)
    expected = imported_whole(tmp_path / "whole", spans, logs)
    for way in WAYS:
        assert delivered(tmp_path / way, way, random.Random(case.name + way), spans, logs) == expected, way


@pytest.mark.parametrize("way", ["processor", "batch", "simple"])
@pytest.mark.parametrize("seed", range(2))
def test_through_the_sdk(tmp_path, make_app, way, seed):
    spans, logs = generated(seed)
    app, generator = make_app(way, **OPTIONS), random.Random(seed)
    for item in shuffled(generator, spans, logs, with_starts=False):
        app.send(as_sdk_span(item)) if type(item) is Span else app.sink.writer.put_log(item)
        if generator.random() < 0.3:
            app.provider.force_flush()
    app.provider.shutdown()
    assert outputs(app.path) == imported_whole(tmp_path / "whole", spans, logs)
