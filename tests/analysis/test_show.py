"""`show`: a run, a range of turns, a step and a session."""

import re
import subprocess
import sys

import pytest
from conversations import Call, Turn, paused_and_resumed, record
from step_records import answer, command, refusal
from support import agent_attributes, chat_attributes, message, span, tool_attributes

from otel_agent_report import load_run
from otel_agent_report.analysis import session, show

LIBRARY_FRAME = (
    '  File "/venv/lib/python3.12/site-packages/pytest/run.py", line 7, in call\n    return hook()\n'
)
TRACEBACK = (
    f"Traceback (most recent call last):\n{LIBRARY_FRAME * 40}"
    '  File "app/settings.py", line 9, in load\n    url = config["database"]\nKeyError: \'database\'\n'
)


def coding_run(app):
    """It breaks its configuration in turn 14, and goes in circles from there to turn 60."""

    def tests(turn, output):
        return Turn("Testing.", Call("shell", {"command": "pytest"}, f"{output}Ran in 1.{turn}s"))

    turns = [
        tests(n, "120 passed\n")
        if n in (3, 9)
        else Turn(f"Read {n}.", Call("read", {"path": f"m{n}.py"}, "x" * 900))
        for n in range(1, 14)
    ]
    turns.append(Turn("Tidying.", Call("write", {"content": "db: x\n" * 99, "path": "config.yaml"})))
    for n in range(15):
        turns += [
            tests(n, TRACEBACK),
            Turn("", Call("read", {"path": "a.py"})),
            Turn("", Call("edit", {"n": 1})),
        ]
    return record(app, [*turns, Turn("I give up.")])


def test_a_turn_is_one_line_with_the_path_first_and_the_end_of_the_result(app):
    write = Call(
        "write", {"content": "a line\n" * 200, "path": "src/config.yaml"}, "." * 900 + "wrote 9 bytes"
    )
    text = show(record(app, [Turn("Tidying\nup.", write), Turn("Done.")]))
    (line,) = re.findall("(?m)^1 .*", text)
    assert re.fullmatch(
        r'1 +"Tidying up." \w+ tool write\(path=src/config.yaml, content=a line .*9 bytes', line
    )
    assert re.search(r'(?m)^2 +\w+ chat m "Done."$', text)


def test_a_long_run_shows_where_the_same_input_first_gave_another_result(app):
    text = show(coding_run(app))
    assert text.count("RESULT DIFFERS") == 1 and re.search("(?m)^15 .*RESULT DIFFERS FROM TURN 9$", text)
    assert "KeyError: 'database'" in text and "app/settings.py" in text and "site-packages" not in text
    assert re.search(r"(?m)^14 .*write\(path=config.yaml", text) and "--steps 9..15" in text
    assert "x15: the 3 calls from turn 15 again, with the same results, in turns 18..59" in text
    assert "steps left out" not in text and not re.search("(?m)^(18|59) ", text)


@pytest.mark.parametrize(("content", "marked"), [(True, ["4", "2"]), (False, ["4"])])
def test_a_harmless_new_result_does_not_hide_the_first_failure(make_app, content, marked):
    results = ["1 passed", "2 passed", "3 passed", "Error: no config", "Error: no config at all"]
    text = show(record(make_app(content=content), [Turn("", Call("test", {}, each)) for each in results]))
    assert re.findall(r"--steps \d\.\.(\d)", text) == marked


def test_a_tight_limit_keeps_the_turn_before_the_first_failure(app):
    text = show(coding_run(app), limit=2000)
    assert "KeyError: 'database'" in text and re.search(r"(?m)^14 .*write\(path=config.yaml", text)


def test_a_long_result_gives_up_its_ids_and_times_first(app):
    result = {"answer": "within 14 days", "request_id": "r" * 300, "when": "2027-01-01T10:00:00Z"}
    assert '→ {"answer":"within 14 days"}\n' in show(record(app, [Turn("", Call("search", {}, result))]))


def test_a_system_prompt_that_changed_is_quoted_even_with_no_cache_figures(app):
    text = show(record(app, [Turn("", Call("t", {"n": n}), system=f"Rules.\nIt is {n}.") for n in range(3)]))
    assert re.search(r"first changed at turn 2 \(\w+\), in line 2: `It is 0.` → `It is 1.`", text)


def test_a_pause_before_a_tool_starts_waits_for_that_call(app):
    asks = Turn("", Call("refund", {"usd": 40}, None, traced=False))
    assert 'wait for `tool refund({"usd":40})`' in show(record(app, [asks], error="GraphInterrupt()"))


def test_a_range_of_turns_is_given_in_full(app):
    run = coding_run(app)
    text = command("show", run.path, "--steps", "12..18").stdout
    assert re.findall(r"## Turn (\d+)", text) == list(map(str, range(12, 19)))
    assert text.count("db: x\n") == 99 and text.count(TRACEBACK) == 2 and "left out" not in text
    assert len(show(run, steps="12..18", limit=3000).encode()) <= 3000
    assert show(run, steps="60") == show(run, "60") == show(run, steps="60..") == show(run, steps="60-99")
    assert "has 60 turns" in refusal("show", run.path, "--steps", "61..70")
    assert "12..18" in refusal("show", run.path, "--steps", "some")


