"""What the pages poll: a run's revisions, and the index's changes."""

import json
import random
import shutil

import pytest
from serve.serving import posix_only, run_id, slow_agent, small_run
from support import ROOT, nodes, run_command, span, tool_attributes, wait_until

from otel_agent_report._json import json_lines
from otel_agent_report.recorder.index import add_rows
from otel_agent_report.serve import live_index, report_cache
from otel_agent_report.serve.live_index import LiveIndex
from otel_agent_report.serve.report_cache import ReportCache
from otel_agent_report.store.files import replace_file
from otel_agent_report.store.folder import Folder
from otel_agent_report.store.index_rows import read_rows


class Watcher:
    """It polls as the run page does."""

    def __init__(self, server, run):
        self._server, self._run, self.revision, self.report = server, run, "0", None

    def poll(self):
        answer = self._server.get(f"/{self._run}/live?revision={self.revision}")
        if answer.status == 200:
            self.revision, self.report = answer.headers["X-Revision"], answer.json()
        return answer.status

    def wait_for(self, expected):
        def states():
            self.poll()
            return self.report and {node["name"]: node["data"].get("state") for node in nodes(self.report)}

        wait_until(lambda: states() == expected)


def outcomes(server):
    return {row["id"]: row["outcome"] for row in server.get("/live").json()["rows"]}


def test_another_process_is_followed_step_by_step(server):
    with slow_agent(server.path) as agent:
        watcher = Watcher(server, agent.run_id)
        agent.do("tool first")
        watcher.wait_for({"trip": "running", "first": "running"})
        assert watcher.poll() == 204
        assert outcomes(server) == {agent.run_id: "running"}
        agent.do("end", "tool second")
        watcher.wait_for({"trip": "running", "first": None, "second": "running"})
        agent.finish()
    watcher.wait_for({"trip": None, "first": None, "second": None})
    assert watcher.report == server.report()
    assert outcomes(server) == {agent.run_id: "ok"}


def test_a_killed_writer_shows_as_interrupted_and_its_files_are_finished(server):
    with slow_agent(server.path) as agent:
        watcher = Watcher(server, agent.run_id)
        agent.do("tool stuck")
        watcher.wait_for({"trip": "running", "stuck": "running"})
        assert outcomes(server) == {agent.run_id: "running"}
    watcher.wait_for({"trip": "interrupted", "stuck": "interrupted"})
    wait_until(lambda: outcomes(server) == {agent.run_id: "interrupted"})
    assert server.report() == watcher.report


def test_received_steps_show_before_their_root_span(server):
    chat, tool, root = small_run()
    server.send(chat)
    assert outcomes(server) == {run_id(1): "running"}
    server.send(tool)
    assert len(nodes(server.get(f"/{run_id(1)}/report.json").json(), "tool")) == 1
    server.send(root)
    assert outcomes(server) == {run_id(1): "ok"}


def test_cursors(server):
    def ask(cursor):
        answer = server.get(f"/live?cursor={cursor}").json()
        return answer["cursor"], (answer["reset"], [row["id"] for row in answer["rows"]], answer["newest"])

    cursor, changes = ask("")
    assert changes == (True, [], None)
    assert server.get("/latest").headers["Location"] == "/#follow"

    server.send(*small_run(1, at=100))
    cursor, changes = ask(cursor)
    assert changes == (False, [run_id(1)], run_id(1))
    assert ask(cursor) == ask("now") == (cursor, (False, [], run_id(1)))

    server.send(*small_run(2, at=0))
    cursor, changes = ask(cursor)
    assert changes == (False, [run_id(2)], run_id(2))  # The first sender's clock was fast.
    assert server.get("/latest").headers["Location"] == f"/{run_id(2)}/index.html#follow"
    for unknown in ("", "0", "x-1", cursor + "9", cursor + "9" * 5000, cursor + "%C2%B2"):
        assert ask(unknown)[1] == (True, [run_id(2), run_id(1)], run_id(2))

    wait_until(lambda: len(server.records()) == 4)
    assert server.get(f"/{run_id(2)}/live").status == 200
    assert run_command("prune", server.path, "--keep", 1).returncode == 0
    assert ask(cursor)[1] == (True, [run_id(1)], run_id(1))
    assert server.get(f"/{run_id(2)}/live").status == 404


def test_pages_are_served_whatever_the_format(start_server):
    server = start_server("--format", "json")
    server.send(*small_run())
    for path in ("/", "/index.html", f"/{run_id(1)}/", f"/{run_id(1)}/index.html"):
        answer = server.get(path)
        assert (answer.status, answer.headers["Content-Type"]) == (200, "text/html; charset=utf-8")
        assert run_id(1).encode() in answer.body
    assert server.get("/live").json()["rows"][0]["format"] == "both"
    assert server.get(f"/{run_id(1)}").headers["Location"].endswith(f"/{run_id(1)}/")


