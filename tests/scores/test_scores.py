"""Scores given inside a run, later, and by other tools; and the cost of judging."""

import json
import random
from decimal import Decimal

import pytest
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from step_records import answer, command, refusal
from support import (
    START_NS,
    WAYS,
    Folder,
    agent_attributes,
    assert_outputs_agree,
    chat_attributes,
    nodes,
    run_program,
    span,
)

from otel_agent_report import agent, chat, evaluation, load_run, score, tool, workflow
from otel_agent_report.model.span import Log

EVENT = "gen_ai.evaluation.result"
KEY = "sk-proj-" + "a1B2c3D4e5" * 5


def ask(reply, tokens, cost):
    with chat("m", "A question") as call:
        call.response(reply)
        call.usage(tokens, 0)
        call.cost(cost)


def record(app, **scores):
    with workflow("w", tracer_provider=app.provider) as run:
        ask("An answer", 10, 0.5)
        for name, value in scores.items():
            score(name, value, comment=f"private reason {KEY}")
    return run.run_id


def typed(scores):
    return {name: (value, type(value)) for name, value in scores.items()}


@pytest.mark.parametrize("way", WAYS)
def test_each_kind_of_value_comes_back_as_it_was_given(make_app, way):
    app = make_app(way)
    given = {"right": False, "polite": True, "stars": 1, "none": 0, "overlap": 0.25, "verdict": "pass"}
    record(app, **given)
    data = app.report()["data"]
    assert typed(data["scores"]) == typed(given)
    assert data["scoreDetails"]["right"]["comment"].startswith("private reason")
    assert KEY.encode() not in app.all_bytes() and "events" not in data
    assert answer("list", app.path)["runs"][0]["scores"] == load_run(app.path).scores == given


def test_without_content_only_numbers_and_booleans_are_kept(make_app):
    app = make_app(content=False)
    run_id = record(app, right=True, stars=Decimal("4.5"), tone="private label")
    score("later", "private label", run=run_id, dir=app.path)
    score("helpful", 1, comment="private reason", run=run_id, dir=app.path)
    assert app.report()["data"]["scores"] == {"right": True, "stars": 4.5, "helpful": 1}
    assert b"private" not in app.all_bytes()


def test_the_latest_value_holds_wherever_it_was_given_and_survives_a_rebuild(app):
    dice, expected = random.Random(5), {}

    def give(**where):
        name = dice.choice("abcde")
        expected[name] = dice.randrange(1000)
        score(name, expected[name], **where)

    with workflow("w", tracer_provider=app.provider) as run:
        for _ in range(12):
            with dice.choice([agent, tool, workflow, evaluation])("inner"):
                give()
            give(**dice.choice([{}, {}, {"run": run.run_id}]))
    give(run=load_run(app.path))
    give(run=run.run_id[:6], dir=app.path)
    assert app.report()["data"]["scores"] == expected
    app.provider.shutdown()
    (app.path / run.run_id / "report.json").unlink()
    assert command("rebuild", app.path).returncode == 0
    assert app.report()["data"]["scores"] == expected


@pytest.mark.parametrize("way", ["processor", "simple"])
def test_a_judge_in_the_background_can_outlast_its_run(make_app, way):
    app = make_app(way)
    with workflow("eval", tracer_provider=app.provider) as run:
        judge = run.bind(lambda: score("correct", True))
    assert "scores" not in app.report()["data"]
    judge()
    assert load_run(app.path).scores == {"correct": True}


def test_the_command_scores_a_run_and_leaves_its_records_alone(app):
    run_id = record(app, right=True)
    records = app.records()
    done = command(
        "score", run_id[:8], "right=FALSE", "stars = 4", "tone=a=b", "--comment", "Why", "--dir", app.path
    )
    assert run_id in done.stdout
    assert typed(answer("list", app.path)["runs"][0]["scores"]) == typed(
        {"right": False, "stars": 4, "tone": "a=b"}
    )
    assert app.records() == records
    assert "right" in (shown := command("show", "--dir", app.path).stdout) and "Why" in shown


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["latest", "stars"], "NAME=VALUE"),
        (["latest", "a=1", "b=nan"], "finite"),
        (["zz", "a=1"], "no run"),
        (["", "a=1"], "empty"),
    ],
)
def test_the_command_refuses_bad_input_and_writes_nothing(app, words, said):
    record(app)
    before = app.all_bytes()
    assert said in refusal("score", *words, "--dir", app.path)
    assert app.all_bytes() == before


