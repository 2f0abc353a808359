"""Input, output, signals and the exit status are the program's."""

import os
import signal
import subprocess
import sys

import pytest

from otel_agent_report.launch.process import is_python

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
LAUNCHER = """import sys
from otel_agent_report.launch.process import exit_code, run_program
sys.exit(exit_code(run_program([sys.executable, '-uc', sys.argv[1]], {'GIVEN': 'given'})))"""


def launch(program, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", LAUNCHER, program], process_group=0, **pipes, **options)


def test_streams_open_files_and_the_status_pass_through():
    read, write = os.pipe()
    os.write(write, b"extra")
    program = f"import os; print(input(), os.environ['GIVEN'], os.read({read}, 9)); exit(7)"
    with launch(program, pass_fds=[read]) as child:
        assert child.communicate("typed\n", timeout=60)[0] == "typed given b'extra'\n"
    os.close(read)
    os.close(write)
    assert child.returncode == 7


def test_each_signal_arrives_once_whether_it_is_sent_to_us_or_to_the_group():
    program = """import signal
waited = {signal.SIGUSR1, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, waited)
print('ready')
while True: print(signal.Signals(signal.sigwait(waited)).name)"""
    with launch(program) as child:
        assert child.stdout.readline() == "ready\n"
        child.send_signal(signal.SIGUSR2)
        assert child.stdout.readline() == "SIGUSR2\n"
        os.killpg(child.pid, signal.SIGUSR1)
        assert child.stdout.readline() == "SIGUSR1\n"
        child.terminate()
        assert child.communicate(timeout=60)[0] == ""
    assert child.returncode == -signal.SIGTERM


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#!/usr/bin/env python3\n", True),
        ("#!/opt/venv/bin/python3.12 -E\n", True),
        ("#!/bin/sh\n'''exec' \"/a b/bin/python\" \"$0\" \"$@\"\n' '''\n", True),
        ("#!/bin/sh\npython app.py\n", False),
        ("#!/usr/bin/env node\n", False),
    ],
)
def test_a_script_is_python_if_it_names_the_interpreter(tmp_path, text, expected):
    (script := tmp_path / "script").write_text(text)
    script.chmod(0o755)
    assert is_python([str(script)]) is expected
    assert is_python([sys.executable, "app.py"])
