"""Whatever goes wrong on our side, the application carries on, is told once, and we recover."""

import gc
import os
import shutil
import threading
import time

import pytest
from support import (
    Folder,
    agent_attributes,
    assert_outputs_agree,
    run_program,
    span,
    tool_attributes,
    wait_until,
)

from otel_agent_report.cli.main import main
from otel_agent_report.ingest.sdk import queues, writer
from otel_agent_report.recorder import admission, recorder, run_writer
from otel_agent_report.recorder.flush_mode import FlushMode
from otel_agent_report.store import folder as layout
from otel_agent_report.store.index_rows import read_rows


def one_run(trace):
    return span(2, 1, "t", 1, 2, tool_attributes(), trace=trace), span(1, None, "job", 0, 3, trace=trace)


@pytest.mark.parametrize("way", ["processor", "simple"])
def test_an_unwritable_folder_is_written_once_it_can_be(make_app, tmp_path, notices_logged, way):
    (obstacle := tmp_path / "in the way").touch()
    app = make_app(way, dir=obstacle / "report")
    for trace in (1, 2):
        assert app.send(*one_run(trace)).sink.force_flush() is False
    assert "cannot write to" in notices_logged.pop()
    obstacle.unlink()
    wait_until(lambda: len(app.disk.reports()) == 2)
    assert_outputs_agree(app)


@pytest.mark.skipif(os.name == "nt", reason="this needs a limit on file size")
@pytest.mark.parametrize("room", [0, 700, 3000, 12_000])
def test_a_disk_that_fills_up_at_any_point_loses_and_repeats_nothing(tmp_path, room):
    source = f"""
        import resource, otel_agent_report.ingest.sdk.worker
        processor = otel_agent_report.install()
        run()
        processor.force_flush()
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, most))
        for _ in range(20):
            run(tools=3)
            processor.force_flush()
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
    """
    (line,) = run_program(tmp_path, source).splitlines()
    assert "cannot write to" in line
    folder = Folder(tmp_path / "report")
    assert len(folder.reports()) == len(read_rows(layout.Folder(folder.path))[0]) == 21
    assert_outputs_agree(folder)


def test_what_cannot_be_kept_while_the_disk_refuses_is_counted(
    make_app, tmp_path, notices_logged, monkeypatch
):
    monkeypatch.setattr(admission, "MAX_QUEUED_SPANS", 6)
    (obstacle := tmp_path / "in the way").touch()
    app = make_app(dir=obstacle / "report")
    for trace in range(1, 11):
        app.send(*one_run(trace)).provider.force_flush()
    obstacle.unlink()
    assert len(app.reports()) == 3
    assert read_rows(layout.Folder(app.path))[1] == 14
    notices_logged.pop()


def test_a_stuck_disk_stops_nobody_and_the_loss_is_shown(app, monkeypatch, notices_logged):
    monkeypatch.setattr(writer, "_STUCK_SECONDS", 0.2)
    monkeypatch.setattr(queues, "MAX_QUEUED_SPANS", 50)
    entered, release, write = threading.Event(), threading.Event(), run_writer.replace_file
    monkeypatch.setattr(
        run_writer, "replace_file", lambda *given: (entered.set(), release.wait(), write(*given))
    )
    app.send(*one_run(1))
    entered.wait()
    app.send(*(span(number, 1, "t", 1, 2, tool_attributes(), trace=2) for number in range(2, 202)))
    assert app.processor.force_flush(100) is False
    release.set()
    data = next(report for report in app.reports() if report["runId"].endswith("2"))["data"]
    assert (data["toolCalls"] + data["lostSpans"], 50 <= data["toolCalls"] < 60) == (200, True)
    assert "dropped and counted" in notices_logged.pop()


def test_a_slow_writer_makes_producers_wait_rather_than_lose_spans(app, monkeypatch):
    monkeypatch.setattr(queues, "MAX_QUEUED_SPANS", 40)
    for trace in range(1, 151):
        app.send(*one_run(trace))
    assert len(app.records()) == 150


def test_shutdown_is_bounded_and_can_be_repeated(app, monkeypatch, notices_logged):
    release, write = threading.Event(), run_writer.replace_file
    monkeypatch.setattr(run_writer, "replace_file", lambda *given: (release.wait(), write(*given)))
    app.send(*one_run(1)).processor.writer.close(0.3)
    app.provider.shutdown()
    app.send(*one_run(2))
    assert app.processor.force_flush() is True
    assert "rebuild" in notices_logged.pop()
    release.set()
    wait_until(app.disk.reports)


