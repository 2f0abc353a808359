"""Uses the clients with and without each helper, under each family of instrumentation, and prints any change.

Each family has a process of its own, because not every instrumentor can be taken off again. The first has
none, and the others are forked from it, since the clients take seconds to import and to warm up.
"""

import asyncio
import inspect
import logging
import multiprocessing
import os
from collections import abc
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from itertools import product
from operator import attrgetter

from opentelemetry import context
from real_clients import FAMILIES, REQUESTS, client_for, instrument, model_server

from otel_agent_report import agent, chat, evaluation, install, load_run, loop, parallel, tool, workflow

PROTOCOLS = (abc.Iterable, abc.Iterator, abc.AsyncIterable, abc.AsyncIterator)
PROTOCOLS += (AbstractContextManager, AbstractAsyncContextManager)


async def done(value):
    return await value if inspect.isawaitable(value) else value


async def iterate(stream, is_async, limit=None):
    chunks = []
    if is_async:
        async for chunk in stream:
            if len(chunks := [*chunks, chunk]) == limit:
                break
    else:
        for chunk in stream:
            if len(chunks := [*chunks, chunk]) == limit:
                break
    return chunks


async def in_with(stream, is_async, read=iterate):
    if is_async:
        async with stream as entered:
            return entered.__class__, await read(entered, is_async)
    with stream as entered:
        return entered.__class__, await read(entered, is_async)


async def whole(response, is_async):
    return response


async def one_and_close(stream, is_async):
    return await anext(stream) if is_async else next(stream), await done(stream.close())


async def in_two_loops(stream, is_async):
    return await iterate(stream, is_async, 2), await iterate(stream, is_async)


async def text_in_with(manager, is_async):
    return await in_with(manager, is_async, lambda stream, _: iterate(stream.text_stream, is_async))


STREAM_READERS = (iterate, in_with, one_and_close, in_two_loops)
CASES = [
    (api, more, read)
    for api in ("chat.completions.create", "responses.create", "messages.create")
    for more, readers in (({}, [whole]), ({"model": "missing"}, [whole]), ({"stream": True}, STREAM_READERS))
    for read in readers
] + [
    ("chat.completions.stream", {}, in_with),
    ("messages.stream", {}, in_with),
    ("messages.stream", {}, text_in_with),
]


async def alone(create, request, read):
    return await read(await done(create(**request)))


async def in_a_block(create, request, read):
    with chat(**request) as call:
        record = call.stream if request.get("stream") else call.response
        return await read(record(await done(create(**request))))


async def decorated(create, request, read):
    return await alone(chat(create), request, read)


async def under_the_other_helpers(create, request, read):
    for helper in (tool("t"), loop("l"), parallel("p"), agent("a"), evaluation("e"), workflow("w")):
        create = helper(create)
    return await alone(create, request, read)


async def read_after_the_blocks(create, request, read):
    with workflow("w"), agent("a"):
        value = await done(create(**request))
    return await read(value)


async def outcome(server, way, create, request, read, is_async):
    """What the program sees and sends, and the run."""
    seen = []

    async def look(value):
        seen.extend([value.__class__, bool(value), *(isinstance(value, each) for each in PROTOCOLS)])
        seen.append(await read(value, is_async))

    with agent("program") as step:
        before = context.get_current()
        try:
            await way(create, request, look)
        except Exception as error:
            seen.append(repr(error))
        seen += [context.get_current() == before, server.bodies.pop(), *warnings]
    warnings.clear()
    return seen, step.run_id


async def compare(server):
    recorded = []
    for is_async, (api, more, read) in product((False, True), CASES):
        case = (api, more, read.__name__, "async" if is_async else "sync")
        create = attrgetter(api)(client_for(api, server.url, is_async))
        request = {"model": "m", **REQUESTS[api.replace(".stream", ".create")], **more}
        expected, _ = await outcome(server, alone, create, request, read, is_async)
        for way in (in_a_block, decorated, under_the_other_helpers, read_after_the_blocks):
            seen, run_id = await outcome(server, way, create, request, read, is_async)
            if seen != expected:
                print(*case, way.__name__, [each for each in seen if each not in expected])
            if way in (in_a_block, decorated) and read in (whole, iterate, in_with, text_in_with):
                recorded.append(((*case, way.__name__), run_id, None if "model" in more else 120))
    for case, run_id, tokens in recorded:
        run = load_run("report", run_id)
        if (figures := (run.chat_calls, run.tokens)) != (1, tokens):
            print(*case, "calls and tokens:", figures)


def check(family):
    install(quiet=True, format="json")
    instrument(family)
    with model_server() as server:
        asyncio.run(compare(server))
    print(family, flush=True)


warnings = []
logging.root.addHandler(handler := logging.Handler(logging.WARNING))
handler.emit = lambda record: warnings.append(record.getMessage())
if __name__ == "__main__":
    first, *others = FAMILIES
    check(first)
    for family in others:
        child = multiprocessing.get_context("fork" if hasattr(os, "fork") else None).Process(
            target=check, args=[family]
        )
        child.start()
        child.join()
