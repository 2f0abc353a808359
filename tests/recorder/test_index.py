"""The index follows the folder, also when people move or delete runs without the hidden files."""

import shutil

import pytest
from support import Folder, span, tool_attributes

from otel_agent_report import analysis
from otel_agent_report.cli.main import main
from otel_agent_report.recorder import index


@pytest.fixture(params=["small", "large"])
def record(request, make_app, monkeypatch):
    """Records runs from a new process each time. A large index is appended to, not rewritten."""
    if request.param == "large":
        monkeypatch.setattr(index, "_SMALL_BYTES", 0)

    def record(path, *traces):
        runs = (span(1, None, "t", trace, trace + 1, tool_attributes(), trace=trace) for trace in traces)
        make_app(dir=path, quiet=True).send(*runs).provider.shutdown()

    return record


def on_index(path):
    page = (path / "index.html").read_text("utf-8")
    return [trace for trace in range(1, 30) if f"{trace:032x}" in page]


def listed(path):
    return sorted(int(run["prompt_id"], 16) for run in analysis.list_runs(path)["runs"])


def visible(path):
    return [entry for entry in path.iterdir() if not entry.name.startswith(".")]


def test_runs_deleted_with_a_wildcard_leave_the_list_and_the_index(record, tmp_path):
    record(tmp_path, *range(1, 21))
    for entry in visible(tmp_path):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    assert listed(tmp_path) == []
    record(tmp_path, 21)
    assert listed(tmp_path) == on_index(tmp_path) == [21]


def test_old_runs_deleted_by_hand_leave_the_index(record, tmp_path):
    record(tmp_path, *range(1, 21))
    for trace in (1, 2):
        shutil.rmtree(tmp_path / f"{trace:032x}")
    record(tmp_path, 21)
    assert listed(tmp_path) == on_index(tmp_path) == list(range(3, 22))


def test_runs_moved_with_a_wildcard_stay_on_the_index_and_can_be_pruned(record, tmp_path):
    record(tmp_path / "report", *range(1, 21))
    (moved := tmp_path / "moved").mkdir()
    for entry in visible(tmp_path / "report"):
        entry.rename(moved / entry.name)
    record(moved, 21)
    assert listed(moved) == on_index(moved) == list(range(1, 22))
    assert main(["prune", str(moved), "--keep", "2"]) == 0
    assert (on_index(moved), len(Folder(moved).records())) == ([20, 21], 2)
