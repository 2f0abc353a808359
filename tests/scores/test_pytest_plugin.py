"""The plugin, in real pytest processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import Folder

pytest.importorskip("anyio")


def run_pytest(directory, *words):
    shutil.copy(Path(__file__).with_name("sample_suite.py"), directory / "test_sample.py")
    plugins = ("-p", "otel_agent_report.testing.plugin", "-p", "anyio.pytest_plugin", "-p", "xdist.plugin")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, "--basetemp=temporary", *words],
        cwd=directory,
        env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    return done.stdout


@pytest.mark.parametrize("words", [["--agent-report", "test_sample.py"], ["--agent-report=runs", "-n", "2"]])
def test_each_test_with_an_agent_step_is_a_run_with_its_verdict(tmp_path, words):
    output = run_pytest(tmp_path, "--junitxml=junit.xml", *words)
    assert "1 failed, 7 passed, 1 skipped, 1 xfailed, 1 error" in output
    folder = Folder(tmp_path / ("runs" if "-n" in words else "report"))
    runs = {report["data"]["meta"]["case"].partition("::")[2]: report for report in folder.reports()}
    assert {case: run["data"].get("scores", {}).get("passed") for case, run in runs.items()} == {
        "test_figures_are_current": True,
        "test_wrong_order": False,
        "test_without_the_fixture": True,
        "test_async[1]": True,
        "test_async[2]": True,
        "TestUnittest::test_isolated": True,
        "test_skipped": None,
        "test_expected_failure": False,
        "test_teardown_fails": False,
    }
    assert len(folder.reports()) == len(runs) and b"I am Ann" not in folder.all_bytes()
    assert runs["test_wrong_order"]["data"]["outcome"] == "failed"
    assert "9 runs: 4 model calls, 40 tokens, ≥$0.0200 (of that, judging: 1 model call, 10 tokens, " in output
    page = str(folder.path / runs["test_wrong_order"]["runId"] / "index.html")
    case = ElementTree.parse(tmp_path / "junit.xml").find(".//testcase[@name='test_wrong_order']")
    for text in (output, case.find("failure").text):
        assert page in text and "refund" in text.partition("- agent run -")[2]
    assert case.find(".//property[@name='agent_report']").get("value") == page


def test_a_step_goes_to_the_running_test_from_any_thread_or_task(tmp_path):
    shutil.copy(Path(__file__).with_name("workers_suite.py"), tmp_path / "test_workers.py")
    assert "5 passed" in run_pytest(tmp_path, "test_workers.py")


def test_idle_it_imports_nothing_and_the_fixture_alone_leaves_no_folder(tmp_path):
    (tmp_path / "test_idle.py").write_text(
        "import sys\n"
        "def test_idle():\n"
        "    assert not [name for name in sys.modules if name.startswith(('opentelemetry', 'orjson'))]\n"
        "def test_asks(request):\n"
        "    agent_run = request.getfixturevalue('agent_run')\n"
        "    from otel_agent_report import tool\n"
        "    tool(abs)(1)\n"
        "    assert agent_run.tool_names == ['abs']\n"
    )
    output = run_pytest(tmp_path, "test_idle.py")
    assert "2 passed" in output and "1 run:" in output
    assert not (tmp_path / "report").exists()
