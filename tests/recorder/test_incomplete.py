"""A run whose root span has not arrived is running for a while, and then incomplete."""

import pytest
from support import START_NS, Folder, agent_attributes, chat_attributes

from otel_agent_report.cli.main import main
from otel_agent_report.limits import IDLE_SECONDS
from otel_agent_report.model.span import Span
from otel_agent_report.options import resolve_options
from otel_agent_report.recorder.flush_mode import FlushMode
from otel_agent_report.recorder.recorder import Recorder


class Exporter(Folder):
    """A recorder that sees only ended spans, on a clock that the test moves."""

    def __init__(self, path):
        super().__init__(path)
        self.now = 0
        self.recorder = Recorder(resolve_options(dir=path, quiet=True), clock=lambda: self.now)

    def send(self, number, parent, attributes, *, end=5, **more):
        ids = "1" * 32, f"{number:016x}", parent and f"{parent:016x}"
        span = Span(*ids, "step", START_NS + number, START_NS + end * 10**6, attributes, **more)
        self.recorder.add([span])
        assert self.recorder.commit(FlushMode.EXPORT)

    def wait(self, seconds):
        self.now += seconds
        assert self.recorder.commit()


@pytest.fixture
def exporter(tmp_path):
    yield (exporter := Exporter(tmp_path))
    exporter.recorder.close()


@pytest.mark.parametrize("failed", [False, True])
def test_it_is_neither_ok_nor_failed_until_the_root_arrives(exporter, failed):
    exporter.send(2, 1, chat_attributes(5, 1), failed=failed)
    assert (exporter.report()["data"]["outcome"], exporter.records()) == ("running", [])
    exporter.wait(IDLE_SECONDS)
    report = exporter.report()
    assert (report["data"]["outcome"], report["status"], "endedAt" in report) == ("incomplete", "ok", False)
    assert main(["check", str(exporter.path), "--max-error-rate", "100%"]) != 0

    exporter.send(1, None, agent_attributes("coder", **{"session.id": "s1"}), end=9)
    assert exporter.report()["data"]["outcome"] == ("recovered" if failed else "ok")
    assert [(record["agent"], record["session_id"]) for record in exporter.records()] == [("coder", "s1")]


@pytest.mark.parametrize(
    ("attributes", "resource", "name"),
    [
        ({"gen_ai.agent.name": "coder"}, {"service.name": "shop"}, "coder"),
        ({}, {"service.name": "shop"}, "shop"),
    ],
)
def test_it_is_named_for_its_agent_or_service(exporter, attributes, resource, name):
    exporter.send(2, 1, chat_attributes(5, 1, **attributes), resource=resource)
    assert exporter.report()["name"] == name


def test_a_missing_remote_caller_leaves_the_run_complete(exporter):
    exporter.send(2, 1, chat_attributes(5, 1), remote_parent=True)
    assert (exporter.report()["data"]["outcome"], len(exporter.records())) == ("ok", 1)


def test_records_wait_for_the_root_only_so_long(exporter):
    for number in range(2, 6):
        exporter.send(number, 1, chat_attributes(5, 1))
        exporter.wait(IDLE_SECONDS / 3)
    assert (exporter.report()["data"]["outcome"], len(exporter.records())) == ("running", 4)