def test_a_turn_in_full_has_the_reasoning_and_the_outline_has_the_later_messages(app):
    first = [message("user", "Earlier."), message("assistant", "Noted."), message("user", "Cancel it.")]
    reply = message("assistant", "Which order?")
    reply["parts"].insert(0, {"type": "reasoning", "content": "No order was named."})
    second = [*first, reply, message("user", "A-17, please.")]
    app.send(
        span(2, 1, "c", 1, 2, chat_attributes(1, 1, "m", first, [reply])),
        span(3, 1, "c", 3, 4, chat_attributes(1, 1, "m", second, [message("assistant", "Done.")])),
        span(1, 0, "job", 0, 5),
    ).reports()
    run = load_run(app.path)
    for text in (show(run, steps="1"), show(run, f"{2:016x}")):
        assert "Reasoning\n```\nNo order was named.\n```" in text and "Which order?" in text
    assert "New in the prompt\n```\nCancel it.\n```" in show(run, steps="1")
    assert show(run).split("```")[-2].splitlines()[1:] == [
        '1 0000000000000002 chat m "Which order?"',
        '  user: "A-17, please."',
        '2 0000000000000003 chat m "Done."',
    ]


def test_a_paused_run_and_its_resumption_point_to_each_other(app):
    first, second = paused_and_resumed(app, 1, "chat-7")
    assert 'wait for `tool approve({"amount":40})' in show(first)
    assert f"Run {second.run_id} resumed it." in show(first) and f"resumes run {first.run_id}" in show(second)
    assert "resume" not in show(record(app, [Turn("Bye.")], trace=3, session="chat-7"))


def test_a_session_reads_as_one_conversation(app):
    record(app, [Turn("Hello.")], trace=1, session="chat-7", ask="Hi")
    record(app, [Turn("Elsewhere.")], trace=2, session="chat-8")
    first, second = paused_and_resumed(app, 3, "chat-7", ask="Refund me")
    text = command("show", "--session", "chat-7", "--dir", app.path).stdout
    assert re.search("(?s)3 runs.*Hi.*Hello.*Refund me.*approve.*resumed it.*Refunded", text)
    assert "Elsewhere" not in text and text.count("Refund me") == 1
    assert [run.get("resumed_by") for run in session(app.path, first.run_id)["runs"]] == [
        None,
        second.run_id,
        None,
    ]
    assert "2 sessions start with" in refusal("show", "--session", "chat", "--dir", app.path)


def test_a_long_session_keeps_its_start_and_its_end(app):
    for trace in range(1, 31):
        record(app, [Turn(f"Answer {trace}.")], trace=trace, session="s")
    text = answer("show", app.path, "--session", "s", "--limit", "2k")["markdown"]
    assert len(text) <= 2000 and re.search(r"(?s)Answer 1\..*runs left out.*Answer 30\.", text)


def test_show_puts_the_failure_first(demo_folder):
    text = command("show", "--dir", demo_folder, "--where", "outcome=failed").stdout
    assert text.startswith("# `refund-order`: failed\n")
    assert text.index("GatewayTimeoutError") < text.index("## Request") < text.index("## Steps")
    run_id, step_id = re.search(r"Run (\w+)", text)[1], re.search(r"(\w+) +tool get_order", text)[1]
    step = answer("show", run_id[:8], step_id, "--dir", demo_folder)["markdown"]
    assert step.startswith("# tool `get_order`") and "## Input" in step and "## Output" in step
    assert "no steps of run" in refusal("show", run_id, "zz", "--dir", demo_folder)


def test_a_run_with_no_end_has_no_answer_and_no_exact_duration(tmp_path):
    script = (
        "import os; from otel_agent_report import *; reports = install()\n"
        "with agent('bot'):\n"
        "    with chat('m', 'hi') as call: call.response('One moment.')\n"
        "    with tool('slow'): reports.force_flush(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    text = show(tmp_path / "report")
    assert "interrupted\nIn `bot`\n" in text and ", at least " in text
    assert "## Last reply\n```\nOne moment." in text and "## Answer" not in text
    assert re.search(r"interrupted +(≥|>=)\d", command("list", tmp_path / "report").stdout)


def test_show_keeps_to_any_limit_and_closes_its_fences(app):
    history = [message("user", "```\n# 注文 ![x](http://example.com/a.png) " * 400)]
    for turn in range(300):
        error = "boom " * 900 if turn % 50 == 25 else None
        app.send(
            span(
                1000 + turn,
                1,
                "t",
                turn * 10,
                turn * 10 + 4,
                tool_attributes("`t`", {"n": "é" * 999}),
                error=error,
            )
        )
        history.append(message("user", f"and {turn}"))
    app.send(
        span(2, 1, "c", 4000, 4001, chat_attributes(1, 1, prompt=history)),
        span(1, 0, "a", 0, 5000, agent_attributes()),
    )
    app.reports()
    run = load_run(app.path)
    for limit in (500, 700, 1500, 4000, 8000, 50_000):
        for step in (None, f"{2:016x}"):
            text = show(run, step, limit=limit)
            assert step or len(text.encode()) > limit / 4
            assert len(text.encode()) <= limit
            outside = re.sub(r"(?ms)^(`{3,})$.*?^\1$", "", text)
            assert "```" not in outside and "example.com" not in outside
            assert step or "boom" in text
    assert "and 299" in show(run, f"{2:016x}") and "steps left out" in show(run)


def test_a_model_call_with_a_sub_agent_inside_shows_its_own_tokens(app):
    app.send(span(4, 3, "chat m", 3, 4, chat_attributes(900, 9)), span(3, 2, "a", 2, 5, agent_attributes()))
    app.send(span(2, 1, "chat m", 1, 6, chat_attributes(10, 1)), span(1, None, "job", 0, 9)).report()
    assert "5.0 ms, 11 tokens" in show(app.path, "1")
