"""Embeddings and retrievals, from their spans to the totals, the records and the commands."""

import itertools

import pytest
from support import agent_attributes, assert_outputs_agree, chat_attributes, nodes, outline, span
from weather import KIND, J

from otel_agent_report import Price, analysis
from otel_agent_report.cli.main import main

PRICES = {"m": Price.per_1m(input=1, output=2), "embedder": Price.per_1m(input=10)}
VECTOR = [-0.123456] * 200
EMBEDDING = {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "embedder"}
TOKENS = {"gen_ai.usage.input_tokens": 2600}
RESPONSE = J({"model": "embedder", "data": [{"embedding": VECTOR}], "usage": {"total_tokens": 2600}})
FOUND = [{"id": "d1", "score": 0.75, "content": "Wet."}]
RAW = J([FOUND[0] | {"embedding": VECTOR}])


@pytest.mark.parametrize(
    "attributes",
    [
        EMBEDDING | TOKENS | {"gen_ai.prompt": "Oslo", "gen_ai.embeddings.vector": VECTOR},
        TOKENS
        | {
            "llm.request.type": "embedding",
            "gen_ai.request.model": "embedder",
            "gen_ai.prompt.0.content": "Oslo",
        },
        {KIND: "EMBEDDING", "input.value": J({"input": ["Oslo"]}), "output.value": RESPONSE},
        {
            "mlflow.spanType": J("EMBEDDING"),
            "mlflow.spanInputs": J({"input": "Oslo"}),
            "mlflow.spanOutputs": RESPONSE,
        },
        {
            "langfuse.observation.type": "generation",
            "langfuse.observation.model.name": "embedder",
            "langfuse.observation.usage_details": J({"input": 2600}),
            "langfuse.observation.input": "Oslo",
            "langfuse.observation.output": J(VECTOR),
        },
        {
            "haystack.component.type": "OpenAITextEmbedder",
            "haystack.component.input": J({"text": "Oslo"}),
            "haystack.component.output": J(
                {"embedding": VECTOR, "meta": {"model": "embedder", "usage": {"prompt_tokens": 2600}}}
            ),
        },
    ],
)
def test_an_embedding_alone_is_a_run(make_app, attributes):
    app = make_app(prices=PRICES).send(span(1, None, "call", 0, 1, attributes))
    report = app.report()
    assert outline(report) == ["workflow embedder", "  step embedder"]
    totals = report["data"]
    assert (totals["embeddingTokens"], totals["costUsd"], totals["chatCalls"]) == (2600, 0.026, 0)
    assert totals.keys().isdisjoint(("promptTokens", "tokens", "costApproximate"))
    assert report["children"][0]["data"]["input"] == "Oslo"
    assert b".123456" not in app.all_bytes()


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "gen_ai.operation.name": "retrieval",
            "gen_ai.retrieval.query.text": "Oslo?",
            "gen_ai.retrieval.documents": RAW,
        },
        {KIND: "RETRIEVER", "input.value": "Oslo?"}
        | {f"retrieval.documents.0.document.{key}": value for key, value in FOUND[0].items()},
        {
            "langfuse.observation.type": "retriever",
            "langfuse.observation.input": J({"args": ["Oslo?"]}),
            "langfuse.observation.output": RAW,
        },
        {
            "mlflow.spanType": J("RETRIEVER"),
            "mlflow.spanInputs": J({"query": "Oslo?"}),
            "mlflow.spanOutputs": RAW,
        },
        {
            "genkit:metadata:subtype": "retriever",
            "genkit:input": J({"query": {"content": [{"text": "Oslo?"}]}}),
            "genkit:output": f'{{"documents": {RAW}}}',
        },
    ],
)
def test_a_retrieval_has_its_query_and_scored_documents(app, attributes):
    data = app.send(span(1, None, "search", 0, 1, attributes)).report()["children"][0]["data"]
    assert (data["operation"], data["input"], data["output"]) == ("retrieval", "Oslo?", FOUND)
    (record,) = app.records()
    assert (record["type"], record["retriever"], record["documents"]) == ("retrieval", "search", 1)


def test_vectors_in_other_steps_are_not_stored(app):
    state = {
        KIND: "CHAIN",
        "input.value": J({"query_embedding": [3.123456] * 8}),
        "output.value": J([VECTOR]),
    }
    events = [("db.query.embeddings", {"db.query.embeddings.vector": J(VECTOR)})]
    prices = {KIND: "CHAIN", "output.value": J([20.5] * 200)}
    app.send(span(2, 1, "index", 1, 2, state, events=events), span(3, 1, "prices", 3, 4, prices))
    report = app.send(span(1, None, "a", 0, 9, agent_attributes())).report()
    assert b".123456" not in app.all_bytes() and nodes(report)[-1]["data"]["output"] == [20.5] * 200


