"""What pytest loads in every project. It imports the rest only when something asks for it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ..replay.playback import Replay
    from .recording import AgentRun, Recording

REPLAY: "pytest.StashKey[Replay]" = pytest.StashKey()
_FLAG = "--agent-report"
_RECORDING = "agent_report_recording"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("otel-agent-report").addoption(
        _FLAG,
        nargs="?",
        const="",
        metavar="DIR",
        help="record each test that has an agent step as a run in DIR (default: report)",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """In `pytest --agent-report tests/`, the path names the tests and not the folder to write to."""
    for index, word in enumerate(args[:-1]):
        path = Path(args[index + 1].partition("::")[0])
        if word == _FLAG and (os.path.isfile(path) or (os.path.isdir(path) and any(path.rglob("*.py")))):
            args[index] += "="
            early_config.known_args_namespace.file_or_dir.append(args[index + 1])


def recording(config: pytest.Config) -> "Recording":
    if (found := config.pluginmanager.get_plugin(_RECORDING)) is None:
        from .recording import Recording

        config.pluginmanager.register(found := Recording(config), _RECORDING)
    return found


def asks_for_run(item: pytest.Item) -> bool:
    return "agent_run" in getattr(item, "fixturenames", ())


def pytest_collection_finish(session: pytest.Session) -> None:
    if any(item.get_closest_marker("agent_replay") for item in session.items):
        from .replaying import Replaying

        session.config.pluginmanager.register(Replaying())
    if any(map(asks_for_run, session.items)) or session.config.getoption(_FLAG) is not None:
        recording(session.config)


@pytest.fixture
def agent_run(request: pytest.FixtureRequest) -> "AgentRun":
    """This test's run so far: `tool_names`, `tokens`, `cost_usd` and `run`."""
    return recording(request.config).begin(request.node)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "agent_replay(*paths, strict=False, then=None, live_tools=(), live_from=None, allow_hosts=(), "
        "redact=None): answer the test's model calls and tool calls from recorded runs. Paths start from "
        "the test's folder, and a pattern makes one test for each run",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if metafunc.definition.get_closest_marker("agent_replay") is not None:
        from . import replaying

        replaying.parametrize(metafunc)


@pytest.fixture(autouse=True)
def agent_replay(request: pytest.FixtureRequest) -> "Replay | None":
    """The `Replay` of a test that has the marker `agent_replay`."""
    stash: pytest.Stash = request.node.stash
    return stash.get(REPLAY, None)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    # From the tests' reports, since under xdist other processes did the recording.
    reports = (report for group in terminalreporter.stats.values() for report in group)
    runs = [report.agent_run for report in reports if hasattr(report, "agent_run")]
    if runs or (config.getoption(_FLAG) is not None and not config.option.collectonly):
        from .summary import summary_lines

        terminalreporter.section("agent runs")
        for line in summary_lines(runs):
            terminalreporter.line(line)
