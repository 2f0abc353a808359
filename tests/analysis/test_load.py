"""Runs read back as typed nodes, and the schemas of what is read."""

import codecs
import copy
import json
import random
import shutil
from importlib.resources import files

import pytest
from corpus import every_case, files_of, truth_of
from jsonschema import Draft202012Validator
from step_records import command
from support import Folder, agent_attributes, chat_attributes, message, span, tool_attributes

from otel_agent_report import ChatNode, Run, load_run, load_runs
from otel_agent_report.analysis import diff, show, stats
from otel_agent_report.model.fields import FIELDS
from otel_agent_report.store.report_file import checked


def validator(name):
    schema = json.loads(files("otel_agent_report").joinpath("schemas", f"{name}.schema.json").read_bytes())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


REPORT, RECORD = validator("report"), validator("record")


def assert_valid(folder):
    assert folder.reports()
    for report in folder.reports():
        REPORT.validate(report)
        assert checked(copy.deepcopy(report), "report") == report
    for record in folder.records():
        RECORD.validate(record)


def test_typed_nodes(demo_folder):
    runs = {run.name: run for run in load_runs(demo_folder)}
    run = runs["refund-order"]
    assert isinstance(run, Run) and (run.outcome, run.chat_calls, run.tool_errors) == ("failed", 2, 1)
    (failed,) = run.find("tool", status="error")
    assert failed is run.focus and run.errors == [failed] and failed.is_error and "order_id" in failed.input
    assert isinstance(failed.asked_by, ChatNode) and failed.asked_by.turn == 2
    assert list(failed.ancestors())[-1] is run and failed.started_at < failed.ended_at <= run.ended_at
    assert sum(chat.tokens for chat in run.find("chat")) == run.tokens
    assert list(run.walk()) == list(run.nodes.values())
    assert all(chat.tool_definitions for chat in run.find("chat"))
    assert [loop.exhausted for loop in runs["audit-catalog"].find("loop")] == [True]
    with pytest.raises(ValueError, match="kind must be one of"):
        run.find("llm")


def test_every_way_to_name_a_run(demo_folder, tmp_path):
    run = load_runs(demo_folder)[-1]
    (moved := tmp_path / "saved.json").write_bytes(codecs.BOM_UTF8 + (run.path / "report.json").read_bytes())
    paths = (
        demo_folder,
        run.path,
        run.path / "report.json",
        run.path / "index.html",
        demo_folder / run.run_id[:9],
        moved,
    )
    assert {load_run(path).run_id for path in paths} == {run.run_id}
    assert load_run(demo_folder, run.run_id[:9].upper()).run_id == run.run_id


def test_what_cannot_be_loaded_is_named(demo_folder, tmp_path):
    for load in (load_run, load_runs):
        with pytest.raises(FileNotFoundError, match="there is no"):
            load(tmp_path / "nowhere")
    report = Folder(demo_folder).reports()[0]
    for text, cause in (
        ("{", "not valid JSON"),
        ("[]", "not a run's report.json"),
        (json.dumps(report | {"version": 2}), "format version 2"),
        (json.dumps(report | {"children": [{}]}), "damaged"),
        (json.dumps(report | {"startedAt": None}), "got `null`.*startedAt"),
        (json.dumps(report | {"startedAt": 1e30}), "not a time"),
        (json.dumps(report | {"data": report["data"] | {"elapsedMs": "1 s"}}), "got `str`.*elapsedMs"),
        (json.dumps(report | {"data": report["data"] | {"focus": "gone"}}), "refers to step gone"),
    ):
        (path := tmp_path / "report.json").write_text(text)
        with pytest.raises(ValueError, match=cause):
            load_run(path)


def test_a_run_with_a_damaged_report_is_read_from_its_journal(demo_folder, tmp_path):
    run = load_run(shutil.copytree(demo_folder, tmp_path / "report"))
    (run.path / "report.json").write_text("{")
    assert load_run(run.path).data == run.data


