"""The commands and the code in the manual run as they are written."""

import re
import shlex
import shutil

import pytest
from step_records import command
from support import ROOT

from otel_agent_report.cli.main import COMMANDS


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@pytest.fixture
def home(demo_folder, tmp_path, log):
    shutil.copytree(demo_folder, tmp_path / "report")
    for day in ("2026-12-30", "2027-01-01"):
        log.model(model="large", ts=f"{day}T12:00:00Z")
    log.save(tmp_path / "batch.jsonl")
    return tmp_path


def test_the_commands(home):
    pytest.importorskip("duckdb")
    commands = [
        shlex.split(line)
        for line in re.findall(r"(?m)^\$ otel-agent-report (.*)", page("questions.md") + page("debugging.md"))
    ]
    assert len(commands) >= 7 and {words[0] for words in commands} <= set(COMMANDS)
    for words in commands:
        done = command(*words, cwd=home)
        assert (done.returncode, done.stderr) == (words[0] == "check", ""), words


def test_the_code(home, monkeypatch, capsys):
    monkeypatch.chdir(home)
    for code in re.findall(r"(?s)```python\n(.*?)```", page("python.md")):
        exec(code, {})
    assert "issue_refund" in capsys.readouterr().out


def test_help_as_a_word_and_after_an_unknown_flag():
    assert command("help", "stats").stdout == command("stats", "--help").stdout
    assert "commands:" in command("help").stdout
    done = command("stats", "--group-by", "tool")
    assert done.returncode == 2 and "[--by FIELDS]" in done.stderr and "--group-by" in done.stderr
