"""`list`, `open` and `sql`."""

import os
import shutil
import subprocess
import sys

import pytest
from step_records import answer, command, refusal
from support import agent_attributes, run_command, span

from otel_agent_report import load_runs
from otel_agent_report.analysis import list_runs, sql, stats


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


def test_open_takes_a_saved_page_and_no_stranger_beside_a_saved_report(demo_folder, tmp_path):
    run = next(demo_folder.glob("*/report.json")).parent
    page = shutil.copy(run / "index.html", tmp_path / "failed-run.html")
    (tmp_path / "index.html").write_text("<p>The project's own page")
    assert answer("open", page, "--no-browser") == {"url": page.resolve().as_uri()}
    assert "has no page" in refusal("open", shutil.copy(run / "report.json", tmp_path), "--no-browser")


def test_a_wrong_folder_is_told_with_the_nearest_right_one(demo_folder, tmp_path, monkeypatch):
    run = next(demo_folder.glob("*/report.json")).parent
    for cwd, words, nearest in (
        (demo_folder.parent, ["list", "."], "report"),
        (demo_folder.parent, ["rebuild", "reprot"], "report"),
        (run, ["show"], ".."),
    ):
        monkeypatch.chdir(cwd)
        assert f"the nearest report folder is '{nearest}'" in refusal(*words)
    assert "record a run first" in refusal("show", "--dir", tmp_path / "empty" / "report")
    for one_run in (run, run / "report.json", run / "index.html"):
        assert "is one run" in refusal("stats", one_run)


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
