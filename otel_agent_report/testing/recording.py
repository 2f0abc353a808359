"""Recording each test as a run, with its verdict as the score `passed`."""

import os
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from opentelemetry import context, trace

from .._log import warn_once
from .._writers import open_writers
from ..helpers.evaluations import emit_score
from ..ingest.sdk.install import install
from ..load.nodes import Run
from ..load.runs import load_run
from ..model.scores import event_attributes
from ..model.sums import Sum
from ..scores import score
from ..store.folder import PAGE
from .plugin import asks_for_run

_GIST_BYTES = 2500
_REASON_CHARS = 1000


class AgentRun:
    """The run of one test, read anew each time. Its figures leave out what ran under `evaluation()`."""

    def __init__(self, item: pytest.Item, folder: str) -> None:
        self._folder = folder
        self._failed = False
        self._has_agent = bool(item.get_closest_marker("agent_replay")) or asks_for_run(item)
        self._start_ns = time.time_ns()
        # Not a workflow span, which would make a run of every test. A run's outermost span becomes its root.
        self._span = trace.get_tracer("otel_agent_report").start_span(
            item.name,
            trace.set_span_in_context(trace.INVALID_SPAN),
            attributes={"agent_report.meta.case": item.nodeid},
        )
        self._id = f"{self._span.get_span_context().trace_id:032x}"

    def __repr__(self) -> str:
        return f"<agent run {self._id[:8]}>"

    @property
    def run(self) -> Run:
        """Raises LookupError while the test has had no agent, model or tool step."""
        if (run := self._load()) is None:
            raise LookupError(
                "this test has had no agent, model or tool step; is your framework's tracing on?"
            )
        return run

    @property
    def tool_names(self) -> list[str]:
        """The names of the tools that were called, in the order in which the calls began."""
        calls = run.find("tool") if (run := self._load()) else []
        return [call.name for call in sorted(calls, key=lambda call: call.start_ms) if not call.is_judging]

    @property
    def tokens(self) -> int | None:
        """None unless the usage of every model call is known, so that a limit cannot pass by mistake."""
        return self._sum("tokens")  # type: ignore[no-any-return]

    @property
    def cost_usd(self) -> float | None:
        """None unless the cost of every model call is known."""
        return self._sum("cost_usd")  # type: ignore[no-any-return]

    def _sum(self, field: str) -> Any:
        total = Sum.of_report(run.data, judging=False) if (run := self._load()) else Sum()
        total.figures.pop("unfinishedRuns", None)  # The test's own run is open for as long as it asks.
        return None if total.is_lower_bound(field) else total.get(field)

    def _load(self) -> Run | None:
        try:
            return load_run(self._folder, self._id)
        except FileNotFoundError:
            return None

    def _end(self, report: pytest.TestReport, reason: str) -> None:
        """Give the verdict. A skipped test has none, and an expected failure is a failure."""
        passed = report.passed and not self._failed
        if not self._span.is_recording():  # The teardown failed.
            if report.failed and (run := self._load()) is not None:
                score("passed", False, comment=reason, run=run)
            return
        if not report.skipped or hasattr(report, "wasxfail"):
            emit_score(
                self._span, event_attributes("passed", passed, None if passed else reason.partition("\n")[0])
            )
            if not passed:
                self._span.set_status(trace.StatusCode.ERROR, reason)
                if self._has_agent:  # It is a run even if it failed before its first step.
                    self._span.set_attribute("gen_ai.operation.name", "invoke_workflow")
        self._span.end()