def test_a_span_that_cannot_be_read_is_counted(app, notices_logged):
    broken = span(3, 1, "t", 1, 2)
    broken._start_time = "noon"
    app.processor.on_end(None)
    app.send(broken, *one_run(1))
    assert (app.report()["data"]["toolCalls"], app.report()["data"]["lostSpans"]) == (1, 1)
    assert notices_logged
    notices_logged.clear()


@pytest.mark.parametrize("way", ["processor", "simple"])
def test_garbage_collection_may_end_spans_anywhere(make_app, way):
    app = make_app(way)

    def abandoned():
        step = app.tracer.start_span("t", attributes=tool_attributes())
        try:
            yield
        finally:
            step.end()

    thresholds = gc.get_threshold()
    gc.set_threshold(5, 1, 1000)
    try:
        for _ in range(60):
            cycle = [abandoned()]
            next(cycle[0])
            cycle.append(cycle)
            with app.span("a", agent_attributes()):
                del cycle
    finally:
        gc.set_threshold(*thresholds)
    gc.collect()
    app.provider.shutdown()
    assert len(app.disk.records()) == 60


@pytest.mark.skipif(os.name == "nt", reason="Windows will not delete a folder with an open file")
def test_a_folder_that_is_deleted_in_mid_run_is_made_again(app):
    with app.span("a", agent_attributes()):
        for _ in range(2):
            with app.span("t", tool_attributes()):
                pass
            assert app.report()["data"]["outcome"] == "running"
            shutil.rmtree(app.path)
    assert app.report()["data"]["toolCalls"] == 2
    assert (app.path / ".gitignore").exists()
    assert_outputs_agree(app)


def test_a_strangers_index_is_never_overwritten(make_app, tmp_path, notices_logged):
    (tmp_path / "index.html").write_text("mine")
    make_app(dir=tmp_path).send(*one_run(1)).provider.force_flush()
    assert (tmp_path / "index.html").read_text() == "mine"
    assert f"{1:032x}" in (tmp_path / "agent-report-index.html").read_text("utf-8")
    assert "is not ours" in notices_logged.pop()


@pytest.mark.parametrize("way", ["processor", "simple"])
def test_an_idle_run_is_written_leaves_memory_and_is_picked_up_again(make_app, monkeypatch, way):
    monkeypatch.setattr(recorder, "IDLE_SECONDS", 0.3)
    monkeypatch.setattr(run_writer, "IDLE_SECONDS", 0.3)
    app = make_app(way)
    with app.span("a", agent_attributes()):
        with app.span("t", tool_attributes()):
            pass
        wait_until(
            lambda: app.disk.records() and app.disk.reports() and not app.sink.writer._worker.recorder._runs
        )
        with app.span("t", tool_attributes()):
            pass
    assert (app.report()["data"]["outcome"], app.report()["data"]["toolCalls"]) == ("ok", 2)
    assert_outputs_agree(app)


def test_a_slow_writer_is_not_taken_for_a_stuck_one_at_exit(make_app, monkeypatch):
    monkeypatch.setitem(writer._GIVE_UP_SECONDS, FlushMode.FINAL, 1.0)
    app = make_app(redact=lambda field, text: time.sleep(0.02) or text)
    for trace in range(1, 81):
        app.send(span(1, None, "t", 0, 1, tool_attributes(result="text"), trace=trace))
    app.provider.shutdown()
    assert len(app.disk.records()) == 80


def test_an_abandoned_span_does_not_keep_its_run_running(app, monkeypatch):
    monkeypatch.setattr(recorder, "IDLE_SECONDS", 0.3)
    monkeypatch.setattr(run_writer, "IDLE_SECONDS", 0.3)
    with app.span("a", agent_attributes()):
        app.tracer.start_span("stream", attributes=tool_attributes())
    wait_until(lambda: [report["data"]["outcome"] for report in app.disk.reports()] == ["interrupted"])


def test_one_bad_span_does_not_cost_an_export_the_rest(make_app, notices_logged):
    app = make_app("simple")
    app.sink.export([None, *one_run(1)])
    assert (len(app.records()), read_rows(layout.Folder(app.path))[1]) == (1, 1)
    notices_logged.pop()


@pytest.mark.skipif(os.name == "nt", reason="this needs a limit on file size")
def test_when_only_the_pages_do_not_fit_no_span_is_said_to_be_lost(tmp_path):
    source = """
        import resource
        otel_agent_report.install()
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))
        run(tools=3)
    """
    errors = run_program(tmp_path, source)
    assert "rebuild" in errors and "lost" not in errors
    folder = Folder(tmp_path / "report")
    assert len(folder.records()) == 3
    assert main(["rebuild", str(folder.path)]) == 0
    assert len(list(folder.path.glob("*/index.html"))) == 1
