"""`prune` and the option `keep` remove what they are asked to, and nothing else."""

import shutil
import time

import pytest
from support import (
    START_NS,
    Folder,
    agent_attributes,
    assert_outputs_agree,
    run_command,
    span,
    start_program,
    tool_attributes,
    wait_until,
)

from otel_agent_report.recorder import pruning
from otel_agent_report.store import folder as layout
from otel_agent_report.store.index_rows import read_rows


@pytest.fixture
def aged(app):
    """Runs 1 to 4, which are 40, 20, 10 and 0 days old."""
    now_ms = time.time() * 1000 - START_NS / 10**6
    for trace, days in enumerate((40, 20, 10, 0), 1):
        start = now_ms - days * 86_400_000
        app.send(span(1, None, "t", start, start + 1, tool_attributes(), trace=trace))
    app.provider.force_flush()
    return app


def remaining(folder):
    index = (folder.path / "index.html").read_text("utf-8")
    numbers = [int(report["runId"], 16) for report in folder.reports()]
    assert [number for number in range(1, 5) if f"{number:032x}" in index] == numbers
    assert_outputs_agree(folder)
    return numbers


@pytest.mark.parametrize(
    ("words", "left"),
    [
        (["--older-than", "30d"], [2, 3, 4]),
        (["--keep", "1"], [4]),
        (["--keep", "0"], []),
        (["--older-than", "1w", "--keep", "3"], [2, 3, 4]),
        (["--older-than", "1d", "--dry-run"], [1, 2, 3, 4]),
    ],
)
def test_runs_go_with_their_records_and_rows(aged, words, left):
    assert run_command("prune", aged.path, *words).returncode == 0
    assert remaining(aged) == left


@pytest.mark.parametrize("words", [[], ["--older-than", "30"], ["--keep", "-1"]])
def test_an_unclear_request_removes_nothing(aged, words):
    result = run_command("prune", aged.path, *words)
    assert (result.returncode, "--older-than" in result.stderr) == (2, True)
    assert remaining(aged) == [1, 2, 3, 4]


def test_what_is_not_ours_and_what_is_running_stays(aged):
    (lookalike := aged.path / ("f" * 32)).mkdir()
    theirs = [
        lookalike / "index.html",
        aged.path / f"{1:032x}" / "notes.txt",
        aged.path / "steps" / "mine.jsonl",
    ]
    for path in theirs:
        path.write_text("{}\n")
    with aged.span("t", tool_attributes()):
        aged.provider.force_flush()
        assert "Removed 4 runs" in run_command("prune", aged.path, "--keep", "0").stdout
        assert aged.disk.report()["data"]["outcome"] == "running"
    assert all(path.read_text() == "{}\n" for path in theirs)


def test_pruning_beside_a_running_writer(tmp_path):
    source = """
        processor = otel_agent_report.install()
        while not os.path.exists("stop"):
            run(tools=5)
            processor.force_flush()
    """
    folder = Folder(tmp_path / "report")
    with start_program(tmp_path, source) as process:
        try:
            wait_until(lambda: (folder.path / "index.html").exists())
            codes = [run_command("prune", folder.path, "--keep", "3").returncode for _ in range(4)]
        finally:
            (tmp_path / "stop").touch()
        assert (codes, process.communicate()) == ([0] * 4, ("", ""))
    assert len(read_rows(layout.Folder(folder.path))[0]) == len(folder.reports())
    assert_outputs_agree(folder)


def test_a_late_span_does_not_bring_a_pruned_run_back(aged):
    run_command("prune", aged.path, "--keep", "0")
    assert remaining(aged.send(span(2, 1, "late", 0, 1, trace=4))) == []


@pytest.mark.parametrize(
    ("keep", "left"), [(2, [3, 4]), ("3", [2, 3, 4]), ("15 days", [3, 4]), ("all", [1, 2, 3, 4])]
)
def test_a_writer_with_keep_prunes_the_runs_of_others_too(aged, make_app, keep, left):
    make_app(dir=aged.path, keep=keep, quiet=True).send(
        span(1, None, "no agent step", 0, 1, trace=9)
    ).provider.force_flush()
    assert remaining(aged) == left


def test_keep_clears_the_records_that_a_killed_prune_left(aged, make_app):
    shutil.rmtree(aged.path / f"{1:032x}")
    make_app(dir=aged.path, keep=2, quiet=True).send(span(1, None, "x", 0, 1, trace=9)).provider.force_flush()
    assert remaining(aged) == [3, 4]


def test_keep_spares_a_running_run_and_counts_it_from_its_end(make_app):
    app = make_app(keep=1)
    long = app.tracer.start_span("a", attributes=agent_attributes("long"))
    for name in ("first", "second"):
        app.tracer.start_span("a", attributes=agent_attributes(name)).end()
        assert [report["name"] for report in app.reports()] == ["long", name]
    long.end()
    assert app.report()["name"] == "long"


def test_keep_prunes_in_batches_and_exactly_at_the_end(make_app, monkeypatch):
    batches, prune = [], pruning.prune
    monkeypatch.setattr(pruning, "prune", lambda *given: (batches.append(len(given[1])), prune(*given)))
    app = make_app(keep=40, format="json")
    for trace in range(1, 63):
        app.send(span(1, None, "t", trace, trace + 1, tool_attributes(), trace=trace)).provider.force_flush()
    app.provider.shutdown()
    assert batches == [5, 5, 5, 5, 2]
    assert [int(report["runId"], 16) for report in app.reports()] == list(range(23, 63))
    assert_outputs_agree(app)


def test_several_writers_with_keep(tmp_path):
    source = """
        processor = otel_agent_report.install()
        for _ in range(25):
            run(tools=3)
            processor.force_flush()
    """
    variables = {"OTEL_AGENT_REPORT_KEEP": "5"}
    programs = [start_program(tmp_path, source, name=f"{n}.py", environment=variables) for n in range(3)]
    assert [program.communicate() for program in programs] == [("", "")] * 3
    folder = Folder(tmp_path / "report")
    assert len(read_rows(layout.Folder(folder.path))[0]) == len(folder.reports()) == 5
    assert_outputs_agree(folder)
