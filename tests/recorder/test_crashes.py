"""A process that is killed loses nothing that ended a second before."""

import json
import os
import random
import signal
import time

import pytest
from support import (
    Folder,
    assert_outputs_agree,
    nodes,
    run_command,
    run_program,
    span,
    start_program,
    tool_attributes,
)

from otel_agent_report.recorder import maintenance
from otel_agent_report.store import folder as layout
from otel_agent_report.store.index_rows import read_rows

pytestmark = pytest.mark.skipif(os.name == "nt", reason="these use signals and fork")

STUCK = """
    from pathlib import Path
    otel_agent_report.install()
    with agent():
        with tool("done"):
            pass
        with tool("stuck"):
            while not any(b"stuck" in file.read_bytes() for file in Path().glob("report/*/.journal")):
                time.sleep(0.05)
            {}
"""


@pytest.mark.parametrize(
    ("death", "code"),
    [("os.kill(os.getpid(), 9)", -9), ("os.kill(os.getpid(), 15)", -15), ("os._exit(3)", 3)],
)
def test_rebuild_shows_where_a_killed_run_was_stuck(tmp_path, death, code):
    run_program(tmp_path, STUCK.format(death), code=code)
    folder = Folder(tmp_path / "report")
    for _ in range(2):
        result = run_command("rebuild", cwd=tmp_path)
        assert (result.returncode, result.stderr) == (0, "")
        assert "1 run, 1 interrupted" in result.stdout
    assert [record["tool"] for record in folder.records()] == ["done"]
    report = folder.report()
    done, stuck = nodes(report, "tool")
    assert (done["data"].get("state"), stuck["data"]["state"]) == (None, "interrupted")
    assert (report["data"]["outcome"], report["data"]["focus"]) == ("interrupted", stuck["id"])
    assert_outputs_agree(folder)


def test_the_next_process_finishes_a_killed_one_unasked(tmp_path):
    run_program(tmp_path, STUCK.format("os._exit(0)"))
    run_program(tmp_path, "otel_agent_report.install(); run()")
    assert [report["data"]["outcome"] for report in Folder(tmp_path / "report").reports()] == [
        "interrupted",
        "ok",
    ]


def test_rebuild_leaves_a_live_run_running_and_redraws_what_was_deleted(app):
    app.send(span(1, None, "t", 0, 1, tool_attributes()))
    with app.span("t", tool_attributes()):
        before = app.reports()
        for path in [
            *app.path.glob("*/report.json"),
            app.path / "index.html",
            *app.path.glob(".agent-report/runs"),
        ]:
            path.unlink()
        assert run_command("rebuild", app.path).returncode == 0
        assert app.disk.reports() == before
        assert [row["outcome"] for row in read_rows(layout.Folder(app.path))[0]].count("running") == 1


@pytest.mark.parametrize("line", [b'{"ts":"2027-01-01","saved":"by an editor"}', b"a note"])
def test_a_last_line_that_only_lacks_its_newline_is_kept(app, line):
    app.send(span(1, None, "t", 0, 1, tool_attributes())).reports()
    (day := next(app.path.glob("steps/*"))).write_bytes(line)
    app.send(span(2, None, "t", 0, 1, tool_attributes(), trace=2)).reports()
    kept, added = day.read_bytes().splitlines()
    assert (kept, json.loads(added)["step_id"]) == (line, f"{2:016x}")


def test_torn_last_lines_spoil_nothing(make_app, tmp_path):
    make_app(dir=tmp_path).send(span(2, 1, "t", 1, 2, tool_attributes())).provider.shutdown()
    for path in [
        *tmp_path.glob("steps/*"),
        *tmp_path.glob("*/.journal"),
        tmp_path / ".agent-report" / "runs",
    ]:
        with path.open("ab") as file:
            file.write(b'{"ts":"2027-01')
    app = make_app(dir=tmp_path).send(span(3, 1, "t", 3, 4, tool_attributes()))
    assert app.report()["data"]["toolCalls"] == 2
    assert [record["step_id"] for record in app.records()] == [f"{2:016x}", f"{3:016x}"]
    assert read_rows(layout.Folder(tmp_path))[0][0]["toolCalls"] == 2


@pytest.mark.parametrize("line", [b'{"version":99}\n', b"damaged\n{}\n"])
def test_a_journal_that_cannot_be_read_is_named_and_left_alone(app, line):
    app.send(span(1, None, "t", 0, 1, tool_attributes())).provider.shutdown()
    (journal := next(app.path.glob("*/.journal"))).write_bytes(line)
    assert str(journal) in run_command("rebuild", app.path).stderr
    assert journal.read_bytes() == line
    assert len(read_rows(layout.Folder(app.path))[0]) == 1


def test_two_hundred_kills_at_random_moments(tmp_path):
    """One warm process forks the victims, so that a kill lands in the writing and not in the imports."""
    source = """
        import signal
        processor = otel_agent_report.install()
        run()
        processor.force_flush()
        for _ in range(200):
            if (child := os.fork()) == 0:
                signal.alarm(60)  # If the test fails, nobody else ends it.
                print(os.getpid(), flush=True)
                while True:
                    with agent():
                        run(tools=3)
                        processor.force_flush()
            if os.waitpid(child, 0)[1] != signal.SIGKILL:
                break
    """
    generator, folder, seen = random.Random(0), Folder(tmp_path / "report"), set()
    with start_program(tmp_path, source) as process:
        for line in process.stdout:
            time.sleep(generator.uniform(0, 0.025))
            os.kill(int(line), signal.SIGKILL)
            for path in {*folder.path.glob("*/report.json"), *folder.path.glob("*/index.html")} - seen:
                seen.add(path)
                data = path.read_bytes()
                assert json.loads(data) if path.suffix == ".json" else data.rstrip().endswith(b"</html>")
    assert process.returncode == 0
    maintenance.recover(layout.Folder(folder.path), pytest.fail)
    assert (folder.path / "index.html").read_bytes().rstrip().endswith(b"</html>")
    reports, (rows, _) = folder.reports(), read_rows(layout.Folder(folder.path))
    assert {row["id"]: row["outcome"] for row in rows} == {
        each["runId"]: each["data"]["outcome"] for each in reports
    }
    assert {row["outcome"] for row in rows} == {"ok", "interrupted"}
    assert_outputs_agree(folder)
