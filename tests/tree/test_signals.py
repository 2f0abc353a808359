"""Signals of quiet failures: each is raised where it should be, and not where it should not."""

import random
import time

import pytest
from conversations import Call, Turn, conversation, record, usage
from support import agent_attributes, chat_attributes, message, span, tool_attributes

from otel_agent_report import Price, load_run

QUIET = ("errorResults", "unanswered", "emptyReplies", "cycles", "cacheBreaks")
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    x["db"]\nKeyError: \'db\'\n'
DONE = Turn("Done.")
with_and_without_content = pytest.mark.parametrize("content", [True, False])


def raised(run):
    """Each quiet signal's steps, as the turn of a model call or the name of a tool."""
    signals = run.data["signals"]
    return {
        name: [run.nodes[each].data.get("turn") or run.nodes[each].name for each in signals[name]]
        for name in QUIET
        if name in signals
    }


ERRORS = [
    ({"error": "carrier API 503"}, "error field: carrier API 503"),
    ({"error": {"code": 7, "message": "No access"}}, "error field: No access"),
    ("{'error': 'as Python prints it'}", "error message: {'error': 'as Python prints it'}"),
    ({"exit_code": 2, "stdout": "", "stderr": TRACEBACK}, "exit code 2: KeyError: 'db'"),
    ({"status": "error", "message": "Try later"}, "status error: Try later"),
    ({"status_code": 503, "body": ""}, "status 503"),
    ({"result": {"success": False}}, "success is false"),
    ({"content": [{"type": "text", "text": '{"error": "MCP"}'}], "isError": False}, "error field: MCP"),
    ([{"type": "text", "text": "Error: in a block"}], "error message: Error: in a block"),
    ("Error: no such order", "error message: Error: no such order"),
    (f"Running…\n{TRACEBACK}1 error in 0.2s\nexit code: 1", "exit code 1: KeyError: 'db'"),
    (f"Starting\n{TRACEBACK}", "traceback: KeyError: 'db'"),
    ("Exit code: 127\nsh: foo: not found", "exit code 127: sh: foo: not found"),
]
NO_ERRORS = [
    {"error": None, "items": []},
    {"error": "", "errors": ["a lint message"]},
    {"error": 0.03, "estimate": 5},
    {"payment": "p-1", "status": "failed"},
    {"exit_code": 0, "stderr": TRACEBACK},
    {"status": "ok", "error": "the error that was looked up"},
    {"hits": [{"error": "a log line that was found"}]},
    "Errors are handled in chapter 3.",
    "No error: all is well.\nexit code: 0",
    f"A question:\n{TRACEBACK}" + "An answer.\n" * 9,
]


@with_and_without_content
def test_an_error_in_a_result_is_a_signal_and_no_counted_error(make_app, content):
    app = make_app(content=content)
    calls = [Call("t", {"n": n}, result) for n, (result, _) in enumerate(ERRORS)]
    calls += [Call("t", {"m": n}, result) for n, result in enumerate(NO_ERRORS)]
    run = record(app, [Turn("", *calls, Call("read_file", {}, f"A log\n{TRACEBACK}")), DONE])
    expected = [said if content else said.partition(":")[0] for _, said in ERRORS]
    assert [tool.data.get("errorResult") for tool in run.find("tool")] == expected + [None] * (
        len(NO_ERRORS) + 1
    )
    assert (run.outcome, run.tool_errors, len(run.data["signals"]["errorResults"])) == ("ok", 0, len(ERRORS))
    assert [each["error_result"] for each in app.records() if "error_result" in each] == expected
    assert content or b"carrier" not in app.all_bytes()


def test_an_error_result_of_a_tool_that_was_not_traced_is_a_signal_of_the_call_that_asked(app):
    prompt, spans = [message("user", "Go.")], []
    for number, result in enumerate(("fine", '{"error": "db down"}', None), 1):
        call = {"type": "tool_call", "id": f"c{number}", "name": "lookup"}
        reply = {"role": "assistant", "parts": [call]} if result else message("assistant", "Done.")
        spans.append(
            span(number, None, "chat", number, number + 0.5, chat_attributes(prompt=prompt, reply=[reply]))
        )
        answer = {"type": "tool_call_response", "id": call["id"], "response": result}
        prompt = [*prompt, reply, {"role": "tool", "parts": [answer]}]
    app.send(*spans).provider.force_flush()
    run = load_run(app.path)
    assert raised(run) == {"errorResults": [2]}
    assert [each.get("error_result") for each in app.records()] == [
        None,
        "lookup: error field: db down",
        None,
    ]
    assert run.find("chat")[1].data["warnings"] == {
        "errorResults": "lookup returned an error and raised none: error field: db down"
    }


