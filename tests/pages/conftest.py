"""One run with something of everything in it, and ways to open pages."""

import json

import pytest
from browser import chromium, visit  # noqa: F401
from support import App, agent_attributes, chat_attributes, message, span, tool_attributes

from otel_agent_report import Price
from otel_agent_report._json import dumps
from otel_agent_report.render.pages import run_page

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


def asks(*calls, before=()):
    parts = [{"type": "tool_call", "id": id, "name": name, "arguments": values} for id, name, values in calls]
    return {"role": "assistant", "parts": [*before, *parts]}


def answers(id, response):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": id, "response": response}]}


def trip_spans():
    """A planner searches, asks a second agent, searches the same again, and fails to book."""
    system, user = message("system", "You plan trips.\nBe brief."), message("user", "Find me a hotel in Lyon")
    user["parts"].append({"type": "blob", "modality": "image", "mime_type": "image/png", "content": PIXEL})
    query, booking = {"city": "Lyon", "guest": 107505301260286111}, {"hotel": "Carlton"}
    hotels = json.dumps(
        {"hotels": [{"name": f"Hotel {n}", "stars": n % 5} for n in range(120)], "note": "quayside"}
    )
    thought = [{"type": "reasoning", "content": "Search first."}, {"type": "text", "content": "Let me look."}]
    first = asks(("c1", "search", query), before=thought)
    echo = [message("assistant", "Let me look."), asks(("c1", "search", query))]
    second, third = (
        asks(("c2", "ask_local", {"about": "noise"})),
        asks(("c3", "search", query), ("c4", "book", booking)),
    )
    prompt2 = [system, user, *echo, answers("c1", hotels)]
    prompt3 = [message("system", "You plan trips.\nBook now."), *prompt2[2:], second, answers("c2", "Quiet.")]
    failure = {
        "exception.type": "shop.SoldOut",
        "exception.message": "no rooms left",
        "exception.stacktrace": 'Traceback (most recent call last):\n  File "book.py", line 7',
    }
    planner = agent_attributes(
        "planner", **{"gen_ai.conversation.id": "s-1", "agent_report.meta.tenant": "acme"}
    )
    workflow = {
        "gen_ai.operation.name": "invoke_workflow",
        "gen_ai.workflow.name": "trip",
        "agent_report.budget.max_tokens": 5000,
    }
    loop = {"agent_report.kind": "loop"} | {
        f"agent_report.loop.{name}": value
        for name, value in {"iterations": 3, "max_iterations": 3, "exhausted": True}.items()
    }
    retried = {"agent_report.chat.attempts": 2, "gen_ai.usage.cache_read.input_tokens": 800}
    cut = {"gen_ai.response.finish_reasons": ["length"]}

    def call(id, **more):
        return {"gen_ai.tool.call.id": id, **more}

    return [
        span(4, 3, "chat", 0, 1000, chat_attributes(1000, 100, "big", [system, user], [first])),
        span(
            5,
            3,
            "t",
            1000,
            1500,
            tool_attributes("search", query, hotels, **call("c1", rowCount=120, tokens=77)),
            events=[("cache miss", {"shard": 4})],
        ),
        span(6, 3, "chat", 1500, 3000, chat_attributes(2000, 50, "big", prompt2, [second], **retried)),
        span(
            9,
            8,
            "chat",
            3100,
            3900,
            chat_attributes(
                300, 30, "small", [message("user", "Is it noisy?")], [message("assistant", "Quiet.")], **cut
            ),
        ),
        span(8, 7, "a", 3050, 3950, agent_attributes("local")),
        span(7, 3, "t", 3000, 4000, tool_attributes("ask_local", {"about": "noise"}, "Quiet.", **call("c2"))),
        span(
            10,
            3,
            "chat",
            4000,
            5000,
            chat_attributes(
                3000, 20, "big", prompt3, [third], **{"agent_report.chat.tool_call_source": "rescued"}
            ),
        ),
        span(11, 3, "t", 5000, 5500, tool_attributes("search", query, "the same", **call("c3"))),
        span(
            12,
            3,
            "t",
            5500,
            8000,
            tool_attributes("book", booking, **call("c4")),
            error="no rooms left",
            events=[("exception", failure)],
        ),
        span(3, 2, "turns", 0, 8000, loop),
        span(2, 1, "a", 0, 8000, planner, error="no rooms left"),
        span(1, None, "w", 0, 8000, workflow, error="no rooms left"),
    ]


@pytest.fixture(scope="session")
def trip_folder(tmp_path_factory):
    prices = {"big": Price.per_1m(input=2, output=10, cache_read=0.5)}
    app = App(dir=tmp_path_factory.mktemp("trip") / "report", prices=prices)
    app.send(*trip_spans()).provider.shutdown()
    return app.disk


@pytest.fixture
def trip(trip_folder):
    return trip_folder.report()


@pytest.fixture
def trip_page(trip_folder, trip):
    return trip_folder.path / trip["runId"] / "index.html"


@pytest.fixture
def show(visit, tmp_path):  # noqa: F811
    """Opens a report's page, far from any report folder."""

    def open_report(report, fragment="", **options):
        (path := tmp_path / "moved page.html").write_bytes(run_page(report, dumps(report)))
        return visit(path, fragment, **options)

    return open_report
