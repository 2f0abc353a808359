"""The demo command, as a stranger runs it."""

import time

import pytest
from step_records import command, refusal
from support import Folder, agent_attributes, assert_outputs_agree, nodes, run_command, span


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    home = tmp_path_factory.mktemp("demo")
    done = run_command("demo", cwd=home)
    assert (done.returncode, done.stderr) == (0, "")
    return Folder(home / "demo-report"), done.stdout


def test_it_says_what_is_scripted_and_what_to_open(demo):
    folder, said = demo
    assert "scripted" in said
    assert said.splitlines()[-1] == f"Open {(folder.path / 'index.html').resolve().as_uri()}"
    assert (folder.path / "index.html").is_file()
    assert all(report["name"] in said for report in folder.reports())


def test_the_runs_show_every_signal(demo):
    shown = [(run["name"], run["data"]["outcome"], set(run["data"]["signals"])) for run in demo[0].reports()]
    assert shown == [
        ("audit-catalog", "ok", {"exhausted", "overBudget", "repeated", "truncated", "cacheBreaks"}),
        ("track-parcel", "ok", {"rescued", "errorResults"}),
        ("refund-order", "failed", {"errors"}),
        ("support-chat", "ok", set()),
        ("support-chat", "recovered", {"errors"}),
        ("investigate-alert", "recovered", {"errors", "retries"}),
    ]
    assert_outputs_agree(demo[0])


def test_the_runs_took_seconds_and_have_costs(demo):
    for run in demo[0].reports():
        assert 1_000 < run["durationMs"] < 60_000
        assert run["endedAt"] < time.time() * 1000
        assert run["data"]["costUsd"] > 0 and run["data"]["cachedTokens"] > 0


def test_agents_overlap_and_a_tool_holds_a_workflow(demo):
    *_, first_turn, second_turn, alert = demo[0].reports()
    assert first_turn["data"]["sessionId"] == second_turn["data"]["sessionId"]
    (together,) = nodes(alert, "parallel")
    assert [child["data"]["concurrent"] for child in together["children"]] == [True] * 3
    assert [child["kind"] for call in nodes(alert, "tool") for child in call["children"]] == ["workflow"]


def test_the_secret_is_masked_unless_a_flag_says_not(demo, tmp_path):
    assert b"Xq7vR2pL9" not in demo[0].all_bytes()
    assert command("demo", "--dir", tmp_path, "--no-redact", "--format", "json").returncode == 0
    assert b"Xq7vR2pL9" in Folder(tmp_path).all_bytes()
    assert not list(tmp_path.rglob("*.html"))


def test_a_judge_catches_the_quiet_failure(demo):
    data = demo[0].reports()[1]["data"]
    assert (data["outcome"], data["scores"], data["judging"]["chatCalls"]) == ("ok", {"grounded": False}, 1)


def test_it_keeps_out_of_a_folder_of_real_runs(app, tmp_path, monkeypatch):
    app.send(span(1, 0, "a", 0, 1, agent_attributes())).reports()
    assert "holds real runs" in refusal("demo", "--dir", app.path)
    monkeypatch.setenv("OTEL_AGENT_REPORT_DIR", str(app.path))
    assert [command("demo", "--format", "json", cwd=tmp_path).returncode for _ in range(2)] == [0, 0]
    assert len(app.reports()) == 1


def test_a_folder_that_cannot_be_written_is_an_error(tmp_path):
    (tmp_path / "file").touch()
    done = run_command("demo", "--dir", tmp_path / "file" / "report")
    assert (done.returncode, done.stdout) == (2, "")
    assert "could not be written" in done.stderr
