"""`list`, `open`, `show` and `sql`."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from step_records import answer, command, refusal
from support import agent_attributes, chat_attributes, message, run_command, span, tool_attributes

from otel_agent_report import load_run, load_runs
from otel_agent_report.analysis import list_runs, show, sql, stats


def test_list_is_newest_first_and_filters_by_runs_or_calls(demo_folder):
    runs = answer("list", demo_folder)["runs"]
    assert [run["prompt_id"] for run in runs] == [run.run_id for run in load_runs(demo_folder)][::-1]
    for where in ("outcome=failed", "tool=issue_refund", ["name=refund*", "error!="]):
        assert [run["name"] for run in list_runs(demo_folder, where=where)["runs"]] == ["refund-order"]
    assert len(command("list", demo_folder, "--limit", "2", "--csv").stdout.splitlines()) == 3


@pytest.mark.parametrize("name", ["list", "stats", "show", "stalled", "findings"])
def test_an_outcome_that_does_not_exist_is_refused(demo_folder, name):
    assert "recovered, failed" in refusal(name, "--dir", demo_folder, "--where", "outcome=error")


def test_patterns_and_another_program_s_outcomes_are_not_refused(demo_folder, log, saved):
    assert stats(demo_folder, where="outcome=fail*")["runs"] == 1
    log.tool("t", outcome="error")
    assert stats(saved(), where="outcome=error")["runs"] == 1


def test_records_alone_give_the_same_totals(demo_folder):
    def totals(source):
        fields = ("prompt_id", "model_calls", "tool_calls", "tokens", "models", "retried_calls")
        return [[run[field] for field in fields] for run in list_runs(source)["runs"]]

    assert totals(demo_folder / "steps") == totals(demo_folder)


def test_a_folder_copied_without_its_hidden_files(demo_folder, tmp_path):
    copy = shutil.copytree(demo_folder, tmp_path / "artifact", ignore=shutil.ignore_patterns(".*"))
    ours, theirs = ([run | {"folder": ""} for run in list_runs(each)["runs"]] for each in (copy, demo_folder))
    assert ours == theirs and stats(copy) == stats(demo_folder)


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in browser is a shell command")
def test_open_hands_the_page_to_the_browser(demo_folder, tmp_path):
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    first, *_, latest = load_runs(demo_folder)
    for words, folder in (([], latest.path), ([first.run_id[:10]], first.path), (["--index"], demo_folder)):
        done = run_command("open", *words, cwd=demo_folder.parent, env=os.environ | {"BROWSER": str(browser)})
        assert (
            done.stdout
            == (tmp_path / "opened").read_text()
            == f"{(folder.resolve() / 'index.html').as_uri()}\n"
        )


def test_open_says_why_there_is_no_page(make_app):
    app = make_app(format="json")
    app.send(span(1, 0, "a", 0, 1, agent_attributes())).reports()
    assert "format=json" in refusal("open", "--dir", app.path, "--no-browser")
    assert "no run in" in refusal("open", "fff", "--dir", app.path, "--no-browser")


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


def test_sql_sees_what_stats_sees(demo_folder):
    pytest.importorskip("duckdb")
    query = """select name, count(*) as calls, sum(s.input_tokens) as tokens,
        any_value(r.input_tokens) as stated
        from steps s join runs r using (prompt_id) group by prompt_id, name"""
    rows = answer("sql", query, demo_folder)["rows"]
    assert sum(row["calls"] for row in rows) == stats(demo_folder)["total"]["calls"]
    assert all(row["tokens"] == row["stated"] for row in rows)
    assert "nope" in refusal("sql", "select nope from steps", demo_folder)


def test_sql_on_another_program_s_log_from_a_pipe(log):
    pytest.importorskip("duckdb")
    log.tool("t", ts="2027-03-05T16:00:00+02:00", host="a", meta={"tier": 2}, input_bytes="many").model()
    query = """select s.ts, host, s.meta->>'tier' as tier, s.cost_usd, input_bytes, tool_calls,
        1.5 as x, 2 as x from steps s, runs"""
    result = answer("sql", query, "-", "--where", "tool=t", input=log.text() + "torn")
    assert result["bad_lines"] == 1
    assert [list(row.values()) for row in result["rows"]] == [
        ["2027-03-05T14:00:00.000Z", "a", "2", None, None, 1, 1.5, 2]
    ]


def test_sql_with_no_records_and_without_its_extra(tmp_path):
    (empty := tmp_path / "empty.jsonl").touch()
    script = "import sys; sys.modules['duckdb'] = None; import otel_agent_report.__main__"
    done = subprocess.run(
        [sys.executable, "-c", script, "sql", "select 1", empty], capture_output=True, text=True
    )
    assert done.returncode == 2 and "[sql]" in done.stderr
    pytest.importorskip("duckdb")
    assert sql("select count(model) as n from steps", empty)["rows"] == [{"n": 0}]
