"""Start-up hooks reach every Python process of a program, and no other."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import otel_agent_report
from otel_agent_report.launch.startup import Hook, startup_variables

PACKAGE = Path(otel_agent_report.__file__).parent
HELLO = Hook("builtins:print", "hook")
posix = pytest.mark.skipif(os.name != "posix", reason="uses a POSIX layout")


def output(command, *hooks):
    variables = os.environ | (startup_variables(*hooks) if hooks else {})
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout.split(), done.stderr


def new_python(folder, *, installed):
    venv.create(folder, symlinks=True)
    if installed:
        (site,) = folder.glob("lib/*/site-packages")
        (site / "_paths.pth").write_text(f"{PACKAGE.parent}\n{sysconfig.get_path('purelib')}\n")
        (site / "otel_agent_report.pth").write_text((PACKAGE / "launch/otel_agent_report.pth").read_text())
    return str(folder / "bin/python")


def test_hooks_run_in_order_after_the_programs_sitecustomize_and_in_its_children(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('own'); MARK = 'mark'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    program = """import sitecustomize, subprocess, sys
print(sitecustomize.MARK, any('boot' in each for each in sys.path), flush=True)
subprocess.run([sys.executable, '-c', ''])"""
    assert output([sys.executable, "-c", program], HELLO, Hook("pprint:pp", 2)) == (
        0,
        ["own", "hook", "2", "mark", "False", "own", "hook", "2"],
        "",
    )


def test_hooks_run_though_the_programs_sitecustomize_fails(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("1 / 0")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    status, words, errors = output([sys.executable, "-c", ""], HELLO)
    assert (status, words) == (0, ["hook"]) and "ZeroDivisionError" in errors


def test_only_a_required_hook_stops_the_program_when_it_fails():
    command = [sys.executable, "-c", "print('ran')"]
    status, words, errors = output(command, Hook("absent:start"))
    assert (status, words) == (0, ["ran"]) and "runs without it" in errors
    status, words, errors = output(command, Hook("absent:start", required=True))
    assert (status, words) == (2, []) and "is stopped" in errors


@posix
def test_a_python_that_lacks_the_package_gets_it(tmp_path):
    command = [new_python(tmp_path, installed=False), "-Pc", ""]
    assert output(command, Hook("otel_agent_report._log:say", "hook")) == (0, [], "hook\n")


@posix
def test_where_the_package_is_installed_nothing_hides_the_hooks(tmp_path):
    python = new_python(tmp_path / "venv", installed=True)
    (tmp_path / "sitecustomize.py").write_text("print('own')")
    assert output([python, "-c", ""], HELLO) == (0, ["hook"], "")
    assert output([python, "-Ic", ""], HELLO) == (0, ["hook"], "")
    assert output(["env", f"PYTHONPATH={tmp_path}", python, "-c", ""], HELLO) == (0, ["own", "hook"], "")
    idle = "import sys; print([name for name in sys.modules if 'otel' in name])"
    assert output([python, "-c", idle]) == (0, ["[]"], "")


def test_a_callback_waits_for_the_import_and_for_related_modules(tmp_path):
    (installed := tmp_path / "site-packages").mkdir()
    (installed / "acme.py").write_text("print('acme')")
    (installed / "plugin_a.py").write_text("import acme; print('plugin')")
    (tmp_path / "plugin_own.py").write_text("import plugin_a; print('own')")
    program = f"""import sys; sys.path += [{str(installed)!r}, {str(tmp_path)!r}]
from otel_agent_report._imports import after_import
after_import('acme', lambda: print('related'), related=('plugin_',))
after_import('acme', lambda: print('alone'))
after_import('sys', lambda: print('already'))
import plugin_own, acme, importlib
print(type(acme.__loader__).__name__)
importlib.reload(acme)"""
    words = ["already", "acme", "alone", "plugin", "related", "own", "SourceFileLoader", "acme"]
    assert output([sys.executable, "-c", program]) == (0, words, "")
