"""A kill at any file operation, or part of the way through any write, breaks no promise.

A kill leaves the files as they are at that instant, with no lock held, and so does a copy of them. So each
piece of work runs once, its folder is copied between every two operations, and a successor gets each copy.
"""

import io
import json
import os
import re
import shutil
import sys
from contextlib import contextmanager
from operator import eq
from pathlib import Path
from typing import NamedTuple

import pytest
from support import (
    START_NS,
    App,
    Folder,
    agent_attributes,
    assert_outputs_agree,
    chat_attributes,
    nodes,
    span,
    tool_attributes,
)

from otel_agent_report.analysis.records.source import finish_killed_runs
from otel_agent_report.cli.main import main
from otel_agent_report.model.span import Span
from otel_agent_report.options import resolve_options
from otel_agent_report.recorder import index
from otel_agent_report.recorder.flush_mode import FlushMode
from otel_agent_report.recorder.pruning import select_for_pruning
from otel_agent_report.recorder.recorder import Recorder
from otel_agent_report.store import folder as layout
from otel_agent_report.store.index_rows import read_rows

pytestmark = pytest.mark.skipif(os.name == "nt", reason="these copy files that are open and locked")

FLUSH = FlushMode.FLUSH
DAY_MS = 86_400_000
PAGE_ROW = re.compile(rb"\t(\[[^\t\n]*)\t\n")


class Kill(NamedTuple):
    moment: str
    files: dict  # By relative path: its bytes, or None for a directory.
    flushed: tuple  # The steps that a flush had returned for.


def copy_of(root):
    """Each file's bytes, and its inode, which tells a write from a rename."""
    files, inodes, stack = {}, {}, [root]
    while stack:
        for entry in list(os.scandir(stack.pop())):
            name = entry.path[len(str(root)) + 1 :]
            files[name], inodes[name] = None if entry.is_dir() else Path(entry).read_bytes(), entry.inode()
            stack += [entry.path] * entry.is_dir()
    return files, inodes


def torn(old, new):
    """What is left if the write that made *new* of *old* stops early."""
    start = [*map(eq, old, new), False].index(False)
    first_line_end = new.find(b"\n", start) + 1
    cuts = {start + 1, start + 30, first_line_end, len(new) - 9, len(new) - 1}
    return [new[:cut] + old[cut:] for cut in sorted(cuts) if start < cut < len(new)]


def kills_during(work, root, flushed=()):
    """Every state that *root* passes through, the last being the one that *work* leaves."""
    files, inodes = copy_of(root)
    kills = [Kill("at the start", files, ())]

    def look():
        nonlocal inodes
        before, (files, new_inodes) = kills[-1], copy_of(root)
        changed = sorted({name for name, _ in files.items() ^ before.files.items()})
        for name in changed:
            if files.get(name) and inodes.get(name) == new_inodes[name]:
                parts = torn(before.files[name], files[name])
                for part in parts[:1] if name.endswith(".tmp") else parts:  # Nothing reads those.
                    moment = f"{name} torn at byte {len(part)} of {len(files[name])}"
                    kills.append(Kill(moment, before.files | {name: part}, before.flushed))
        if changed:
            kills.append(Kill(f"after a change to {changed}", files, ()))
        kills[-1], inodes = kills[-1]._replace(flushed=tuple(flushed)), new_inodes

    def on_call(_, event, function):
        """It names no operation, so that none can be forgotten."""
        if event == "c_call" and (
            function.__module__ in ("posix", "io", "_io") or isinstance(function.__self__, io.IOBase)
        ):
            look()

    previous = sys.getprofile()
    sys.setprofile(on_call)
    try:
        work()
    finally:
        sys.setprofile(previous)
    look()
    return kills


@contextmanager
def left_by(kill, root):
    shutil.rmtree(root)
    root.mkdir()
    for name, data in sorted(kill.files.items()):
        (root / name).mkdir() if data is None else (root / name).write_bytes(data)
    try:
        yield root / "report"
    except BaseException as error:
        error.add_note(f"killed: {kill.moment}")
        raise


def step(trace, number, parent, start_ms, end_ms, attributes):
    end_ns = None if end_ms is None else START_NS + end_ms * 10**6
    ids = f"{trace:032x}", f"{number:016x}", parent and f"{parent:016x}"
    return Span(*ids, "step", START_NS + start_ms * 10**6, end_ns, attributes)


