"""Each pattern is found where it is, and not where it is not."""

import random

import pytest
from conversations import Call, Turn, record, usage
from step_records import answer, command
from support import agent_attributes, chat_attributes, span, tool_attributes

from otel_agent_report import Price
from otel_agent_report.analysis import findings, stats
from otel_agent_report.analysis.error_signature import error_signature

PRICES = {"m": Price.per_1m(input=3, output=15, cache_read=0.3)}


def kinds(path, **selection):
    return [finding["kind"] for finding in findings(path, **selection)["findings"]]


@pytest.mark.parametrize("content", [True, False])
def test_five_runs(make_app, content):
    app = make_app(content=content)
    runs = {
        1: (41, 214_000, [("search_docs", {"q": "auth", "offset": n * 10}, None) for n in range(28)]),
        2: (16, 806_000, [("dump", {}, None)]),
        3: (9, 36_000, [("search_issues", {"q": n}, "invalid parameter: date_range") for n in range(7)]),
        4: (6, 25_000, [("read_file", {"path": "a.py"}, None)] * 4),
        5: (
            5,
            19_500,
            [("fetch_url", {"url": "x"}, "timeout"), *(("read_file", {"path": n}, None) for n in "abcd")],
        ),
    }
    for trace, (chats, tokens, tools) in runs.items():
        for turn in range(chats):
            usage = chat_attributes(tokens // chats + (tokens % chats if turn == 0 else 0) - 100, 100)
            app.send(span(100 + turn, 1, "chat", turn * 100, turn * 100 + 50, usage, trace=trace))
        for turn, (name, given, error) in enumerate(tools):
            attributes = tool_attributes(name, given, "x" * (200_000 if name == "dump" else 9))
            app.send(
                span(
                    200 + turn,
                    1,
                    name,
                    turn * 100 + 60,
                    turn * 100 + 90,
                    attributes,
                    trace=trace,
                    error=error,
                )
            )
        app.send(span(1, 0, "agent", 0, 5000, agent_attributes(), trace=trace))
    app.reports()
    found = answer("findings", app.path)["findings"]
    assert [
        (each["kind"], each["tool"], each["calls"], [int(run, 16) for run in each["runs"]]) for each in found
    ] == [
        ("error_cluster", "search_issues", 7, [3]),
        ("cycle", "read_file", 3, [4]),
        ("token_heavy", "dump", 16, [2]),
        ("paging", "search_docs", 28, [1]),
    ]
    errors, cycle, heavy, paging = found
    assert "806,000 tokens over 16 model calls" in heavy["evidence"]
    assert (paging["argument"], errors.get("parameter")) == ("offset", "date_range" if content else None)
    assert "page size" in paging["fix"] and ("description" in errors["fix"]) is content and not cycle["fix"]
    assert (errors["steps"], cycle["steps"]) == ({f"{3:032x}": f"{200:016x}"}, {f"{4:032x}": f"{201:016x}"})
    assert not any("%" in each["evidence"] for each in found)


@pytest.mark.parametrize("seed", range(5))
def test_ordinary_runs_give_no_findings(log, saved, seed):
    generator = random.Random(seed)
    for _ in range(200):
        log.run()
        for _ in range(generator.randint(1, 8)):
            log.model(round(generator.lognormvariate(8.3, 0.4)), ms=generator.lognormvariate(7, 0.7))
            log.tool(generator.choice("abcd"), generator.lognormvariate(5, 0.6), changed_args=["query"])
    assert kinds(saved()) == []


def test_paging_between_other_calls_and_after_a_new_query(log, saved):
    for query in range(2):
        for page in range(5):
            changed = ["cursor"] if page else ["cursor", "q"] if query else None
            log.model().tool("search", changed_args=changed).tool("note", changed_args=["a", "b"])
    (found,) = findings(saved())["findings"]
    assert (found["kind"], found["calls"], found["tokens_at_stake"]) == ("paging", 10, 8 * 2000)


@pytest.mark.parametrize(
    ("argument", "is_page"),
    [(each, True) for each in ("page", "pageToken", "next_cursor", "startAt", "starting_after")]
    + [(each, False) for each in ("command", "from_currency", "start_date", "page_size", "homepage")],
)
def test_only_an_argument_that_names_a_page_is_paging(log, saved, argument, is_page):
    for _ in range(12):
        log.tool("t", changed_args=[argument])
    assert kinds(saved()) == ["paging"] * is_page


@pytest.mark.parametrize(
    ("error", "blames_description"),
    [
        ("invalid parameter: date_range", True),
        ("TypeError: search() got an unexpected keyword argument 'limit'", True),
        ("TypeError: _format() got an unexpected keyword argument 'limit'", False),
        ("KeyError: 'connection'", False),
    ],
)
def test_a_bug_in_a_tool_is_not_blamed_on_its_description(log, saved, error, blames_description):
    for _ in range(3):
        log.tool("search", error=error).model()
    (found,) = findings(saved())["findings"]
    assert "description" in found["fix"] if blames_description else not found["fix"]


def test_the_errors_that_a_tool_returns_are_one_finding(log, saved):
    for error in ("no seats on F1", "no seats on F2", "card declined", "too late", "not yours"):
        log.tool("book", error_result=error)
    (found,) = findings(saved())["findings"]
    assert found["evidence"] == (
        '5 of its 5 calls, in 1 run, returned the like of "no seats on F1" (2); "card declined" (1); '
        '"not yours" (1); and 1 other error.'
    )


def test_what_ends_runs_comes_first_and_cost_hints_last(app):
    for trace in range(1, 9):
        pages = [Turn("", Call("list", {"page": n}, str(n))) for n in range(9)]
        turns = [*pages, Turn("", Call("track", {}, {"error": "unknown parcel"})), Turn("Soon.")]
        record(app, turns, trace=trace, error="KeyError: 'eta'" if trace < 4 else None)
    found = findings(app.path)["findings"]
    assert [(each["kind"], each.get("runs_ended")) for each in found] == [
        ("error_cluster", 3),
        ("error_result", None),
        ("paging", None),
    ]
    assert all(each["steps"].keys() == set(each["runs"]) for each in found)


def test_a_tool_is_charged_to_the_model_call_that_asked(log, saved):
    log.model(1000).model(9000).tool("t", error_result="no", asked_by="s0")
    assert findings(saved())["findings"][0]["tokens_at_stake"] == 1000


def test_another_program_s_inputs_are_compared(log, saved):
    for offset in range(5):
        log.tool("search", tool_input={"q": "x", "offset": offset}).tool("read", tool_input="a.py")
    assert sorted(kinds(saved())) == ["paging", "repeated_call"]


def test_trying_again_after_an_error_is_no_repeat(log, saved):
    log.tool("t", error="HTTP 503")
    for error in ("HTTP 503", "HTTP 503", None):
        log.tool("t", error=error, repeat_of="s0", changed_args=[])
    (found,) = findings(saved())["findings"]
    assert found["kind"] == "error_cluster" and "backoff" in found["fix"]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("order A-17 not found", "order B-2041 not found", True),
        ("No such file: '/tmp/a b.py'", "No such file: '/srv/c.py'", True),
        ("invalid parameter: date_range", "Missing required argument 'date_range'", True),
        ("invalid parameter: date_range", "invalid parameter: state", False),
        ("HTTP 429", "HTTP 500", False),
        ("timeout", "permission denied", False),
    ],
)
def test_which_errors_are_the_same(one, other, same):
    assert (error_signature(one) == error_signature(other)) is same


