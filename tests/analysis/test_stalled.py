"""`stalled`, and how the commands see runs that are live, paused or killed."""

import os
import shutil
import subprocess
import sys
import textwrap
from contextlib import ExitStack, suppress

import pytest
from step_records import answer, command, refusal
from support import Folder, agent_attributes, chat_attributes, span, tool_attributes, wait_until

from otel_agent_report import analysis, load_run, tool, workflow
from otel_agent_report.analysis import list_runs, stalled


def stalled_runs(source, **selection):
    return [entry["prompt_id"] for entry in stalled(source, **selection)["stalled"]]


def test_what_counts_as_following(log, saved):
    log.run("last").model().tool("t", error="e")
    log.run("answered").tool("t", error="e").model()
    log.run("another tool").tool("t", error="e").tool("u")
    log.run("overlap").tool("t", 500, error="e").tool("u", 900, at=100)
    log.run("inside").tool("delegate", 5000, error="e").model(at=100)
    log.run("at once").tool("t", 0.2, error="e").model(at=0)
    log.run("rounded").tool("t", 100.7, error="e").model(at=100)
    log.run("second error").tool("t", error="e").model(error="HTTP 500")
    log.run("paused").tool("t", 500, error="e").tool("ask", at=10, state="paused")
    log.run("fine").model().tool("t")
    assert stalled_runs(saved()) == ["last", "overlap", "inside", "second error"]


def test_one_prompt_id_in_two_sessions(log, saved):
    log.run("p", session_id="a").tool("t", error="e").run("p", session_id="b").model()
    assert [entry["session_id"] for entry in stalled(saved())["stalled"]] == ["a"]


def test_a_long_call_from_the_middle_of_a_run_has_the_last_word(log, saved):
    log.run("f" * 32).model(session_id=None).model(session_id="first").model(session_id="later")
    log.tool("slow", 9000, at=4000, error="e", session_id="first").model(at=5000).model(at=7000)
    log.records.reverse()
    assert [(each["tool"], each["session_id"]) for each in stalled(saved())["stalled"]] == [("slow", "first")]


def test_a_selection_does_not_hide_what_followed(log, saved):
    log.run("answered").tool("t", error="e").model(at=86_400_000)
    log.run("stuck").tool("t", error="e").run("elsewhere").tool("u", error="e")
    assert stalled_runs(saved(), where="tool=t", until="2027-03-05") == ["stuck"]


def test_exit_codes(log, saved):
    log.model()
    assert answer("stalled", saved())["stalled"] == []
    log.tool("t", error="ETIMEDOUT")
    (entry,) = answer("stalled", saved(), code=1)["stalled"]
    assert (entry["prompt_id"], entry["session_id"], entry["error"], entry["tool"]) == (
        "run-1",
        "s",
        "ETIMEDOUT",
        "t",
    )


def test_a_run_that_failed_outside_any_call(app):
    app.send(
        span(2, 1, "chat", 1, 2, chat_attributes(5, 5)),
        span(1, 0, "a", 0, 9, agent_attributes(), error="bad JSON"),
    )
    app.reports()
    assert [(each["reason"], each["error"]) for each in stalled(app.path)["stalled"]] == [
        ("failed", "bad JSON")
    ]


def test_a_paused_run_is_not_stalled(app):
    with workflow("w", tracer_provider=app.provider) as run:
        with tool("t") as step:
            step.fail("needs approval")
        run.pause()
    assert app.report()["data"]["outcome"] == "paused"
    assert stalled_runs(app.path) == []


@pytest.fixture
def agent_process(tmp_path):
    """One that has had a tool fail, and is now inside another."""
    script = """
        import sys
        from otel_agent_report import install, tool, workflow
        from opentelemetry.trace import get_tracer_provider
        install(dir=sys.argv[1])
        with workflow("nightly", session_id="s-1"):
            with tool("fetch") as step:
                step.fail("ETIMEDOUT")
            with tool("deploy"):
                get_tracer_provider().force_flush()
                sys.stdin.read()
    """
    folder = tmp_path / "report"
    with subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(script), folder], stdin=subprocess.PIPE
    ) as process:
        wait_until(
            lambda: Folder(folder).records() and b"deploy" in next(folder.glob("*/.journal")).read_bytes()
        )
        yield process, folder
        process.kill()


