"""The first action that differs between two runs."""

import gzip
import json
import shlex
import subprocess
import sys
from collections import Counter, defaultdict

import pytest
from conversations import Call, Turn, conversation, record
from step_records import answer, command
from support import EXTRA_TRACES, needs_extra_traces, span, tool_attributes

from otel_agent_report import load_run, load_runs, score
from otel_agent_report.analysis import diff, stats

LOOK, PAY = Call("get_order", {"id": 1}), Call("pay", {"id": 1, "usd": 40})
HAND_OVER = Call("escalate", {"summary": "The customer wants more."})


def run_of(app, trace, calls, **options):
    turns = [Turn(f"Words of run {trace}.", call, **options) for call in calls]
    return record(app, [*turns, Turn(f"Done {trace}.")], trace=trace)


def first_action(app, before, after, **options):
    result = diff(run_of(app, 1, before, **options), run_of(app, 2, after, **options))
    if result["first_action"] is None:
        return None
    step, action = result["steps"][result["first_action"]], result["action"]
    fields = [change["field"].removeprefix("argument ") for change in action.get("changes", ())]
    assert step["kind"] == "chat" or step["name"] == action["tool"]
    assert not fields or {"a", "b"} <= step.keys()
    return " ".join([action["how"], action["tool"], *fields])


def failing(call):
    return call._replace(arguments={"id": 0}, result="Error: no such order")


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([LOOK, PAY], [Call("get_order", {"id": 2}), LOOK, Call("think"), PAY], None),
        ([LOOK, PAY], [LOOK], "missing pay"),
        ([PAY], [PAY, PAY], "extra pay"),
        ([LOOK, PAY], [Call("pay", {"id": 1, "usd": 400}), LOOK], "other arguments pay usd"),
        ([PAY], [Call("pay", {"usd": 40.0, "id": 1})], None),
        ([PAY], [failing(PAY), PAY._replace(error="timed out"), PAY], None),
        ([PAY], [failing(PAY), Call("pay", {"id": 2, "usd": 40})], "other arguments pay id"),
        ([PAY], [failing(PAY)], "missing pay"),
        ([PAY, Call("ship")], [Call("ship"), PAY], None),
        ([HAND_OVER], [PAY], "extra pay"),
        ([PAY], [HAND_OVER], "missing pay"),
        ([], [HAND_OVER], "extra escalate"),
        (
            [Call("mail", {"to": "ann", "text": "I am glad to say that it is on its way."})],
            [Call("mail", {"to": "bob", "text": "Good news, your parcel has left our warehouse."})],
            "other arguments mail to",
        ),
        (
            [Call("bash", {"command": "git push origin main and then exit"})],
            [Call("bash", {"command": "git push origin next and then exit"})],
            "other arguments bash command",
        ),
        (
            [Call("ship", {"address": "221B Baker Street, London, United Kingdom"})],
            [Call("ship", {"address": "10 Downing Street, London, United Kingdom"})],
            "other arguments ship address",
        ),
        (
            [
                Call("create", {}, {"id": "a1" * 16}),
                Call("close", {"id": "a1" * 16, "idempotency_key": "k1"}),
            ],
            [
                Call("create", {}, {"id": "b2" * 16}),
                Call("close", {"id": "b2" * 16, "idempotency_key": "k2"}),
            ],
            None,
        ),
        (
            [Call("lookup", {}, {"id": "a1" * 16}), Call("delete", {"id": "a1" * 16})],
            [Call("lookup", {}, {"id": "b2" * 16}), Call("delete", {"id": "b2" * 16})],
            "other arguments delete id",
        ),
        ([LOOK._replace(traced=False)], [PAY._replace(traced=False)], "extra pay"),
    ],
)
def test_the_first_action_that_differs(app, before, after, expected):
    assert first_action(app, before, after) == expected


def test_reads_are_told_from_actions_by_their_names(app):
    reads = "getRefund crm_get_user mcp__github__list_issues web-search order_status Read HTTPGet".split()
    actions = "refund update_search_index mark_as_read get_or_create_user find_and_replace Bash 予約".split()
    result = diff(run_of(app, 1, []), run_of(app, 2, [Call(name, {"n": 1}) for name in reads + actions]))
    assert (result["action"]["tool"], result["action"]["others"]) == (actions[0], len(actions) - 1)


@pytest.mark.parametrize(
    "hint",
    [
        lambda value: {"mcp.tool.annotations.readOnlyHint": value},
        lambda value: {"tool.metadata": json.dumps({"annotations": {"read_only_hint": value}})},
    ],
)
def test_a_read_only_hint_wins_over_the_name(app, hint):
    calls = [
        span(
            8 + at,
            1,
            name,
            2 * 10**6 + at,
            2 * 10**6 + at + 1,
            tool_attributes(name, {}, "ok") | hint(not at),
            trace=2,
        )
        for at, name in enumerate(("weather", "get_lock"))
    ]
    app.send(*calls, *conversation([Turn("Done 1.")], trace=2)).reports()
    action = diff(run_of(app, 1, []), load_run(app.path, f"{2:032x}"))["action"]
    assert (action["tool"], action["others"]) == ("get_lock", 0)


def test_the_hint_may_be_in_the_tool_s_definition(app):
    tools = [{"name": "weather", "annotations": {"readOnlyHint": True}}]
    assert first_action(app, [], [Call("weather", {"city": "Oslo"}), PAY], tools=tools) == "extra pay"