RAN = Turn("", Call("search", {"q": 1}))


@with_and_without_content
@pytest.mark.parametrize(
    ("turns", "reason"),
    [
        ([RAN, Turn("", Call("track", {}, None, traced=False)), DONE], "never ran"),
        (
            [RAN, Turn("", Call("trak", {}, "Error: trak is not a valid tool", traced=False)), DONE],
            "never ran",
        ),
        ([RAN, Turn("", Call("search", {"q": 2}, None, traced=False))], "never ran"),
        ([RAN, Turn("", Call("track", '{"id": "A', error="bad JSON")), DONE], "arguments did not parse"),
        ([RAN, Turn(**{"gen_ai.response.finish_reasons": ["tool_calls"]})], "left out of the reply"),
        ([RAN, Turn("", Call("track", "{'id': 1}")), DONE], None),
        ([RAN, Turn("", Call("transfer_to_billing", {}, None, traced=False)), DONE], None),
        ([RAN, Turn("", Call("final_result", {"a": 1}, None, traced=False))], None),
        ([RAN, Turn("", Call("Verdict", {"a": 1}, None, traced=False)), DONE], None),
        ([RAN, Turn("", Call("needs_approval", {}, None, traced=False))], None),
        (
            [
                RAN,
                Turn("", Call("ask", {}, error="GraphInterrupt()"), Call("search", {}, None, traced=False)),
            ],
            None,
        ),
        ([Turn("", Call("search", {}, traced=False))] * 2 + [DONE], None),
        ([Turn(**{"gen_ai.response.finish_reasons": ["tool_calls"]}), DONE], None),
    ],
)
def test_a_call_that_nothing_answered(make_app, content, turns, reason):
    run = record(make_app(content=content), turns)
    assert raised(run) == ({"unanswered": [2]} if reason else {})
    assert not reason or run.find("chat")[1].data["unanswered"][0]["reason"] == reason


@with_and_without_content
def test_a_resumed_run_that_stops_for_the_next_approval_has_no_unanswered_call(make_app, content):
    app = make_app(content=content)
    app.send(span(9, 1, "t", 10**6 - 9, 10**6 - 1, tool_attributes("refund", {"n": 1}, "ok")))
    assert raised(record(app, [Turn("", Call("refund", {"n": 2}, None, traced=False))])) == {}


def test_a_structured_answer_is_known_without_content_by_the_shorter_prompt_after_it(make_app):
    answer = Turn("", Call("verdict", {}, None, traced=False))
    assert raised(record(make_app(content=False), [RAN, answer, Turn("Next task.", **usage(20))])) == {}


def test_a_tool_that_answered_without_a_span_did_run(app):
    assert raised(record(app, [RAN, Turn("", Call("weather", {}, "Sunny", traced=False)), DONE])) == {}


@with_and_without_content
def test_an_empty_reply_but_not_one_that_went_unrecorded(make_app, content):
    app = make_app(content=content)
    assert raised(record(app, [RAN, Turn(" \n")])) == {"emptyReplies": [2]}
    assert raised(record(app, [Turn(**{"gen_ai.usage.output_tokens": 300})], trace=2)) == {}
    withheld = {"gen_ai.output.messages": '[{"role": "assistant", "parts": [{"type": "text"}]}]'}
    assert raised(record(app, [Turn(**withheld)], trace=3)) == {}


def turns_of(letters, result=lambda _: "same"):
    return [Turn("", Call(letter, {}, result(at))) for at, letter in enumerate(letters)]


@with_and_without_content
@pytest.mark.parametrize(
    ("letters", "cycles"),
    [("xababab", [("a", 3)]), ("aaaa", [("a", 4)]), ("aabaabaab", [("a", 3)]), ("ababa", []), ("abacad", [])],
)
def test_a_cycle(make_app, content, letters, cycles):
    run = record(make_app(content=content), turns_of(letters))
    found = [run.nodes[each] for each in run.data["signals"].get("cycles", ())]
    assert [(tool.name, tool.data["cycle"]["times"]) for tool in found] == cycles