@pytest.mark.parametrize(("runs", "exceptions", "expected"), [(20, 1, True), (20, 6, False), (4, 0, False)])
def test_a_sequence_needs_nearly_always_and_enough_runs(log, saved, runs, exceptions, expected):
    for number in range(runs):
        log.run().model().tool("find_user").model().tool(
            f"other{number}" if number < exceptions else "get_orders"
        )
    found = [(each["kind"], each["tool"], each["next_tool"]) for each in findings(saved())["findings"]]
    assert found == [("tool_sequence", "find_user", "get_orders")] * expected


def test_heavy_is_judged_among_runs_of_the_same_work(log, saved):
    for number in range(20):
        log.run(workflow="chat").model(2000 + number)
    for number in range(5):
        log.run(workflow="audit").model(60_000 + number)
    assert kinds(saved()) == []
    log.run("big", workflow="chat").model(30_000)
    assert [each["runs"] for each in findings(saved())["findings"]] == [["big"]]


def test_a_retry_is_charged_the_time_beyond_a_usual_call(log, saved):
    for number in range(40):
        log.run(f"r{number}").tool("query", 9000 if number in (3, 4) else 100 + number)
        log.model(ms=4000 if number == 7 else 1000, attempts=3 if number == 7 else None)
    (retries,) = findings(saved())["findings"]
    assert (retries["kind"], retries["retries"], retries["ms_at_stake"]) == ("hidden_retries", 2, 3000)