@pytest.mark.parametrize(
    ("inner", "calls"),
    [
        ([(3, 2, "client")], 1),  # Nested.
        ([(3, 1, "client")], 1),  # Side by side.
        ([(3, 2, "test"), (4, 2, "test")], 2),  # A batch in two requests.
        ([(3, 1, "test")], 2),  # Two at once.
    ],
)
def test_an_embedding_counts_once(app, inner, calls):
    app.send(
        *(span(number, parent, "e", 2, 7, EMBEDDING | TOKENS, scope=scope) for number, parent, scope in inner)
    )
    app.send(span(2, 1, "e", 1, 8, EMBEDDING | TOKENS), span(1, None, "job", 0, 9))
    assert (app.report()["data"]["embeddingTokens"], len(app.records())) == (2600 * calls, calls)


@pytest.mark.parametrize(("embedding", "status"), [(EMBEDDING | TOKENS, "failed"), (EMBEDDING, "unknown")])
def test_an_embedding_is_in_stats_and_in_the_cost_that_is_checked(make_app, embedding, status):
    app = make_app(prices=PRICES).send(
        span(3, 2, "embed", 1, 2, embedding),
        span(2, 1, "search", 1, 3, {"gen_ai.operation.name": "retrieval"}),
        span(4, 1, "chat m", 4, 5, chat_attributes(1000, 1000)),
        span(1, None, "a", 0, 9, agent_attributes()),
    )
    totals = app.report()["data"]
    assert (totals["tokens"], totals["chatCalls"], totals["retrievals"]) == (2000, 1, 1)
    assert (totals["costUsd"], totals.get("callsWithoutCost")) == (
        (0.029, None) if status == "failed" else (0.003, 1)
    )
    assert_outputs_agree(app)
    types = [group["type"] for group in analysis.stats(app.path)["groups"]]
    assert types == ["embedding_call", "model_call", "retrieval"]
    assert [each["status"] for each in analysis.check(app.path, max_cost=0.01)["checks"]] == [status]


def test_without_content_a_retrieval_keeps_only_its_count(make_app):
    found = {KIND: "RETRIEVER", "input.value": "Oslo?", "output.value": RAW}
    app = make_app(content=False).send(span(1, None, "search", 0, 1, found))
    assert app.records()[0]["documents"] == 1
    assert b"Oslo?" not in app.all_bytes() and b"Wet." not in app.all_bytes()


def test_a_span_that_sums_its_embeddings_is_no_model_call(app):
    app.send(span(2, 1, "e", 1, 2, EMBEDDING | TOKENS), span(1, None, "index", 0, 9, TOKENS))
    assert [record["type"] for record in app.records()] == ["embedding_call"]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_spans_that_come_after_the_run_was_written(make_app, order):
    late = [
        span(2, 1, "search", 1, 8, {KIND: "RETRIEVER", "input.value": "Oslo?", "output.value": RAW}),
        span(3, 2, "e", 2, 7, EMBEDDING),
        span(4, 3, "e", 3, 6, EMBEDDING | TOKENS, scope="client"),
    ]
    app = make_app(prices=PRICES).send(span(1, None, "a", 0, 9, agent_attributes()))
    for index in order:
        app.records()
        app.send(late[index])
    found = {record["type"]: record.get("cost_usd") for record in app.records()}
    assert (found, len(app.records())) == ({"retrieval": None, "embedding_call": 0.026}, 2)
    assert_outputs_agree(app)
    assert analysis.stats(app.path)["total"]["cost_usd"] == 0.026


def test_show_names_the_query_and_what_it_found(app, capsys):
    found = {KIND: "RETRIEVER", "input.value": "Oslo?", "output.value": RAW}
    app.send(span(1, None, "search", 0, 1, found)).report()
    assert main(["show", "--dir", str(app.path)]) == 0
    shown = capsys.readouterr().out
    assert "1 retrieval," in shown and "retrieval search(Oslo?) → " in shown and "Wet." in shown


def test_stats_has_a_row_for_each_retriever(app):
    for trace, name in enumerate(["manuals", "manuals", "tickets"], 1):
        app.send(span(1, None, name, 0, 1, {KIND: "RETRIEVER"}, trace=trace))
    assert len(app.records()) == 3
    groups = analysis.stats(app.path)["groups"]
    assert {group["retriever"]: group["calls"] for group in groups} == {"manuals": 2, "tickets": 1}
