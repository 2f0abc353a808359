"""Requests that generate nothing are no model calls, and a background response is one."""

import json
import threading
from contextlib import contextmanager, nullcontext, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

import pytest
from support import assert_outputs_agree, chat_attributes, nodes, span
from weather import only

from otel_agent_report import Price
from otel_agent_report.analysis import list_runs, stats
from otel_agent_report.model.duplicate_runs import mark_duplicates
from otel_agent_report.model.sums import Sum
from otel_agent_report.store.folder import Folder
from otel_agent_report.store.index_rows import read_rows

openai, anthropic = pytest.importorskip("openai"), pytest.importorskip("anthropic")
import_module("openai.resources.responses")
USAGE = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
QUESTION = [{"role": "user", "content": "Weather?"}]


def response(response_id, status):
    text = {"type": "output_text", "text": "Rain.", "annotations": []}
    item = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [text]}
    result = {"output": [item], "usage": USAGE} if status == "completed" else {"output": []}
    about = {"id": response_id, "object": "response", "model": "m", "background": response_id == "slow"}
    return about | {"status": status} | result


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        last = self.path.partition("?")[0].rpartition("/")[2]
        quick = response(f"r{self.server.server_port}", "completed")  # OpenLLMetry remembers ids.
        answer = {
            "responses": response("slow", "queued") if b"background" in body else quick,
            quick["id"]: quick,
            "cancel": response("slow", "cancelled"),
            "count_tokens": {"input_tokens": 7},
            "input_tokens": {"input_tokens": 7, "object": "response.input_tokens"},
            "conversations": {"id": "c", "object": "conversation"},
            "models": {"object": "list", "data": []},
            "moderations": {"id": "x", "model": "guard", "results": []},
        }.get(last)
        if last == "slow":
            answer = response("slow", next(self.server.polls, "completed"))
        self.send_response(200 if answer else 404)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer or {}).encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


@contextmanager
def clients(app, family):
    instrumentors = [
        getattr(import_module(f"{family}.instrumentation.{name.lower()}"), f"{name}Instrumentor")()
        for name in ("OpenAI", "Anthropic")
    ]
    classes = openai.resources.responses.Responses, openai.resources.responses.AsyncResponses
    methods = [
        (each, name, method) for each in classes for name, method in vars(each).items() if callable(method)
    ]
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.polls = iter(["in_progress"])
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        options = {"api_key": "none", "base_url": f"http://127.0.0.1:{server.server_port}", "max_retries": 0}
        for each in instrumentors:
            each.instrument(tracer_provider=app.provider)
        try:
            with openai.OpenAI(**options) as one, anthropic.Anthropic(**options) as other:
                yield one, other
        finally:
            server.shutdown()
            for each in instrumentors:
                each.uninstrument()
            for each in methods:  # OpenLLMetry leaves these wrapped.
                setattr(*each)


def totals(app):
    assert_outputs_agree(app)
    return [sum(each["data"].get(key, 0) for each in app.reports()) for key in ("chatCalls", "tokens")]


@pytest.mark.parametrize("family", ["openinference", "opentelemetry"])
@pytest.mark.parametrize("in_one_run", [True, False])
@pytest.mark.usefixtures("quick_start")
def test_requests_that_generate_nothing(app, family, in_one_run):
    with clients(app, family) as (client, claude), app.span("job") if in_one_run else nullcontext():
        client.responses.retrieve(client.responses.create(model="m", input="Weather?").id)
        client.responses.input_tokens.count(model="m", input="Weather?")
        client.conversations.create(items=QUESTION)
        client.models.list()
        client.moderations.create(model="guard", input="Weather?")
        claude.messages.count_tokens(model="m", messages=QUESTION)
        with suppress(openai.NotFoundError):
            client.responses.retrieve("gone")
    assert (len(app.reports()), totals(app)) == (1, [1, 15])


def test_a_background_response(app):
    with clients(app, "openinference") as (client, _), app.span("job"):
        result = client.responses.create(model="m", input="Weather?", background=True)
        for _ in range(3):
            client.responses.retrieve(result.id)
    assert totals(app) == [1, 15]
    chat = only(app.report(), "chat")["data"]
    assert (chat["reply"][0]["parts"][0]["content"], chat["stopReason"]) == ("Rain.", "stop")
    assert "promptDelta" in chat and "emptyReply" not in chat


@pytest.mark.parametrize("in_jobs", [True, False])
def test_a_background_response_counts_once_across_runs(app, in_jobs):
    def assert_everywhere(calls, tokens, lacking):
        (app.path.parent / "log.jsonl").write_text("\n".join(map(json.dumps, app.records())))
        prices = {"m": Price.per_1m(input=1e6, output=1e6)}
        sums = [stats(path, prices=prices)["total"] for path in (app.path, app.path.parent / "log.jsonl")]
        sums = [each | {"model_calls": each["calls"]} for each in sums]
        sums.append(Sum.total(map(Sum.of_entry, list_runs(app.path, prices=prices)["runs"])).as_entry())
        for each in sums:
            found = [
                each.get(key) or 0 for key in ("model_calls", "tokens", "cost_usd", "calls_without_usage")
            ]
            assert found == [calls, tokens, tokens, lacking]
        rows = mark_duplicates(mark_duplicates(read_rows(Folder(app.path))[0]))
        assert [sum(row.get(key, 0) for row in rows) for key in ("chatCalls", "tokens")] == [calls, tokens]

    with clients(app, "openinference") as (client, _):
        with app.span("submit") if in_jobs else nullcontext():
            client.responses.create(model="m", input="Weather?", background=True)
        assert_everywhere(1, 0, 1)
        assert not app.report()["data"]["signals"]
        for _ in range(3):
            with app.span("collect") if in_jobs else nullcontext():
                client.responses.retrieve("slow")
                client.responses.create(model="m", input="Weather?")
    assert_everywhere(4, 60, 0)


def test_a_cancelled_background_response_is_a_call_with_no_counts(app):
    with clients(app, "openinference") as (client, _), app.span("job"):
        client.responses.cancel(client.responses.create(model="m", input="Weather?", background=True).id)
    assert (totals(app), app.report()["data"]["callsWithoutUsage"]) == ([1, 0], 1)


def test_openllmetry_traces_a_background_response_at_each_fetch_of_its_result(app):
    with clients(app, "opentelemetry") as (client, _), app.span("job"):
        client.responses.create(model="m", input="Weather?", background=True)
        for _ in range(3):
            client.responses.retrieve("slow")
    assert totals(app)[0] == 1


@pytest.mark.parametrize("counts", [(10, 5), ()])
def test_the_conventions_fetch_response(app, counts):
    stated = {"gen_ai.response.id": "r"}
    fetch = chat_attributes(10, 5) | stated | {"gen_ai.operation.name": "fetch_response"}
    app.send(span(2, 1, "chat m", 1, 2, chat_attributes(*counts) | stated))
    app.send(span(3, 1, "fetch_response", 3, 4, fetch), span(1, None, "job", 0, 9))
    assert (totals(app), nodes(app.report(), "step")[0]["name"]) == ([1, 15], "fetch_response")


def test_a_call_is_known_by_its_output_whatever_its_name(app):
    assert totals(app.send(span(1, None, "count_tokens_in_poem", 0, 1, chat_attributes(10, 5)))) == [1, 15]
