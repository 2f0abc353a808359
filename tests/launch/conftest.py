import os
import re
import runpy
import subprocess
import sys
import textwrap
import threading

import pytest
from support import ROOT, Folder

_FOREIGN = ("OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_", "LOGFIRE_", "OTEL_", "PYTEST_")
_TOTALS = {"calls": "chatCalls", "input_tokens": "promptTokens", "output_tokens": "completionTokens"}


class Launcher(Folder):
    """Runs programs under `run` in an empty folder, with every client pointed at the scripted model."""

    def __init__(self, folder, server):
        super().__init__(folder / "report")
        self.folder, self.server = folder, server
        self.variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_FOREIGN) and not name.lower().endswith("_proxy")
        }
        self.variables |= {
            "OPENAI_BASE_URL": server.url,
            "ANTHROPIC_BASE_URL": server.url.removesuffix("/v1"),
        }
        self.variables |= {"OPENAI_API_KEY": "none", "ANTHROPIC_API_KEY": "none", "PYTHONUTF8": "1"}

    def write(self, source, name="app.py"):
        (self.folder / name).write_text(textwrap.dedent(source), encoding="utf-8")

    def start(self, *command, flags=(), plain=False, **variables):
        launcher = [] if plain else [sys.executable, "-m", "otel_agent_report", "run", *flags, "--"]
        return subprocess.Popen(
            [*launcher, *(command or [sys.executable, "app.py"])],
            cwd=self.folder,
            env=self.variables | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def finish(self, process, status=0):
        """Its output, and its errors without the folder and the run ids."""
        output, errors = process.communicate(timeout=180)
        assert process.returncode == status, output + errors
        errors = errors.replace(self.folder.as_uri(), "...").replace(str(self.folder), "...")
        return output, re.sub("[0-9a-f]{32}", "ID", errors).replace("\\", "/")

    def run(self, *command, status=0, **more):
        return self.finish(self.start(*command, **more), status)

    def assert_equals_ledger(self):
        runs = [report["data"] for report in self.reports()]
        recorded = {name: sum(run.get(field, 0) for run in runs) for name, field in _TOTALS.items()}
        assert recorded == {name: self.server.ledger[name] for name in _TOTALS}
        assert recorded["calls"]


@pytest.fixture
def launcher(tmp_path, monkeypatch, quick_start):
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(__file__), prepend=os.pathsep)  # For `untraced`.
    with runpy.run_path(str(ROOT / "examples" / "model_server.py"))["ModelServer"]() as server:
        server.ledger["refused"] = 1  # No 429 first.
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield Launcher(tmp_path, server)
        server.shutdown()