def test_loops_and_rescues_in_the_demo(demo_folder):
    assert {"exhausted_loop", "rescued_calls", "hidden_retries", "paging"} <= set(kinds(demo_folder))
    assert "exhausted_loop" not in kinds(demo_folder, where="workflow!=audit-catalog")
    done = command("findings", demo_folder)
    assert done.returncode == 0 and done.stdout.count("See: show ") == len(kinds(demo_folder))


@pytest.mark.parametrize(
    ("prompts", "size", "runs", "at_stake"),
    [
        ((1000, 5100, 5300), 12_000, 3, 3 * 2 * 3000),  # Three quarters of the growth, sent twice.
        ((1000, 5100, 900), 12_000, 3, 3 * 3000),  # The history was trimmed.
        ((1000, 1200, 1400), 12_000, 3, None),  # The model was sent a summary.
        ((90_000, 94_100, 94_300), 12_000, 3, None),  # It is little beside the rest.
        ((1000, 5100, 5300), 7_000, 3, None),
        ((1000, 5100, 5300), 12_000, 2, None),
    ],
)
def test_a_result_that_is_large_in_every_run(log, saved, prompts, size, runs, at_stake):
    for _ in range(runs):
        log.run()
        for turn, prompt in enumerate(prompts):
            log.model(input_tokens=prompt, output_tokens=100)
            if turn == 0:
                log.tool("handbook", output_bytes=size).tool("order", output_bytes=4000)
    found = [(each["kind"], each["tool"], each["tokens_at_stake"]) for each in findings(saved())["findings"]]
    assert found == ([("large_result", "handbook", at_stake)] if at_stake else [])


def test_one_quiet_failure_is_enough_and_comes_first(app):
    pages = [Turn("", Call("list", {"page": n}, str(n))) for n in range(9)]
    record(app, [*pages, Turn("", Call("track", {}, {"error": "carrier API 503"})), Turn("Soon.")], trace=1)
    record(app, [Turn("", Call("track", '{"id": ', None, traced=False)), Turn("Sorry.")], trace=2)
    record(app, [Turn()], trace=3)
    *quiet, paging = findings(app.path)["findings"]
    assert {each["kind"]: (each["tool"], each["runs"]) for each in quiet} == {
        "error_result": ("track", [f"{1:032x}"]),
        "unanswered_call": ("track", [f"{2:032x}"]),
        "empty_reply": (None, [f"{3:032x}"]),
    }
    assert paging["kind"] == "paging" and "carrier API 503" in command("findings", app.path).stdout


def test_a_cycle_is_one_finding_that_quotes_its_error(app):
    tests = Turn("", Call("shell", {"command": "pytest"}, {"exit_code": 1, "stderr": "KeyError: 'db'"}))
    record(app, [tests, Turn("", Call("read", {"path": "a"}))] * 8)
    found = {each["kind"]: each for each in findings(app.path)["findings"]}
    assert found.keys() == {"cycle", "error_result"} and "KeyError: 'db'" in found["cycle"]["evidence"]
    assert (found["cycle"]["tools"], found["cycle"]["calls"]) == (["read", "shell"], 14)


@pytest.mark.parametrize("content", [True, False])
@pytest.mark.parametrize(
    ("tool", "results", "advice"),
    [
        ("lookup", ["a", "a", "a"], "cache it"),
        ("lookup", ["a", "b", "c"], None),
        ("lookup", ["a", "a", "a", "b"], "answers the question."),
        ("lookup", [None, None, None], "answers the question."),
        ("lookup", [{"error": "down"}] * 3, None),
        ("sendEmail", ["a", "a", "a"], "is safe to"),
    ],
)
def test_caching_is_advised_only_where_it_would_be_right(make_app, content, tool, results, advice):
    app = make_app(content=content)
    turns = [
        Turn("", Call(tool, {"id": 1}, result), Call("other", {"n": n, "m": n}))
        for n, result in enumerate(results)
    ]
    record(app, turns)
    fixes = [each["fix"] for each in findings(app.path)["findings"] if each["kind"] == "repeated_call"]
    assert [advice in fix for fix in fixes] == [True] * bool(advice)


