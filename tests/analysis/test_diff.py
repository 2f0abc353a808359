"""Two runs as one tree."""

import json
import random

import pytest
from step_records import answer, refusal
from support import agent_attributes, chat_attributes, message, run_command, span, tool_attributes

from otel_agent_report import load_run, load_runs
from otel_agent_report.analysis import diff
from otel_agent_report.analysis.diff.alignment import align
from otel_agent_report.analysis.diff.excerpts import excerpt


def record(app, trace, tools, *, system="Be brief.", model="m", together=False, agent="helper"):
    """A turn for each of *tools*, which are (name, arguments) or (name, arguments, error)."""
    history, base = [message("system", system), message("user", "Where is my order?")], trace * 10**6
    for turn, (name, given, *error) in enumerate(tools):
        start = base + (turn if together else turn * 100)
        if not together:
            reply = message("assistant", "Looking.")
            attributes = chat_attributes(100 * trace, 10, model, history, [reply])
            app.send(span(2 + 2 * turn, 1, "chat", start, start + 40, attributes, trace=trace))
            history = [
                *history,
                reply,
                {"role": "tool", "parts": [{"type": "tool_call_response", "response": "ok"}]},
            ]
        attributes = tool_attributes(name, given, "ok")
        app.send(
            span(
                3 + 2 * turn,
                1,
                name,
                start + 50,
                start + 90,
                attributes,
                trace=trace,
                error=next(iter(error), None),
            )
        )
    app.send(
        span(1, 0, "agent", base, base + 100 * len(tools), agent_attributes(agent), trace=trace)
    ).reports()
    return load_run(app.path / f"{trace:032x}")


def differences(result):
    return [
        (
            "+" if "a" not in step else "-" if "b" not in step else "~",
            step["name"],
            [each["field"] for each in step["changes"]],
        )
        for step in result["steps"]
        if step["changes"] or not {"a", "b"} <= step.keys()
    ]


STEPS = [("find", {"id": 1}), ("read", {"id": 1, "full": False}), ("send", {"to": "a"})]


def test_equal_runs_differ_only_in_figures(app):
    result = diff(record(app, 1, STEPS), record(app, 2, STEPS))
    assert (differences(result), result["first_difference"]) == ([], None)
    assert (result["a"]["tokens"], result["b"]["tokens"]) == (330, 630)
    assert [
        (step["a"]["tokens"], step["b"]["tokens"]) for step in result["steps"] if step["kind"] == "chat"
    ] == [(110, 210)] * 3


def test_a_changed_argument_is_where_they_part_and_not_the_outcome_above_it(app):
    changed = [STEPS[0], ("read", {"id": "1", "full": False}, "bad id"), STEPS[2]]
    result = diff(record(app, 1, STEPS), record(app, 2, changed))
    assert differences(result) == [
        ("~", "helper", ["status"]),
        ("~", "read", ["argument id", "status", "error"]),
    ]
    step = result["steps"][result["first_difference"]]
    assert step["changes"][0] == {"field": "argument id", "before": "1", "after": '"1"'}


def test_an_inserted_turn_shifts_nothing_after_it(app):
    result = diff(record(app, 1, STEPS), record(app, 2, [STEPS[0], ("read", {"id": 9}), *STEPS[1:]]))
    assert sorted(differences(result)) == [("+", "m", []), ("+", "read", [])]
    assert (result["only_in_a"], result["only_in_b"]) == (0, 2)
    assert result["first_difference"] == result["first_unmatched"]


def test_a_new_system_prompt_and_model_are_told_of_once(app):
    result = diff(record(app, 1, STEPS), record(app, 2, STEPS, system="Be thorough.", model="n"))
    assert differences(result) == [("~", "n", ["model", "system prompt"])]


def test_a_renamed_agent_is_still_compared_inside(app):
    result = diff(record(app, 1, STEPS), record(app, 2, STEPS[:2], agent="helper-v2"))
    assert differences(result) == [("~", "helper-v2", ["name"]), ("-", "m", []), ("-", "send", [])]


def test_random_ids_in_a_framework_s_state_are_no_difference(app):
    for trace in (1, 2):
        state = json.dumps({"messages": [{"type": "human", "content": "hi", "id": trace}], "step": 1})
        attributes = {"openinference.span.kind": "AGENT", "input.value": state}
        app.send(span(1, 0, "graph", trace, 9, attributes, trace=trace)).reports()
    first, second = load_runs(app.path)
    assert any(node.input for node in first.walk())
    assert diff(first, second)["first_difference"] is None


def test_which_parallel_call_started_first_is_no_difference(app):
    tools = [*STEPS, ("find", {"id": 2})]
    assert (
        differences(diff(record(app, 1, tools, together=True), record(app, 2, tools[::-1], together=True)))
        == []
    )


def test_content_that_one_run_lacks_is_not_compared(make_app):
    result = diff(record(make_app(), 1, STEPS), record(make_app(content=False), 2, STEPS))
    assert differences(result) == [] and not result["content_compared"]


def test_the_command_folds_a_long_tree(app):
    tools = [("page", {"n": n}) for n in range(150)]
    record(app, 1, tools)
    record(app, 2, [*tools[:70], *tools[71:]], system="Be very brief.")
    lines = run_command("diff", "--dir", app.path).stdout.splitlines()
    assert "They part at chat m: it differs in system prompt." in lines
    assert any("system prompt: Be brief. → Be very brief." in line for line in lines)
    assert any(line.startswith("- ") and '{"n":70}' in line for line in lines)
    assert len(lines) < 40 < 300 < len(run_command("diff", "--dir", app.path, "--all").stdout.splitlines())
    assert (
        answer("diff", f"{2:032x}", app.path / f"{1:032x}" / "report.json", "--dir", app.path)["only_in_b"]
        == 2
    )
    assert "2 runs start with" in refusal("diff", "000", "000", "--dir", app.path)


@pytest.mark.parametrize("seed", range(20))
def test_an_alignment_has_every_item_once_and_in_order(seed):
    generator = random.Random(seed)
    a, b = (generator.choices(range(generator.choice([3, 500])), k=generator.randrange(400)) for _ in "ab")
    pairs = list(align((a, b), ([n % 7 for n in a], [n % 7 for n in b])))
    for side, items in enumerate((a, b)):
        assert [pair[side] for pair in pairs if pair[side] is not None] == list(range(len(items)))
    assert all(a[x] % 7 == b[y] % 7 for x, y in pairs if x is not None and y is not None)


def test_an_excerpt_finds_one_word_in_a_long_text():
    filler = " ".join(f"word{n}" for n in range(9000))
    pieces = excerpt(f"{filler} never refund {filler}", f"{filler} always refund {filler}")
    assert [piece for piece in pieces if piece[0] != "same"] == [("removed", " never"), ("added", " always")]
    assert sum(len(text) for _, text in pieces) < 150
