"""The guide's commands, run in order on its example, print what the guide shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

_BLOCK = re.compile(r"^(`{3,})(\w+)\n(.*?)^\1$", re.DOTALL | re.MULTILINE)
_ID = re.compile(r"\b[0-9a-f]{8}(?:[0-9a-f]{8}|[0-9a-f]{24})?\b")
_VARYING = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|[\d.]+ ?m?s\b|file:///.*(?=/report/)")


def words(line):
    return _ID.sub("ID", _VARYING.sub("X", line)).split()


def shows(actual, expected):
    """A terminal leaves out some columns, so the guide may too."""
    rest = iter(words(actual))
    return all(word in rest for word in words(expected))


@pytest.fixture
def example(tmp_path):
    """A copy of the example, and the variables that lead to its model."""
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples") / "returns"
    with subprocess.Popen(
        [sys.executable, "model.py"], cwd=folder, stdout=subprocess.PIPE, text=True
    ) as model:
        try:
            variables = {
                name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")
            }
            variables |= dict(each.split("=") for each in model.stdout.readline().split())
            # Collecting garbage takes a quarter of the time of each start.
            (tmp_path / "sitecustomize.py").write_text("import gc; gc.disable()")
            variables["PYTHONPATH"] = str(tmp_path)
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            # Other installed plugins take half a second to load.
            variables |= {
                "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
                "PYTEST_PLUGINS": "otel_agent_report.testing.plugin",
            }
            yield folder, variables | {"PATH": path, "PYTHONUTF8": "1"}
        finally:
            model.kill()


@pytest.mark.skipif(not (shutil.which("jq") or os.environ.get("CI")), reason="needs jq")
def test_the_guide_from_top_to_bottom(example):
    folder, variables = example
    guide = (ROOT / "docs" / "guide.md").read_text("utf-8")
    ids = {}  # The guide's ids, and those of this time.

    def run(command, *expected):
        command = _ID.sub(lambda match: ids[match[0]], command)
        done = subprocess.run(
            command, shell=True, cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            encoding="utf-8", timeout=240,
        )  # fmt: skip
        assert done.returncode == 0, done.stdout
        printed = iter(done.stdout.splitlines())
        for line in (each for each in expected if each.strip("… ")):
            found = next((each for each in printed if shows(each, line)), None)
            assert found is not None, f"{command} did not print {line!r}:\n{done.stdout}"
            ids.update(zip(_ID.findall(line), _ID.findall(found), strict=False))

    for block in _BLOCK.finditer(guide):
        _, language, text = block.groups()
        if language == "console":
            for session in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                run(*session.splitlines())
        elif language == "diff":
            old, new = (line[1:] for line in text.splitlines())
            (folder / "app.py").write_text((folder / "app.py").read_text().replace(old, new))
        elif saved := re.search(r"Save this as `(\w+\.py)`[^\n]*\n\n$", guide[: block.start()]):
            (folder / saved[1]).write_text(text)
        elif language == "python" and not text.startswith("provider."):
            assert any(text in file.read_text() for file in folder.glob("*.py")), text