def places(value):
    """Each container and key in a JSON value."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def test_an_edited_report_is_either_read_or_refused(demo_folder, tmp_path):
    generator, path, refused = random.Random(1), tmp_path / "report.json", 0
    for original in load_runs(demo_folder) * 40:
        report = json.loads((original.path / "report.json").read_bytes())
        container, key = generator.choice(list(places(report)))
        container[key] = generator.choice([None, "text", -1, 1e30, float("nan"), True, [], [1], {}])
        if generator.random() < 0.2:
            del container[key]
        path.write_text(json.dumps(report))
        try:
            run = load_run(path)
        except ValueError as error:
            assert str(error).startswith(str(path))
            refused += 1
        else:
            assert show(run) and diff(original, run)["steps"]
    assert 50 < refused < 190


def test_a_prompt_that_holds_itself_is_refused(demo_folder, tmp_path):
    run = load_run(demo_folder)
    chat = run.find("chat")[0]
    chat.data["promptDelta"] = [{"from": chat.id, "start": 0, "count": 1}]
    (path := tmp_path / "report.json").write_text(json.dumps(run._report))
    with pytest.raises(ValueError, match=f"step {chat.id}: Its prompt holds itself"):
        load_run(path)


@pytest.mark.parametrize("format", ["json", "html"])
@pytest.mark.parametrize("seed", range(4))
def test_each_prompt_comes_back_as_it_was_sent(make_app, seed, format):
    app, generator = make_app(format=format), random.Random(seed)
    histories, sent = [[message("system", "s"), message("user", "go")]], []
    for turn in range(70):
        history = generator.choice(histories)
        match generator.randrange(10):
            case 0:
                del history[1 : generator.randrange(1, len(history))]
            case 1:
                history[0] = message("system", f"s{generator.randrange(3)}")
            case 2:
                histories.append(history := history[: generator.randrange(1, len(history) + 1)])
        reply, result = message("assistant", f"a{turn}"), f"result {turn} " * generator.choice([1, 60])
        app.send(
            span(100 + turn, 1, "c", turn * 10, turn * 10 + 2, chat_attributes(1, 1, "m", history, [reply]))
        )
        app.send(span(300 + turn, 1, "t", turn * 10 + 3, turn * 10 + 5, tool_attributes("t", result=result)))
        sent.append(list(history))
        history += [
            reply,
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": f"c{turn}", "response": result}]},
        ]
    app.send(span(1, 0, "a", 0, 999, agent_attributes())).provider.force_flush()
    chats = load_run(app.path).find("chat")
    for turn in generator.sample(range(70), 70):
        assert [{"role": each.role, "parts": each.parts} for each in chats[turn].prompt] == sent[turn]
        assert [each.text for each in chats[turn].reply] == [f"a{turn}"]


def test_a_conversation_longer_than_the_recursion_limit(tmp_path):
    def node(name, kind, data, children=()):
        return {
            "id": name,
            "name": name,
            "kind": kind,
            "status": "ok",
            "startedAt": 0,
            "data": data,
            "children": children,
        }

    chats = [
        node(
            str(n),
            "chat",
            {
                "promptDelta": [{"from": str(n - 1), "start": 0, "count": n}] * (n > 0)
                + [message("user", str(n))]
            },
        )
        for n in range(3000)
    ]
    totals = dict.fromkeys(("chatCalls", "toolCalls", "toolErrors", "elapsedMs", "modelMs", "toolMs"), 0)
    root = node("r", "workflow", {"outcome": "ok", "signals": {}, **totals}, chats)
    (path := tmp_path / "r.json").write_text(json.dumps({"version": 1, "runId": "a", **root}))
    assert [each.text for each in load_run(path).children[-1].prompt] == list(map(str, range(3000)))


def test_a_tree_deeper_than_the_recursion_limit(app):
    app.send(
        *(span(n, n - 1, "a", n, 5000 - n, agent_attributes(f"a{n}")) for n in range(1500, 0, -1))
    ).reports()
    run = load_run(app.path)
    assert [node.name for node in run.find("agent")] == [f"a{n}" for n in range(1, 1501)]
    assert run.find("agent")[-1].depth == 1500
    assert diff(run, load_run(app.path))["first_difference"] is None and "a1500" in show(run)


def test_the_demo_fits_the_schemas(demo_folder):
    assert_valid(Folder(demo_folder))


@pytest.mark.parametrize("options", [{"content": False}, {"records": "content"}])
def test_so_do_unfinished_runs_and_clashing_attributes(make_app, options):
    app = make_app(**options)
    with app.span("a", agent_attributes(tokens="many", turns=True)):
        with app.span("t", tool_attributes("t", {"q": 1}, "found", isError="perhaps")) as tool:
            tool.add_event("retrying")
        with app.span("c", chat_attributes(model="m", price=3)):
            assert_valid(app)
    assert_valid(app)


def test_the_schemas_refuse_what_is_wrong(demo_folder):
    folder = Folder(demo_folder)
    report, record = folder.reports()[0], folder.records()[0]
    child = report["children"][0]
    for wrong in ({"kind": "llm"}, {"status": "error"}, {"extra": 1}, {"data": {"tokens": "5"}}):
        assert not REPORT.is_valid(report | {"children": [child | wrong]})
    for wrong in ({"ts": "2027-01-01"}, {"input_tokens": None}, {"tool": "t"}, {"type": "tool_call"}):
        assert not RECORD.is_valid(record | wrong)


@pytest.mark.parametrize("kind", sorted(FIELDS))
def test_the_schema_names_every_field_of_ours(kind):
    parts = REPORT.schema["$defs"]
    names = ["anyData", f"{kind}Data", *["chatData"] * (kind == "agent")]
    assert {field for name in names for field in parts.get(name, {}).get("properties", ())} == FIELDS[kind]


@every_case
def test_real_frameworks(case, tmp_path):
    assert command("import", *files_of(case), "--dir", tmp_path / "r").returncode == 0
    assert_valid(Folder(tmp_path / "r"))
    truth, runs = truth_of(case), load_runs(tmp_path / "r")
    total = stats(tmp_path / "r", where={"type": ["model_call", "tool_call"]})["total"]
    assert (total["calls"], total.get("input_tokens")) == (
        truth["chatCalls"] + truth["toolCalls"],
        truth["promptTokens"],
    )
    parts = [part for run in runs for chat in run.find("chat") for each in chat.prompt for part in each.parts]
    assert not any("responseFrom" in part for part in parts)
    twin = load_runs(shutil.copytree(tmp_path / "r", tmp_path / "copy"))
    assert all(diff(a, b)["first_difference"] is None for a, b in zip(runs, twin, strict=True))
    assert all(len(show(run, node.id).encode()) <= 8000 for run in runs for node in run.walk())