def test_a_cycle_needs_the_same_results_apart_from_noise(app):
    assert raised(record(app, turns_of("aaa", lambda at: f"3 left, in 0.{at}s"))) == {"cycles": ["a"]}
    stamped = turns_of("aaa", lambda at: {"left": 3, "request_id": "x" * (at + 1), "at": f"10:00:0{at}"})
    assert raised(record(app, stamped, trace=8)) == {"cycles": ["a"]}
    for trace, result in enumerate(("{} left".format, "10:00:0{}".format, lambda _: None), 2):
        assert raised(record(app, turns_of("aaa", result), trace=trace)) == {}
    assert raised(record(app, [Turn("", *[Call("a", {})] * 3)], trace=9)) == {}


def test_without_content_errors_of_one_kind_and_size_are_the_same_result(make_app):
    run = record(make_app(content=False), turns_of("aaa", "1 failed in 0.{}s\nexit code: 1".format))
    assert raised(run)["cycles"] == ["a"]


def test_agents_side_by_side_that_do_the_same_are_no_cycle(app):
    for worker in range(3):
        app.send(
            span(
                20 + worker, 10 + worker, "t", 1 + worker, 2 + worker, tool_attributes("config", {}, "same")
            ),
            span(10 + worker, 1, "a", 0, 9, agent_attributes("worker")),
        )
    assert "cycles" not in app.send(span(1, 0, "job", 0, 10)).report()["data"]["signals"]


def cached_turns(third, *, before=2900, now=0):
    """Three calls, of which the second read *before* tokens from the cache and the third *now*."""
    return [
        Turn("", Call("a", {}, "x" * 3000), **usage(3000, 0)),
        Turn("", Call("b", {}), **usage(4000, before)),
        Turn("Done.", **third, **usage(4100, now)),
    ]


def clipped(history):
    return [
        *history[:2],
        {"role": "tool", "parts": [history[2]["parts"][0] | {"response": "[cut]"}]},
        *history[3:],
    ]


@pytest.mark.parametrize(
    ("third", "changed", "said"),
    [
        (
            {"system": "Rules.\nIt is noon."},
            "system prompt",
            'line 2 of the system prompt changed: "It is 9." → "It is noon."',
        ),
        ({"tools": ["b", "a"]}, "tool order", 'the order of the tools changed: "a, b" → "b, a"'),
        ({"tools": ["a"], "system": "New."}, "tool definitions", "the set of tools changed"),
        (
            {"tools": ["a", {"name": "b", "description": "B"}]},
            "tool definitions",
            "the definition of b changed",
        ),
        ({"edit": clipped}, "message", '→ "[cut]"'),
        ({"edit": lambda history: history[:1] + history[3:]}, "message", "message 3 changed"),
        (
            {"wait_ms": 400_000},
            "nothing",
            "nothing changed in the prompt; the last call had ended 6m 40s before.",
        ),
    ],
)
def test_a_cache_break_names_the_first_change(make_app, third, changed, said):
    app = make_app(prices={"m": Price.per_1m(input=3, output=15, cache_read=0.3)})
    run = record(app, cached_turns(third), system="Rules.\nIt is 9.", tools=["a", "b"])
    data = run.find("chat")[2].data
    assert raised(run) == {"cacheBreaks": [3]} and said in data["warnings"]["cacheBreaks"]
    lost = data["cacheBreak"]["lostTokens"]
    assert data["cacheBreak"]["changed"] == changed and (
        lost == 4000 or (changed == "message" and 0 < lost < 4000)
    )
    assert data["cacheBreak"]["lostUsd"] == pytest.approx(lost * 2.7e-6)
    assert (app.records()[-1]["cache_break"], app.records()[-1]["cache_lost_tokens"]) == (changed, lost)


def test_no_cache_break_without_a_loss_that_can_be_shown(app):
    changed = {"system": "New."}
    unstated = [Turn("", Call("a"), **usage(3000)), Turn("Done.", **changed, **usage(4000))]
    short = [Turn("", Call("a"), **usage(300, 0)), Turn("Done.", **changed, **usage(400, 0))]
    another = {"edit": lambda _: [message("user", "Something else.")], **changed}
    cases = [
        unstated,
        short,
        cached_turns(changed, now=3968),
        cached_turns({}, before=0),
        cached_turns(another),
    ]
    assert [raised(record(app, turns, trace=trace)) for trace, turns in enumerate(cases, 1)] == [{}] * 5


@pytest.mark.parametrize(("third", "breaks"), [({"system": "New."}, [3]), ({"edit": clipped}, None)])
def test_pydantic_ai_states_no_cached_count_when_it_is_zero(app, third, breaks):
    turns = [Turn("", Call(name, {}, "x" * 3000), **usage(3000)) for name in "ab"]
    run = record(app, [*turns, Turn("Done.", **third, **usage(3100))], scope="pydantic-ai")
    assert (raised(run).get("cacheBreaks"), run.cached_tokens) == (breaks, None)