def test_runs_that_fail_outside_any_call_are_clustered(app):
    for trace in range(1, 6):
        error = f"JSONDecodeError: Expecting value: line 1 column {trace}" if trace < 5 else None
        record(app, [Turn("Sure!")] * (trace > 1), trace=trace, error=error)
    (found,) = findings(app.path)["findings"]
    assert (found["kind"], found["run_count"]) == ("error_cluster", 4) and "4 of its 5 runs" in found[
        "evidence"
    ]
    assert [each["count"] for each in stats(app.path)["run_failures"]] == [4]
    assert "JSONDecodeError" in command("stats", app.path).stdout


def test_stats_adds_up_where_the_input_went(app):
    for trace, tool in ((1, "search"), (2, "note")):
        turns = [
            Turn("", Call(tool, {}, "r" * 4000 * trace), **usage(1000)),
            Turn("Done.", **usage(1000 + 1000 * trace)),
        ]
        record(app, turns, trace=trace, system="s" * 4000, tools=["search", "note", "spare"])
    split = stats(app.path)["input_split"]
    assert [each.get("tool", each["part"]) for each in split["parts"][:3]] == [
        "system prompt",
        "note",
        "search",
    ]
    assert sum(each["tokens"] for each in split["parts"]) == pytest.approx(7000, abs=5)
    assert list(split["never_called"]) == ["spare"] and "never called" in command("stats", app.path).stdout


def test_a_cache_break_shows_the_change(app):
    turns = [
        Turn("", Call("t", {"n": n}), system=f"Rules.\nIt is 10:00:0{n}.", **usage(3000, 0)) for n in range(3)
    ]
    record(app, turns)
    (found,) = findings(app.path)["findings"]
    assert (found["kind"], found["changed"], found["tokens_at_stake"]) == (
        "cache_break",
        "system prompt",
        6000,
    )
    assert 'line 2 of the system prompt changed: "It is 10:00:00." → "It is 10:00:01."' in found["evidence"]
    assert "lost_usd" not in found
    assert findings(app.path, prices=PRICES)["findings"][0]["lost_usd"] == pytest.approx(6000 * 2.7e-6)


@pytest.mark.parametrize(
    ("line", "sent", "cached", "expected"),
    [
        ("Now: 2027-01-01T10:00:0{}Z", 3000, 0, True),
        ("It is Friday, 3:0{} PM.", 3000, None, True),
        ("User id: u{}", 3000, 0, True),
        ("Now: 2027-01-01T10:00:0{}Z", 3000, 2900, False),
        ("Now: 2027-01-01T10:00:0{}Z", 300, 0, False),
        ("List at most {} items.", 3000, 0, False),
        ("Now: 2027-01-01", 3000, 0, False),
    ],
)
def test_a_system_prompt_that_differs_between_runs_only_in_a_time_or_an_id(app, line, sent, cached, expected):
    for trace in (1, 2, 3):
        system = f"{line.format(trace)}\n{'Be kind. ' * 200}"
        record(app, [Turn("Hi.", **usage(sent, cached))], trace=trace, system=system)
    found = findings(app.path, prices=PRICES)["findings"]
    assert all(each["lost_usd"] == pytest.approx(each["tokens_at_stake"] * 2.7e-6) for each in found)
    assert [(each["kind"], each["run_count"]) for each in found] == [("cache_break", 3)] * expected
    assert not expected or f'"{line.format(2)}" → "{line.format(3)}"' in found[0]["evidence"]


def test_an_error_that_ends_one_run_comes_before_one_that_recurs(app):
    for number in range(2, 6):
        app.send(span(number, 1, "t", number, number + 0.5, tool_attributes("search", number), error="busy"))
    app.send(span(9, 1, "chat m", 7, 8, chat_attributes(9, 1)), span(1, None, "a", 0, 9, agent_attributes()))
    app.send(span(2, 1, "t", 1, 2, tool_attributes("refund"), error="declined", trace=2))
    app.send(span(1, None, "a", 0, 2, agent_attributes(), error="declined", trace=2))
    app.send(span(1, None, "a", 0, 2, agent_attributes(), error="KeyError: 'x'", trace=3)).records()
    assert [each["title"] for each in findings(app.path)["findings"]] == [
        "helper fails outside its model and tool calls",
        "refund fails and ends the run",
        "search keeps failing in the same way",
    ]