def assert_died_in_deploy(result):
    (entry,) = result["stalled"]
    assert (entry["reason"], entry["tool"], entry["session_id"]) == ("interrupted", "deploy", "s-1")


def test_a_live_run_is_not_stalled_until_it_is_killed(agent_process):
    process, folder = agent_process
    assert answer("stalled", folder)["stalled"] == []
    assert [run["outcome"] for run in list_runs(folder)["runs"]] == ["running"]
    assert load_run(folder).focus.name == "deploy"
    process.kill()
    process.wait()
    assert_died_in_deploy(answer("stalled", folder, code=1))
    assert Folder(folder).report()["data"]["outcome"] == "interrupted"
    assert "1 interrupted run" in answer("check", folder, "--max-p95", "1h", code=2)["checks"][0]["message"]


@pytest.mark.skipif(sys.platform == "win32", reason="a folder's mode means little on Windows")
def test_a_killed_run_in_a_read_only_folder(agent_process):
    import json

    process, folder = agent_process
    process.kill()
    process.wait()
    program = [sys.executable, "-m", "otel_agent_report", "stalled", folder, "--json"]
    if os.geteuid() == 0:  # Root writes anywhere, unless it gives that up.
        program[:0] = [shutil.which("setpriv") or pytest.skip("no setpriv"), "--bounding-set=-dac_override"]
    before = Folder(folder).all_bytes()
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    done = subprocess.run(program, capture_output=True, text=True)
    subprocess.run(["chmod", "-R", "u+w", folder], check=True)
    assert done.returncode == 1, done.stderr
    assert_died_in_deploy(json.loads(done.stdout))
    assert Folder(folder).all_bytes() == before


def test_a_folder_with_no_records_says_so(make_app):
    app = make_app(records=False)
    app.send(span(2, 1, "t", 1, 2, tool_attributes()), span(1, 0, "a", 0, 9, agent_attributes())).reports()
    for words in (
        ["stats"],
        ["stalled"],
        ["findings"],
        ["check", "--max-cost=1"],
        ["list", "--where=tool=x"],
    ):
        assert "records=True" in refusal(*words, app.path)
    assert answer("list", app.path)["runs"][0]["tool_calls"] == 1


def test_a_file_of_another_kind_is_no_pass(tmp_path):
    (path := tmp_path / "spans.jsonl").write_text('{"resourceSpans": []}\n')
    assert "no line is a step record" in refusal("stalled", path)


def test_a_run_that_fell_silent_is_listed_apart_and_passes_no_check(make_app):
    app = make_app("simple")
    for trace, root in ((1, [span(1, 0, "a", 0, 9, agent_attributes())]), (2, [])):
        app.send(span(2, 1, "c", 1, 2000, chat_attributes(5, 5), trace=trace), *root)
    app.send(span(2, 1, "a", 0, 9, chat_attributes(5, 5), trace=3, remote=True))  # Its caller is elsewhere.
    app.provider.shutdown()
    result = answer("stalled", app.path, code=1)
    assert result["stalled"] == []
    assert [(each["prompt_id"][-1], each["silent_since"]) for each in result["silent"]] == [
        ("2", "2027-01-01T00:00:02.000Z")
    ]
    assert "silent since" in command("stalled", app.path).stdout
    (verdict, _) = answer("check", app.path, "--max-tokens", "1k", code=2)["checks"]
    assert (verdict["status"], verdict["runs"]) == ("unknown", [f"{2:032x}"])
    assert answer("check", app.path, "--max-tokens", "1k", "--where", "outcome=ok")["ok"]


def test_a_run_that_recovers_while_the_records_are_read_is_healthy(app):
    with ExitStack() as going_on:
        going_on.enter_context(workflow("w", tracer_provider=app.provider))
        with suppress(KeyError), tool("search"):
            raise KeyError("no")

        def recover(_):
            tool("search")(abs)(1)
            going_on.close()
            app.provider.force_flush()

        assert analysis.stalled(analysis.Source(app.path, on_progress=recover))["stalled"] == []


def test_a_run_that_ends_while_the_records_are_read_does_not_lack_them(app):
    def add_run(trace):
        app.send(span(1, 0, "c", 0, 9, chat_attributes(5, 5), trace=trace)).reports()

    add_run(1)
    assert analysis.check(analysis.Source(app.path, on_progress=lambda _: add_run(2)), max_tokens=100)["ok"]
