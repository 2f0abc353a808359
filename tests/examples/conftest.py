import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE

import pytest
from support import ROOT, Folder, assert_outputs_agree

_FOREIGN = ("OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_", "LOGFIRE_", "OTEL_")
_TOTALS = {
    "calls": "chatCalls",
    "input_tokens": "promptTokens",
    "cached_tokens": "cachedTokens",
    "output_tokens": "completionTokens",
    "tool_calls": "toolCalls",
    "tool_errors": "toolErrors",
}


@dataclass
class Outcome:
    folder: Folder
    stdout: str
    stderr: str

    def assert_equals_ledger(self, ledger=None, *, unseen_tool_errors=0):
        """A tool error that ends the run never reaches the model, so the ledger lacks it."""
        ledger = ledger or json.loads(re.search(r"The scripted model served (.*)", self.stderr)[1])
        served = {field: ledger[name] for name, field in _TOTALS.items()}
        served["toolErrors"] += unseen_tool_errors
        runs = [report["data"] for report in self.folder.reports()]
        assert {field: sum(run.get(field, 0) for run in runs) for field in served} == served
        assert ledger["calls"] > 0 and ledger["refused"] == 1
        assert_outputs_agree(self.folder)


def environment():
    """With no way to a real provider or a framework's own service."""
    inherited = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith(_FOREIGN) and not key.lower().endswith("_proxy")
    }
    return inherited | {"PYTHONUTF8": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


@pytest.fixture(scope="session")
def preloaded():
    program = [sys.executable, Path(__file__).with_name("preloaded.py")]
    with subprocess.Popen(program, env=environment(), stdin=PIPE, stdout=PIPE, text=True) as process:
        yield process


@pytest.fixture
def run_example(tmp_path, preloaded):
    """Runs an example in an empty folder: after the command *before*, or else as `python` would."""

    def run(name, *arguments, before=(), code=0, **variables):
        words = [str(ROOT / "examples" / name), *arguments]
        if before or not hasattr(os, "fork"):
            options = {"cwd": tmp_path, "env": environment() | variables, "timeout": 180}
            done = subprocess.run(
                [*(before or [sys.executable]), *words], capture_output=True, encoding="utf-8", **options
            )
        else:
            print(json.dumps([str(tmp_path), variables, words]), file=preloaded.stdin, flush=True)
            status = int(preloaded.stdout.readline())
            output = ((tmp_path / each).read_text("utf-8") for each in ("stdout", "stderr"))
            done = subprocess.CompletedProcess(words, status, *output)
        assert done.returncode == code, done.stdout + done.stderr
        ours = [line for line in done.stderr.splitlines() if line.startswith("otel-agent-report:")]
        assert all("reports are in" in line for line in ours), ours
        return Outcome(Folder(tmp_path / "report"), done.stdout, done.stderr)

    return run