def test_claude_loses_only_what_it_had_cached_and_pays_to_write_it_again(make_app):
    app = make_app(prices={"claude": Price.per_1m(input=3, output=15, cache_read=0.3, cache_write=3.75)})
    model = {"gen_ai.request.model": "claude"}
    writes = model | {"gen_ai.usage.cache_creation.input_tokens": 2000}
    turns = [
        Turn("", Call("a"), **usage(5000, 0), **writes),
        Turn("Done.", system="New.", **usage(5100, 0), **writes),
    ]
    found = record(app, turns).find("chat")[1].data["cacheBreak"]
    assert (found["lostTokens"], found["lostUsd"]) == (2000, pytest.approx(2000 * 3.45e-6))
    unmarked = [
        Turn("", Call("a"), **usage(5000, 0), **model),
        Turn("Done.", system="New.", **usage(5100, 0), **model),
    ]
    assert raised(record(app, unmarked, trace=2)) == {}


def test_a_cache_that_is_lost_shows_without_content(make_app):
    run = record(make_app(content=False), cached_turns({"system": "New."}))
    assert (
        raised(run) == {"cacheBreaks": [3]} and run.find("chat")[2].data["cacheBreak"]["changed"] == "unknown"
    )


def test_signals_do_not_depend_on_the_order_or_timing_of_spans(make_app):
    turns = [*cached_turns({"system": "New."}), *turns_of("ababab", lambda _: {"error": "x"})]
    spans = conversation([*turns, Turn("", Call("gone", {}, None, traced=False)), Turn()])
    outputs = []
    for seed in range(4):
        app = make_app()
        for each in random.Random(seed).sample(spans, len(spans)):
            app.send(each).provider.force_flush()
        outputs.append((app.report(), sorted(app.records(), key=lambda each: each["step_id"])))
    assert outputs[1:] == outputs[:-1] and outputs[0][0]["data"]["signals"].keys() >= set(QUIET)


def test_the_input_is_split_by_the_size_of_each_part(app):
    turns = [
        Turn("", Call("search", {}, "r" * 8000), **usage(1500)),
        Turn("", Call("note", {}), **usage(3500)),
        Turn("Done.", **usage(3550)),
    ]
    tools = ["search", "note", {"name": "spare", "description": "d" * 2000}]
    split = record(app, turns, system="s" * 4000, tools=tools).data["inputSplit"]
    shares = (
        split["system"],
        split["toolDefinitions"],
        split["results"]["search"],
        split["unusedTools"]["spare"],
    )
    assert shares == pytest.approx((3000, 1500, 4000, 1500), rel=0.06) and list(split["unusedTools"]) == [
        "spare"
    ]
    parts = [split[name] for name in ("system", "toolDefinitions", "user", "replies")]
    assert sum(parts) + sum(split["results"].values()) == pytest.approx(8550, abs=3)


def test_the_split_adds_up_to_all_input_when_a_prompt_is_missing(app):
    app.send(span(9, 1, "chat", 10**6 - 9, 10**6 - 1, chat_attributes(700, 1, "other")))
    split = record(app, [DONE]).data["inputSplit"]
    assert (split["unknown"], sum(split.values())) == (700, 800)


def test_the_terminal_tells_of_signals_as_they_are_known(make_app, capsys):
    record(make_app(log=True), [Turn("", Call("track", {}, {"error": "503"})), Turn()])
    printed = capsys.readouterr().err
    assert printed.count("! track returned an error and raised none: error field: 503") == 1
    assert "! The model replied with no text" in printed and "1 error result · 1 empty reply" in printed


def test_the_terminal_names_the_call_that_has_long_been_open(make_app, capsys):
    app = make_app(log=True)
    long_ago = time.time_ns() - 70 * 10**9
    with (
        app.tracer.start_as_current_span("a", attributes=agent_attributes(), start_time=long_ago),
        app.tracer.start_as_current_span("t", attributes=tool_attributes("crawl"), start_time=long_ago),
        app.tracer.start_as_current_span("GET", start_time=long_ago),
    ):
        app.provider.force_flush()
        app.provider.force_flush()
    (line,) = [line for line in capsys.readouterr().err.splitlines() if "still running" in line]
    assert "tool crawl  still running after 1m 1" in line
