"""Forks, pools, servers, and many processes on one folder."""

import importlib.util
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import PRELUDE, Folder, assert_outputs_agree, outline, run_program, start_program, wait_until

from otel_agent_report.store import folder as layout
from otel_agent_report.store.index_rows import read_rows

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_of_every_kind_leave_their_runs(tmp_path, method):
    source = f"""
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        otel_agent_report.install()

        if __name__ == "__main__":
            context = multiprocessing.get_context({method!r})
            run()
            with context.Pool(2) as pool:  # Leaving this block kills the workers.
                pool.map(run, [1] * 4)
            with ProcessPoolExecutor(2, context) as pool:
                list(pool.map(run, [1] * 4))
            (child := context.Process(target=run)).start()
            child.join()
    """
    run_program(tmp_path, source)
    folder = Folder(tmp_path / "report")
    assert [report["data"]["outcome"] for report in folder.reports()] == ["ok"] * 10
    assert_outputs_agree(folder)


@forks
def test_a_forked_child_joins_the_trace_and_does_not_repeat_its_parents_work(tmp_path):
    source = """
        otel_agent_report.install()
        with agent():
            with tool("parent"):
                pass
            if (child := os.fork()) == 0:
                with tool("child"):
                    pass
                os._exit(0)
            os.waitpid(child, 0)
    """
    run_program(tmp_path, source)
    folder = Folder(tmp_path / "report")
    assert outline(folder.report())[1:] == ["  agent helper", "    tool parent", "    tool child"]
    assert [record["agent"] for record in folder.records()] == ["helper"] * 2
    assert_outputs_agree(folder)


def test_a_serverless_function_is_written_before_it_freezes(tmp_path):
    source = "otel_agent_report.install(); run(); os._exit(0)"
    run_program(tmp_path, source, environment={"AWS_LAMBDA_FUNCTION_NAME": "f"})
    assert Folder(tmp_path / "report").report()["data"]["toolCalls"] == 1


def test_one_trace_across_processes_is_one_report(tmp_path):
    source = """
        import subprocess
        from opentelemetry import propagate
        otel_agent_report.install()
        if len(sys.argv) > 1:
            parent = propagate.extract({"traceparent": sys.argv[1]})
            for _ in range(20):
                with tool("remote", context=parent):
                    time.sleep(0.01)
        else:
            with agent():
                propagate.inject(headers := {})
                command = [sys.executable, __file__, headers["traceparent"]]
                children = [subprocess.Popen(command) for _ in range(3)]
                assert [child.wait() for child in children] == [0, 0, 0]
    """
    run_program(tmp_path, source)
    folder = Folder(tmp_path / "report")
    assert outline(folder.report()) == ["workflow helper", "  agent helper", *["    tool remote"] * 60]
    assert_outputs_agree(folder)


def test_four_bursts_on_one_folder_lose_nothing(tmp_path):
    source = "otel_agent_report.install()\nfor _ in range(300): run(tools=30)"
    processes = [start_program(tmp_path, source, name=f"burst{number}.py") for number in range(4)]
    assert [process.communicate() for process in processes] == [("", "")] * 4
    folder = Folder(tmp_path / "report")
    assert len(folder.records()) == 4 * 300 * 30
    assert_outputs_agree(folder)
    index = (folder.path / "index.html").read_text("utf-8")
    rows, lost = read_rows(layout.Folder(folder.path))
    assert (len(rows), lost) == (1200, 0)
    assert all(row["id"] in index and row["outcome"] == "ok" for row in rows)