def three_runs(path, flushed, way="processor"):
    """Run 1 stays open, and goes past midnight, while the others come and go."""
    options = resolve_options(dir=path, quiet=True)
    recorder, added = Recorder(options, sees_starts=way == "processor", durable=way == "serve"), []

    def write(mode, *spans):
        added.extend((each.trace_id, each.id) for each in spans if each.end_ns)
        recorder.add(each for each in spans if each.end_ns or way == "processor")
        assert recorder.commit({"exporter": FlushMode.EXPORT, "serve": FlushMode.TICK}.get(way, mode))
        if mode is FLUSH or way != "processor":  # These two answer only once the spans are stored.
            flushed[:] = added

    write(
        FLUSH,
        step(1, 1, None, 0, None, agent_attributes()),
        step(1, 2, 1, 1, 2, chat_attributes(10, 1)),
        step(1, 3, 1, 3, 4, tool_attributes(arguments={"q": 1})),
        step(1, 4, 1, 5, None, tool_attributes()),
    )
    write(FlushMode.TICK, step(1, 5, 1, 6, 7, tool_attributes(arguments={"q": 2})))
    # This agent's usage gets a record, which is taken out again when its model call arrives.
    write(FLUSH, step(2, 1, None, 10, 19, agent_attributes(**{"gen_ai.usage.input_tokens": 7})))
    write(FLUSH, step(2, 2, 1, 11, 12, chat_attributes(7)))
    write(FLUSH, step(2, 3, 2, 11, 12, chat_attributes(7, 1)))  # An inner span corrects that call's record.
    write(
        FLUSH,
        step(1, 4, 1, 5, 8, tool_attributes()),
        step(1, 6, 1, DAY_MS, DAY_MS + 1, chat_attributes(20, 2)),
        step(1, 1, None, 0, DAY_MS + 2, agent_attributes()),
        step(3, 1, None, DAY_MS + 3, DAY_MS + 4, tool_attributes()),
    )
    assert recorder.close()


def next_writer(path):
    app = App(dir=path, quiet=True)
    # On a later day, so that its own record does not happen to mend a torn one.
    app.send(span(1, None, "t", 5 * DAY_MS, 5 * DAY_MS + 1, tool_attributes(), trace=9)).provider.shutdown()


def any_command(path):
    finish_killed_runs(layout.Folder(path), pytest.fail)


def rebuild(path):
    is_report_folder = (path / ".agent-report").exists()
    assert main(["rebuild", str(path)]) == (0 if is_report_folder else 2)


def prune(path, *words):
    assert main(["prune", str(path), *(words or ("--keep", "1"))]) == 0


def assert_files_are_whole(path):
    for report in path.glob("*/report.json"):
        json.loads(report.read_bytes())
    for page in path.glob("*/index.html"):
        assert page.read_bytes().endswith(b"</html>")


def outcomes_on_index(path):
    if not (path / "index.html").exists():
        return {}
    page = (path / "index.html").read_bytes()
    assert page.endswith(b"</html>")
    rows = sorted(map(json.loads, PAGE_ROW.findall(page)), key=lambda row: row[1])  # By revision.
    return {row[0]: row[3] for row in rows}


def assert_promises_hold(path, flushed=()):
    folder = Folder(path)
    assert_files_are_whole(path)
    assert_outputs_agree(folder)
    reports, records = folder.reports(), folder.records()
    outcomes = {report["runId"]: report["data"]["outcome"] for report in reports}
    assert set(outcomes.values()) <= {"ok", "interrupted", "incomplete"}
    assert {page.parent.name for page in path.glob("*/index.html")} == outcomes.keys()
    assert {run.name for run in path.glob("0*")} == outcomes.keys()
    assert {row["id"]: row["outcome"] for row in read_rows(layout.Folder(path))[0]} == outcomes
    assert outcomes_on_index(path) == outcomes
    ended = {
        (report["runId"], step_id)
        for report in reports
        for node in nodes(report)
        if "endedAt" in node
        for step_id in (node["id"], *node["data"].get("mergedSpans", ()))
    }
    assert ended >= {*flushed, *((record["prompt_id"], record["step_id"]) for record in records)}
    assert not path.exists() or (path / ".gitignore").read_text() == "*\n"


@pytest.fixture(autouse=True)
def index_size(request, monkeypatch):
    """A new writer replaces a small index, and appends to a large one."""
    if getattr(request, "param", "small") == "large":
        monkeypatch.setattr(index, "_SMALL_BYTES", 0)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


def kills_of_a_writer(root, way="processor"):
    flushed = []
    return kills_during(lambda: three_runs(root / "report", flushed, way), root, flushed)


