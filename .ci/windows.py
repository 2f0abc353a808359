"""A check of the Windows code for locks and files: the demo, a killed run, and a corrected record."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

HANGS = """
import time
from otel_agent_report import agent, install, meta, tool

processor = install(dir="report", quiet=True)
with agent("support"):
    with tool("done"):
        pass
    processor.force_flush()
    meta(tenant="acme")
    with tool("stuck"):
        processor.force_flush()
        print(flush=True)
        time.sleep(60)
"""


def command(folder, *words):
    result = subprocess.run(
        [sys.executable, "-m", "otel_agent_report", *words], cwd=folder, capture_output=True
    )
    assert result.returncode == 0, result.stderr
    return result


with tempfile.TemporaryDirectory() as folder:
    command(folder, "demo", "--dir", "demo")
    assert json.loads(command(folder, "stats", "demo", "--json").stdout)["total"]["calls"]
    with subprocess.Popen([sys.executable, "-c", HANGS], cwd=folder, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
    listed = command(folder, "list", "--json")
    assert not listed.stderr, listed.stderr
    assert [run["outcome"] for run in json.loads(listed.stdout)["runs"]] == ["interrupted"]
    assert not list(Path(folder, "report", ".agent-report", "writers").iterdir())
    (day,) = Path(folder, "report", "steps").iterdir()
    assert [json.loads(line)["meta"] for line in day.read_bytes().splitlines()] == [{"tenant": "acme"}]
    command(folder, "prune", "--keep", "0")
    assert not day.exists()
print("Windows: passed")
