"""Two runs as one tree."""

import itertools
import json
import random

import conversations
import pytest
from conversations import Call, Turn, paused_and_resumed
from evals import PRICES, call_model
from step_records import answer, command, refusal
from support import agent_attributes, chat_attributes, message, span, tool_attributes

from otel_agent_report import load_run, load_runs, score, workflow
from otel_agent_report.analysis import diff
from otel_agent_report.analysis.diff.alignment import align
from otel_agent_report.analysis.diff.excerpts import excerpts
from otel_agent_report.analysis.diff.lines import lines, summary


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
    printed = command("diff", "--dir", app.path).stdout.splitlines()
    assert "The first difference of any kind is at chat m: it differs in system prompt." in printed
    assert any("system prompt: Be brief. → Be very brief." in line for line in printed)
    assert any(line.startswith("- ") and '{"n":70}' in line for line in printed)
    assert len(printed) < 40 < 300 < len(command("diff", "--dir", app.path, "--all").stdout.splitlines())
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


def changed(before, after):
    return [[text for is_changed, text in side if is_changed] for side in excerpts(before, after)]


def test_one_change_is_found_in_a_long_text_full_of_timestamps():
    def log(second, word):
        rows = [f"2027-01-01T10:{n % 60:02}:{second}Z item {n} is fine" for n in range(3000)]
        return "\n".join([*rows[:2000], f"{word} refund", *rows[2000:]])

    assert changed(log(11, "never"), log(12, "always")) == [["never"], ["always"]]
    assert sum(len(text) for _, text in excerpts(log(11, "never"), log(12, "always"))[0]) < 150


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("a b", "a  b", [["·"], ["··"]]),
        ("end", "end\n", [[], ["\\n"]]),
        ("a\tb", "a\u00a0b", [["\\t"], ["\\u00a0"]]),
    ],
)
def test_a_change_of_white_space_is_visible(before, after, expected):
    assert changed(before, after) == expected


@pytest.mark.parametrize(
    ("before", "after", "matters"),
    [
        ({"request_id": "a1", "n": 1}, {"request_id": "b2", "n": 1}, False),
        ("{'session_id': 'ann-1'}", "{'session_id': 'bob-2'}", False),
        ("at 2027-01-01 10:00:01.5", "at 2027-01-02 11:00:02.25", False),
        ({"created": 1798877053}, {"created": 1798877099}, False),
        ({"id": "ch_yGSf5KxQcJKiQyS45I4On4RX"}, {"id": "ch_QwErTyUiOpAsDfGhJkLzXcVb"}, False),
        ({"status": "not_internationalized"}, {"status": "now_internationalized"}, True),
        ("3 passed in 0.12s", "3 passed in 0.31s", False),
        ("<A object at 0x7f12ab34cd56>", "<A object at 0x7f99ab00cd11>", False),
        ({"request_id": "a1", "n": 1}, {"request_id": "b2", "n": 2}, True),
        ({"order_id": "A-1"}, {"order_id": "A-2"}, True),
        ("arrives 2027-01-05", "arrives 2027-01-09", True),
        ("card 4111111111111111", "card 4111111111111112", True),
    ],
)
def test_which_differences_of_a_result_matter(app, before, after, matters):
    a, b = (
        conversations.record(app, [Turn("", Call("t", {}, result)), Turn("Done.")], trace=trace)
        for trace, result in ((1, before), (2, after))
    )
    assert (diff(a, b)["first_difference"] is not None) is matters
    assert ("output:" in command("diff", a.path, b.path).stdout) is matters
    assert "output" in command("diff", a.path, b.path, "--all").stdout


@pytest.mark.parametrize(
    ("turns", "before", "after"),
    [
        (lambda x: [Turn(f"It leaves at {x}.")], "2027-01-05 09:15:20", "2027-01-05 17:40:11"),
        (lambda x: [Turn(f"He ran it in {x}.")], "10.61 seconds", "19.75 seconds"),
        (lambda x: [Turn("", Call("t", {}, f"won in {x}"))], "10.61 seconds", "19.75 seconds"),
        (
            lambda x: [Turn("Hm.", edit=lambda _: [message("user", f"Book {x}")])],
            "2027-01-05T10:00:01",
            "2027-01-06T10:00:01",
        ),
        (
            lambda x: [Turn("", Call("find", {}, {"id": x})), Turn("", Call("delete", {"id": x}))],
            "a1" * 16,
            "b2" * 16,
        ),
        (lambda x: [Turn("", Call("t", {}, {"slot": x}))], "2019-03-04T10:15:30Z", "2027-03-04T10:15:30Z"),
        (lambda x: [Turn("", Call("t", {}, {"departs": x}))], "2027-03-04T10:15:00Z", "2027-03-04T16:40:00Z"),
        (lambda x: [Turn("", Call("t", {}, {"session": x}))], "morning", "cancelled"),
        (lambda x: [Turn("", Call("t", {"session": x}))], "morning", "cancelled"),
        (lambda x: [Turn("", Call("t", {"request_id": x}))], "r1", "r2"),
    ],
)
def test_noise_does_not_hide_what_was_asked_answered_or_done(app, turns, before, after):
    a, b = (conversations.record(app, turns(x), trace=trace) for trace, x in ((1, before), (2, after)))
    result = diff(a, b)
    assert result["first_difference"] is not None
    sides = [side for line in lines(result, everything=False) for _, each in line.changes for side in each]
    assert sides and all(any(piece.is_changed for piece in side.pieces) for side in sides)


def test_another_image_is_another_request(app):
    def ask(trace):
        image = {"role": "user", "parts": [{"type": "uri", "uri": f"https://example.com/{trace}.png"}]}
        return conversations.record(app, [Turn("A cat.", edit=lambda _: [image])], trace=trace)

    assert differences(diff(ask(1), ask(2))) == [("~", "m", ["prompt"])]