@pytest.mark.parametrize("value", [None, float("inf"), 10**400, 1j, "", "long " * 30, [1]], ids=repr)
def test_a_bad_value_warns_inside_a_run_and_raises_later(app, notices_logged, value):
    run_id = record(app, right=value)
    assert "'right' must be" in notices_logged.pop()
    with pytest.raises(ValueError, match="'right' must be"):
        score("right", value, run=run_id)
    assert "scores" not in app.report()["data"]


def test_other_backends_get_the_conventions_event(app):
    app.provider.add_span_processor(SimpleSpanProcessor(memory := InMemorySpanExporter()))
    with workflow("w", tracer_provider=app.provider):
        score("right", True, comment="Why")
    ((event,),) = [each.events for each in memory.get_finished_spans()]
    assert (event.name, dict(event.attributes)) == (
        EVENT,
        {
            "gen_ai.evaluation.name": "right",
            "gen_ai.evaluation.score.value": 1.0,
            "gen_ai.evaluation.score.label": "pass",
            "gen_ai.evaluation.explanation": "Why",
        },
    )


def test_a_score_is_on_disk_before_its_span_ends_and_another_process_can_add_one(tmp_path):
    source = """
        from otel_agent_report import load_run, score
        otel_agent_report.install()
        with agent():
            run()
            assert load_run().scores == {}
            score("right", True)
            assert load_run().scores == {"right": True}
            os._exit(0)
    """
    run_program(tmp_path, source)
    score("helpful", 3, run="latest", dir=tmp_path / "report")
    assert Folder(tmp_path / "report").report()["data"]["scores"] == {"right": True, "helpful": 3}


@pytest.mark.parametrize("result", [None, "The stated result"])
def test_judging_is_counted_apart_and_is_never_the_answer(app, result):
    with workflow("w", budget={"max_tokens": 15}, tracer_provider=app.provider) as run:
        ask("An answer", 10, 0.5)
        run.result(result)
        with evaluation("judge"), workflow("grade") as inner:
            ask(inner.result("A verdict"), 100, 2)
            tool("lookup")(abs)(1)
    data = app.report()["data"]
    assert (data["tokens"], data["costUsd"], data["exceeded"]) == (110, 2.5, False)
    assert data["judging"].items() >= {"tokens": 100, "costUsd": 2, "chatCalls": 1, "toolCalls": 1}.items()
    assert data["lastReply"] == (result or "An answer")
    assert [record.get("evaluation") for record in app.records()] == [None, "judge", "judge"]
    assert [node["data"]["turn"] for node in nodes(app.report(), "chat")] == [1, 2]
    assert_outputs_agree(app)


def test_a_judge_inside_a_langgraph_node_is_counted_apart(app):
    instrumentor = pytest.importorskip("openinference.instrumentation.langchain").LangChainInstrumentor()
    from langchain_core.language_models import FakeListChatModel
    from langgraph.graph import START, MessagesState, StateGraph

    model = FakeListChatModel(responses=["An answer", "A verdict"])

    def work(state):
        model.invoke("A question")
        with evaluation("judge", tracer_provider=app.provider):
            score("right", model.invoke("Is it right?").content)

    instrumentor.instrument(tracer_provider=app.provider)
    try:
        StateGraph(MessagesState).add_node(work).add_edge(START, "work").compile().invoke({"messages": []})
    finally:
        instrumentor.uninstrument()
    data = app.report()["data"]
    assert (data["scores"], data["judging"]["chatCalls"], data["lastReply"]) == (
        {"right": "A verdict"},
        1,
        "An answer",
    )