def test_the_command_leads_with_it(app):
    a, b = run_of(app, 1, [LOOK, PAY]), run_of(app, 2, [LOOK, Call("pay", {"id": 1, "usd": 400})])
    printed = command("diff", a.path, b.path).stdout.split("\n\n")
    assert printed[1].splitlines() == [
        "The first action that differs, at turn 2 of B: B calls pay with other arguments: usd 40 → 400.",
        "The first difference of any kind is at chat m: it differs in reply.",
    ]
    assert ["tool pay" in line for line in printed[2].splitlines() if "they part here" in line] == [True]


@needs_extra_traces
def test_real_runs_of_a_benchmark(tmp_path):
    """The right call is one in which the failing run leaves the calls that the benchmark expects."""
    results = EXTRA_TRACES / "real" / "tau-airline-gpt-4o.json.gz"
    convert = [sys.executable, EXTRA_TRACES / "real" / "convert.py", results, "gpt-4o"]
    (tmp_path / "spans.jsonl").write_bytes(subprocess.run(convert, capture_output=True, check=True).stdout)
    command("import", tmp_path / "spans.jsonl", "--dir", folder := tmp_path / "air", "--format", "json")
    pass_k = stats(folder)["scores"]["correct"]["pass_k"]
    assert pass_k == pytest.approx({"2": 0.273, "3": 0.220, "4": 0.200}, abs=5e-4)

    def changes(calls):
        writes = ("book", "update", "cancel", "send")
        return Counter(
            (name, json.dumps(given, sort_keys=True)) for name, given in calls if name.startswith(writes)
        )

    expected = {
        str(each["task_id"]): changes(
            (call["name"], call["kwargs"]) for call in each["info"]["task"]["actions"]
        )
        for each in json.loads(gzip.decompress(results.read_bytes()))
    }
    cases = defaultdict(list)
    for run in load_runs(folder):
        cases[run.find("agent")[0].meta["case"]].append(run)
    are_right = []
    for case, runs in cases.items():
        passing = [run for run in runs if run.scores["correct"]]
        for run in (run for run in runs if passing and run not in passing):
            made = changes(
                (tool.name, tool.input) for tool in run.find("tool") if "Error:" not in str(tool.output)
            )
            wrong = {name for name, _ in (made - expected[case]) + (expected[case] - made)}
            are_right.append((diff(passing[0], run)["action"] or {}).get("tool") in wrong)
    assert len(are_right) == 60 and sum(are_right) >= 50


def test_findings_says_where_failing_runs_leave_the_passing_ones(app, tmp_path):
    more = PAY._replace(arguments={"id": 1, "usd": 400})
    runs = [
        ("a", True, [PAY]), ("a", False, [LOOK, more]), ("a", False, []), ("a", False, [LOOK, PAY]),
        ("b", True, []), ("b", True, [HAND_OVER]), ("b", False, [HAND_OVER, Call("delete", {"id": 1})]),
        ("c", False, [PAY]), ("d", True, [more]),
    ]  # fmt: skip
    for trace, (case, passes, calls) in enumerate(runs, 1):
        turns = [Turn(f"Run {trace}.", *calls, **{"agent_report.meta.case": case})]
        score("correct", passes, run=record(app, turns, trace=trace))
    found = [
        each
        for each in answer("findings", "report", cwd=tmp_path)["findings"]
        if each["kind"] == "divergence"
    ]
    assert [(each["tool"], [int(run, 16) for run in each["runs"]]) for each in found] == [
        ("pay", [2, 3]),
        ("delete", [7]),
        (None, [8]),
        (None, [4]),
    ]
    assert found[0]["evidence"] == (
        "In 2 of 5 failing runs, it is the first action that differs from a passing run of the case "
        "(other arguments: 1, missing: 1). For example, one calls pay with other arguments: usd 40 → 400."
    )
    assert [(each["title"], each["evidence"]) for each in found[:1:-1]] == [
        (
            "No action explains 1 of 5 failing runs",
            "They fail correct: 1 took the same actions as a passing run.",
        ),
        (
            "1 of 5 failing runs could not be compared with a passing run",
            "They fail correct: 1 had no passing run of the same case.",
        ),
    ]
    (elsewhere := tmp_path / "else where").mkdir()
    for folder in (tmp_path, elsewhere):
        (finding,) = [
            each for each in answer("findings", app.path, cwd=folder)["findings"] if each["tool"] == "delete"
        ]
        assert answer(*shlex.split(finding["command"])[1:], cwd=folder)["action"]["tool"] == "delete"
    assert (
        "5 of 5 failing runs could not be compared"
        in command("findings", app.path, "--where", "score.correct=false").stdout
    )


def test_a_failing_run_is_set_against_one_that_passes_all_that_it_fails(app):
    for trace, (usd, correct, polite) in enumerate(
        ((40, True, True), (400, False, True), (400, False, False)), 1
    ):
        turn = Turn("Done.", Call("pay", {"usd": usd}), **{"agent_report.meta.case": "c"})
        app.send(*conversation([turn], trace=trace)).reports()
        for name, value in (("correct", correct), ("polite", polite)):
            score(name, value, run=f"{trace:032x}", dir=app.path)
    (finding,) = [each for each in answer("findings", app.path)["findings"] if each["kind"] == "divergence"]
    assert (finding["tool"], finding["run_count"]) == ("pay", 2)