def test_a_damaged_journal_spoils_only_its_own_page(server):
    server.send(*small_run(1))
    (server.path / run_id(2)).mkdir()
    (server.path / run_id(2) / ".journal").write_text("damaged\nlines\n")
    answer = server.get(f"/{run_id(2)}/")
    assert (answer.status, b"is damaged" in answer.body) == (500, True)
    assert outcomes(server) == {run_id(1): "ok"}


def test_a_run_that_was_copied_without_its_hidden_files_is_served(server):
    old = ROOT / "tests" / "recorder" / "version_1"
    (stored,) = old.glob("*/report.json")
    report, run = json.loads(stored.read_bytes()), stored.parent.name
    shutil.copytree(stored.parent, server.path / run, ignore=shutil.ignore_patterns(".*"))
    (server.path / run_id(2)).mkdir()
    (server.path / run_id(2) / "report.json").write_text(json.dumps(report | {"startedAt": "noon"}))
    assert outcomes(server) == {run: "ok"}
    assert server.get(f"/{run}/report.json").json()["data"] == report["data"]
    assert b"finished" in server.get(f"/{run}/").body
    assert b"same steps" in server.get(f"/diff?a={run}&b={run}").body
    assert b"is damaged" in server.get(f"/{run_id(2)}/").body


@pytest.fixture
def folder(tmp_path):
    (folder := Folder(tmp_path / "report")).create()
    return folder


def test_a_follower_of_changes_always_has_the_rows_on_disk(folder):
    index, generator = LiveIndex(folder, ReportCache(folder)), random.Random(1)
    followers = [["", {}] for _ in range(3)]
    for _ in range(300):
        if generator.random() < 0.1:
            rewrite_index_rows(folder, generator)
        else:
            row = {"id": run_id(generator.randrange(12)), "startedAt": generator.random()}
            add_rows(folder, [row | {"revision": generator.randrange(5), "format": "both"}], with_page=False)
        if generator.random() < 0.6:
            follower = generator.choice(followers)
            answer = index.since(follower[0])
            known = {} if answer["reset"] else follower[1]
            follower[:] = answer["cursor"], known | {row["id"]: row for row in answer["rows"]}
            rows, _ = read_rows(folder)
            assert follower[1] == {row["id"]: row for row in rows}
            assert answer["newest"] in (follower[1] or [None])


def rewrite_index_rows(folder, generator):
    kept = [row for row in read_rows(folder)[0] if generator.random() < 0.9]
    replace_file(folder.rows, json_lines(kept))


def test_a_poll_reads_only_what_is_new(app, monkeypatch):
    for trace in range(1, 30):
        app.send(*small_run(trace))
    app.provider.force_flush()
    folder = Folder(app.path)
    index = LiveIndex(folder, ReportCache(folder))
    cursor, decoded, decode_rows = index.since("")["cursor"], [], live_index.decode_rows
    monkeypatch.setattr(live_index, "decode_rows", lambda lines: decoded.extend(lines) or decode_rows(lines))
    app.send(*small_run(30)).provider.force_flush()
    assert [row["id"] for row in index.since(cursor)["rows"]] == [run_id(30)]
    assert [json.loads(line)["id"] for line in decoded] == [run_id(30)]


@posix_only
def test_a_run_with_no_index_row_yet_is_listed_until_its_folder_is_deleted(server):
    server.send(*small_run()[:1])
    answer = server.get("/live").json()
    assert [(row["id"], row["outcome"]) for row in answer["rows"]] == [(run_id(1), "running")]
    server.path.rename(server.path.with_name("old"))
    answer = server.get(f"/live?cursor={answer['cursor']}").json()
    assert (answer["reset"], answer["rows"]) == (True, [])


def test_a_costly_report_is_reused_by_polls_but_not_by_page_loads(app, monkeypatch):
    monkeypatch.setattr(report_cache, "_CHEAP_SECONDS", -1)
    monkeypatch.setattr(report_cache, "_PAUSE_RATIO", 10**9)
    app.send(*small_run()).provider.force_flush()
    runs = ReportCache(Folder(app.path))
    first = runs.get(run_id(1), allow_stale=True)
    assert runs.get(run_id(1), allow_stale=False) is first
    app.send(span(4, 1, "execute_tool late", 7, 8, tool_attributes("late"))).provider.force_flush()
    assert runs.get(run_id(1), allow_stale=True) is first
    assert runs.get(run_id(1), allow_stale=False).row["toolCalls"] == 2
