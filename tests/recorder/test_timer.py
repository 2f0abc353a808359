"""While a run goes on, a tick only appends to its journal. The other files follow together."""

import time

import pytest
from support import START_NS, Folder, agent_attributes, assert_outputs_agree, tool_attributes

from otel_agent_report import analysis, load_run
from otel_agent_report.cli.main import main
from otel_agent_report.model.span import Span
from otel_agent_report.options import resolve_options
from otel_agent_report.recorder.flush_mode import FlushMode
from otel_agent_report.recorder.recorder import Recorder
from otel_agent_report.store import folder as layout
from otel_agent_report.store.index_rows import read_rows


class Writer(Folder):
    """A processor's recorder, on a clock that the test moves."""

    def __init__(self, path):
        super().__init__(path)
        self.now = 0.0
        options = resolve_options(dir=path, format="json", quiet=True)
        self.recorder = Recorder(options, sees_starts=True, clock=lambda: self.now)

    def tick(self, *spans, mode=FlushMode.TICK):
        self.recorder.add(spans)
        assert self.recorder.commit(mode)

    def wait_for_report(self):
        while not any(self.path.glob("*/report.json")):
            self.now = self.recorder.due()
            self.tick()
        return self.now

    def calls_written(self):
        """By the records, the reports and the rows, which must agree."""
        assert_outputs_agree(self)
        rows, _ = read_rows(layout.Folder(self.path))
        assert sum(row["toolCalls"] for row in rows) == len(self.records())
        return len(self.records())


@pytest.fixture
def writer(tmp_path):
    yield (writer := Writer(tmp_path))
    writer.recorder.disown()


def root(trace=1, end_ns=None):
    return Span(f"{trace:032x}", f"{1:016x}", None, "a", START_NS, end_ns, agent_attributes())


def call(number, trace=1):
    times = START_NS + number, START_NS + number + 1
    return Span(f"{trace:032x}", f"{number:016x}", f"{1:016x}", "t", *times, tool_attributes())


def test_they_follow_on_the_timer_on_a_flush_and_at_the_end(writer):
    writer.tick(root(), call(2))
    assert [file.name for file in writer.path.glob("0*/*")] == [".journal"]
    assert (writer.calls_written(), writer.wait_for_report()) == (0, 2.5)
    writer.tick(call(3))
    assert writer.calls_written() == 1
    writer.tick(mode=FlushMode.FLUSH)
    assert writer.calls_written() == 2
    writer.tick(call(4), root(end_ns=START_NS + 9))
    assert (writer.calls_written(), writer.recorder.due()) == (3, None)


@pytest.mark.parametrize(("runs", "steps", "seconds"), [(20, 2, 6), (200, 2, 30), (1, 2000, 4)])
def test_the_timer_is_spaced_out_by_cost(writer, runs, steps, seconds):
    traces = range(1, runs + 1)
    writer.tick(*map(root, traces))
    writer.tick(*(call(number, trace) for trace in traces for number in range(2, steps + 1)))
    assert writer.wait_for_report() == pytest.approx(seconds, abs=0.3)


def test_a_killed_run_lasts_until_its_process_was_last_alive(writer, monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: START_NS + int(writer.now * 10**9))
    writer.tick(root(), call(2))
    wake_ups = 0
    while (due := writer.recorder.due()) < 3600:
        writer.now, wake_ups = due, wake_ups + 1
        writer.tick()
    writer.recorder.disown()
    for _ in range(2):
        assert main(["rebuild", str(writer.path)]) == 0
        data = writer.report()["data"]
        assert (data["outcome"], 3400 < data["elapsedMs"] / 1000 < 3600) == ("interrupted", True)
    assert wake_ups < 150


def test_the_commands_do_not_wait_for_it(writer):
    writer.tick(root(), call(2))
    (listed,) = analysis.list_runs(writer.path)["runs"]
    assert (listed["outcome"], listed["tool_calls"], load_run(writer.path).tool_calls) == ("running", 1, 1)
    assert analysis.stats(writer.path)["total"]["calls"] == 1


def test_the_last_runs_of_a_crowd_are_not_written_just_before_they_end(writer):
    writer.tick(*map(root, range(1, 21)))
    writer.now = 4
    writer.tick(*(root(trace, START_NS + 9) for trace in range(1, 20)))
    writer.tick(call(2, trace=20))
    assert len(writer.reports()) == 19