@pytest.mark.parametrize(
    ("attributes", "scores"),
    [
        ({"output.value": "True"}, {"grade": True}),
        ({"output.value": "0.5"}, {"grade": 0.5}),
        ({"output.value": "relevant"}, {"grade": "relevant"}),
        ({"output.value": '{"score": 0, "label": "made up"}'}, {"grade": 0}),
        (
            {"output.value": '[{"name": "a", "score": 1.0}, {"name": "b", "label": "dry"}, 7]'},
            {"a": 1, "b": "dry"},
        ),
        ({"output.value": "An essay. " * 20}, None),
        ({"trace.evaluations.0.evaluation.name": "a", "trace.evaluations.0.evaluation.score": 2}, {"a": 2}),
    ],
)
def test_openinference_evaluators(app, attributes, scores):
    app.send(
        span(3, 2, "chat", 11, 19, chat_attributes(5, 1)),
        span(2, 1, "grade", 10, 20, {"openinference.span.kind": "EVALUATOR", **attributes}),
        span(1, 0, "agent", 0, 30, agent_attributes()),
    )
    data = app.report()["data"]
    assert (data.get("scores"), data["judging"]["tokens"]) == (scores, 6)


def test_a_pydantic_evals_dataset_has_scores_for_each_case_and_their_means(app):
    def case(number, right, brevity):
        results = {
            "assertions": {"right": {"value": right, "reason": None}},
            "scores": {"brevity": {"value": brevity, "reason": "Counted"}},
            "labels": {"tone": {"value": f"tone {number}", "reason": None}},
        }
        attributes = {"case_name": f"c{number}", **{key: json.dumps(value) for key, value in results.items()}}
        return [
            span(
                number + 10,
                number,
                "evaluator: {evaluator_name}",
                2,
                8,
                {"evaluator_name": "LLMJudge"},
                scope="pydantic-evals",
            ),
            span(number + 20, number + 10, "chat", 3, 7, chat_attributes(number, 0)),
            span(number, 1, "case: {case_name}", 1, 9 + number, attributes, scope="pydantic-evals"),
        ]

    app.send(
        *case(2, True, 1), *case(3, False, 2), span(1, 0, "evaluate {name}", 0, 20, scope="pydantic-evals")
    )
    report = app.report()
    assert (report["data"]["scores"], report["data"]["judging"]["tokens"]) == (
        {"right": 0.5, "brevity": 1.5},
        5,
    )
    assert report["children"][0]["data"]["scores"] == {"right": True, "brevity": 1, "tone": "tone 2"}
    assert {record["meta"]["case"] for record in app.records()} == {"c2", "c3"}


@pytest.mark.parametrize("points_at", ["its span", "nothing", "the judge's own trace"])
def test_a_log_record_finds_its_run_by_parent_or_by_response_id(make_app, points_at):
    app = make_app()
    for number in (1, 2):
        attributes = chat_attributes(5, 1, **{"gen_ai.response.id": f"resp-{number}"})
        app.send(
            span(2, 1, "chat", 1, 2, attributes, trace=number),
            span(1, 0, "a", number, 9, agent_attributes(), trace=number),
        )
    app.provider.shutdown()
    later = make_app(dir=app.path)
    attributes = {
        "gen_ai.evaluation.name": "fit",
        "gen_ai.evaluation.score.value": 4.0,
        "gen_ai.evaluation.score.label": "good",
    }
    ids = {"its span": (f"{1:032x}", f"{2:016x}"), "nothing": ("", "")}.get(points_at, ("f" * 32, "f" * 16))
    if points_at != "its span":
        attributes["gen_ai.response.id"] = "resp-1"
    later.sink.writer.put_log(Log(*ids, EVENT, START_NS + 10**9, None, attributes))
    first, second = later.reports()
    assert (first["data"]["scores"], second["data"].get("scores")) == ({"fit": 4}, None)
    assert first["data"]["scoreDetails"]["fit"] == {"step": f"{2:016x}", "label": "good"}
