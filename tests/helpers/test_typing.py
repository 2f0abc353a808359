"""What an editor or a type checker sees of the helpers."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT


def test_a_users_program_type_checks():
    pytest.importorskip("mypy")
    program = Path(__file__).with_name("typed_program.py")
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        program,
    ]  # With the cache of the project's own check.
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