def test_runs_are_not_called_the_same_if_anything_was_skipped(app, make_app):
    def summary_of(a, b, other=app):
        turns = ([Turn("", Call("t", {}, {"request_id": each}))] for each in (a, b))
        runs = [conversations.record(each, next(turns), trace=next(traces)) for each in (app, other)]
        return " ".join(summary(diff(*runs)))

    traces = itertools.count(1)
    assert summary_of("a1", "a1") == "The runs took the same steps, and only their figures differ."
    assert summary_of("a1", "b2") == (
        "No difference was found in what was compared. Skipped: 1 difference in 1 step, "
        "taken for generated ids, clock times or the model's reasoning; --all shows them."
    )
    assert "same" not in summary_of("a1", "a1", make_app(content=False))


def test_the_header_has_the_scores_and_no_percentage_of_a_lower_bound(make_app):
    app = make_app(prices=PRICES)
    for trace, model in ((1, "m"), (2, "unpriced")):
        turns = [
            Turn("One."),
            Turn("Two.", **{"gen_ai.request.model": model, "gen_ai.response.model": model}),
        ]
        score("correct", trace == 1, run=conversations.record(app, turns, trace=trace))
    rows = [line.split() for line in command("diff", "--dir", app.path).stdout.splitlines()]
    assert ["score", "correct", "pass", "fail"] in rows
    assert ["estimated", "cost", "$0.0002", "≥$0.0001"] in rows


def test_the_order_of_the_calls_in_one_reply_is_no_difference(app):
    calls = [Call("find", {"id": 1}, "one"), Call("find", {"id": 2}, "two"), Call("read")]
    a, b = (
        conversations.record(app, [Turn("", *order), Turn("Done.")], trace=trace)
        for trace, order in ((1, calls), (2, calls[::-1]))
    )
    assert differences(diff(a, b)) == []


def test_a_paused_run_is_compared_together_with_its_resumption(app):
    first_leg, resumption = paused_and_resumed(app, 1, "a")
    other, _ = paused_and_resumed(app, 3, "b", system="Be curt.")
    assert differences(diff(resumption, other)) == [("~", "m", ["system prompt"])]
    assert answer("diff", "--dir", app.path)["a"]["id"] == first_leg.run_id
    assert diff(first_leg, resumption)["only_in_a"] == 1


def test_a_resumption_within_a_run_is_not_paired_with_a_first_leg(app):
    for trace, replies in ((1, ("Asking.", "Done.")), (2, ("Done.", "Thanks."))):
        for leg, said in enumerate(replies):
            prompt = [message("system", f"Rules {trace}.")]
            chat = chat_attributes(1, 1, "m", prompt, [message("assistant", said)])
            error = None if leg else "GraphInterrupt()"
            app.send(
                span(4 + leg, 2 + leg, "chat", 10 * leg, 10 * leg + 5, chat, trace=trace),
                span(
                    2 + leg, 1, "agent", 10 * leg, 10 * leg + 6, agent_attributes(), trace=trace, error=error
                ),
            )
        app.send(span(1, 0, "job", 0, 20, trace=trace)).reports()
    assert differences(diff(*load_runs(app.path))) == [
        ("~", "m", ["system prompt", "reply"]),
        ("~", "m", ["reply"]),
    ]


def test_only_a_failure_is_red_and_nothing_is_green(app):
    result = diff(record(app, 1, STEPS[:1]), record(app, 2, [("find", {"id": 1}, "down")]))
    line = list(lines(result, everything=False))[-1]
    assert line.has_failed and {field: [side.tone for side in sides] for field, sides in line.changes} == {
        "status": ["warn", "error"],
        "error": ["warn", "error"],
    }


def two_runs(app, *calls):
    for trace, call in enumerate(calls, 1):
        app.send(*conversations.conversation([Turn("Hi.", call)], trace=trace)).reports()
    return diff(*(app.path / f"{trace:032x}" for trace in (1, 2)))


def test_masked_values_are_not_called_the_same(app):
    result = two_runs(app, *(Call("log_in", {"password": each}) for each in ("hunter2aaa", "hunter3bbb")))
    assert summary(result) == [
        "No difference was found in what was compared.",
        "What is masked, cut or not recorded could not be compared, in 2 steps.",
    ]


def test_a_call_that_failed_is_not_said_to_be_missing(app):
    result = two_runs(app, *(Call("pay", {"usd": 1}, each) for each in ("paid", {"error": "declined"})))
    assert summary(result)[0].endswith('A made the call pay({"usd":1}), where B had a failed call.')


def test_a_workflow_around_one_run_does_not_misalign_the_two(app):
    def work(reply):
        with workflow("answer", "Hi", tracer_provider=app.provider) as run:
            call_model("m", 1, run.result(reply))
        return app.path / run.run_id

    alone = work("Yes.")
    with workflow("test_it", tracer_provider=app.provider):
        wrapped = work("No.")
    app.provider.force_flush()
    for runs in ((alone, wrapped), (wrapped, alone)):
        assert summary(diff(*runs)) == ["They part at chat m: it differs in reply."]


def test_a_changed_setting_is_a_difference(app):
    for trace, temperature in ((1, 0), (2, 1.5)):
        settings = {"gen_ai.request.temperature": temperature, "gen_ai.request.seed": trace}
        attributes = chat_attributes(10, 2, "m", [message("user", "Hi")], [message("assistant", "Hello")])
        app.send(span(1, None, "chat", trace, trace + 1, attributes | settings, trace=trace))
    assert summary(diff(*load_runs(app.path))) == ["They part at chat m: it differs in setting temperature."]