@pytest.mark.skipif(importlib.util.find_spec("gunicorn") is None, reason="gunicorn is not installed")
def test_a_pre_forking_server(tmp_path):
    application = """
otel_agent_report.install()
run()  # The master has a writer thread before it forks.

def application(environ, start_response):
    run()
    start_response("200 OK", [])
    return [b"ok"]
"""
    (tmp_path / "site_app.py").write_text(PRELUDE + application)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [
            sys.executable,
            "-m",
            "gunicorn",
            "--preload",
            "-w3",
            "-b",
            f"fd://{listener.fileno()}",
            "site_app",
        ]
        server = subprocess.Popen(
            command, cwd=tmp_path, pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL
        )
        try:
            url, direct = f"http://127.0.0.1:{listener.getsockname()[1]}/", urllib.request.ProxyHandler({})
            with ThreadPoolExecutor(6) as pool:
                opener = urllib.request.build_opener(direct)
                assert set(pool.map(lambda _: opener.open(url, timeout=60).read(), range(30))) == {b"ok"}
            folder = Folder(tmp_path / "report")
            wait_until(lambda: len(folder.reports()) == 31)
        finally:
            server.terminate()
            server.wait()
    assert_outputs_agree(folder)


@forks
def test_a_forked_job_that_runs_an_event_loop_and_skips_exit_hooks(tmp_path):
    source = """
        import asyncio
        if (child := os.fork()) == 0:
            otel_agent_report.install()

            async def job():
                run()

            asyncio.run(job())
            os._exit(0)
        os.waitpid(child, 0)
    """
    preloaded = "" if sys.platform == "linux" else "\n        import otel_agent_report.ingest.sdk.lifetime"
    run_program(tmp_path, preloaded + source)
    assert len(Folder(tmp_path / "report").records()) == 1


@forks
def test_a_forked_worker_does_not_wait_for_a_request_with_no_agent_step(tmp_path):
    source = """
        processor = otel_agent_report.install()
        if (child := os.fork()) == 0:
            waits = []
            processor.writer.flush = lambda *given: waits.append(given)
            tracer.start_span("GET /", attributes={"enduser.id": "u1", "session.id": "s1"}).end()
            before_agent = len(waits)
            run()
            os._exit(10 * before_agent + len(waits))
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
    """
    run_program(tmp_path, source)


@forks
@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="it changes user")
@pytest.mark.parametrize(("mode", "umask"), [(0o777, 0o022), (0o1777, 0o022), (0o777, 0o077)])
def test_two_users_of_a_folder_that_all_may_write(tmp_path, mode, umask):
    """A user whose umask keeps files private shares nothing, and still costs the other no span."""
    source = f"""
        import warnings, otel_agent_report.ingest.sdk.worker
        warnings.filterwarnings("ignore", ".*fork")  # From Python 3.12, if the last writer is still ending.
        from opentelemetry.sdk.trace import TracerProvider
        os.umask({umask})
        for user in (0, 1001, 1002):  # Root first, which loads the files that the others may not read.
            if user and (child := os.fork()):
                os.waitpid(child, 0)
                continue
            provider = TracerProvider(shutdown_on_exit=False)  # Old SDKs read their own files here.
            os.setuid(user)
            provider.add_span_processor(otel_agent_report.ReportProcessor(dir=sys.argv[1] if user else "own"))
            tracer = provider.get_tracer("program")
            run()
            provider.shutdown()
            if user:
                os._exit(0)
    """
    with tempfile.TemporaryDirectory() as shared:  # pytest's own folders are private.
        os.chmod(shared, mode)
        errors = run_program(tmp_path, source.replace("sys.argv[1]", repr(shared)))
        folder = Folder(shared)
        assert [report["data"]["outcome"] for report in folder.reports()] == ["ok", "ok"]
        if umask == 0o022:
            assert (errors, len(folder.records())) == ("", 2)
            assert all(each["runId"] in (folder.path / "index.html").read_text() for each in folder.reports())
            prune = f"""
                from otel_agent_report.cli.main import main
                main(["prune", "--keep", "0", "--dir", "own"])
                os.setuid(1002)
                sys.exit(main(["prune", "--keep", "0", "--dir", {shared!r}]))
            """
            run_program(tmp_path, prune)
            assert (folder.reports(), folder.records()) == ([], [])
        else:
            assert "rebuild" in errors and "lost" not in errors