class Recording:
    """The hooks that are registered once recording has been asked for."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._flag: str | None = config.getoption("--agent-report")
        self._folder: str | None = None
        self._own_writers: set[object] = set()
        self._item: pytest.Item | None = None  # The running test, if it is to be recorded.
        self._run: AgentRun | None = None
        self._in_test_body = False
        self._trace_ids: set[int] = set()  # Of the tests so far.
        # Not `context.get_current`, which some modules import by name.
        self._attached_context, patch = context._RUNTIME_CONTEXT.get_current, pytest.MonkeyPatch()
        patch.setattr(context._RUNTIME_CONTEXT, "get_current", self._current_context)
        config.add_cleanup(patch.undo)

    def begin(self, item: pytest.Item) -> AgentRun:
        if self._run is None:
            self._run = AgentRun(item, self._install())
            self._trace_ids.add(self._run._span.get_span_context().trace_id)
        return self._run

    def _current_context(self) -> context.Context:
        """The context of any thread or task, with the running test's span in place of none or an older one.

        A new thread has no span, and a pool's thread or a long-lived task keeps the one that it last had.
        """
        attached, run = self._attached_context(), self._run
        span = trace.get_current_span(attached)
        trace_id = span.get_span_context().trace_id
        if run is None:
            is_stale = trace_id in self._trace_ids
        elif trace_id == run._span.get_span_context().trace_id:
            is_stale = False
        else:
            is_older = (getattr(span, "start_time", None) or run._start_ns) < run._start_ns
            is_stale = not trace_id or trace_id in self._trace_ids or is_older
        if is_stale:
            return trace.set_span_in_context(run._span if run else trace.INVALID_SPAN, attached)
        return attached

    def _install(self) -> str:
        """Record with the application's own options, such as its prices and masking. Returns the folder."""
        others = [writer for writer in open_writers() if writer not in self._own_writers]
        theirs = max(
            (writer.options for writer in others), key=lambda each: each.dir == self._folder, default=None
        )
        if self._folder is None:
            self._folder = self._choose_folder(theirs and theirs.dir)
        options: Any = theirs._asdict() if theirs else {}
        if options.get("dir") != self._folder:
            options |= {"dir": self._folder, "quiet": True, "log": False}
        if (writer := install(**options).writer) not in others:
            self._own_writers.add(writer)
        return self._folder

    def _choose_folder(self, theirs: str | None) -> str:
        folder = self._flag or theirs or os.environ.get("OTEL_AGENT_REPORT_DIR", "").strip()
        if not folder and self._flag is None:  # Only the fixture asked, so leave nothing in the project.
            return str(self._config._tmp_path_factory.mktemp("report"))  # type: ignore[attr-defined]
        return os.path.abspath(self._config.invocation_params.dir / os.path.expanduser(folder or "report"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        if self._flag is not None or asks_for_run(item):
            self._item = item
        try:
            return (yield)
        finally:
            self._item = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        # Fixtures of wider scope come first. They belong to no one test, and may set the tracer provider.
        if self._item is not None and fixturedef.scope == "function":
            self.begin(self._item)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        if self._item is not None:
            self.begin(item)
        self._in_test_body = True
        try:
            return (yield)
        finally:
            self._in_test_body = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        if (run := self._run) is None:
            return report
        if self._in_test_body:  # The report of a subtest.
            run._failed |= report.failed
            return report
        if report.when == "call" or not report.passed:
            run._end(report, call.excinfo.exconly()[:_REASON_CHARS] if call.excinfo else "failed")
        try:
            _add_to_report(run, report)
        except (OSError, ValueError) as error:
            warn_once("pytest", f"a test's run could not be read ({error})")
        if report.when == "teardown":
            self._run = None
        return report


def _add_to_report(agent_run: AgentRun, report: Any) -> None:
    if not (report.failed or report.when == "teardown") or (run := agent_run._load()) is None:
        return
    if report.when == "teardown":  # JUnit XML takes its properties from this report.
        report.user_properties.append(("agent_report", _page(run.path)))
        report.agent_run = {
            "index": _page(run.path.parent),
            "totals": Sum.of_report(run.data).figures,
            "judging": run.data.get("judging", {}),
        }
    if report.failed:
        from ..analysis import show

        gist = f"{show(run, limit=_GIST_BYTES)}\nPage: {_page(run.path)}"
        # Into the failure itself, which JUnit XML and --show-capture=no keep, unlike report.sections.
        if hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("agent run", gist)
        else:
            report.longrepr = f"{report.longrepr}\n\n{gist}"


def _page(folder: Path) -> str:
    return str(folder / PAGE if (folder / PAGE).exists() else folder)