@pytest.mark.parametrize(
    ("way", "successor", "index_size"),
    [("processor", any_command, "small"), ("exporter", rebuild, "small"), ("serve", next_writer, "large")],
    indirect=["index_size"],
)
def test_a_writer_killed_anywhere(root, way, successor):
    kills = kills_of_a_writer(root, way)
    assert len(kills) > 100, "the operations were not seen"
    for kill in kills:
        with left_by(kill, root) as path:
            assert_files_are_whole(path)
            successor(path)
            assert_promises_hold(path, kill.flushed)
            assert not list(path.rglob("*.tmp"))


@pytest.mark.parametrize(
    ("successor", "index_size"),
    [(any_command, "large"), (any_command, "small"), (rebuild, "small")],
    indirect=["index_size"],
)
def test_a_successor_killed_anywhere(root, successor):
    """It finds an open run with a torn record, and a finished one."""
    first = next(kill for kill in kills_of_a_writer(root) if "2027-01-02.jsonl torn" in kill.moment)
    with left_by(first, root) as path:
        kills = kills_during(lambda: successor(path), root)
    expected = Folder(path).records()
    for kill in kills:
        with left_by(kill, root) as path:
            assert_files_are_whole(path)
            any_command(path)
            assert_promises_hold(path, first.flushed)
            assert Folder(path).records() == expected


def by_step(records):
    return sorted(records, key=lambda record: (record["prompt_id"], record["step_id"]))


def test_a_rebuild_of_deleted_files_killed_anywhere_can_be_redone(root):
    three_runs(path := root / "report", flushed := [])
    expected = by_step(Folder(path).records())
    shutil.rmtree(path / "steps")
    for file in [*path.rglob("index.html"), *path.glob("*/report.json"), path / ".agent-report" / "runs"]:
        file.unlink()
    for kill in kills_during(lambda: rebuild(path), root):
        with left_by(kill, root):
            rebuild(path)
            assert_promises_hold(path, flushed)
            assert by_step(Folder(path).records()) == expected


def runs_in(path):
    return sorted(int(each.name, 16) for each in path.glob("0*"))


@pytest.mark.parametrize("meanwhile", [any_command, rebuild])
def test_a_prune_killed_anywhere_can_be_redone(root, meanwhile):
    three_runs(path := root / "report", [])
    for kill in kills_during(lambda: prune(path), root):
        with left_by(kill, root):
            assert_files_are_whole(path)
            meanwhile(path)
            prune(path)
            assert_promises_hold(path)
            assert (runs_in(path), len(Folder(path).records())) == ([3], 1)
            assert not list(path.rglob("*.tmp"))


def runs_with_records(path):
    return sorted({int(record["prompt_id"], 16) for record in Folder(path).records()})


@pytest.mark.parametrize(("deleted", "keep", "left"), [(1, 2, [2, 3]), (1, 3, [1, 2, 3]), (3, 1, [2, 3])])
def test_records_of_a_run_deleted_by_hand_go_once_enough_runs_are_newer(root, deleted, keep, left):
    three_runs(path := root / "report", [])
    shutil.rmtree(path / f"{deleted:032x}")
    kills = kills_during(lambda: rebuild(path), root)
    for kill in [kill for kill in kills if "report/.agent-report/" in kill.moment]:
        with left_by(kill, root):
            rebuild(path)
            prune(path, "--keep", str(keep))
            assert runs_with_records(path) == left
            assert runs_in(path) == [run for run in left if run != deleted]


def test_records_of_a_run_deleted_by_hand_go_by_the_end_of_the_last(app):
    app.send(span(2, 1, "t", 0, 1, tool_attributes()), span(3, 1, "t", 2, DAY_MS, tool_attributes()))
    app.provider.shutdown()
    shutil.rmtree(app.path / f"{1:032x}")
    for days, selected in ((0.5, 0), (1.5, 1)):
        before_ms = START_NS / 10**6 + days * DAY_MS
        rows = select_for_pruning(layout.Folder(app.path), ended_before_ms=before_ms, keep=None)
        assert len(rows) == selected


def test_a_new_run_with_the_id_of_a_deleted_one_is_not_pruned(root):
    three_runs(path := root / "report", [])
    shutil.rmtree(path / f"{1:032x}")
    rebuild(path)
    recorder = Recorder(resolve_options(dir=path, quiet=True), sees_starts=True)
    recorder.add([step(1, 7, None, 0, None, agent_attributes())])
    recorder.commit(FlushMode.JOURNAL)
    prune(path, "--keep", "0")
    assert runs_in(path) == [1]
    recorder.close()
